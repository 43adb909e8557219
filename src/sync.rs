//! Locks that survive `fork`.
//!
//! A child process gets its parent's locks, ours and LLVM's, without the threads that hold them.
//! So all such work happens in a [`Section`], and `fork` waits until no other thread is in one.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::sys;

static THREADS_INSIDE: AtomicUsize = AtomicUsize::new(0);
static FORKING: AtomicBool = AtomicBool::new(false);
static LOADER_CALLS: AtomicUsize = AtomicUsize::new(0);
/// This is a forked child, and one of its parent's loader calls may have been cut short.
static LOADER_IS_TORN: AtomicBool = AtomicBool::new(false);

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static LOCKS_HELD: Cell<usize> = const { Cell::new(0) };
}

/// Polls, since a queue of sleepers would not survive `fork` either. For rare, short waits.
pub(crate) fn wait_until(mut condition: impl FnMut() -> bool) {
    while !condition() {
        thread::sleep(Duration::from_micros(100));
    }
}

/// Holds off `fork` on other threads. Sections nest, and do not exclude each other. No user code
/// runs in one.
pub(crate) struct Section(PhantomData<*const ()>);

impl Section {
    pub fn enter() -> Self {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| sys::on_fork(before_fork, after_fork, after_fork_in_child));
        if DEPTH.replace(DEPTH.get() + 1) == 0 {
            hold_off_fork();
        }
        Self(PhantomData)
    }
}

fn hold_off_fork() {
    THREADS_INSIDE.fetch_add(1, SeqCst);
    while FORKING.load(SeqCst) {
        THREADS_INSIDE.fetch_sub(1, SeqCst);
        wait_until(|| !FORKING.load(SeqCst));
        THREADS_INSIDE.fetch_add(1, SeqCst);
    }
}

/// Runs a `dlopen` or `dlclose` of ours. `None` in a child whose parent forked in the middle of one.
///
/// Such a call waits for the loader's lock, whose holder may be running a constructor that forks. So
/// the thread leaves its sections meanwhile, and `fork` waits for the call only for a while.
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only there is a slab a library"))]
pub(crate) fn loader_call<R>(call: impl FnOnce() -> R) -> Option<R> {
    let _section = Section::enter();
    if LOADER_IS_TORN.load(SeqCst) {
        return None;
    }
    if LOCKS_HELD.get() > 0 {
        return Some(call());
    }
    LOADER_CALLS.fetch_add(1, SeqCst);
    THREADS_INSIDE.fetch_sub(1, SeqCst);
    let result = call();
    LOADER_CALLS.fetch_sub(1, SeqCst);
    hold_off_fork();
    Some(result)
}

impl Drop for Section {
    fn drop(&mut self) {
        if DEPTH.replace(DEPTH.get() - 1) == 1 {
            THREADS_INSIDE.fetch_sub(1, SeqCst);
        }
    }
}

extern "C" fn before_fork() {
    wait_until(|| !FORKING.swap(true, SeqCst));
    let own = usize::from(DEPTH.get() > 0);
    wait_until(|| THREADS_INSIDE.load(SeqCst) == own);
    let start = Instant::now();
    wait_until(|| LOADER_CALLS.load(SeqCst) == 0 || start.elapsed() > Duration::from_millis(250));
    // Other fork handlers on this thread may still use the JIT.
    DEPTH.set(DEPTH.get() + 1);
    LOCKS_HELD.set(LOCKS_HELD.get() + 1);
}

extern "C" fn after_fork() {
    LOCKS_HELD.set(LOCKS_HELD.get() - 1);
    DEPTH.set(DEPTH.get() - 1);
    FORKING.store(false, SeqCst);
}

extern "C" fn after_fork_in_child() {
    // A thread that was turned away may have been counted at the moment of the fork.
    THREADS_INSIDE.store(usize::from(DEPTH.get() > 1), SeqCst);
    LOADER_IS_TORN.fetch_or(LOADER_CALLS.swap(0, SeqCst) > 0, SeqCst);
    after_fork();
}

/// A mutex that is held inside a [`Section`].
#[derive(Debug, Default)]
pub(crate) struct Lock<T>(Mutex<T>);

pub(crate) struct Guard<'a, T> {
    // Dropped in this order.
    value: MutexGuard<'a, T>,
    _section: Section,
}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> Guard<'_, T> {
        let section = Section::enter();
        LOCKS_HELD.set(LOCKS_HELD.get() + 1);
        Guard { value: self.0.lock().unwrap_or_else(PoisonError::into_inner), _section: section }
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        LOCKS_HELD.set(LOCKS_HELD.get() - 1);
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
