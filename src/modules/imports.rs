//! Binds the names that one module uses and does not define.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Engine, LoadedModule};
use crate::base::error::Result;
use crate::link::Builtins;
use crate::runtime::companions;
use crate::runtime::handlers::Owner;

/// What a name was bound to.
#[derive(Clone)]
pub(super) enum Binding {
    Address(usize),
    /// The module's export of the same name, which a lazy module may have yet to compile.
    Export(Arc<LoadedModule>),
}

/// Modules that must stay loaded, by their number.
pub(super) type Dependencies = BTreeMap<u64, Arc<LoadedModule>>;

/// Looks up one module's imports, and collects what the module must keep alive because of them.
pub(super) struct Importer<'e> {
    engine: &'e Engine,
    pub dependencies: Dependencies,
    /// What the module's exit handlers and their kin will belong to, once something needs that.
    pub owner: Option<Arc<Owner>>,
    /// The number of the module, if it is loaded already and this is a further part of it.
    loaded_as: Option<u64>,
}

impl<'e> Importer<'e> {
    pub fn new(engine: &'e Engine) -> Self {
        Self { engine, dependencies: Dependencies::new(), owner: None, loaded_as: None }
    }

    /// For a further part of the lazy module `number`. It sees only older modules, so that no two keep
    /// each other loaded, and only those that have no constructors left to run.
    pub fn for_lazy_part(engine: &'e Engine, number: u64, owner: Arc<Owner>) -> Self {
        Self { owner: Some(owner), loaded_as: Some(number), ..Self::new(engine) }
    }

    /// An object that defines `name` and must be linked into this module, unless the host defines it.
    pub fn companion(&self, name: &[u8]) -> Result<Option<Cow<'static, [u8]>>> {
        let object = self.engine.toolchain.companion(name)?;
        Ok(object.filter(|_| self.engine.namespace.host_definition(name).is_none()).map(Cow::Owned))
    }

    /// Searches in the order that [`Jit`](crate::Jit) documents. `None` if nothing defines the name.
    pub fn bind(&mut self, name: &[u8]) -> Result<Option<Binding>> {
        let Engine { namespace, toolchain, .. } = self.engine;
        if let Some((address, module)) = namespace.host_definition(name) {
            self.dependencies.extend(module.map(|module| (module.number, module)));
            return Ok(Some(Binding::Address(address)));
        }
        if name == companions::OWNER {
            return Ok(Some(Binding::Address(Arc::as_ptr(self.owner.get_or_insert_default()) as usize)));
        }
        if Builtins::has(name) {
            return Ok(toolchain.builtins.find(&toolchain.linker, name)?.map(Binding::Address));
        }
        let before = self.loaded_as.unwrap_or(u64::MAX);
        let newest = namespace.exports.as_ref().and_then(|exports| exports.newest(name, before));
        if let Some(module) = newest.filter(|module| self.loaded_as.is_none() || module.is_ready()) {
            self.dependencies.insert(module.number, Arc::clone(&module));
            return Ok(Some(Binding::Export(module)));
        }
        Ok(namespace.find_native(name).map(Binding::Address))
    }
}
