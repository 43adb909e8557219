//! Finds the vector routines that a module may call.
//!
//! A routine stands for one of libm's functions, so it is only offered where the module's call of that
//! function would have been bound to libm.

use std::ffi::CString;

use super::Engine;
use super::engine::Recipe;
use super::export::Export;
use crate::sys;
use crate::target::vector_math::VectorRoutines;

fn find_in_process(name: &str) -> Option<usize> {
    sys::find_in_process(&CString::new(name).ok()?)
}

/// The routines of the system and of the process.
pub(crate) fn system_routines() -> VectorRoutines {
    VectorRoutines::probe(sys::HOST.arch, |symbol| {
        let in_libmvec = || sys::find_vector_routine(&CString::new(symbol).ok()?);
        find_in_process(symbol).or_else(in_libmvec).is_some()
    })
}

impl Engine {
    /// As [`system_routines`], with those that the loaded libraries add, and less those that they override.
    pub fn library_routines(&self) -> VectorRoutines {
        let find = |name: &str| self.namespace.find_native(name.as_bytes());
        let mut routines = VectorRoutines::probe(sys::HOST.arch, |symbol| find(symbol).is_some());
        routines.exclude(|name| find_in_process(name).is_some_and(|libm| find(name) != Some(libm)));
        routines
    }

    /// Gives a new module those of `routines` whose functions neither the host nor a module has defined.
    pub fn offer_routines(&self, mut routines: VectorRoutines, recipe: &mut Recipe) {
        let sources = &recipe.sources;
        routines.exclude(|name| {
            let in_runtime = || {
                sources
                    .inlinables
                    .iter()
                    .any(|library| library.module.export_index(name.as_bytes()).is_some())
            };
            sources.resolver.as_ref().is_some_and(|resolver| resolver(name).is_some())
                || self.namespace.has(name.as_bytes(), u64::MAX)
                || in_runtime()
        });
        recipe.options.vector_routines = routines;
    }
}

impl Recipe {
    /// The recipe to load a module with again, if it has turned out to define one of libm's functions. An input or a
    /// lazy part that only declares that function would take it for libm's.
    pub(super) fn without_routines_for(&self, exports: &[Export]) -> Option<Self> {
        let mut routines = self.options.vector_routines.clone();
        routines.exclude(|name| exports.iter().any(|export| *export.name == *name.as_bytes())).then(|| {
            let mut recipe = self.clone();
            recipe.options.vector_routines = routines;
            recipe
        })
    }
}
