//! One-time registration of a hook with the C library, without a lock.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

/// Like `std::sync::Once`, except that no thread ever waits for another.
///
/// `atexit` and `pthread_atfork` take locks that the C library holds around our own handlers, so they
/// cannot be called under a lock of ours. A forked child would wait for ever on a `Once` that another
/// thread had begun. So threads that race here each run the action, which must tolerate that.
pub(crate) struct AtLeastOnce(AtomicBool);

impl AtLeastOnce {
    pub const fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    /// When this returns, some thread has completed `action`.
    pub fn call(&self, action: impl FnOnce()) {
        if !self.0.load(Acquire) {
            super::sync::assert_nothing_held();
            action();
            self.0.store(true, Release);
        }
    }
}
