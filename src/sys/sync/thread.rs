//! Waiting for other threads, in a process that may have lost them to `fork`.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

static NEXT_ID: AtomicU64 = AtomicU64::new(ThreadId::FIRST);
/// In a forked child, the first ID that was given out after the `fork`, and the thread that called it.
static FIRST_ID_IN_CHILD: AtomicU64 = AtomicU64::new(0);
static FORKING_THREAD: AtomicU64 = AtomicU64::new(0);

/// Names a thread, and is never used again. A thread keeps its ID in a child that it forks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ThreadId(pub u64);

impl ThreadId {
    /// Lower numbers are free for callers that keep an ID or a state in one atomic.
    pub const FIRST: u64 = 2;

    pub fn current() -> Self {
        // Unlike `std::thread::current`, this works in the destructors of thread-locals.
        thread_local! {
            static ID: Cell<u64> = const { Cell::new(0) };
        }
        if ID.get() == 0 {
            ID.set(Self::unused().0);
        }
        Self(ID.get())
    }

    /// An ID for a thread that is about to be started.
    pub fn unused() -> Self {
        Self(NEXT_ID.fetch_add(1, Relaxed))
    }

    /// Whether the thread was left behind in the parent of this process.
    pub fn is_lost(self) -> bool {
        self.0 < FIRST_ID_IN_CHILD.load(Relaxed) && self.0 != FORKING_THREAD.load(Relaxed)
    }
}

/// Called in a new child, which has only the calling thread.
pub(super) fn forget_other_threads() {
    FORKING_THREAD.store(ThreadId::current().0, Relaxed);
    FIRST_ID_IN_CHILD.store(NEXT_ID.load(Relaxed), Relaxed);
}

/// Polls, since a condition variable's queue of sleepers would not survive `fork`.
pub(super) fn poll(mut condition: impl FnMut() -> bool) {
    let mut pause = Duration::from_micros(50);
    while !condition() {
        thread::sleep(pause);
        pause = Duration::from_millis(2).min(pause * 5 / 4);
    }
}

/// Waits for another thread to make `condition` true. The wait should be a rare one.
pub(crate) fn wait_until(condition: impl FnMut() -> bool) {
    super::assert_nothing_held();
    poll(condition);
}
