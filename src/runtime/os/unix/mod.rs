//! POSIX's `pthread_atfork`, pthread keys, `dlsym` and `dladdr`, which Linux and macOS share.

mod keys;
mod loader;

use std::cell::Cell;

pub(crate) use self::keys::{KeyHolds, delete_keys};
use crate::runtime::companions::registrar;
use crate::runtime::handlers::{Event, Owner, run_fork_handlers};
pub(crate) use crate::sys::keys::{lasting_pointer, set_lasting_pointer};
use crate::sys::{self, AtLeastOnce};

pub(super) fn function(name: &str) -> Option<usize> {
    match name {
        "__orcjit_at_fork" => Some(at_fork as *const () as usize),
        _ => keys::function(name).or_else(|| loader::function(name)),
    }
}

pub(crate) fn companion(name: &str) -> Option<String> {
    const HANDLERS: &str = "ptr %a, ptr %b, ptr %c";
    match name {
        "pthread_atfork" | "__register_atfork" => Some(registrar(name, HANDLERS, "fork", HANDLERS)),
        "pthread_key_create" => Some(key_function(name, CREATE_KEY, "%error")),
        _ => loader::companion(name),
    }
}

pub(super) const CREATE_KEY: &str = "(ptr %key, ptr %f) {
    %error = call i32 @__orcjit_key_create(ptr @__orcjit_owner, ptr %key, ptr %f)";

/// The IR of a function on keys. `start` holds its parameters and a call that sets `%error`. `result` is
/// `%error` for POSIX's functions, which return an `errno`, and `%c11` for C11's, which return `thrd_error`.
pub(super) fn key_function(name: &str, start: &str, result: &str) -> String {
    format!(
        "@__orcjit_owner = external global i8
         declare i32 @__orcjit_key_create(ptr, ptr, ptr)
         declare i32 @__orcjit_key_set(i32, ptr)
         define weak hidden i32 @{name}{start}
           %failed = icmp ne i32 %error, 0
           %c11 = select i1 %failed, i32 2, i32 0
           ret i32 {result}
         }}"
    )
}

extern "C" fn at_fork(owner: &Owner, before: usize, in_parent: usize, in_child: usize) {
    thread_local! {
        /// Threads that race may each register the hooks. The copies then nest around a `fork`, and only
        /// the outermost runs the modules' handlers.
        static DEPTH: Cell<usize> = const { Cell::new(0) };
    }
    extern "C" fn before_hook() {
        if DEPTH.replace(DEPTH.get() + 1) == 0 {
            run_fork_handlers(Event::BeforeFork);
        }
    }
    fn after(event: Event) {
        if DEPTH.replace(DEPTH.get().saturating_sub(1)) == 1 {
            run_fork_handlers(event);
        }
    }
    extern "C" fn parent_hook() {
        after(Event::InParent);
    }
    extern "C" fn child_hook() {
        after(Event::InChild);
    }
    static HOOKS: AtLeastOnce = AtLeastOnce::new();
    // These hooks are registered after those of `sys::sync`, so they run while our locks can be taken.
    HOOKS.call(|| sys::on_fork(before_hook, parent_hook, child_hook));
    for (event, function) in
        [(Event::BeforeFork, before), (Event::InParent, in_parent), (Event::InChild, in_child)]
    {
        owner.add(event, function, 0);
    }
}
