//! The names that a module defines.

use super::export::Export;
use super::suggest::suggest;
use crate::base::error::Error;
use crate::base::hint::{Cause, Hint};
use crate::compile::LocalNames;

/// It is shared apart from its module, so that reading it for an error's help never delays an unload.
pub(super) struct SymbolTable {
    pub module: Box<str>,
    /// Sorted by name.
    pub exports: Box<[Export]>,
    pub locals: LocalNames,
    /// Whether the module's IR defined nothing at all.
    pub was_empty: bool,
}

impl SymbolTable {
    pub fn export_index(&self, name: &[u8]) -> Option<usize> {
        self.exports.binary_search_by(|export| (*export.name).cmp(name)).ok()
    }

    /// The export that `name` may be a misspelling of, if other modules can link to it.
    pub fn nearest_visible(&self, name: &[u8]) -> Option<String> {
        let is_visible = |index: usize| !self.exports[index].hidden;
        suggest(&self.exports, |export| &export.name, name)
            .filter(|nearest| self.export_index(nearest.as_bytes()).is_some_and(is_visible))
    }

    /// The error for a lookup of `given`, whose name as a symbol is `name`.
    pub fn not_found(&self, given: &[u8], name: &[u8]) -> Error {
        let (module, symbol) = (self.module.to_string(), String::from_utf8_lossy(given).into_owned());
        let cause = if self.locals.contains(LocalNames::hash(name)) {
            Some(Cause::Internal { symbol: symbol.clone(), module: module.clone() })
        } else {
            self.was_empty.then_some(Cause::Empty)
        };
        let nearest = suggest(&self.exports, |export| &export.name, given);
        let hints = cause.map(Hint).into_iter().collect();
        Error::NotFound { module, symbol, nearest, hints, is_jit_wide: false }
    }
}
