//! What a child of `fork` inherits.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use orcjit::Jit;

use crate::support::fork::{forked, parent_and_child_keep_their_own_code};
use crate::support::{passes_in_child, scaled};
use crate::{call, constant};

#[test]
fn a_forked_child_cannot_change_its_parents_code() {
    passes_in_child("orcjit", || parent_and_child_keep_their_own_code(&Jit::new().unwrap()));
}

#[test]
fn a_child_can_compile_though_other_threads_were_at_the_fork() {
    passes_in_child("orcjit", || {
        let (jit, done) = (Jit::new().unwrap(), AtomicBool::new(false));
        let compiles = |value| call(&jit.add_ir("m", constant("f", value)).unwrap(), "f") == value;
        let all = thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    while !done.load(Relaxed) {
                        assert!(compiles(0));
                    }
                });
            }
            // The newest thread forks, because a child may start a thread to probe the loader's lock.
            // qemu-user 7.2 numbers that thread one above the thread that forked, and aborts in
            // `qemu_plugin_vcpu_init_hook` if one of the parent's threads had the number.
            let forks = scope.spawn(|| (0..scaled(50) as i64).all(|value| forked(|| compiles(value))));
            let all = forks.join();
            done.store(true, Relaxed);
            all.unwrap()
        });
        assert!(all);
    });
}

#[test]
fn fork_handlers_go_with_their_module() {
    let ir = "@forks = global i64 0
        declare i32 @pthread_atfork(ptr, ptr, ptr)
        define i64 @count() { %old = atomicrmw add ptr @forks, i64 1 monotonic  ret i64 %old }
        define i64 @f() { call i32 @pthread_atfork(ptr @count, ptr null, ptr @count)  ret i64 0 }";
    passes_in_child("orcjit", || {
        let module = Jit::new().unwrap().add_ir("m", ir).unwrap();
        call(&module, "f");
        assert!(forked(|| call(&module, "count") == 2));
        assert_eq!(call(&module, "count"), 1);
        drop(module);
        assert!(forked(|| true));
    });
}
