//! Finds the function that holds an address.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CString, c_char};
use std::sync::{Arc, Weak};

use super::{Handle, LoadedModule, cycles};
use crate::link::{FunctionRange, Image};
use crate::runtime::services::Description;
use crate::sys::sync::Lock;

/// C strings that JIT'd code has been given, and which stay where they are until this is dropped.
#[derive(Default)]
pub(super) struct LastingNames(BTreeSet<CString>);

impl LastingNames {
    fn keep(&mut self, name: &[u8]) -> *const c_char {
        let name = CString::new(name.split(|&byte| byte == 0).next().unwrap_or_default()).unwrap_or_default();
        if !self.0.contains(&name) {
            self.0.insert(name.clone());
        }
        self.0.get(&name).map_or(c"".as_ptr(), |kept| kept.as_ptr())
    }

    pub fn describe(&mut self, module: &str, name: &[u8], start: usize) -> Description {
        Description { module: self.keep(module.as_bytes()), name: self.keep(name), start }
    }
}

struct IndexedImage {
    module: Weak<LoadedModule>,
    functions: Arc<[FunctionRange]>,
    names: LastingNames,
}

/// The images of all of a JIT's modules, by the address of the first function of each.
#[derive(Default)]
pub(crate) struct AddressIndex(Lock<BTreeMap<usize, IndexedImage>>);

impl AddressIndex {
    pub(super) fn insert(&self, module: Weak<LoadedModule>, functions: Arc<[FunctionRange]>) {
        if let Some(first) = functions.first().map(|function| function.range.start) {
            // Two threads may index one part of a lazy module, and the first may have given out names.
            self.0.lock().entry(first).or_insert(IndexedImage {
                module,
                functions,
                names: LastingNames::default(),
            });
        }
    }

    pub(super) fn remove(&self, image: &Image) {
        if let Some(first) = image.functions.first() {
            self.0.lock().remove(&first.range.start);
        }
    }

    /// Also finds the functions of a module that is unloading.
    pub(super) fn function_at(&self, address: usize) -> Option<(Weak<LoadedModule>, FunctionRange)> {
        let images = self.0.lock();
        let (_, IndexedImage { module, functions, .. }) = images.range(..=address).next_back()?;
        let before = &functions[..functions.partition_point(|function| function.range.start <= address)];
        let function = before.last().filter(|function| function.range.contains(&address))?;
        Some((Weak::clone(module), function.clone()))
    }

    pub fn find(&self, address: usize) -> Option<(Handle, FunctionRange)> {
        let (module, function) = self.function_at(address)?;
        let module = Handle::new(module.upgrade()?);
        cycles::is_alive(&module).then_some((module, function))
    }

    /// Describes the function at `start`, with names that last as long as its image.
    pub(super) fn describe(&self, module: &str, name: &[u8], start: usize) -> Option<Description> {
        Some(self.0.lock().range_mut(..=start).next_back()?.1.names.describe(module, name, start))
    }
}
