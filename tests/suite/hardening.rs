//! W^X, `fork`, and hosts that limit what a process may map.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use orcjit::{Error, Jit};

use crate::support::usage::{maps, status};
use crate::support::{is_emulated, passes_in_child, scaled};
use crate::{call, constant, message};

/// Runs `child` in a forked process, and says whether it returned true.
fn forked(child: impl FnOnce() -> bool) -> bool {
    let mut status = 0;
    // SAFETY: the child never returns into the test harness, and an alarm ends a deadlock.
    unsafe {
        let pid = libc::fork();
        if pid == 0 {
            libc::alarm(120);
            libc::_exit(i32::from(!child()));
        }
        libc::waitpid(pid, &mut status, 0) == pid && status == 0
    }
}

fn permissions(address: usize) -> String {
    let holds = |line: &&str| {
        let mut bounds = line.split(['-', ' ']).map(|number| usize::from_str_radix(number, 16).unwrap());
        (bounds.next().unwrap()..bounds.next().unwrap()).contains(&address)
    };
    maps().lines().find(holds).unwrap().split(' ').nth(1).unwrap().to_owned()
}

#[test]
fn no_page_is_ever_writable_and_executable() {
    if is_emulated() {
        return;
    }
    passes_in_child("orcjit", || {
        let (jit, done) = (Jit::new().unwrap(), AtomicBool::new(false));
        let ir = constant("f", 1) + "@c = constant [99999 x i8] zeroinitializer  @v = global i8 0";
        let module = jit.add_ir("m", &ir).unwrap();
        assert_eq!(
            ["f", "c", "v"].map(|name| permissions(module.address(name).unwrap())),
            ["r-xp", "r--p", "rw-p"]
        );
        thread::scope(|scope| {
            scope.spawn(|| {
                (0..300).for_each(|_| drop(jit.add_ir("m", &ir)));
                done.store(true, Relaxed);
            });
            while !done.load(Relaxed) {
                assert!(!maps().contains(" rwx"));
            }
        });
        let both = message(jit.add_ir("m", r#"module asm ".section .both,\22awx\22\0A.byte 0""#));
        assert!(both.contains("writable and executable") || both.contains(".both"), "{both}");
    });
}

fn parent_and_child_keep_their_own_code(jit: &Jit) {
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
            let all = (0..scaled(50) as i64).all(|value| forked(|| compiles(value)));
            done.store(true, Relaxed);
            all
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

/// False if the kernel is older than 6.3, or an emulator is in the way.
fn deny_write_execute() -> bool {
    // SAFETY: this only restricts the process, which is the test's own.
    !is_emulated()
        && unsafe {
            libc::prctl(libc::PR_SET_MDWE, libc::PR_MDWE_REFUSE_EXEC_GAIN as usize, 0usize, 0usize, 0usize)
                == 0
        }
}

#[test]
fn code_runs_where_memory_may_not_become_executable() {
    passes_in_child("denied from the start", || {
        deny_write_execute();
        parent_and_child_keep_their_own_code(&Jit::new().unwrap());
    });
    passes_in_child("denied later", || {
        let jit = Jit::new().unwrap();
        let earlier = jit.add_ir("m", constant("g", 9)).unwrap();
        deny_write_execute();
        parent_and_child_keep_their_own_code(&jit);
        assert_eq!(call(&earlier, "g"), 9);
        assert!(!maps().contains("memfd:orcjit"), "a file outlived its module");
    });
    // SAFETY: this only asks.
    if !is_emulated() && unsafe { libc::prctl(libc::PR_GET_MDWE, 0usize, 0usize, 0usize, 0usize) } == 0 {
        crate::support::fails_in_child("stock LLJIT", &["Permission denied"], || {
            assert!(deny_write_execute());
            let jit = crate::support::peers::Lljit::new(orcjit::inkwell::OptimizationLevel::None);
            assert!(jit.add_ir(&constant("f", 1), "f").is_ok());
        });
    }
}

/// Makes `mmap` and `mprotect` refuse `PROT_EXEC` on this thread, as a strict SELinux policy does.
fn deny_all_executable_memory() {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k: u32, jt, jf| libc::sock_filter { code: code as u16, jt, jf, k };
    let mut program = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0, 0),
        step(BPF_JMP | BPF_JEQ, libc::SYS_mmap as u32, 1, 0),
        step(BPF_JMP | BPF_JEQ, libc::SYS_mprotect as u32, 0, 3),
        // The third argument.
        step(BPF_LD | BPF_W | BPF_ABS, 32, 0, 0),
        step(BPF_JMP | BPF_JSET, libc::PROT_EXEC as u32, 0, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EACCES as u32, 0, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0),
    ];
    let filter = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    // SAFETY: this only restricts the thread, which is the test's own, and the kernel copies the program.
    let status = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize);
        libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &filter)
    };
    assert_eq!(status, 0);
}

#[test]
fn where_nothing_may_be_executable_the_error_says_so() {
    if is_emulated() {
        return;
    }
    passes_in_child("orcjit", || {
        deny_all_executable_memory();
        let jit = Jit::new().unwrap();
        let refusal = message(jit.add_ir("m", constant("f", 1)));
        assert!(refusal.contains("the OS denies executable memory"), "{refusal}");
        assert_eq!(jit.stats().committed, 0);
        assert!(jit.add_ir("data", "@g = global i8 1").is_ok());
    });
}

#[test]
fn under_a_limit_slabs_shrink_and_exhaustion_is_an_error() {
    if is_emulated() {
        return;
    }
    passes_in_child("orcjit", || {
        let limit = (status("VmSize") + (300 << 20)) as u64;
        crate::support::restrict(libc::RLIMIT_AS, limit);
        let jit = Jit::builder().slab_size(512 << 20).build().unwrap();
        let module = jit.add_ir("m", constant("f", 1)).unwrap();
        assert!(jit.stats().reserved < 300 << 20);
        assert!(matches!(
            jit.add_ir("big", "@big = global [600000000 x i8] zeroinitializer"),
            Err(Error::Memory { .. })
        ));
        assert_eq!((call(&module, "f"), call(&jit.add_ir("m", constant("f", 2)).unwrap(), "f")), (1, 2));
    });
}
