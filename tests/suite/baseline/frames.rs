//! Panics and backtraces through frames of both generators, in random orders.

use std::cell::RefCell;
use std::ffi::c_void;
use std::panic;

use fastrand::Rng;
use orcjit::{Jit, JitModule};

use super::registers::scramble;
use super::{add_baseline, baseline, quick};
use crate::support::seeds::seeds;

/// Calls the first function of the list with the rest of it.
type Frame = unsafe extern "C-unwind" fn(*const usize, u64) -> u64;

/// What each shape of frame does before its call.
const SHAPES: [&str; 5] = [
    "%room = alloca i64",
    "%room = alloca [9000 x i8], align 8",
    "%room = alloca i64, align 256",
    "%count = and i64 %x, 1023  %more = add i64 %count, 1  %room = alloca i64, i64 %more",
    "%room = alloca i64  call void (i64, ...) @many(i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9, i64 10)",
];

/// Windows has funclets in place of landing pads, and those are left to LLVM.
const KINDS: usize = SHAPES.len() * if cfg!(windows) { 1 } else { 2 };

thread_local! {
    /// What the frames have noted, or the return addresses that a walk found.
    static NOTES: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

extern "C" fn note(value: u64) {
    NOTES.with_borrow_mut(|notes| notes.push(value));
}

/// A frame whose values outlive its call, and so fill the registers that a callee must preserve. If it has a
/// landing pad, that notes them, and so shows whether the unwinder restored what the frames below had saved.
fn frame(kind: usize) -> String {
    let live = 2 + 3 * (kind % SHAPES.len());
    let values = String::from_iter((0..live).map(|n| format!("%v{n} = mul i64 %x, {}\n", 2 * n + 3)));
    let notes = String::from_iter((0..3 * live).map(|n| format!("call void @note(i64 %v{})\n", n % live)));
    let notes = |name| format!("{notes}%{name} = load volatile i64, ptr %room  call void @note(i64 %{name})");
    let (personality, call, pad) = match kind < SHAPES.len() {
        true => ("", "call i64 %callee(ptr %rest, i64 %v1)  br label %done", String::new()),
        false => (
            "personality ptr @__gcc_personality_v0",
            "invoke i64 %callee(ptr %rest, i64 %v1) to label %done unwind label %pad",
            format!(
                "pad: %caught = landingpad {{ptr, i32}} cleanup\n{}\nresume {{ptr, i32}} %caught",
                notes("kept")
            ),
        ),
    };
    format!(
        "define i64 @frame{kind}(ptr %list, i64 %x) {personality} {{
           {}  store volatile i64 %x, ptr %room  {values}
           %is_last = icmp eq i64 %x, 0  br i1 %is_last, label %early, label %on
         early: ret i64 0
         on: call void @scramble()  %callee = load ptr, ptr %list  %rest = getelementptr ptr, ptr %list, i64 1
           %r = {call}
         done: {}  %sum = add i64 %r, %v0  ret i64 %sum
         {pad} }}\n",
        SHAPES[kind % SHAPES.len()],
        notes("same"),
    )
}

/// The frames from LLVM at level 0, from the baseline generator, and from LLVM's optimising selector.
fn modules() -> [(Jit, JitModule); 3] {
    let mut ir = String::from_iter((0..KINDS).map(frame));
    ir += "declare void @note(i64) nounwind  declare void @scramble() nounwind  declare i32 @__gcc_personality_v0(...)
           define void @many(i64 %first, ...) { ret void }";
    [(quick(), false), (baseline(), true), (Jit::builder().passes(""), false)].map(
        |(builder, is_baseline)| {
            let jit = builder.build().unwrap();
            jit.define("note", note as extern "C" fn(u64)).unwrap();
            jit.define("scramble", scramble as extern "C" fn()).unwrap();
            let module =
                if is_baseline { add_baseline(&jit, &ir) } else { jit.add_ir("frames", &ir).unwrap() };
            (jit, module)
        },
    )
}

/// Each frame's module and kind, from the outermost.
fn chain(seed: u64) -> Vec<(usize, usize)> {
    let mut rng = Rng::with_seed(seed);
    (0..rng.usize(1..10)).map(|_| (1 + usize::from(rng.u8(..3) == 0), rng.usize(..KINDS))).collect()
}

/// Calls through the chain to `last`. Gives the result unless that panics, and the notes.
fn run(modules: &[(Jit, JitModule)], chain: &[(usize, usize)], last: Frame) -> (Option<u64>, Vec<u64>) {
    let frames =
        chain.iter().map(|&(module, kind)| modules[module].1.address(&format!("frame{kind}")).unwrap());
    let list = Vec::from_iter(frames.chain([last as usize]));
    // SAFETY: the list holds functions of this type, and the last reads no further.
    let result =
        panic::catch_unwind(|| unsafe { std::mem::transmute::<usize, Frame>(list[0])(&list[1], 12345) });
    (result.ok(), NOTES.take())
}

#[test]
fn panics_cross_mixed_frames_and_run_their_cleanups() {
    extern "C-unwind" fn throw(_: *const usize, value: u64) -> u64 {
        panic::resume_unwind(Box::new(value))
    }
    extern "C-unwind" fn give(_: *const usize, value: u64) -> u64 {
        value
    }
    let modules = modules();
    for chain in seeds(100).map(chain) {
        let all_llvm = Vec::from_iter(chain.iter().map(|&(_, kind)| (0, kind)));
        for (last, returns) in [(throw as Frame, false), (give, true)] {
            let expected = run(&modules, &all_llvm, last);
            assert_eq!(expected.0.is_some(), returns);
            assert_eq!(run(&modules, &chain, last), expected, "{chain:?}");
        }
    }
}

#[test]
fn backtraces_name_every_mixed_frame() {
    extern "C-unwind" fn walk(_: *const usize, _: u64) -> u64 {
        let mut frames = [std::ptr::null_mut::<c_void>(); 30];
        // SAFETY: there is room for as many frames as are asked for.
        #[cfg(unix)]
        let count = unsafe { libc::backtrace(frames.as_mut_ptr(), 30) };
        // SAFETY: as above.
        #[cfg(windows)]
        let count = unsafe {
            use windows_sys::Win32::System::Diagnostics::Debug::RtlCaptureStackBackTrace;
            RtlCaptureStackBackTrace(0, 30, frames.as_mut_ptr(), std::ptr::null_mut())
        };
        frames[..count as usize].iter().for_each(|frame| note(frame.addr() as u64));
        note(0);
        0
    }
    let modules = modules();
    let name_of = |&address: &u64| {
        let symbol = |(number, (jit, _)): (usize, &(Jit, _))| {
            Some((number, jit.symbol_at(address as usize - 1)?.name().into()))
        };
        modules.iter().enumerate().find_map(symbol)
    };
    for chain in seeds(50).map(chain) {
        let (_, notes) = run(&modules, &chain, walk);
        let names: Vec<Option<(usize, String)>> =
            notes.iter().take_while(|&&note| note != 0).map(name_of).collect();
        let expected =
            Vec::from_iter(chain.iter().rev().map(|&(module, kind)| (module, format!("frame{kind}"))));
        assert_eq!(names.last(), Some(&None), "the walk did not get back to the test: {chain:?}");
        assert_eq!(Vec::from_iter(names.into_iter().flatten()), expected);
    }
}
