//! The slot that a replaceable function's entry jumps through, and the bodies that it keeps loaded.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use super::LoadedModule;
use super::cycles::{self, Handle};
use crate::sys::sync::Lock;

pub(crate) struct Slot {
    /// The address of the pointer, in the data of the module that owns this.
    address: usize,
    bodies: Lock<Bodies>,
}

/// The modules of the current body, and of the replaced ones that have not been freed.
#[derive(Default)]
struct Bodies {
    by_generation: BTreeMap<u64, Arc<LoadedModule>>,
    current: u64,
}

impl Slot {
    pub(super) fn new(address: usize) -> Self {
        Self { address, bodies: Lock::default() }
    }

    /// Points the slot of `owner` at an address in `body`, and gives the generation that was replaced.
    pub fn replace(&self, owner: &Handle, body: &Handle, address: usize) -> u64 {
        assert!(owner.slot().is_some_and(|slot| std::ptr::eq(&**slot, self)), "another module's slot");
        let replaced = {
            let mut bodies = self.bodies.lock();
            bodies.current += 1;
            let current = bodies.current;
            bodies.by_generation.insert(current, Arc::clone(body));
            // SAFETY: the address is that of an aligned pointer in `owner`, which only reads it atomically.
            unsafe { AtomicUsize::from_ptr(self.address as *mut usize) }.store(address, SeqCst);
            current - 1
        };
        cycles::note_body(owner, body);
        replaced
    }

    /// Lets go of a body that has been replaced.
    pub fn free(&self, generation: u64) {
        // The lock is released before the body is dropped: its destructors may replace the function again.
        let body = self.bodies.lock().by_generation.remove(&generation);
        cycles::note_removed_reference();
        drop(body.map(Handle::new));
    }

    pub(super) fn bodies(&self) -> Vec<Arc<LoadedModule>> {
        self.bodies.lock().by_generation.values().cloned().collect()
    }

    /// Gives up all bodies, once nothing can call through the slot.
    pub(super) fn take_bodies(&self) -> impl Iterator<Item = Arc<LoadedModule>> + use<> {
        mem::take(&mut self.bodies.lock().by_generation).into_values()
    }
}
