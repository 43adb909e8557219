//! Which live modules export a name.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Weak};

use crate::loaded::Loaded;
use crate::sync::Lock;

/// Keyed by a name's hash and a module's number: thousands of modules may share a name, and any
/// of them may go first. A tree also shrinks as they do.
#[derive(Default)]
pub(crate) struct Registry {
    hasher: RandomState,
    exporters: Lock<BTreeMap<(u64, u64), Weak<Loaded>>>,
}

impl Registry {
    pub fn insert(&self, module: &Arc<Loaded>) {
        let mut exporters = self.exporters.lock();
        exporters.extend(
            module
                .visible_names()
                .map(|name| ((self.hasher.hash_one(name), module.number), Arc::downgrade(module))),
        );
    }

    pub fn remove(&self, module: &Loaded) {
        let mut exporters = self.exporters.lock();
        for name in module.visible_names() {
            exporters.remove(&(self.hasher.hash_one(name), module.number));
        }
    }

    /// Among the modules whose numbers are below `before`.
    pub fn newest(&self, name: &[u8], mut before: u64) -> Option<Arc<Loaded>> {
        let hash = self.hasher.hash_one(name);
        loop {
            // The lock is released before the module can be dropped, which takes it again.
            let module = self
                .exporters
                .lock()
                .range((hash, 0)..(hash, before))
                .rev()
                .find_map(|(_, module)| module.upgrade())?;
            if module.export(name).is_some_and(|export| !export.hidden) {
                return Some(module);
            }
            before = module.number;
        }
    }
}
