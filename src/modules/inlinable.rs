//! A runtime library that later modules link to and may inline.

use std::sync::Arc;

use super::cycles::Handle;
use super::imports::Binding;
use crate::compile::InlineLibrary;

/// A runtime library. A `Jit` holds its libraries beside its engine, since each library holds the engine.
pub(crate) struct Inlinable {
    /// The library as a lazy module, so that only what some module calls and does not inline is ever compiled.
    pub(super) module: Handle,
    pub(super) ir: Arc<InlineLibrary>,
}

impl Inlinable {
    /// What a symbol means inside the library: one of its definitions, or what it bound an import to.
    /// The outer `None` means that it has neither.
    pub(super) fn binding(&self, symbol: &[u8]) -> Option<Option<Binding>> {
        match self.module.export_index(symbol) {
            Some(index) => Some(Some(Binding::Export(Arc::clone(&self.module), index))),
            None => self.module.lazy_code()?.bindings.get(symbol).cloned(),
        }
    }
}
