//! Says why a name could not be bound: it is misspelt, out of reach, or in a library that is not loaded.
//!
//! A REPL or a prober fails often, beside any number of modules. So the work is bounded by the constants
//! here, and a hint is left out where finding it would take more.

use std::sync::Arc;

use super::Engine;
use super::imports::ImportSources;
use super::suggest::{single_edits, suggest};
use super::symbol_table::SymbolTable;
use crate::base::error::Error;
use crate::base::hint::{Cause, Hint, SupportLibrary};
use crate::compile::{Interface, LocalNames};

/// How many of an error's names are explained.
const MOST_SYMBOLS: usize = 4;
/// How many modules are searched for the exact name, and how many for a name that is some edits away.
const MODULES_FOR_EXACT: usize = 512;
const MODULES_FOR_NEAR: usize = 16;
/// The most host definitions that are compared one by one.
const MOST_HOST_DEFINITIONS: usize = 512;

/// All that one module could have bound its imports to.
pub(super) struct Scope<'a> {
    pub engine: &'a Engine,
    pub sources: &'a ImportSources,
    /// The module sees only those with lower numbers.
    pub number: u64,
    /// The module's own inputs, each with its name.
    pub inputs: &'a [(&'a str, &'a Interface)],
}

impl Scope<'_> {
    /// Adds hints to an error that is about missing symbols.
    pub fn explain(&self, mut error: Error) -> Error {
        if let Error::MissingSymbols { symbols, hints, .. } = &mut error {
            *hints = self.hints(symbols);
        }
        error
    }

    /// The error for a name that the user has asked the whole JIT for.
    pub fn not_found(&self, name: &str) -> Error {
        let hints = self.hints(&[name.to_owned()]);
        let nearest = hints.iter().find_map(|Hint(cause)| match cause {
            Cause::Misspelt { nearest, .. } => Some(nearest.clone()),
            _ => None,
        });
        Error::NotFound {
            module: "the JIT".into(),
            symbol: name.to_owned(),
            nearest,
            hints,
            is_jit_wide: true,
        }
    }

    fn hints(&self, symbols: &[String]) -> Box<[Hint]> {
        use SupportLibrary::{GnuOpenMp, LlvmOpenMp, VectorMath};
        let (mut causes, mut libraries, mut searches) = (Vec::new(), Vec::new(), 0..MOST_SYMBOLS);
        let tables = self.tables(MODULES_FOR_EXACT);
        let (sanitizers, symbols): (Vec<_>, Vec<_>) = symbols.iter().partition(|symbol| {
            ["__asan_", "__hwasan_", "__msan_", "__tsan_", "__ubsan_"]
                .iter()
                .any(|prefix| symbol.starts_with(prefix))
        });
        causes.extend(sanitizers.first().map(|_| Cause::Sanitizer));
        for symbol in &symbols {
            let library = SupportLibrary::of_symbol(symbol);
            libraries.extend(library);
            if library.is_none() && searches.next().is_some() {
                causes.extend(self.out_of_reach(symbol, &tables).or_else(|| self.misspelt(symbol)));
            }
        }
        // Both OpenMP runtimes have the `omp_` names, and a program must not load two.
        if !symbols.iter().any(|symbol| symbol.starts_with("__kmpc_")) && libraries.contains(&GnuOpenMp) {
            libraries.retain(|&library| library != LlvmOpenMp);
        }
        let needed = [LlvmOpenMp, GnuOpenMp, VectorMath].into_iter().filter(|kind| libraries.contains(kind));
        let os = self.engine.toolchain.linker.platform.os;
        causes.into_iter().chain(needed.map(|library| Cause::NotLoaded(library, os))).map(Hint).collect()
    }

    /// The tables of at most `count` modules, and then those of the runtime libraries.
    fn tables(&self, count: usize) -> Vec<Arc<SymbolTable>> {
        let mut tables = self.engine.namespace.sample_tables(self.number, count);
        tables.extend(self.library_tables());
        tables
    }

    fn library_tables(&self) -> impl Iterator<Item = Arc<SymbolTable>> {
        let libraries = self.sources.inlinables.iter().rev().take(MODULES_FOR_NEAR);
        libraries.map(|library| Arc::clone(&library.module.table))
    }

    /// Finds a definition of exactly this name that the module may not link to.
    fn out_of_reach(&self, name: &str, tables: &[Arc<SymbolTable>]) -> Option<Cause> {
        let hash = LocalNames::hash(name.as_bytes());
        let exported = tables.iter().find_map(|table| {
            let export = &table.exports[table.export_index(name.as_bytes())?];
            let (symbol, module) = (name.to_owned(), table.module.to_string());
            if export.hidden {
                return Some(Cause::Hidden { symbol, module });
            }
            self.engine.namespace.exports.is_none().then_some(Cause::Isolated { symbol, module })
        });
        let own = self.inputs.iter().map(|&(input, interface)| (input, &interface.locals));
        let mut locals = own.chain(tables.iter().map(|table| (&*table.module, &table.locals)));
        exported.or_else(|| {
            let (module, _) = locals.find(|(_, locals)| locals.contains(hash))?;
            Some(Cause::Internal { symbol: name.to_owned(), module: module.to_owned() })
        })
    }

    fn misspelt(&self, symbol: &str) -> Option<Cause> {
        let (namespace, name) = (&self.engine.namespace, symbol.as_bytes());
        let in_list = |mut names: Vec<&[u8]>| {
            names.sort_unstable();
            suggest(&names, |name| name, name)
        };
        let own = self.inputs.iter().flat_map(|(_, interface)| &interface.exports);
        let mut candidates = Vec::from_iter(in_list(own.map(|export| &*export.name).collect()));
        let host_names = namespace.host_names(MOST_HOST_DEFINITIONS);
        candidates.extend(
            host_names.as_ref().and_then(|names| in_list(names.iter().map(|name| &**name).collect())),
        );
        let tables = match namespace.exports {
            Some(_) => self.tables(MODULES_FOR_NEAR),
            None => self.library_tables().collect(),
        };
        candidates.extend(tables.iter().filter_map(|table| table.nearest_visible(name)));
        // Where there were too many names to compare, the hash tables are probed for each single edit.
        if host_names.is_none() || namespace.exports.is_some() && tables.len() >= MODULES_FOR_NEAR {
            let found = single_edits(name).find(|edited| namespace.has(edited, self.number));
            candidates.extend(found.map(|found| String::from_utf8_lossy(&found).into_owned()));
        }
        // Among all of a JIT's names, some name is always near a short one.
        let distance = |other: &String| strsim::osa_distance(&symbol.to_lowercase(), &other.to_lowercase());
        let is_close = |other: &String| other != symbol && distance(other) <= (symbol.len() / 3).min(4);
        let nearest = candidates.into_iter().filter(is_close).min_by_key(distance)?;
        Some(Cause::Misspelt { symbol: symbol.to_owned(), nearest })
    }
}
