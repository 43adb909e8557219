//! The background thread as a guest: unloading, `exit` and `fork` do not wait for it.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use orcjit::{Input, Jit, JitModule};

use super::{TIER, reporter, tiered};
use crate::call;
use crate::support::{in_child, passes_in_child};

/// A module whose function `f` is hot, and would take the background thread many minutes: each of its
/// passes is short, and there are very many.
fn being_optimised(jit: &Jit) -> JitModule {
    let passes = ["function(early-cse<memssa>),invalidate<all>"; 30_000].join(",");
    let stores = "store volatile i8 0, ptr @byte\n".repeat(30_000);
    let ir = format!("@byte = global i8 0  define i64 @f() {{ {TIER}  {stores}  ret i64 %tier }}");
    let module = jit.module().passes(&passes).add(Input::ir("m", &ir)).unwrap();
    let before = module.report().read;
    assert_eq!(call(&module, "f"), 0);
    // The report grows once the IR has been read again, and the long compile is the next step.
    while module.report().read == before {
        thread::sleep(Duration::from_millis(1));
    }
    thread::sleep(Duration::from_millis(300));
    thread::spawn(|| {
        thread::sleep(Duration::from_secs(60));
        eprintln!("it waited for the compile");
        std::process::abort()
    });
    module
}

fn eager_to_optimise() -> Jit {
    tiered().tier_threshold(0).build().unwrap()
}

#[test]
fn unloading_and_exit_do_not_wait_for_a_compile() {
    let output = in_child("orcjit", || {
        let jit = eager_to_optimise();
        drop(being_optimised(&jit));
        assert_eq!((jit.stats().modules, jit.stats().used), (0, 0));
        drop(jit);
        std::process::exit(7);
    });
    output.inspect(|output| assert_eq!(output.status.code(), Some(7), "{output:?}"));
}

#[test]
#[cfg(target_os = "linux")]
fn fork_does_not_wait_for_a_compile_in_the_background_as_it_does_for_a_users() {
    use crate::support::fork::forked;

    passes_in_child("orcjit", || {
        let module = being_optimised(&eager_to_optimise());
        assert!((0..5).all(|_| forked(|| call(&module, "f") == 0)));
    });
    crate::support::fails_in_child("the same compile on a thread of the user's", &["SIGALRM"], || {
        let module = being_optimised(&eager_to_optimise());
        thread::spawn(move || module.optimize_all());
        // SAFETY: the signal ends the process.
        unsafe { libc::alarm(3) };
        while forked(|| true) {}
    });
}

#[test]
fn destructors_run_on_the_thread_that_drops_the_module() {
    passes_in_child("orcjit", || {
        let (jit, (sender, threads)) = (eager_to_optimise(), mpsc::channel());
        jit.define_closure("note", move || sender.send(thread::current().id()).unwrap()).unwrap();
        let ir = "declare void @note()  define internal void @end() { call void @note()  ret void }
            @llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @end, ptr null }]";
        for round in 0..crate::support::scaled(200) {
            let module = jit.add_ir("m", reporter("f") + ir).unwrap();
            crate::start(&module);
            call(&module, "f");
            // The unload meets the background thread at each of its steps in turn.
            thread::sleep(Duration::from_micros(round as u64 * 20));
            drop(module);
            assert_eq!(threads.try_recv(), Ok(thread::current().id()));
        }
    });
}
