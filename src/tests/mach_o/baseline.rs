//! The baseline code generator's Mach-O objects, and with them Apple's calling convention.

use std::mem::transmute;
use std::path::Path;
use std::{fs, panic};

use super::{ARM, Mac, TRIPLE, address};
use crate::compile::{Artifact, Company, Inlining, Job, JobInput, Options};
use crate::tests::signatures::{self, Convention, WORDS};
use crate::{Input, Jit};

impl Mac {
    /// Compiles as a JIT does, so that what is left to LLVM makes a second object.
    fn compile_with_baseline(&self, ir: &str) -> Artifact {
        let builder = Jit::builder().cpu(self.compiler.target().cpu()).baseline(true);
        let compiler = builder.build_compiler_for(TRIPLE).unwrap();
        let (name, payload) = Input::ir("test", ir).open().unwrap();
        let options = &Options { company: Company::Alone, ..Options::clone(&compiler.options) };
        let input = JobInput::Whole(payload.source(), Inlining::default());
        compiler.dispatcher.object(Job { name: &name, input, options }).unwrap()
    }
}

#[test]
fn callers_and_callees_agree() {
    let mac = Mac::new();
    let modules = signatures::modules(if ARM { Convention::Apple } else { Convention::SystemV }, 0, 40);
    let [callees, callers] = [&modules.callees, &modules.callers].map(|ir| {
        let ours = mac.compile_with_baseline(ir);
        assert_eq!(ours.coverage.compiled as usize, ir.matches("define ").count(), "{:?}", ours.coverage);
        [mac.compile_as_written(ir), ours.code]
    });
    let data = mac.compile(&modules.data);
    let run = |callee: usize, caller: usize| {
        let linked = mac.link(&[data.clone(), callees[callee].clone(), callers[caller].clone()]);
        let received = address(&linked, "received") as *mut [u64; WORDS];
        // SAFETY: those are the types of the callers and of the variable, which `linked` keeps loaded.
        Vec::from_iter((0..modules.signatures.len()).map(|number| unsafe {
            transmute::<usize, extern "C" fn() -> i64>(address(&linked, &format!("call{number}")))();
            received.replace([0; WORDS])
        }))
    };
    let expected = run(0, 0);
    for (callee, caller) in [(1, 0), (0, 1), (1, 1)] {
        for ((found, expected), signature) in
            run(callee, caller).iter().zip(&expected).zip(&modules.signatures)
        {
            assert_eq!(found, expected, "baseline callee {callee} and caller {caller}: {signature}");
        }
    }
}

#[test]
fn a_panic_runs_a_cleanup_on_its_way() {
    extern "C-unwind" fn throw() {
        panic::resume_unwind(Box::new(()))
    }
    let mac = Mac::new();
    let ours = mac.compile_with_baseline(
        "declare i32 @__gxx_personality_v0(...)
         define void @f(ptr %callback, ptr %out) personality ptr @__gxx_personality_v0 {
           invoke void %callback() to label %done unwind label %pad
         done: ret void
         pad: %caught = landingpad {ptr, i32} cleanup  store i64 7, ptr %out  resume {ptr, i32} %caught }",
    );
    assert_eq!(ours.coverage.compiled, 1);
    let (linked, mut out) = (mac.link(&[ours.code]), 0);
    type Entry = extern "C-unwind" fn(extern "C-unwind" fn(), &mut i64);
    // SAFETY: that is the function's type, and `linked` keeps it loaded.
    let function = unsafe { transmute::<usize, Entry>(address(&linked, "f")) };
    assert!(panic::catch_unwind(panic::AssertUnwindSafe(|| function(throw, &mut out))).is_err());
    assert_eq!(out, 7);
}

#[test]
#[ignore = "needs macOS's compiler-rt: run it under scripts/macos-check"]
fn the_portable_corpus_runs() {
    let mac = Mac::new();
    assert!(mac.archive.is_some(), "ORCJIT_MACOS_BUILTINS is not set");
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/corpus")).unwrap();
    let paths = files.map(|entry| entry.unwrap().path());
    let programs = Vec::from_iter(paths.filter(|path| path.extension() == Some("ll".as_ref())));
    let mut compiled = 0;
    for path in programs {
        let artifact = mac.compile_with_baseline(&fs::read_to_string(&path).unwrap());
        compiled += artifact.coverage.compiled;
        let printed = mac.run([vec![artifact.code], artifact.more_objects].concat());
        assert_eq!(printed, fs::read_to_string(path.with_extension("expected")).unwrap(), "{path:?}");
    }
    assert!(compiled >= 8, "{compiled}");
}
