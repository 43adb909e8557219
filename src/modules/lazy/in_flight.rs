//! Lets threads that need the same part at the same time share one compile of it.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::Members;
use crate::base::error::Result;
use crate::modules::work::Work;
use crate::sys::sync::{ThreadId, is_exiting, wait_until};

/// A part's objects, and what compiling them took.
type Compiled = (Vec<Vec<u8>>, Work);

thread_local! {
    /// How many compiles this thread is doing that others may wait for.
    static OWN_COMPILES: Cell<usize> = const { Cell::new(0) };
}

struct Compile {
    thread: ThreadId,
    /// Set when the compile ends, to `None` if it failed.
    object: OnceLock<Option<Compiled>>,
}

/// The parts of one module that have been planned and are not linked yet.
///
/// A part stays here after its compile has ended, since other threads plan the same part until it is
/// linked. The planner's lock guards this too, so that no link comes between planning and joining.
#[derive(Default)]
pub(super) struct InFlight(HashMap<Members, Arc<Compile>>);

/// A thread's share in the compile of a part.
pub(super) struct CompileShare {
    compile: Arc<Compile>,
    /// Whether this thread is the one that compiles.
    is_first: bool,
}

impl InFlight {
    pub fn join(&mut self, members: &Members) -> CompileShare {
        let own = Arc::new(Compile { thread: ThreadId::current(), object: OnceLock::new() });
        let compile = Arc::clone(self.0.entry(members.clone()).or_insert_with(|| Arc::clone(&own)));
        let is_first = Arc::ptr_eq(&compile, &own);
        OWN_COMPILES.set(OWN_COMPILES.get() + usize::from(is_first));
        CompileShare { is_first, compile }
    }

    /// Frees the objects of the parts that will never be planned again.
    pub fn remove(&mut self, is_outdated: impl Fn(&Members) -> bool) {
        self.0.retain(|members, _| !is_outdated(members));
    }
}

impl CompileShare {
    /// The part's objects: from the thread that planned it first, or else from `compile`.
    ///
    /// Waiting for that thread cannot deadlock, since a compile itself waits for no lock but `fork`'s.
    /// A `tracing` subscriber can look a function up in the middle of a compile, so such a lookup does
    /// not wait.
    pub fn objects(self, compile: impl FnOnce() -> Result<Compiled>) -> Result<Compiled> {
        let Compile { thread, object } = &*self.compile;
        if self.is_first {
            return compile().inspect(|code| drop(object.set(Some(code.clone()))));
        }
        if OWN_COMPILES.get() == 0 {
            // A background thread stops for good at `exit`.
            wait_until(|| object.get().is_some() || thread.is_lost() || is_exiting());
        }
        object.get().cloned().flatten().map_or_else(compile, Ok)
    }
}

impl Drop for CompileShare {
    /// Releases the waiting threads if the compile has failed, panicked or never begun.
    fn drop(&mut self) {
        if self.is_first {
            OWN_COMPILES.set(OWN_COMPILES.get() - 1);
            let _ = self.compile.object.set(None);
        }
    }
}
