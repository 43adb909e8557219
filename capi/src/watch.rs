//! Tells a host when what it has defined may be freed.
//!
//! The host asks, and is not called back: the last module may go in a thread-local destructor during
//! `exit`, when an interpreter can no longer be entered.

use std::sync::Weak;
use std::sync::atomic::{Ordering, fence};

use crate::boundary::free;

/// Observes a JIT and its modules, without keeping them.
pub struct Watch(pub Weak<dyn Send + Sync>);

/// Whether the JIT's handle is live, or any of its modules is loaded. A module outlasts its handle while
/// a thread has thread-local destructors in it. Once this is false, it stays so, and what the host
/// defined may be freed. False for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_watch_in_use(watch: *const Watch) -> bool {
    // SAFETY: the header's rules.
    let in_use = unsafe { watch.as_ref() }.is_some_and(|watch| watch.0.strong_count() > 0);
    // Pairs with the release of the last reference, so that the last destructor's accesses come first.
    fence(Ordering::Acquire);
    in_use
}

/// Frees a watch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_watch_free(watch: *mut Watch) {
    // SAFETY: the header's rules.
    unsafe { free(watch) }
}
