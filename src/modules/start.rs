//! Runs each module's ifunc resolvers and constructors once, dependencies first.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::LoadedModule;
use crate::base::error::{Error, Result};
use crate::link::Startup;
use crate::runtime::arguments::Arguments;
use crate::sys::sync::{ThreadId, wait_until};

const NOT_STARTED: u64 = 0;
const STARTED: u64 = 1;
const _: () = assert!(STARTED < ThreadId::FIRST);

pub(super) struct StartState {
    startup: Startup,
    /// `NOT_STARTED`, `STARTED`, or the ID of the thread that is running the constructors.
    progress: AtomicU64,
    /// Cached: the constructors and ifunc resolvers of this module and its dependencies have run.
    is_ready: AtomicBool,
}

impl StartState {
    pub fn new(startup: Startup, dependencies: &[Arc<LoadedModule>]) -> Self {
        let is_ready =
            !startup.is_required() && dependencies.iter().all(|module| module.start.is_ready.load(Acquire));
        Self { startup, progress: NOT_STARTED.into(), is_ready: is_ready.into() }
    }
}

impl LoadedModule {
    /// This module and all that it links to, dependencies first. The search stops at each module for
    /// which `wanted` does not hold.
    fn transitive_dependencies(&self, wanted: impl Fn(&StartState) -> bool) -> Vec<&Self> {
        let (mut found, mut seen, mut next) = (Vec::new(), HashSet::new(), vec![self]);
        while let Some(module) = next.pop() {
            if wanted(&module.start) && seen.insert(module.number) {
                found.push(module);
                next.extend(module.dependencies.iter().map(|dependency| &**dependency));
            }
        }
        found.sort_unstable_by_key(|module| module.number);
        found
    }

    /// Whether the module's functions may be called. The thread that is running its constructors may
    /// call them already, as it could in a shared library.
    pub fn is_ready(&self) -> bool {
        if self.start.is_ready.load(Acquire) {
            return true;
        }
        let mut is_ready_for_all_threads = true;
        for Self { start, .. } in self.transitive_dependencies(|start| !start.is_ready.load(Acquire)) {
            match start.progress.load(Acquire) {
                _ if !start.startup.is_required() => {}
                STARTED => {}
                thread if thread == ThreadId::current().0 => is_ready_for_all_threads = false,
                _ => return false,
            }
            start.is_ready.fetch_or(is_ready_for_all_threads, Release);
        }
        true
    }

    /// # Safety
    /// The constructors and destructors of this module, and of those that it links to, are sound to run.
    pub unsafe fn start(&self, arguments: &Arguments) -> Result<()> {
        let this_thread = ThreadId::current().0;
        for module in self.transitive_dependencies(|start| start.progress.load(Acquire) != STARTED) {
            let StartState { startup, progress, .. } = &module.start;
            match progress.compare_exchange(NOT_STARTED, this_thread, Acquire, Acquire) {
                Ok(_) => {
                    // SAFETY: the caller's promise, and only this thread gets here.
                    unsafe {
                        // The destructors are registered first, since a constructor may call `exit`.
                        module.owner.as_ref().inspect(|owner| owner.add_destructors(&startup.destructors));
                        startup.run(arguments);
                    }
                    progress.store(STARTED, Release);
                }
                Err(STARTED) => {}
                // One of the module's constructors has called back into the JIT.
                Err(thread) if thread == this_thread => {}
                Err(thread) if ThreadId(thread).is_lost() => {
                    if startup.is_required() {
                        let reason = format!(
                            "the constructors of {} can never finish: another thread was running them when the process forked",
                            module.name
                        );
                        return Err(Error::Unavailable { reason });
                    }
                }
                Err(_) => wait_until(|| progress.load(Acquire) == STARTED),
            }
        }
        Ok(())
    }
}
