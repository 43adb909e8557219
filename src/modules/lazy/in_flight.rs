//! Lets threads that need the same part at the same time share one compile of it.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::Members;
use crate::base::error::Result;
use crate::sys::sync::{Lock, ThreadId, wait_until};

struct Compile {
    thread: ThreadId,
    /// Set when the compile ends, to `None` if it failed.
    object: OnceLock<Option<Vec<u8>>>,
}

/// The parts of one module that are being compiled.
#[derive(Default)]
pub(super) struct InFlight(Lock<HashMap<Members, Arc<Compile>>>);

/// Ends a compile's entry, also if the compile panics.
struct Finish<'a>(&'a InFlight, &'a Members, &'a Compile);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        let _ = self.2.object.set(None);
        self.0.0.lock().remove(self.1);
    }
}

impl InFlight {
    /// The object of a part: from a thread that is compiling it already, or else from `compile`.
    ///
    /// Waiting for that thread cannot deadlock, since a compile itself waits for no lock but `fork`'s.
    pub fn share(&self, members: &Members, compile: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        let own = Arc::new(Compile { thread: ThreadId::current(), object: OnceLock::new() });
        let first = Arc::clone(self.0.lock().entry(members.clone()).or_insert_with(|| Arc::clone(&own)));
        if Arc::ptr_eq(&first, &own) {
            let _finish = Finish(self, members, &own);
            return compile().inspect(|object| drop(own.object.set(Some(object.clone()))));
        }
        wait_until(|| first.object.get().is_some() || first.thread.is_lost());
        first.object.get().cloned().flatten().map_or_else(compile, Ok)
    }
}
