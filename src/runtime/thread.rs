//! What the runtime keeps for each thread, until the destructors of its pthread keys have run.
//!
//! Rust's own thread-locals cannot hold this. On macOS, dyld keeps an image's thread-locals in one
//! block under a pthread key whose destructor is `free` (`ThreadLocalVariables.cpp`). That key is
//! older than ours, so in every round of destructors they are back at their initial values before
//! our code runs. So the state is on the heap, and a key of our own remembers where.

use std::cell::Cell;
#[cfg(unix)]
use std::cell::RefCell;
use std::ptr::{NonNull, null_mut};

use super::tls;
use crate::sys;

pub(super) struct ThreadState {
    pub slots: Cell<*const tls::Slots>,
    /// An entry for each key's value that was set and not cleared. The C library clears one unseen
    /// before it calls the destructor, so the module is held while that runs.
    #[cfg(unix)]
    pub held: RefCell<Vec<super::keys::Hold>>,
}

thread_local! {
    static CURRENT: Cell<*mut ThreadState> = const { Cell::new(null_mut()) };
}

fn current() -> Option<NonNull<ThreadState>> {
    #[cfg(unix)]
    if CURRENT.get().is_null() {
        CURRENT.set(sys::keys::lasting_pointer().cast());
    }
    NonNull::new(CURRENT.get())
}

fn set_current(state: *mut ThreadState) {
    CURRENT.set(state);
    #[cfg(unix)]
    sys::keys::set_lasting_pointer(state.cast());
}

/// Calls `body` with this thread's state, which is made on first use.
pub(super) fn with<R>(body: impl FnOnce(&ThreadState) -> R) -> R {
    let state = current().unwrap_or_else(|| {
        let state = NonNull::from(Box::leak(Box::new(ThreadState {
            slots: Cell::new(tls::NO_SLOTS),
            #[cfg(unix)]
            held: RefCell::default(),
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
    // First, since the modules that unload here may use their thread-locals.
    #[cfg(unix)]
    drop(with(|thread| thread.held.take()));
    with(tls::end_thread);
    // Their destructors may also have set keys. Then the next round comes here again.
    #[cfg(unix)]
    if with(|thread| !thread.held.borrow().is_empty()) {
        return;
    }
    set_current(null_mut());
    // SAFETY: `with` leaked this box, and nothing points to it any more.
    drop(unsafe { Box::from_raw(state.as_ptr()) });
}
