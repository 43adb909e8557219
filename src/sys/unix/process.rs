//! Hooks into the life of the process and its threads.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use super::keys;
use crate::sys::os::errno_location;

pub(crate) fn on_fork(before: extern "C" fn(), in_parent: extern "C" fn(), in_child: extern "C" fn()) {
    // SAFETY: the handlers are safe functions of this image, and libc drops them if it unloads.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

pub(crate) fn on_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a safe function of this image, and libc runs it if that unloads.
    unsafe { libc::atexit(handler) };
}

/// Calls `handler` when this thread ends, as late as possible: destructors of other keys may
/// still use thread-locals. Every call must pass the same handler.
pub(crate) fn after_thread_destructors(handler: fn()) {
    /// POSIX runs the destructors of keys that are set again for at least four rounds.
    const DEFERRALS: u8 = 2;
    static KEY: OnceLock<Option<keys::Key>> = OnceLock::new();
    thread_local! {
        static ROUND: Cell<u8> = const { Cell::new(0) };
        static HANDLER: Cell<fn()> = const { Cell::new(|| ()) };
    }

    fn arm() {
        // SAFETY: the destructor is a safe function of this image.
        let key = KEY.get_or_init(|| unsafe { keys::create(Some(destructor)) }.ok());
        if let Some(key) = *key {
            // SAFETY: the key is never deleted. Its value is never read: it only must not be null.
            unsafe { keys::set(key, std::ptr::dangling()) };
        }
    }

    extern "C" fn destructor(_: *mut c_void) {
        if ROUND.replace(ROUND.get().saturating_add(1)) < DEFERRALS { arm() } else { HANDLER.get()() }
    }

    HANDLER.set(handler);
    arm();
}

pub(crate) fn address_space_is_limited() -> bool {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is a place for the result.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) == 0 && limit.rlim_cur != libc::RLIM_INFINITY }
}

/// A C destructor that runs `handler`, and the argument with which it may be called once.
pub(in crate::sys) fn as_destructor(
    handler: Box<dyn FnOnce()>,
) -> (unsafe extern "C" fn(*mut c_void), *mut c_void) {
    unsafe extern "C" fn run(handler: *mut c_void) {
        // SAFETY: this is the box made below, and this is the only call with it.
        unsafe { Box::from_raw(handler.cast::<Box<dyn FnOnce()>>())() }
    }
    (run, Box::into_raw(Box::new(handler)).cast())
}

/// Puts `errno` back when it is dropped.
pub(crate) struct SavedErrno(c_int);

impl SavedErrno {
    pub fn new() -> Self {
        // SAFETY: the location is this thread's.
        Self(unsafe { *errno_location() })
    }
}

impl Drop for SavedErrno {
    fn drop(&mut self) {
        // SAFETY: the location is this thread's.
        unsafe { *errno_location() = self.0 }
    }
}
