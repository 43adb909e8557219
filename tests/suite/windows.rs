//! COFF, Windows's unwinder and Microsoft's C runtime.

mod runtime;

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Mutex;

use orcjit::{Input, Jit};
use windows_sys::Win32::System::Diagnostics::Debug::{RtlCaptureStackBackTrace, RtlLookupFunctionEntry};
use windows_sys::Win32::System::Memory::*;

use crate::support::space::{GIB, Taken};
use crate::support::unwinding::{Relay, relay};
use crate::support::{fails_in_child, passes_in_child, peers};
use crate::{call, constant, forward, message};

fn has_unwind_entry(address: usize) -> bool {
    // SAFETY: any address may be asked about, and the history is optional.
    !unsafe { RtlLookupFunctionEntry(address as u64, &mut 0, null_mut()) }.is_null()
}

fn page(address: usize) -> (u32, u32) {
    let mut info = MEMORY_BASIC_INFORMATION::default();
    // SAFETY: `info` is a place for the result.
    unsafe { VirtualQuery(address as *const c_void, &mut info, size_of_val(&info)) };
    (info.State, if info.State == MEM_COMMIT { info.Protect } else { 0 })
}

#[test]
fn modules_link_where_runtimedyld_overflows_its_image_base() {
    let ir = |name: &str| {
        format!(
            "declare i32 @abs(i32)
             define i64 @{name}() uwtable nobuiltin {{ %a = call i32 @abs(i32 -7) nobuiltin  %r = zext i32 %a to i64  ret i64 %r }}"
        )
    };
    passes_in_child("orcjit", || {
        let jit = Jit::builder().slab_size(4096).build().unwrap();
        let first = jit.add_ir("first", ir("first")).unwrap();
        let _taken = Taken::around(first.address("first").unwrap(), 5 * GIB);
        let second = jit.add_ir("second", ir("second")).unwrap();
        assert!(first.address("first").unwrap().abs_diff(second.address("second").unwrap()) > 4 * GIB);
        assert_eq!([call(&first, "first"), call(&second, "second")], [7, 7]);
    });
    fails_in_child("RuntimeDyld", &["IMAGE_REL_AMD64_ADDR32NB"], || {
        let context = orcjit::inkwell::context::Context::create();
        // The first few use up what is left of the first one's pages.
        let later: Vec<_> = (0..40)
            .map(|number| format!("f{number}"))
            .map(|name| (peers::parse(&context, &ir(&name)), name))
            .collect();
        let engine = peers::mcjit(&context, &ir("first"));
        let _taken = Taken::around(engine.get_function_address("first").unwrap(), 5 * GIB);
        for (module, name) in &later {
            engine.add_module(module).unwrap();
            engine.get_function_address(name).unwrap();
        }
    });
}

#[test]
fn a_stack_walk_crosses_modules_that_are_far_apart() {
    static TRACE: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    extern "C-unwind" fn walk(_: u64) -> u64 {
        let mut frames = [null_mut(); 60];
        // SAFETY: there is room for as many frames as are asked for.
        let count = unsafe { RtlCaptureStackBackTrace(0, 60, frames.as_mut_ptr(), null_mut()) };
        *TRACE.lock().unwrap() = frames[..count.into()].iter().map(|frame| frame.addr()).collect();
        count.into()
    }
    passes_in_child("walk", || {
        let body = |call| {
            format!("(ptr %f, i64 %x) nounwind {{ %r = call i64 {call}  %s = add i64 %r, 1  ret i64 %s }}")
        };
        let jit = Jit::builder().slab_size(4096).build().unwrap();
        let inner = jit.add_ir("inner", format!("define i64 @inner{}", body("%f(i64 %x)"))).unwrap();
        let _taken = Taken::around(inner.address("inner").unwrap(), 5 * GIB);
        let ir = format!("declare i64 @inner(ptr, i64)  define i64 @outer{}", body("@inner(ptr %f, i64 %x)"));
        let outer = jit.add_ir("outer", ir).unwrap().function::<Relay>("outer").unwrap();
        let addresses = [inner.address("inner").unwrap(), outer.as_raw() as usize];
        assert!(addresses[0].abs_diff(addresses[1]) > 4 * GIB);

        walk(0);
        let direct = TRACE.lock().unwrap().clone();
        // SAFETY: the code only calls `walk`.
        unsafe { outer.call(walk, 0) };
        let trace = TRACE.lock().unwrap().clone();
        let frames =
            addresses.map(|start| trace.iter().position(|frame| (start..start + 64).contains(frame)));
        assert_eq!(frames, [Some(1), Some(2)]);
        assert!(trace.ends_with(&direct[2..]), "{trace:x?} {direct:x?}");

        assert_eq!(addresses.map(has_unwind_entry), [true; 2]);
        drop((inner, outer));
        assert_eq!(addresses.map(has_unwind_entry), [false; 2]);
    });
}

#[test]
fn the_unwinder_sees_each_module_of_a_slab_exactly_while_it_is_loaded() {
    let jit = Jit::new().unwrap();
    let mut relays: Vec<_> = (0..6).map(|number| Some(relay(&jit, number).unwrap())).collect();
    let addresses: Vec<usize> = relays.iter().flatten().map(|relay| relay.as_raw() as usize).collect();
    for gone in [3, 0, 5, 1, 4, 2] {
        relays[gone] = None;
        let seen: Vec<bool> = addresses.iter().copied().map(has_unwind_entry).collect();
        assert_eq!(seen, relays.iter().map(Option::is_some).collect::<Vec<_>>());
    }
}

#[test]
fn a_panic_runs_the_cleanups_of_the_frames_that_it_crosses() {
    extern "C-unwind" fn throw(value: u64) -> u64 {
        std::panic::resume_unwind(Box::new(value))
    }
    let ir = "
        @cleaned = global i64 0
        declare i32 @__CxxFrameHandler3(...)
        define i64 @count() { %n = load i64, ptr @cleaned  ret i64 %n }
        define i64 @f(ptr %callback, i64 %x) personality ptr @__CxxFrameHandler3 {
          %r = invoke i64 %callback(i64 %x) to label %done unwind label %cleanup
        done:
          ret i64 %r
        cleanup:
          %pad = cleanuppad within none []
          store i64 %x, ptr @cleaned
          cleanupret from %pad unwind to caller
        }";
    let module = Jit::new().unwrap().add_ir("cleanup", ir).unwrap();
    let f = module.function::<Relay>("f").unwrap();
    // SAFETY: the code only calls `throw`, and its type allows unwinding.
    let caught = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| unsafe { f.call(throw, 9) }));
    assert_eq!((caught.unwrap_err().downcast_ref(), call(&module, "count")), (Some(&9u64), 9));
}

#[test]
fn a_float_constant_outlives_the_first_module_that_had_it() {
    let jit = Jit::new().unwrap();
    let scale = |factor: &str| {
        let ir = format!("define double @f(double %x) {{ %y = fmul double %x, {factor}  ret double %y }}");
        assert!(jit.compiler().assembly(Input::ir("f", &ir)).unwrap().contains("__real@"));
        jit.add_ir("f", ir).unwrap().function::<unsafe extern "C" fn(f64) -> f64>("f").unwrap()
    };
    let (first, second) = (scale("2.5"), scale("2.5"));
    let address = first.as_raw() as usize;
    drop(first);
    let third = scale("100.0");
    assert_eq!(third.as_raw() as usize, address, "the first module's place is used again");
    // SAFETY: the functions only compute.
    assert_eq!(unsafe { [second.call(4.0), third.call(4.0)] }, [10.0, 400.0]);
}

#[test]
fn pages_are_committed_only_between_use_and_unload() {
    let jit = Jit::new().unwrap();
    let ir = constant("f", 1) + "@data = global i64 1  @table = constant [9000 x i8] zeroinitializer";
    let module = jit.add_ir("lanes", ir).unwrap();
    let addresses = ["table", "data", "f"].map(|name| module.address(name).unwrap());
    assert_eq!(
        addresses.map(page),
        [PAGE_READONLY, PAGE_READWRITE, PAGE_EXECUTE_READ].map(|how| (MEM_COMMIT, how))
    );
    assert_eq!(addresses.map(|address| page(address + (1 << 20))), [(MEM_RESERVE, 0); 3]);
    drop(module);
    assert_eq!(addresses.map(page), [(MEM_RESERVE, 0); 3]);
}

#[test]
fn every_kind_of_reference_reaches_any_distance() {
    static DATA: [i64; 2] = [1, 20];
    passes_in_child("far", || {
        let _near_host = Taken::around(DATA.as_ptr().addr(), 5 * GIB);
        let jit = Jit::builder().slab_size(4096).build().unwrap();
        jit.define_data("data", &DATA).unwrap();
        let library =
            jit.add_ir("library", constant("f", 300) + "@local = thread_local global i64 4000").unwrap();
        let _near_library = Taken::around(library.address("f").unwrap(), 5 * GIB);
        let ir = "
            @data = external dso_local global [2 x i64]
            @local = external thread_local global i64
            @missing = extern_weak global i64
            declare dllimport i32 @GetCurrentProcessId()
            declare hidden i64 @f()
            define i64 @address() { ret i64 ptrtoint (ptr @f to i64) }
            define i64 @absent() { ret i64 ptrtoint (ptr @missing to i64) }
            define i64 @process() { %id = call i32 @GetCurrentProcessId()  %r = zext i32 %id to i64  ret i64 %r }
            define i64 @sum() sspreq {
              %frame = alloca [100000 x i8]
              %a = load i64, ptr getelementptr (i64, ptr @data, i64 1)
              store volatile i64 %a, ptr %frame
              %b = call i64 @f()
              %c = load i64, ptr @local
              %ab = add i64 %a, %b
              %abc = add i64 %ab, %c
              ret i64 %abc
            }";
        let user = jit.add_ir("user", ir).unwrap();
        assert!(user.address("sum").unwrap().abs_diff(DATA.as_ptr().addr()) > 4 * GIB);
        let expected = [library.address("f").unwrap() as i64, 0, std::process::id().into(), 4320];
        assert_eq!(["address", "absent", "process", "sum"].map(|name| call(&user, name)), expected);

        let direct = "module asm \".globl g\\0Ag: movq data(%rip), %rax\\0Aret\"";
        let error = message(jit.add_ir("direct", direct));
        assert!(error.contains("data") && error.contains("dllimport"), "{error}");
    });
}

#[test]
fn hidden_names_stay_hidden_in_objects_whatever_they_hold() {
    let jit = Jit::new().unwrap();
    for name in ["plain", "\"with space, \\22quote\\5C\\22 and \\5C\""] {
        let object =
            jit.compiler().object(Input::ir("h", &format!("define hidden i64 @{name}() {{ ret i64 1 }}")));
        let _module = jit.add_object("h", object.unwrap()).unwrap();
        assert!(message(jit.add_ir("user", forward("g", name))).contains("which nothing defines"));
    }
}

#[test]
fn the_largest_comdat_wins_and_alternate_names_are_a_last_resort() {
    let jit = Jit::new().unwrap();
    let table = |size| {
        format!(
            "$t = comdat largest  @t = linkonce_odr constant [{size} x i64] [{}], comdat",
            vec![format!("i64 {size}"); size].join(",")
        )
    };
    let (small, large) = (table(1), table(2));
    for files in [[&small, &large], [&large, &small]] {
        let module = jit.add_all(files.map(|ir| Input::ir("t", ir))).unwrap();
        // SAFETY: the table is loaded.
        assert_eq!(unsafe { *(module.address("t").unwrap() as *const i64) }, 2);
    }

    let option = "!llvm.linker.options = !{!0}  !0 = !{!\"/alternatename:hook=default\"}";
    let (user, hook) = (forward("f", "hook") + &constant("default", 1) + option, constant("hook", 2));
    assert_eq!(call(&jit.add_ir("user", &user).unwrap(), "f"), 1);
    assert_eq!(call(&jit.add_all([Input::ir("user", &user), Input::ir("hook", &hook)]).unwrap(), "f"), 2);
}

#[test]
fn a_damaged_object_is_linked_or_refused() {
    let jit = Jit::new().unwrap();
    let ir = "$f = comdat any  @w = weak global i64 1  @c = common global i64 0  declare i64 @labs(i64)
        define linkonce_odr i64 @f() comdat { %x = load i64, ptr @w  %y = call i64 @labs(i64 %x) nobuiltin  store i64 %y, ptr @c  ret i64 2 }";
    let object = jit.compiler().object(Input::ir("f", ir)).unwrap();
    passes_in_child("damage", || {
        let mut refused = 0;
        for (index, change) in (0..object.len()).flat_map(|index| [(index, 1), (index, 0x80)]) {
            let mut damaged = object.clone();
            damaged[index] ^= change;
            refused += usize::from(jit.add_object("damaged", damaged).is_err());
        }
        assert!(refused > 0);
        assert_eq!(call(&jit.add_object("whole", &object).unwrap(), "f"), 2);
    });
}

#[test]
fn the_stdio_that_is_only_inline_in_the_headers_links_and_works() {
    let jit = Jit::new().unwrap();
    let names = "printf fprintf sprintf snprintf wprintf fwprintf swprintf scanf fscanf sscanf wscanf fwscanf swscanf";
    for name in names.split(' ').flat_map(|name| [name.to_owned(), format!("v{name}")]) {
        drop(jit.add_ir(&name, format!("declare void @{name}()  @address = global ptr @{name}")).unwrap());
    }
    let ir = r#"
        @out = private constant [8 x i8] c"%d %.1f\00"
        @in = private constant [3 x i8] c"%d\00"
        declare i32 @snprintf(ptr, i64, ptr, ...)
        declare i32 @sprintf(ptr, ptr, ...)
        declare i32 @sscanf(ptr, ptr, ...)
        define i32 @f(ptr %short, ptr %long, ptr %number) {
          %length = call i32 (ptr, i64, ptr, ...) @snprintf(ptr %short, i64 4, ptr @out, i32 1234, double 2.5)
          call i32 (ptr, ptr, ...) @sprintf(ptr %long, ptr @out, i32 56, double 7.5)
          call i32 (ptr, ptr, ...) @sscanf(ptr %short, ptr @in, ptr %number)
          ret i32 %length
        }"#;
    type F = unsafe extern "C" fn(*mut [u8; 5], *mut [u8; 8], *mut i32) -> i32;
    let f = jit.add_ir("stdio", ir).unwrap().function::<F>("f").unwrap();
    let (mut short, mut long, mut number) = ([b'x'; 5], [b'x'; 8], 0);
    // SAFETY: each has room for what is written to it.
    let length = unsafe { f.call(&mut short, &mut long, &mut number) };
    assert_eq!((length, &short, &long, number), (8, b"123\0x", b"56 7.5\0x", 123));
}

#[test]
fn every_form_of_new_and_delete_links() {
    let jit = Jit::new().unwrap();
    let (aligned, nothrow) =
        ("W4align_val_t@std@@", ["AEBUnothrow_t@std@@", "W4align_val_t@std@@AEBUnothrow_t@1@"]);
    let new = ["??2@YAPEAX_K", "??_U@YAPEAX_K"]
        .map(|stem| ["", aligned, nothrow[0], nothrow[1]].map(|rest| format!("{stem}{rest}@Z")));
    let forms = ["", "_K", aligned, &format!("_K{aligned}"), nothrow[0], nothrow[1]];
    let delete = ["??3@YAXPEAX", "??_V@YAXPEAX"].map(|stem| forms.map(|rest| format!("{stem}{rest}@Z")));
    for name in new.iter().flatten().chain(delete.iter().flatten()) {
        drop(
            jit.add_ir(name, format!("declare void @\"{name}\"()  @address = global ptr @\"{name}\""))
                .unwrap(),
        );
    }
}

#[test]
fn wide_atomics_work_on_the_baseline_cpu() {
    let ir = "define void @f(ptr %p, ptr %out) {
          store atomic i128 18446744073709551618, ptr %p seq_cst, align 16
          %old = atomicrmw add ptr %p, i128 18446744073709551617 seq_cst, align 16
          %pair = cmpxchg ptr %p, i128 36893488147419103235, i128 %old seq_cst seq_cst, align 16
          %new = load atomic i128, ptr %p seq_cst, align 16
          store i128 %new, ptr %out
          ret void
        }";
    let jit = Jit::builder().cpu("x86-64").build().unwrap();
    assert!(jit.compiler().assembly(Input::ir("f", ir)).unwrap().contains("__atomic_fetch_add_16"));
    let f = jit.add_ir("f", ir).unwrap().function::<unsafe extern "C" fn(*mut u128, *mut u128)>("f").unwrap();
    let (mut object, mut loaded) = (0, 0);
    // SAFETY: both are aligned.
    unsafe { f.call(&mut object, &mut loaded) };
    assert_eq!([object, loaded], [(1 << 64) + 2; 2]);
}

#[test]
fn a_dll_is_searched_once_it_is_loaded() {
    let (jit, ir) =
        (Jit::new().unwrap(), "declare void @waveOutGetNumDevs()  @address = global ptr @waveOutGetNumDevs");
    assert!(message(jit.add_ir("early", ir)).contains("`waveOutGetNumDevs`"));
    // SAFETY: it is a library of the system's.
    unsafe { jit.load_library("winmm.dll") }.unwrap();
    drop(jit.add_ir("late", ir).unwrap());
}
