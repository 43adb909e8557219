//! W^X, and hosts that limit what a process may map.

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, ptr, thread};

use libc::{PROT_EXEC, PROT_NONE, PROT_READ, PROT_WRITE};
use orcjit::{Error, Jit};

use crate::Test;
use crate::needs::{MDWE, NATIVE};
use crate::support::fork::parent_and_child_keep_their_own_code;
use crate::support::modules::{call, constant, message};
use crate::support::peers::Lljit;
use crate::support::usage::{maps, status};
use crate::support::{fails_in_child, passes_in_child, restrict};

pub const TESTS: &[Test] = &[
    test!(no_page_is_ever_writable_and_executable, NATIVE),
    test!(code_runs_where_memory_may_not_become_executable, NATIVE, MDWE),
    test!(where_nothing_may_be_executable_the_error_says_so, NATIVE),
    test!(under_a_limit_slabs_shrink_and_exhaustion_is_an_error, NATIVE),
];

/// Maps `size` bytes, changes their protection from `first` to `then`, and unmaps them. Gives the
/// `errno` of the step that failed. The tests use this to see that a restriction took hold.
fn try_mapping(size: usize, first: c_int, then: c_int) -> Result<(), i32> {
    let errno = || io::Error::last_os_error().raw_os_error().unwrap();
    // SAFETY: the kernel picks a free range, and only that range is changed and unmapped.
    unsafe {
        let start = libc::mmap(ptr::null_mut(), size, first, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0);
        if start == libc::MAP_FAILED {
            return Err(errno());
        }
        let result = if libc::mprotect(start, size, then) == 0 { Ok(()) } else { Err(errno()) };
        libc::munmap(start, size);
        result
    }
}

fn permissions(address: usize) -> String {
    let holds = |line: &&str| {
        let mut bounds = line.split(['-', ' ']).map(|number| usize::from_str_radix(number, 16).unwrap());
        (bounds.next().unwrap()..bounds.next().unwrap()).contains(&address)
    };
    maps().lines().find(holds).unwrap().split(' ').nth(1).unwrap().to_owned()
}

fn no_page_is_ever_writable_and_executable() {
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

fn deny_write_execute() {
    let gain_execute = || try_mapping(1, PROT_READ | PROT_WRITE, PROT_READ | PROT_EXEC);
    assert_eq!(gain_execute(), Ok(()));
    // SAFETY: this only restricts the process, which is the test's own.
    let status = unsafe {
        libc::prctl(libc::PR_SET_MDWE, libc::PR_MDWE_REFUSE_EXEC_GAIN as usize, 0usize, 0usize, 0usize)
    };
    assert_eq!((status, gain_execute()), (0, Err(libc::EACCES)));
}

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
    fails_in_child("stock LLJIT", &["Permission denied"], || {
        deny_write_execute();
        let jit = Lljit::new(orcjit::inkwell::OptimizationLevel::None);
        jit.add_ir(&constant("f", 1), "f").unwrap();
    });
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
        step(BPF_JMP | BPF_JSET, PROT_EXEC as u32, 0, 1),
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
    assert_eq!(try_mapping(1, PROT_READ | PROT_EXEC, PROT_READ), Err(libc::EACCES));
    assert_eq!(try_mapping(1, PROT_READ, PROT_READ | PROT_EXEC), Err(libc::EACCES));
    assert_eq!(try_mapping(1, PROT_READ, PROT_READ | PROT_WRITE), Ok(()));
}

fn where_nothing_may_be_executable_the_error_says_so() {
    passes_in_child("orcjit", || {
        deny_all_executable_memory();
        let jit = Jit::new().unwrap();
        let refusal = message(jit.add_ir("m", constant("f", 1)));
        assert!(refusal.contains("the OS denies executable memory"), "{refusal}");
        assert_eq!(jit.stats().committed, 0);
        assert!(jit.add_ir("data", "@g = global i8 1").is_ok());
    });
}

fn under_a_limit_slabs_shrink_and_exhaustion_is_an_error() {
    passes_in_child("orcjit", || {
        let limit = (status("VmSize") + (300 << 20)) as u64;
        restrict(libc::RLIMIT_AS, limit);
        assert_eq!(try_mapping(512 << 20, PROT_NONE, PROT_NONE), Err(libc::ENOMEM));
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
