//! All that a JIT's modules can link to, apart from the builtins.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, CString};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use super::export_index::ExportIndex;
use super::imports::Binding;
use super::symbol_table::SymbolTable;
use super::{LoadedModule, cycles};
use crate::base::error::{Error, Result};
use crate::read::Archive;
use crate::runtime::tls;
use crate::sys::sync::{self, Lock};
use crate::sys::{self, Library};

/// A name that the host has defined.
struct HostDefinition {
    address: usize,
    /// A function's, if it is known.
    signature: Option<Arc<str>>,
    lifetime: Lifetime,
}

enum Lifetime {
    /// As long as the JIT's. What is held here keeps the address valid.
    Permanent { _backing: Option<Box<dyn Any + Send + Sync>> },
    /// As long as that of the module which holds the address. The name is then free again.
    Module(Weak<LoadedModule>),
}

impl HostDefinition {
    fn is_gone(&self) -> bool {
        matches!(&self.lifetime, Lifetime::Module(module) if module.strong_count() == 0)
    }
}

/// An archive that every later module may take members from.
pub(super) struct StaticLibrary {
    pub archive: Archive<'static>,
    /// How many shared libraries were loaded before it, and so are searched first.
    pub position: usize,
}

#[derive(Default)]
pub(crate) struct Namespace {
    host_definitions: Lock<HashMap<Box<[u8]>, HostDefinition>>,
    /// `None` if modules are kept from seeing each other.
    pub(super) exports: Option<ExportIndex>,
    /// Each live module's names, by its number. Only the help in errors reads these.
    pub(super) tables: Lock<BTreeMap<u64, Arc<SymbolTable>>>,
    libraries: Lock<Vec<(Arc<Path>, Arc<Library>)>>,
    archives: Lock<Vec<Arc<StaticLibrary>>>,
    /// Whether the system's vector maths is searched, after all else.
    has_vector_math: AtomicBool,
    /// The control variables that stand for libraries' own thread-locals.
    native_thread_locals: Lock<HashMap<CString, Box<tls::Native>>>,
}

impl Namespace {
    pub(super) fn new(isolates_modules: bool) -> Self {
        Self { exports: (!isolates_modules).then(ExportIndex::default), ..Self::default() }
    }

    pub fn define_address(&self, name: &str, address: usize, signature: Option<String>) -> Result<()> {
        let signature = signature.map(Into::into);
        self.define(
            name,
            HostDefinition { address, signature, lifetime: Lifetime::Permanent { _backing: None } },
        )
    }

    /// Defines an address that is valid while `backing` lives.
    pub(super) fn define_backed(
        &self,
        name: &str,
        address: usize,
        signature: String,
        backing: impl Any + Send + Sync,
    ) -> Result<()> {
        let lifetime = Lifetime::Permanent { _backing: Some(Box::new(backing)) };
        self.define(name, HostDefinition { address, signature: Some(signature.into()), lifetime })
    }

    /// Defines an address in `module`, for as long as something else keeps that loaded.
    pub fn define_in_module(
        &self,
        name: &str,
        address: usize,
        signature: String,
        module: &Arc<LoadedModule>,
    ) -> Result<()> {
        let lifetime = Lifetime::Module(Arc::downgrade(module));
        self.define(name, HostDefinition { address, signature: Some(signature.into()), lifetime })
    }

    /// A refused definition is dropped after the lock is released, since parameters outlive locals.
    fn define(&self, name: &str, definition: HostDefinition) -> Result<()> {
        let refuse = |reason: &str| Err(Error::Define { symbol: name.to_owned(), reason: reason.to_owned() });
        if definition.address == 0 {
            return refuse("its address is null");
        }
        if name.is_empty() || name.contains('\0') {
            return refuse("a symbol's name cannot be empty or hold a NUL");
        }
        let mut defined = self.host_definitions.lock();
        if defined.get(name.as_bytes()).is_some_and(|old| !old.is_gone()) {
            return refuse("it is defined already");
        }
        if defined.len() == defined.capacity() {
            defined.retain(|_, old| !old.is_gone());
            // Room for as many names again keeps these sweeps to constant time for each definition.
            let count = defined.len();
            defined.reserve(count);
        }
        defined.insert(name.as_bytes().into(), definition);
        Ok(())
    }

    pub fn add_vector_math(&self) {
        self.has_vector_math.store(true, Relaxed);
    }

    pub(super) fn add_library(&self, path: &Path, library: Library) {
        sys::prepare_unwinders();
        self.libraries.lock().push((path.into(), Arc::new(library)));
    }

    pub(super) fn libraries(&self) -> Vec<(Arc<Path>, Arc<Library>)> {
        self.libraries.lock().clone()
    }

    pub fn has_libraries(&self) -> bool {
        !self.libraries.lock().is_empty()
    }

    pub(super) fn add_archive(&self, archive: Archive<'static>) {
        let position = self.libraries.lock().len();
        self.archives.lock().push(Arc::new(StaticLibrary { archive, position }));
    }

    pub(super) fn archives(&self) -> Vec<Arc<StaticLibrary>> {
        self.archives.lock().clone()
    }

    /// Searches the first `count` libraries, and neither their dependencies nor the process.
    pub(super) fn find_in_own_libraries(&self, name: &[u8], count: usize) -> Option<usize> {
        let name = CString::new(name).ok()?;
        self.libraries().iter().take(count).find_map(|(_, library)| library.find_own(&name))
    }

    /// The address that the host gave a name, and the module that holds it, if one does.
    pub(super) fn host_definition(&self, name: &[u8]) -> Option<(Binding, Option<Arc<LoadedModule>>)> {
        let (binding, module) = {
            let defined = self.host_definitions.lock();
            let HostDefinition { address, signature, lifetime } = defined.get(name)?;
            let module = match lifetime {
                Lifetime::Permanent { .. } => None,
                Lifetime::Module(module) => Some(module.upgrade()?),
            };
            (Binding::Address(*address, signature.clone()), module)
        };
        module.iter().all(cycles::is_alive).then_some((binding, module))
    }

    /// The names that the host has defined. `None` if there are more than `most`.
    pub(super) fn host_names(&self, most: usize) -> Option<Vec<Box<[u8]>>> {
        let defined = self.host_definitions.lock();
        let live = defined.iter().filter(|(_, definition)| !definition.is_gone());
        (defined.len() <= most).then(|| live.map(|(name, _)| name.clone()).collect())
    }

    /// Whether the host, or a module with a number below `before`, defines `name`.
    pub(super) fn has(&self, name: &[u8], before: u64) -> bool {
        let is_hosts = self.host_definitions.lock().get(name).is_some_and(|definition| !definition.is_gone());
        is_hosts || self.exports.as_ref().is_some_and(|exports| exports.has(name, before))
    }

    /// The tables of at most `count` modules with numbers below `before`. Half are the newest, and half the
    /// oldest, which tend to be a language's prelude.
    pub(super) fn sample_tables(&self, before: u64, count: usize) -> Vec<Arc<SymbolTable>> {
        let tables = self.tables.lock();
        let mut visible = tables.range(..before).map(|(_, table)| Arc::clone(table));
        let mut sample: Vec<_> = visible.by_ref().rev().take(count / 2).collect();
        sample.extend(visible.take(count / 2));
        sample
    }

    /// A symbol's address, and its library unless it is the process's.
    fn search_libraries(&self, name: &CStr) -> Option<(usize, Option<Arc<Library>>)> {
        let libraries = self.libraries();
        // The loader holds its lock around libraries' constructors, which may take ours or fork.
        sync::assert_nothing_held();
        let in_library =
            libraries.into_iter().find_map(|(_, library)| Some((library.find(name)?, Some(library))));
        let in_vector_math = || self.has_vector_math.load(Relaxed).then(|| sys::find_vector_routine(name))?;
        in_library.or_else(|| Some((sys::find_in_process(name).or_else(in_vector_math)?, None)))
    }

    /// Looks for a name in the loaded libraries, and then in the process.
    pub(super) fn find_native(&self, name: &[u8]) -> Option<usize> {
        let Some(variable) = name.strip_prefix(tls::PREFIX) else {
            return Some(self.search_libraries(&CString::new(name).ok()?)?.0);
        };
        let variable = CString::new(variable).ok()?;
        let (_, library) = self.search_libraries(&variable)?;
        let mut known = self.native_thread_locals.lock();
        let create = || tls::Native::new(variable.clone(), library.clone());
        Some(known.entry(variable.clone()).or_insert_with(create).address())
    }
}
