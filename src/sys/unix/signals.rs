//! Keeps signal handlers out of a stretch of code.

use std::mem::MaybeUninit;
use std::{io, ptr, thread};

/// Blocks every signal on this thread until it is dropped.
pub(in crate::sys) struct BlockedSignals(libc::sigset_t);

impl BlockedSignals {
    pub fn new() -> Self {
        let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::zeroed());
        // SAFETY: `sigfillset` initialises `all`, and all zeroes are a valid set for `before`.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), before.as_mut_ptr());
            Self(before.assume_init())
        }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the pointer is to a live set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}

/// Starts a thread that gets none of the signals which the host means for its own.
pub(crate) fn spawn_without_signals(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let _inherited = BlockedSignals::new();
    thread::Builder::new().name(name.into()).spawn(work).map(drop)
}

/// Whether this thread blocks any signal, as it does while it handles one, unless that has `SA_NODEFER`.
pub(crate) fn may_be_in_signal_handler() -> bool {
    const STANDARD_SIGNALS: std::ops::Range<libc::c_int> = 1..32;
    let before = BlockedSignals::new().0;
    // SAFETY: `before` is a valid set.
    STANDARD_SIGNALS.into_iter().any(|signal| unsafe { libc::sigismember(&before, signal) } == 1)
}
