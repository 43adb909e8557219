//! Links optimised code to the globals of its quick code, and to all that the quick code links to.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use super::TieredInput;
use super::outline::IndexedOutline;
use crate::base::error::{Error, Result};
use crate::link::Linked;
use crate::modules::imports::{Binding, Dependencies, ImportSources, Importer, Origin};
use crate::modules::symbol_table::SymbolTable;
use crate::modules::{Engine, LoadedModule, lazy, operators};
use crate::runtime::handlers::Owner;
use crate::runtime::operators::Form;

/// What a name was bound to when the module was added. The module itself keeps that loaded.
enum Bound {
    /// `None` for a weak import that nothing defines.
    At(Option<usize>),
    /// A function of a runtime library that only the bodies for inlining call, so it has no code yet.
    Uncompiled(Weak<LoadedModule>, usize),
}

/// What all optimised code of one module is linked with. It does not keep the module loaded.
pub(super) struct LinkScope {
    pub module: Weak<LoadedModule>,
    number: u64,
    symbols: Arc<SymbolTable>,
    /// The module's imports, and the symbols that we made up for it.
    bound: HashMap<Box<[u8]>, Bound>,
    sources: ImportSources,
    owner: Arc<Owner>,
}

/// All of a [`LinkScope`] that is known before its module exists.
pub(in crate::modules) struct EarlyScope {
    bound: HashMap<Box<[u8]>, Bound>,
    sources: ImportSources,
    owner: Arc<Owner>,
}

impl EarlyScope {
    pub fn new(importer: &mut Importer<'_>, made_up: impl Iterator<Item = (Box<[u8]>, usize)>) -> Self {
        let weaken = |binding: &Option<Binding>| match binding {
            None => Bound::At(None),
            Some(Binding::Address(address, _)) => Bound::At(Some(*address)),
            Some(Binding::Export(module, index)) => match module.exports()[*index].known_range() {
                Some(range) => Bound::At(Some(range.start)),
                None => Bound::Uncompiled(Arc::downgrade(module), *index),
            },
        };
        let imports = importer.bindings.iter().map(|(name, binding)| (name.clone(), weaken(binding)));
        let bound = imports.chain(made_up.map(|(name, address)| (name, Bound::At(Some(address))))).collect();
        Self {
            bound,
            sources: importer.sources.clone(),
            owner: Arc::clone(importer.owner.get_or_insert_default()),
        }
    }

    pub(super) fn address(&self, symbol: &[u8]) -> Option<usize> {
        match self.bound.get(symbol) {
            Some(Bound::At(address)) => *address,
            _ => None,
        }
    }

    pub(super) fn of(self, module: &Arc<LoadedModule>) -> LinkScope {
        let Self { bound, sources, owner } = self;
        let symbols = Arc::clone(&module.table);
        LinkScope { module: Arc::downgrade(module), number: module.number, symbols, bound, sources, owner }
    }
}

impl LinkScope {
    /// What `symbol` means in the quick code. The outer `None` means that the quick code does not know it.
    fn known(&self, symbol: &[u8]) -> Option<Option<Binding>> {
        let export =
            self.symbols.export_index(symbol).and_then(|index| self.symbols.exports[index].known_range());
        match (export, self.bound.get(symbol)) {
            (Some(range), _) => Some(Some(Binding::at(range.start))),
            (None, Some(Bound::At(address))) => Some(address.map(Binding::at)),
            (None, Some(Bound::Uncompiled(module, index))) => {
                Some(module.upgrade().map(|module| Binding::Export(module, *index)))
            }
            (None, None) => None,
        }
    }
}

impl TieredInput {
    /// Also gives the modules that only the optimised code links to.
    pub(super) fn link(
        &self,
        engine: &Engine,
        scope: &LinkScope,
        outline: &IndexedOutline,
        object: &[u8],
    ) -> Result<(Linked, Dependencies)> {
        let (name, objects) = (&*self.name, [(&*self.name, object)]);
        let mut importer =
            Importer::for_later_part(engine, &scope.sources, scope.number, Arc::clone(&scope.owner));
        let is_replaced = |form: Form| {
            let name = form.name().into_bytes();
            operators::is_replacement(&name, scope.known(&name).flatten().as_ref())
        };
        let unit = engine.toolchain.linker.open(name, &objects)?.add_members(|symbol| {
            if scope.known(symbol).is_some() { Ok(None) } else { importer.companion(symbol, &is_replaced) }
        })?;
        let bindings: Vec<_> = unit
            .imports()
            .iter()
            .map(|import| self.bind(&import.name, scope, outline, &mut importer))
            .collect::<Result<_>>()?;
        lazy::compile_all(lazy::uncompiled(&bindings))?;
        Ok((unit.link(lazy::addresses(&bindings)?)?, importer.dependencies))
    }

    fn bind(
        &self,
        symbol: &[u8],
        scope: &LinkScope,
        outline: &IndexedOutline,
        importer: &mut Importer<'_>,
    ) -> Result<Option<Binding>> {
        let node = outline.node_of(symbol).map(|index| (index, outline.nodes[index].traits));
        if let Some((index, traits)) = node.filter(|(_, traits)| !traits.is_import) {
            let live = self.live.lock();
            let table = &live.as_ref().ok_or_else(|| Error::link(&self.name, "it has been unloaded"))?.table;
            // Nothing can tell the address of a function that is only called, so calls may skip its entry.
            let optimized = table.record(index).filter(|_| traits.is_only_called && traits.has_fixed_content);
            let local = table.addresses().get(index).copied().filter(|&address| address != 0);
            if let Some(address) = optimized.and_then(|record| record.optimized()).or(local) {
                return Ok(Some(Binding::at(address)));
            }
        }
        match (scope.known(symbol), node) {
            (Some(binding), _) => Ok(binding),
            // A name that only the optimiser has brought up, such as `memcpy` for a loop.
            (None, None) => importer.bind(symbol, Origin::Generated),
            // Module assembly may define a declared name for itself alone.
            (None, Some((_, traits))) if traits.is_import && !outline.has_assembly => {
                importer.bind(symbol, Origin::Declared)
            }
            (None, Some(_)) => Ok(None),
        }
    }
}
