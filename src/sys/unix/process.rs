//! Hooks into the life of the process and its threads.

use std::ffi::{c_int, c_void};
use std::ptr;

use once_cell::race::OnceBox;

use super::keys::{self, OwnedKey};
use crate::sys::os::errno_location;

pub(crate) fn on_fork(before: extern "C" fn(), in_parent: extern "C" fn(), in_child: extern "C" fn()) {
    // SAFETY: the handlers are safe functions of this image, and libc drops them if it unloads.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

pub(crate) fn on_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a safe function of this image, and libc runs it if that unloads.
    unsafe { libc::atexit(handler) };
}

/// `exit` leaves other threads running until its last handler has returned.
pub(crate) fn other_threads_are_dead() -> bool {
    false
}

/// `exit` holds no lock while a handler runs, so it blocks no thread that a handler waits for.
pub(crate) struct StallWatch;

impl StallWatch {
    pub fn new() -> Self {
        Self
    }

    pub fn others_have_stalled() -> bool {
        false
    }
}

/// Flushes C's `stdout` and `stderr`. `fflush(NULL)` would wait for a thread that is reading `stdin`.
pub(crate) fn flush_standard_streams() {
    unsafe extern "C" {
        #[cfg_attr(target_os = "macos", link_name = "__stdoutp")]
        static mut stdout: *mut libc::FILE;
        #[cfg_attr(target_os = "macos", link_name = "__stderrp")]
        static mut stderr: *mut libc::FILE;
    }
    // SAFETY: libc's standard streams are statics, which stay valid even after `fclose`.
    unsafe {
        libc::fflush(stdout);
        libc::fflush(stderr);
    }
}

/// Calls `handler` when this thread ends, as late as possible: destructors of other keys may
/// still use thread-locals. Every call must pass the same handler, which may be called twice.
pub(crate) fn after_thread_destructors(handler: fn()) {
    /// POSIX runs the destructors of keys that are set again for at least four rounds.
    const FIRST_LATE_ROUND: usize = 3;
    struct Hook {
        /// The key's value is the number of the next round. A Rust thread-local could not count the
        /// rounds, since macOS resets thread-locals in each.
        key: OwnedKey,
        handler: fn(),
    }
    static HOOK: OnceBox<Hook> = OnceBox::new();

    extern "C" fn destructor(round: *mut c_void) {
        let Some(&Hook { key: OwnedKey(Some(key)), handler }) = HOOK.get() else { return };
        // SAFETY: the key is never deleted, and its value is only a number.
        unsafe { keys::set(key, ptr::without_provenance(round.addr() + 1)) };
        if round.addr() >= FIRST_LATE_ROUND {
            handler();
        }
    }

    // SAFETY: the key is never deleted, and its destructor takes its value as a number.
    unsafe {
        let hook = HOOK
            .get_or_init(|| Box::new(Hook { key: OwnedKey(keys::create(Some(destructor)).ok()), handler }));
        if let Some(key) = hook.key.0.filter(|&key| !keys::is_set(key)) {
            keys::set(key, ptr::without_provenance(1));
        }
    }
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
