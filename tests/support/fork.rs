//! Scenarios that `fork`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use orcjit::Jit;

use super::modules::{call, constant};

/// Runs `child` in a forked process, and says whether it returned true.
pub fn forked(child: impl FnOnce() -> bool) -> bool {
    let mut status = 0;
    // SAFETY: the child never returns into the test harness, and an alarm ends a deadlock.
    unsafe {
        let pid = libc::fork();
        if pid == 0 {
            libc::alarm(120);
            libc::_exit(i32::from(!catch_unwind(AssertUnwindSafe(child)).unwrap_or(false)));
        }
        libc::waitpid(pid, &mut status, 0) == pid && status == 0
    }
}

pub fn parent_and_child_keep_their_own_code(jit: &Jit) {
    let mut module = Some(jit.add_ir("m", constant("f", 1)).unwrap());
    assert!(forked(|| {
        let inherited = module.take().unwrap();
        let (worked, address) = (call(&inherited, "f") == 1, inherited.address("f").unwrap());
        drop(inherited);
        let replacement = jit.add_ir("m", constant("f", 2)).unwrap();
        worked && call(&replacement, "f") == 2 && replacement.address("f").unwrap() == address
    }));
    assert_eq!(call(&module.unwrap(), "f"), 1);
    assert_eq!(call(&jit.add_ir("m", constant("f", 3)).unwrap(), "f"), 3);
}
