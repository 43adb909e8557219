//! Carries a host closure's panic around the JIT'd frames that called it.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

type Payload = Box<dyn Any + Send>;

/// Whether any closure has ever panicked. Until one has, calls skip the thread-local.
static EVER_CAUGHT: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CAUGHT: Cell<Option<Payload>> = const { Cell::new(None) };
}

fn exchange(payload: Option<Payload>) -> Option<Payload> {
    CAUGHT.try_with(|caught| caught.replace(payload)).ok().flatten()
}

/// Runs a closure for JIT'd code. If it panics, that code gets the default value.
pub(crate) fn catch<R: Default>(closure: impl FnOnce() -> R) -> R {
    panic::catch_unwind(AssertUnwindSafe(closure)).unwrap_or_else(|payload| {
        EVER_CAUGHT.store(true, Relaxed);
        let first = exchange(None).unwrap_or(payload);
        exchange(Some(first));
        R::default()
    })
}

/// Runs JIT'd code, and then resumes the first panic that was caught under it.
#[inline]
pub(crate) fn resume_after<R>(code: impl FnOnce() -> R) -> R {
    let outer = if EVER_CAUGHT.load(Relaxed) { exchange(None) } else { None };
    let result = code();
    if EVER_CAUGHT.load(Relaxed)
        && let Some(payload) = exchange(outer)
    {
        panic::resume_unwind(payload);
    }
    result
}
