//! Finds the function that holds an address.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use super::{Handle, LoadedModule, cycles};
use crate::link::{FunctionRange, Image};
use crate::sys::sync::Lock;

struct IndexedImage {
    module: Weak<LoadedModule>,
    functions: Arc<[FunctionRange]>,
}

/// The images of all of a JIT's modules, by the address of the first function of each.
#[derive(Default)]
pub(crate) struct AddressIndex(Lock<BTreeMap<usize, IndexedImage>>);

impl AddressIndex {
    pub(super) fn insert(&self, module: Weak<LoadedModule>, functions: Arc<[FunctionRange]>) {
        if let Some(first) = functions.first().map(|function| function.range.start) {
            self.0.lock().insert(first, IndexedImage { module, functions });
        }
    }

    pub(super) fn remove(&self, image: &Image) {
        if let Some(first) = image.functions.first() {
            self.0.lock().remove(&first.range.start);
        }
    }

    pub fn find(&self, address: usize) -> Option<(Handle, FunctionRange)> {
        let (module, function) = {
            let images = self.0.lock();
            let (_, IndexedImage { module, functions }) = images.range(..=address).next_back()?;
            let before = &functions[..functions.partition_point(|function| function.range.start <= address)];
            let function = before.last().filter(|function| function.range.contains(&address))?.clone();
            (module.upgrade()?, function)
        };
        let module = Handle::new(module);
        cycles::is_alive(&module).then_some((module, function))
    }
}
