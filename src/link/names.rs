//! Looks up the names that a module uses and does not define.

use std::any::Any;
use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::{CStr, CString};
use std::sync::Arc;

use super::builtins::Builtins;
use super::image::Resolver;
use super::registry::Registry;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::ffi::session::Import;
use crate::loaded::Loaded;
use crate::runtime::handlers::Owner;
use crate::runtime::{companions, tls};
use crate::sync::Lock;
use crate::sys::{self, Library};

/// Something that the host has defined.
pub(crate) struct Definition {
    pub address: usize,
    /// Keeps the address valid.
    pub _backing: Option<Box<dyn Any + Send + Sync>>,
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
        if definition.address == 0 {
            return refuse("its address is null");
        }
        if name.is_empty() || name.contains('\0') {
            return refuse("a symbol's name cannot be empty or hold a NUL");
        }
        match self.defined.lock().entry(name.as_bytes().into()) {
            Entry::Occupied(_) => refuse("it is defined already"),
            Entry::Vacant(entry) => {
                entry.insert(definition);
                Ok(())
            }
        }
    }

    pub fn add_library(&self, library: Library) {
        self.libraries.lock().push(Arc::new(library));
    }

    fn defined(&self, name: &[u8]) -> Option<usize> {
        self.defined.lock().get(name).map(|definition| definition.address)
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
}

impl<'e> Scope<'e> {
    pub fn new(engine: &'e Engine) -> Self {
        Self { engine, dependencies: HashMap::new(), owner: None }
    }

    fn find(&mut self, name: &[u8]) -> Result<Option<usize>> {
        let Engine { names, linker, .. } = self.engine;
        if let Some(address) = names.defined(name) {
            return Ok(Some(address));
        }
        if name == companions::OWNER {
            return Ok(Some(Arc::as_ptr(self.owner.get_or_insert_default()) as usize));
        }
        if Builtins::has(name) {
            return names.builtins.find(linker, name);
        }
        if let Some(module) = names.modules.newest(name) {
            return self.dependencies.entry(module.number).or_insert(module).address(name).map(Some);
        }
        Ok(names.find_native(name))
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

    fn resolve(&mut self, imports: &[Import]) -> Result<Vec<Option<usize>>> {
        imports.iter().map(|import| self.find(&import.name)).collect()
    }
}
