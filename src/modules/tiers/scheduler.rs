//! A JIT's background thread, which optimises hot functions, the most urgent first.

use std::collections::HashMap;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, fence};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::TieredInput;
use crate::sys;
use crate::sys::sync::{self, Lock, ThreadBudget, ThreadId};

/// How long the thread keeps to one ranking of the hot functions.
const ROUND: Duration = Duration::from_millis(20);

/// The background thread of one process.
struct Runner {
    /// Only tells whether a `fork` has left the thread behind.
    id: ThreadId,
    thread: OnceLock<Thread>,
}

pub(crate) struct Scheduler {
    /// How many functions are optimised at once.
    threads: usize,
    /// By their addresses.
    inputs: Lock<HashMap<usize, Weak<TieredInput>>>,
    /// Null, or a box. Quick code reads this with no lock, so one that is replaced is never freed.
    runner: AtomicPtr<Runner>,
    is_stopped: AtomicBool,
}

impl Scheduler {
    /// `threads` includes the one that runs the program.
    pub fn new(threads: usize) -> Arc<Self> {
        let (inputs, runner, is_stopped) = Default::default();
        Arc::new(Self { threads: threads.saturating_sub(1).max(1), inputs, runner, is_stopped })
    }

    pub(super) fn add(self: &Arc<Self>, input: &Arc<TieredInput>) {
        self.inputs.lock().insert(Arc::as_ptr(input) as usize, Arc::downgrade(input));
        if self.runner().is_none() {
            self.start();
        }
    }

    pub(super) fn remove(&self, input: &TieredInput) {
        self.inputs.lock().remove(&(std::ptr::from_ref(input) as usize));
    }

    /// Has the thread end after the function that it is working on. Nobody waits for that.
    pub fn stop(&self) {
        self.is_stopped.store(true, Release);
        self.runner().inspect(|runner| runner.wake());
    }

    /// `None` if this process has none.
    fn runner(&self) -> Option<&Runner> {
        // SAFETY: a runner is only freed with the scheduler.
        unsafe { self.runner.load(Acquire).as_ref() }.filter(|runner| !runner.id.is_lost())
    }

    /// Takes no lock and allocates nothing, except once in a forked child that is outside signal handlers.
    pub(super) fn wake_from_quick_code(self: &Arc<Self>) {
        match self.runner() {
            Some(runner) => runner.wake(),
            None if sys::may_be_in_signal_handler() => {}
            None => self.start(),
        }
    }

    /// If the OS refuses a thread, the quick code stays until the user asks for better.
    fn start(self: &Arc<Self>) {
        let old = self.runner.load(Acquire);
        if self.runner().is_some() {
            return;
        }
        let new = Box::into_raw(Box::new(Runner { id: ThreadId::unused(), thread: OnceLock::new() }));
        if self.runner.compare_exchange(old, new, AcqRel, Acquire).is_err() {
            // SAFETY: the box was made above, and no other thread has seen it.
            drop(unsafe { Box::from_raw(new) });
            return;
        }
        let scheduler = Arc::clone(self);
        let _ = sys::spawn_without_signals("orcjit-tiers", move || scheduler.run());
    }

    fn run(&self) {
        self.runner().inspect(|runner| drop(runner.thread.set(thread::current())));
        // Quick code that found no thread to wake had raised its alarm before it looked.
        fence(SeqCst);
        while !self.is_stopped.load(Acquire) && !sync::is_exiting() {
            let (hot, start) = (self.ranking(), Instant::now());
            if hot.is_empty() {
                thread::park();
            }
            for batch in hot.chunks(self.threads).take_while(|_| start.elapsed() < ROUND) {
                let _ = ThreadBudget::new(self.threads).map(batch, |(input, node)| {
                    sync::enter_background();
                    input.optimize_hot(*node);
                    Ok(())
                });
            }
        }
    }

    /// The hot functions of all inputs, the most urgent first.
    fn ranking(&self) -> Vec<(Arc<TieredInput>, usize)> {
        let inputs = Vec::from_iter(self.inputs.lock().values().filter_map(Weak::upgrade));
        let mut hot = Vec::new();
        for input in inputs.iter().filter(|input| input.alarm.is_raised.swap(false, AcqRel)) {
            let functions = input.hot_functions();
            input.alarm.is_raised.fetch_or(!functions.is_empty(), Release);
            hot.extend(functions.into_iter().map(|(urgency, node)| (urgency, Arc::clone(input), node)));
        }
        hot.sort_by(|one, other| other.0.total_cmp(&one.0));
        hot.into_iter().map(|(_, input, node)| (input, node)).collect()
    }
}

impl Runner {
    fn wake(&self) {
        fence(SeqCst);
        self.thread.get().inspect(|thread| thread.unpark());
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        let runner = *self.runner.get_mut();
        if !runner.is_null() {
            // SAFETY: `start` made the box, and nothing else can reach it now.
            drop(unsafe { Box::from_raw(runner) });
        }
    }
}
