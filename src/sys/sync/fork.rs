//! Makes `fork` wait until the child can inherit no held lock.

#![cfg_attr(windows, allow(dead_code, reason = "Windows has no `fork`"))]

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::LocalKey;
use std::time::{Duration, Instant};

use super::thread::{forget_other_threads, poll};
#[cfg(unix)]
use crate::sys;

/// Counts the threads that are doing one kind of work, and can keep more from starting it.
pub(super) struct Gate {
    threads_inside: AtomicUsize,
    is_closed: AtomicBool,
    /// How many times over this thread is inside.
    depth: &'static LocalKey<Cell<usize>>,
}

thread_local! {
    static LLVM_DEPTH: Cell<usize> = const { Cell::new(0) };
    static LOADER_DEPTH: Cell<usize> = const { Cell::new(0) };
    static LOCK_DEPTH: Cell<usize> = const { Cell::new(0) };
    /// This thread is between the handlers of a `fork`. Other handlers may still use the JIT, so the
    /// gates that it has closed do not stop it.
    static IS_FORKING: Cell<bool> = const { Cell::new(false) };
}

pub(super) static LLVM: Gate = Gate::new(&LLVM_DEPTH);
static LOADER: Gate = Gate::new(&LOADER_DEPTH);
static LOCKS: Gate = Gate::new(&LOCK_DEPTH);

/// How long to wait for a loader call, which may itself be waiting for the thread that waits.
pub(super) const PATIENCE_FOR_LOADER: Duration = Duration::from_millis(250);

/// How many threads have set an `LlvmGuard` aside to call the loader.
pub(super) static SUSPENDED: AtomicUsize = AtomicUsize::new(0);

/// This is a forked child, and one of its parent's loader calls may have been cut short.
static LOADER_IS_TORN: AtomicBool = AtomicBool::new(false);

impl Gate {
    const fn new(depth: &'static LocalKey<Cell<usize>>) -> Self {
        Self { threads_inside: AtomicUsize::new(0), is_closed: AtomicBool::new(false), depth }
    }

    pub fn enter(&self) {
        if self.depth.replace(self.depth.get() + 1) > 0 {
            return;
        }
        self.threads_inside.fetch_add(1, SeqCst);
        while self.is_closed.load(SeqCst) && !IS_FORKING.get() {
            self.threads_inside.fetch_sub(1, SeqCst);
            poll(|| !self.is_closed.load(SeqCst));
            self.threads_inside.fetch_add(1, SeqCst);
        }
    }

    pub fn leave(&self) {
        if self.depth.replace(self.depth.get() - 1) == 1 {
            self.threads_inside.fetch_sub(1, SeqCst);
        }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(SeqCst)
    }

    pub fn is_entered(&self) -> bool {
        self.depth.get() > 0
    }

    /// This thread's share of `threads_inside`.
    fn own_count(&self) -> usize {
        usize::from(self.is_entered())
    }

    pub fn has_no_other_thread(&self) -> bool {
        self.threads_inside.load(SeqCst) == self.own_count()
    }
}

/// Registers our handlers for `fork` when the program or library is loaded.
///
/// Handlers run before a fork in the reverse of the order in which they were registered. Ours must run
/// after the host's, which may wait for a thread that is using the JIT. They must run before the
/// allocator's, since the work that they wait for allocates.
#[cfg(unix)]
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn register() {
        // An allocator may register its handlers at its first use. Rust's need not be C's.
        drop(std::hint::black_box(Box::new(0)));
        // SAFETY: what is freed has just been allocated.
        unsafe { libc::free(std::hint::black_box(libc::malloc(1))) };
        sys::on_fork(before_fork, after_fork, after_fork_in_child);
        #[cfg(target_os = "linux")]
        sys::watch_loader_across_forks();
    }
    register
};

/// Closes the gates one after the other. So while it waits for a long compile, other threads can
/// still take our locks, as JIT'd code does for its thread-locals.
extern "C" fn before_fork() {
    // The first gate also keeps two forks apart.
    poll(|| !LLVM.is_closed.swap(true, SeqCst));
    poll(|| LLVM.has_no_other_thread());

    // A loader call may be waiting for this very thread, if that is in a library's constructor.
    LOADER.is_closed.store(true, SeqCst);
    let start = Instant::now();
    poll(|| LOADER.has_no_other_thread() || start.elapsed() > PATIENCE_FOR_LOADER);
    LOADER_WAS_BUSY.store(!LOADER.has_no_other_thread(), SeqCst);

    LOCKS.is_closed.store(true, SeqCst);
    poll(|| LOCKS.has_no_other_thread());
    IS_FORKING.set(true);
}

/// The last `fork` gave up waiting for a loader call.
static LOADER_WAS_BUSY: AtomicBool = AtomicBool::new(false);

extern "C" fn after_fork() {
    IS_FORKING.set(false);
    [&LOCKS, &LOADER, &LLVM].into_iter().for_each(|gate| gate.is_closed.store(false, SeqCst));
}

extern "C" fn after_fork_in_child() {
    forget_other_threads();
    SUSPENDED.store(0, SeqCst);
    LOADER_IS_TORN.fetch_or(LOADER_WAS_BUSY.load(SeqCst), SeqCst);
    // A thread that was being turned away may have been counted at the moment of the fork.
    [&LLVM, &LOADER, &LOCKS].into_iter().for_each(|gate| gate.threads_inside.store(gate.own_count(), SeqCst));
    after_fork();
}

/// Holds off `fork` on other threads during a short stretch of code that takes a lock.
pub(crate) struct ForkGuard(PhantomData<*const ()>);

impl ForkGuard {
    pub fn enter() -> Self {
        // A linker takes nothing from a static library that no code refers to.
        #[cfg(unix)]
        std::hint::black_box(&AT_LOAD);
        LOCKS.enter();
        Self(PhantomData)
    }
}

impl Drop for ForkGuard {
    fn drop(&mut self) {
        LOCKS.leave();
    }
}

#[track_caller]
pub(super) fn assert_no_lock_held() {
    debug_assert_eq!(LOCK_DEPTH.get(), 0, "a lock is held");
}

/// Checks, in a debug build, that this thread may run the user's code, call the loader, or wait.
#[track_caller]
pub(crate) fn assert_nothing_held() {
    debug_assert_eq!((LLVM_DEPTH.get(), LOCK_DEPTH.get()), (0, 0), "a guard or a lock is held");
}

/// Sets this thread's [`LlvmGuard`](super::LlvmGuard)s aside for a call that may not run under one. No
/// call into LLVM that holds a lock of LLVM's may be in progress.
#[cfg(any(target_os = "linux", feature = "tracing"))]
pub(crate) fn outside_llvm<R>(call: impl FnOnce() -> R) -> R {
    /// Takes the guards up again, also if the call panics.
    struct Resume(usize);
    impl Drop for Resume {
        fn drop(&mut self) {
            (0..self.0).for_each(|_| LLVM.enter());
            SUSPENDED.fetch_sub(self.0.min(1), SeqCst);
        }
    }

    let guards = Resume(LLVM_DEPTH.get());
    SUSPENDED.fetch_add(guards.0.min(1), SeqCst);
    (0..guards.0).for_each(|_| LLVM.leave());
    assert_nothing_held();
    call()
}

/// Runs a `dlopen` or `dlclose` of ours. `None` in a child whose parent forked in the middle of one.
///
/// JITLink asks for memory in the middle of a link, at a point where it holds no lock. So a link's
/// [`LlvmGuard`](super::LlvmGuard) is set aside for the call.
#[cfg(target_os = "linux")]
pub(in crate::sys) fn loader_call<R>(call: impl FnOnce() -> R) -> Option<R> {
    outside_llvm(|| {
        LOADER.enter();
        let result = (!LOADER_IS_TORN.load(SeqCst)).then(call);
        LOADER.leave();
        result
    })
}
