//! Finds the live modules that export a name.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Weak};

use super::{LoadedModule, cycles};
use crate::sys::sync::Lock;

/// The tree is keyed by a name's hash and a module's number: thousands of modules may share a name, and any
/// of them may go first. A tree also shrinks as they do.
#[derive(Default)]
pub(super) struct ExportIndex {
    hasher: RandomState,
    exporters: Lock<BTreeMap<(u64, u64), Weak<LoadedModule>>>,
}

impl ExportIndex {
    pub fn insert(&self, module: &Arc<LoadedModule>) {
        let mut exporters = self.exporters.lock();
        exporters.extend(
            module
                .visible_names()
                .map(|name| ((self.hasher.hash_one(name), module.number), Arc::downgrade(module))),
        );
    }

    pub fn remove(&self, module: &LoadedModule) {
        let mut exporters = self.exporters.lock();
        for name in module.visible_names() {
            exporters.remove(&(self.hasher.hash_one(name), module.number));
        }
    }

    /// Whether a module with a number below `before` exports `name`, going by the hash alone.
    pub fn has(&self, name: &[u8], before: u64) -> bool {
        let hash = self.hasher.hash_one(name);
        self.exporters.lock().range((hash, 0)..(hash, before)).next().is_some()
    }

    /// The newest module that exports `name`, among those whose numbers are below `before`.
    pub fn newest(&self, name: &[u8], mut before: u64) -> Option<Arc<LoadedModule>> {
        let hash = self.hasher.hash_one(name);
        loop {
            // The lock is released before the module can be dropped, which takes it again.
            let module = self
                .exporters
                .lock()
                .range((hash, 0)..(hash, before))
                .rev()
                .find_map(|(_, module)| module.upgrade())?;
            if module.export(name).is_some_and(|export| !export.hidden) && cycles::is_alive(&module) {
                return Some(module);
            }
            before = module.number;
        }
    }
}
