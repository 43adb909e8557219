//! What the runtime keeps for each thread, until the destructors of its pthread keys have run.
//!
//! Rust's own thread-locals cannot hold this state. On macOS, dyld keeps an image's thread-locals in one
//! block under a pthread key whose destructor is `free` (`ThreadLocalVariables.cpp`). That key is older
//! than ours, so in every round of destructors the thread-locals are back at their initial values before
//! our code runs. So the state is on the heap, and a key of our own remembers where.

use std::cell::Cell;
use std::ptr::{NonNull, null_mut};

use super::{os, tls};
use crate::sys;

pub(super) struct ThreadState {
    pub slots: Cell<*const tls::Slots>,
    pub key_holds: os::KeyHolds,
}

thread_local! {
    static CURRENT: Cell<*mut ThreadState> = const { Cell::new(null_mut()) };
}

fn current() -> Option<NonNull<ThreadState>> {
    if CURRENT.get().is_null() {
        CURRENT.set(os::lasting_pointer().cast());
    }
    NonNull::new(CURRENT.get())
}

fn set_current(state: *mut ThreadState) {
    CURRENT.set(state);
    os::set_lasting_pointer(state.cast());
}

/// Calls `body` with this thread's state, which is made on first use.
pub(super) fn with<R>(body: impl FnOnce(&ThreadState) -> R) -> R {
    let state = current().unwrap_or_else(|| {
        let state = NonNull::from(Box::leak(Box::new(ThreadState {
            slots: Cell::new(tls::NO_SLOTS),
            key_holds: os::KeyHolds::default(),
        })));
        set_current(state.as_ptr());
        sys::after_thread_destructors(end);
        state
    });
    // SAFETY: only `end` frees the state, and the OS calls that when no call of this is under way.
    body(unsafe { state.as_ref() })
}

fn end() {
    let Some(state) = current() else { return };
    // The modules go first, since those that unload here may use their thread-locals.
    with(|thread| thread.key_holds.release_all());
    with(tls::end_thread);
    // Those modules' destructors may have set keys again. The next round of key destructors then comes
    // back here.
    if with(|thread| !thread.key_holds.is_empty()) {
        return;
    }
    set_current(null_mut());
    // SAFETY: `with` leaked this box, and nothing points to it any more.
    drop(unsafe { Box::from_raw(state.as_ptr()) });
}
