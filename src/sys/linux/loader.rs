//! Calls `dlopen` and `dlclose` on our own behalf, without adding a hang to the host.
//!
//! The host did not ask for these calls, so it cannot be expected to keep them apart from its
//! `fork`s and its signal handlers.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::sync::mpsc;
use std::time::Duration;
use std::{ptr, thread};

use crate::sys::sync;
use crate::sys::unix::library::find_in_process;
use crate::sys::unix::process::on_fork;
use crate::sys::unix::signals::BlockedSignals;

const USABLE: u8 = 0;
/// The state of a forked child, which may have inherited the lock of `dl_iterate_phdr` from a thread that
/// it lacks. glibc resets the loader's other locks in a child, but not that one.
const UNPROBED: u8 = 1;
const UNUSABLE: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(USABLE);

/// The start of `struct r_debug` in `<link.h>`.
#[repr(C)]
struct DebuggerInterface {
    version: c_int,
    first_library: *const c_void,
    breakpoint: usize,
    /// 0, `RT_CONSISTENT`, unless a library is being added or removed.
    state: c_int,
}

unsafe extern "C" {
    static mut _r_debug: DebuggerInterface;
}

/// Has each forked child work out whether it can use the loader. It is called once, at load.
pub(crate) fn watch_loader_across_forks() {
    /// The address of glibc's `__libc_single_threaded`, which it has had since 2.32.
    static FLAG: AtomicUsize = AtomicUsize::new(0);
    static HAD_ONE_THREAD: AtomicBool = AtomicBool::new(false);
    extern "C" fn before() {
        // SAFETY: unless it is null, the address is that of a byte that only ever changes to 0.
        let flag = unsafe { (FLAG.load(Acquire) as *const AtomicU8).as_ref() };
        HAD_ONE_THREAD.store(flag.is_some_and(|flag| flag.load(Acquire) != 0), Release);
    }
    extern "C" fn in_parent() {}
    extern "C" fn in_child() {
        if !HAD_ONE_THREAD.load(Acquire) {
            // SAFETY: glibc defines the structure, and a new child has no other thread to change it.
            let list_is_torn = unsafe { _r_debug.state } != 0;
            STATE.fetch_max(if list_is_torn { UNUSABLE } else { UNPROBED }, Release);
        }
    }
    FLAG.store(find_in_process(c"__libc_single_threaded").unwrap_or(0), Release);
    on_fork(before, in_parent, in_child);
}

/// Whether the lock of `dl_iterate_phdr` can be taken. Unwinders take that lock for each frame, so it is
/// often held at a `fork`. glibc has no way to only try it, so a new thread takes it, and is abandoned if
/// it blocks.
fn library_list_is_unlocked() -> bool {
    const PATIENCE: Duration = Duration::from_secs(1);
    extern "C" fn stop(_: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        1
    }
    let (done, wait) = mpsc::channel();
    let probe = thread::Builder::new().spawn(move || {
        // SAFETY: `stop` ignores its arguments.
        unsafe { libc::dl_iterate_phdr(Some(stop), ptr::null_mut()) };
        let _ = done.send(());
    });
    probe.is_ok_and(|probe| wait.recv_timeout(PATIENCE).is_ok() && probe.join().is_ok())
}

/// Runs `calls`, which may load and unload libraries. `None` if a `fork` has left the loader in a
/// state in which they would hang or abort.
pub(super) fn call<R>(calls: impl FnOnce() -> R) -> Option<R> {
    sync::loader_call(|| {
        // A profiler's handler may unwind, which walks the list of libraries that is being changed.
        let _signals = BlockedSignals::new();
        if STATE.load(Acquire) == UNPROBED {
            STATE.store(if library_list_is_unlocked() { USABLE } else { UNUSABLE }, Release);
        }
        (STATE.load(Acquire) == USABLE).then(calls)
    })?
}
