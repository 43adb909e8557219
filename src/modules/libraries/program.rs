//! Makes one module the process's program, as far as its libraries can tell.
//!
//! The loader would bind a library's references to an executable's definitions before any constructor runs.
//! A module needs its libraries' addresses first, so they are loaded before it, and rebound afterwards.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::refusal;
use crate::base::error::Result;
use crate::modules::warnings::{is_allocation_operator, is_allocator};
use crate::modules::{Engine, LoadedModule};
use crate::runtime::tls;
use crate::sys::sync::Lock;
use crate::sys::{GlobalScope, Library};

/// A library on a program's command line.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub enum Dependency {
    /// As [`Jit::load_library`](crate::Jit::load_library) takes it.
    Path(PathBuf),
    /// As [`Jit::link_library`](crate::Jit::link_library) takes it.
    Named(String),
}

/// A name that a library needs and nothing has defined yet.
struct Promise {
    symbol: Box<[u8]>,
    library: PathBuf,
    /// What the loader said.
    reason: String,
}

#[derive(Default)]
pub(crate) struct ProgramScope {
    scope: GlobalScope,
    /// `None` while a missing name may still come from another library.
    promises: Lock<Option<Vec<Promise>>>,
}

impl ProgramScope {
    /// Opens a library so that later ones see it.
    ///
    /// # Safety
    /// The library's constructors and destructors are sound to run.
    pub(super) unsafe fn open(&self, path: &Path) -> Result<Library, String> {
        loop {
            // SAFETY: the caller's promise.
            let reason = match unsafe { self.scope.open(path) } {
                Ok(library) => return Ok(library),
                Err(reason) => reason,
            };
            let is_new = |symbol: &[u8]| {
                self.promises
                    .lock()
                    .as_ref()
                    .is_some_and(|made| made.iter().all(|old| *old.symbol != *symbol))
            };
            match GlobalScope::missing_symbol(&reason).filter(|symbol| is_new(symbol)) {
                Some(symbol) if self.scope.promise(&symbol) => {
                    let promise = Promise { symbol, library: path.to_owned(), reason };
                    self.promises.lock().get_or_insert_default().push(promise);
                }
                _ => return Err(reason),
            }
        }
    }

    /// The names that the libraries expect the program to define.
    pub(in crate::modules) fn promised(&self) -> Vec<Box<[u8]>> {
        self.promises.lock().iter().flatten().map(|promise| promise.symbol.clone()).collect()
    }
}

impl Engine {
    /// Loads a program's libraries, in their order unless one needs a later one.
    ///
    /// # Safety
    /// Their constructors and destructors are sound to run.
    pub unsafe fn load_dependencies(&self, dependencies: &[Dependency]) -> Result<()> {
        // SAFETY: the caller's promise.
        let load = |dependency: &Dependency| unsafe {
            match dependency {
                Dependency::Path(path) => self.load_library(path),
                Dependency::Named(name) => self.link_library(name),
            }
        };
        let mut left = Vec::from_iter(dependencies);
        loop {
            let before = left.len();
            left.retain(|dependency| load(dependency).is_err());
            if left.len() == before {
                break;
            }
        }
        self.libraries.program.iter().for_each(|program| *program.promises.lock() = Some(Vec::new()));
        left.into_iter().try_for_each(load)
    }

    /// Whether a program's weak definition gives way to a library's. C++'s inline functions and variables do,
    /// since the library's constructors may have used its copy. For any other, the program's wins.
    pub(in crate::modules) fn program_gives_way(&self, name: &[u8], inline_variables: &[String]) -> bool {
        let name = name.strip_prefix(tls::PREFIX).unwrap_or(name);
        let is_inline = name.starts_with(b"_Z") && !is_allocation_operator(name)
            || inline_variables.iter().any(|variable| variable.as_bytes() == name);
        is_inline && self.namespace.find_in_own_libraries(name, usize::MAX).is_some()
    }
}

impl LoadedModule {
    /// Points the libraries' references to this module's definitions.
    ///
    /// # Safety
    /// The module is never unloaded, and no other thread runs a library's code.
    pub unsafe fn become_program(self: &Arc<Self>) -> Result<()> {
        let Some(ProgramScope { scope, promises }) = &self.engine.libraries.program else { return Ok(()) };
        // Libraries have allocated already, and must free that with the allocator that it came from.
        let is_shown = |name: &[u8]| !is_allocator(name) && !is_allocation_operator(name);
        let own = |name: &[u8]| {
            let export = self.export(name).filter(|export| !export.hidden && is_shown(name));
            export.map(|export| Ok(self.range_of(export)?.start)).transpose()
        };
        let promises = promises.lock().replace(Vec::new()).unwrap_or_default();
        let mut kept = Vec::new();
        for Promise { symbol, library, reason } in promises {
            let address =
                own(&symbol)?.or_else(|| self.engine.namespace.find_in_own_libraries(&symbol, usize::MAX));
            kept.push((symbol, address.ok_or_else(|| refusal(&library, reason))?));
        }
        for reference in scope.references() {
            let is_data = self.export(&reference.symbol).is_some_and(|export| !export.is_code);
            let promised =
                kept.iter().find(|(symbol, _)| *symbol == reference.symbol).map(|(_, address)| *address);
            // We use the system's libraries too, so the program cannot replace their functions.
            let address = if reference.is_users || is_data { own(&reference.symbol)? } else { None };
            // SAFETY: the caller's promise, and the address is the definition that a loader would have bound.
            address.or(promised).inspect(|&address| unsafe { reference.rebind(address) });
        }
        // A plugin that is opened later may use any of the program's names.
        if self.opens_libraries || self.engine.namespace.has_libraries() && self.lazy_code().is_none() {
            self.compile_exports()?;
            for name in self.visible_names().filter(|name| !name.starts_with(tls::PREFIX)) {
                kept.extend(own(name)?.map(|address| (name.into(), address)));
            }
        }
        scope.publish(&kept);
        Ok(())
    }
}
