//! Makes new code visible to the instruction fetch of every core.

use std::ops::Range;

/// AArch64 asks for two things. The writer cleans the data cache and invalidates the instruction
/// caches, which reaches all cores. Then each core that will run the code must discard what it has
/// already fetched, which may be an unloaded module's code at the same address.
///
/// # Safety
/// `code` is readable.
#[cfg(target_arch = "aarch64")]
pub(super) unsafe fn publish(code: Range<usize>) {
    const SYNC_CORE: libc::c_int = 1 << 5;
    const REGISTER_SYNC_CORE: libc::c_int = 1 << 6;
    unsafe extern "C" {
        fn __clear_cache(start: usize, end: usize);
    }
    // SAFETY: the caller's promise.
    unsafe { __clear_cache(code.start, code.end) };

    // SAFETY: `membarrier` touches no memory.
    let membarrier =
        |command: libc::c_int| unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) } == 0;
    // `SYNC_CORE` fails until the process has registered for it. Before Linux 4.16 it always fails, and a
    // running thread synchronises only at its next interrupt or system call.
    if !membarrier(SYNC_CORE) && membarrier(REGISTER_SYNC_CORE) {
        membarrier(SYNC_CORE);
    }
}

/// x86-64 keeps its caches coherent.
///
/// # Safety
/// There is no condition.
#[cfg(target_arch = "x86_64")]
pub(super) unsafe fn publish(_code: Range<usize>) {}
