//! Looks up the names that a module uses and does not define.

use std::any::Any;
use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::{CStr, CString};
use std::sync::{Arc, Weak};

use super::builtins::Builtins;
use super::image::Resolver;
use super::registry::Registry;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::loaded::Loaded;
use crate::runtime::handlers::Owner;
use crate::runtime::{companions, tls};
use crate::sync::Lock;
use crate::sys::{self, Library};

/// Something that the host has defined.
pub(crate) enum Definition {
    /// The backing keeps the address valid.
    Fixed { address: usize, _backing: Option<Box<dyn Any + Send + Sync>> },
    /// Its name is free again once its module has gone.
    Replaceable { address: usize, module: Weak<Loaded> },
}

impl Definition {
    fn is_gone(&self) -> bool {
        matches!(self, Self::Replaceable { module, .. } if module.strong_count() == 0)
    }
}

/// Where a name was found.
pub(crate) enum Binding {
    Address(usize),
    /// A lazy module may have yet to compile it.
    Export(Arc<Loaded>),
}

impl Binding {
    pub fn address(&self, name: &[u8]) -> Result<usize> {
        match self {
            Self::Address(address) => Ok(*address),
            Self::Export(module) => module.address(name),
        }
    }
}

/// All that a JIT's modules can link to.
#[derive(Default)]
pub(crate) struct Names {
    defined: Lock<HashMap<Box<[u8]>, Definition>>,
    builtins: Builtins,
    companions: Lock<HashMap<Box<[u8]>, Vec<u8>>>,
    pub modules: Registry,
    native_thread_locals: Lock<HashMap<CString, Box<tls::Native>>>,
    libraries: Lock<Vec<Arc<Library>>>,
}

impl Names {
    pub fn define(&self, name: &str, definition: Definition) -> Result<()> {
        let refuse = |reason: &str| Err(Error::Define { symbol: name.to_owned(), reason: reason.to_owned() });
        if matches!(definition, Definition::Fixed { address: 0, .. }) {
            return refuse("its address is null");
        }
        if name.is_empty() || name.contains('\0') {
            return refuse("a symbol's name cannot be empty or hold a NUL");
        }
        let mut defined = self.defined.lock();
        if defined.get(name.as_bytes()).is_some_and(|old| !old.is_gone()) {
            return refuse("it is defined already");
        }
        if defined.len() == defined.capacity() {
            defined.retain(|_, old| !old.is_gone());
            // So that as many names again can be defined before the next sweep.
            let count = defined.len();
            defined.reserve(count);
        }
        defined.insert(name.as_bytes().into(), definition);
        Ok(())
    }

    pub fn add_library(&self, library: Library) {
        sys::prepare_unwinders();
        self.libraries.lock().push(Arc::new(library));
    }

    /// An address, and the module that it is in, if any.
    fn defined(&self, name: &[u8]) -> Option<(usize, Option<Arc<Loaded>>)> {
        match self.defined.lock().get(name)? {
            Definition::Fixed { address, .. } => Some((*address, None)),
            Definition::Replaceable { address, module } => Some((*address, Some(module.upgrade()?))),
        }
    }

    /// A symbol's address, and its library unless it is the process's.
    fn native(&self, name: &CStr) -> Option<(usize, Option<Arc<Library>>)> {
        // The loader's lock is held around libraries' constructors, which may take ours.
        let libraries = self.libraries.lock().clone();
        let in_library = libraries.into_iter().find_map(|library| Some((library.find(name)?, Some(library))));
        in_library.or_else(|| Some((sys::find_in_process(name)?, None)))
    }

    fn find_native(&self, name: &[u8]) -> Option<usize> {
        let Some(variable) = name.strip_prefix(tls::PREFIX) else {
            return Some(self.native(&CString::new(name).ok()?)?.0);
        };
        let variable = CString::new(variable).ok()?;
        let (_, library) = self.native(&variable)?;
        let mut known = self.native_thread_locals.lock();
        Some(known.entry(variable.clone()).or_insert_with(|| tls::Native::new(variable, library)).address())
    }
}

/// The lookups of one module, and what it must keep alive because of them.
pub(crate) struct Scope<'e> {
    engine: &'e Engine,
    pub dependencies: HashMap<u64, Arc<Loaded>>,
    pub owner: Option<Arc<Owner>>,
    /// The number of a module that is loaded already, and is linking a further part.
    loaded_as: Option<u64>,
}

impl<'e> Scope<'e> {
    pub fn new(engine: &'e Engine) -> Self {
        Self { engine, dependencies: HashMap::new(), owner: None, loaded_as: None }
    }

    /// For a further part of the module `number`. It sees only older modules, so that none keep
    /// each other, and only those whose constructors it need not wait for.
    pub fn late(engine: &'e Engine, number: u64, owner: Arc<Owner>) -> Self {
        Self { owner: Some(owner), loaded_as: Some(number), ..Self::new(engine) }
    }

    pub fn bind(&mut self, name: &[u8]) -> Result<Option<Binding>> {
        let Engine { names, linker, .. } = self.engine;
        if let Some((address, module)) = names.defined(name) {
            self.dependencies.extend(module.map(|module| (module.number, module)));
            return Ok(Some(Binding::Address(address)));
        }
        if name == companions::OWNER {
            return Ok(Some(Binding::Address(Arc::as_ptr(self.owner.get_or_insert_default()) as usize)));
        }
        if Builtins::has(name) {
            return Ok(names.builtins.find(linker, name)?.map(Binding::Address));
        }
        let newest = names.modules.newest(name, self.loaded_as.unwrap_or(u64::MAX));
        if let Some(module) = newest.filter(|module| self.loaded_as.is_none() || module.is_ready()) {
            self.dependencies.insert(module.number, Arc::clone(&module));
            return Ok(Some(Binding::Export(module)));
        }
        Ok(names.find_native(name).map(Binding::Address))
    }
}

impl Resolver for Scope<'_> {
    fn companion(&mut self, name: &[u8]) -> Result<Option<Cow<'static, [u8]>>> {
        let Engine { names, compiler, .. } = self.engine;
        let Some(ir) = companions::source(name).filter(|_| names.defined(name).is_none()) else {
            return Ok(None);
        };
        let mut compiled = names.companions.lock();
        let object = match compiled.entry(name.into()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(compiler.compile_own(&ir)?),
        };
        Ok(Some(Cow::Owned(object.clone())))
    }

    fn find(&mut self, name: &[u8]) -> Result<Option<usize>> {
        self.bind(name)?.map(|binding| binding.address(name)).transpose()
    }
}
