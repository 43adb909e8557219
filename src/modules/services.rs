//! Answers what a module's code asks the runtime about itself and its JIT.

use std::io;
use std::sync::{Arc, Weak};

use once_cell::race::OnceBox;

use super::address_index::LastingNames;
use super::imports::{Binding, ImportSources, Importer, Origin};
use super::symbol_table::SymbolTable;
use super::{Engine, Export, LoadedModule};
use crate::base::error::Result;
use crate::link::Builtins;
use crate::place::Trampolines;
use crate::runtime::services::{Description, Libraries, Module, Services, Start};
use crate::runtime::{thread_local_address, tls};
use crate::sys::sync::Lock;

struct ModuleServices {
    /// It cannot be upgraded while the module unloads. The engine still can.
    module: Weak<LoadedModule>,
    engine: Weak<Engine>,
    number: u64,
    table: Arc<SymbolTable>,
    /// Those of the module and its variables that `dladdr` has given out.
    names: Lock<LastingNames>,
    trampolines: OnceBox<Trampolines>,
}

impl Module for LoadedModule {
    fn services(self: Arc<Self>) -> Box<dyn Services> {
        Box::new(ModuleServices {
            module: Arc::downgrade(&self),
            engine: Arc::downgrade(&self.engine),
            number: self.number,
            table: Arc::clone(&self.table),
            names: Lock::default(),
            trampolines: OnceBox::new(),
        })
    }
}

impl ModuleServices {
    /// One of the module's visible exports. An unloading module can compile no more of them.
    fn own(&self, symbol: &[u8]) -> Result<Option<usize>> {
        let export = self.table.export_index(symbol).map(|index| &self.table.exports[index]);
        let Some(export) = export.filter(|export| !export.hidden) else { return Ok(None) };
        let range = match self.module.upgrade() {
            Some(module) => Some(module.range_of(export)?),
            None => export.known_range(),
        };
        Ok(range.map(|range| range.start))
    }

    fn describe_function(&self, address: usize) -> Option<Description> {
        let addresses = &self.engine.upgrade()?.addresses;
        let (module, function) = addresses.function_at(address)?;
        let (start, name) = (function.range.start, &*function.name);
        if module.ptr_eq(&self.module) {
            return addresses.describe(&self.table.module, name, start);
        }
        let (module, _) = addresses.find(address)?;
        // A replaceable function's entry has no name of its own.
        addresses.describe(
            &module.name,
            if module.slot().is_some() { module.name.as_bytes() } else { name },
            start,
        )
    }

    fn describe_variable(&self, address: usize) -> Option<Description> {
        let module = self.module.upgrade();
        let lazy = module.as_ref().and_then(|module| module.lazy_code());
        // A lazy module's export only learns its address when it is looked up.
        let range_of = |export: &Export| export.known_range().or_else(|| lazy?.range("", &export.name).ok());
        let variables = self.table.exports.iter().filter(|export| !export.is_code);
        let (name, range) = variables
            .filter_map(|export| Some((&export.name, range_of(export)?)))
            .find(|(_, range)| range.start == address || range.contains(&address))?;
        Some(self.names.lock().describe(&self.table.module, name, range.start))
    }
}

impl Services for ModuleServices {
    fn find(&self, name: &[u8], start: Start, libraries: Option<&Libraries>) -> Result<Option<usize>> {
        let Some(engine) = self.engine.upgrade() else { return Ok(None) };
        if name.starts_with(b"__orcjit_") || name.starts_with(tls::PREFIX) {
            return Ok(None);
        }
        let control = [tls::PREFIX, name].concat();
        if start == Start::AtModule {
            if let Some(address) = self.own(name)? {
                return Ok(Some(address));
            }
            if let Some(control) = self.own(&control)? {
                // SAFETY: a symbol with this prefix is a control variable, and its module is running.
                return Ok(Some(unsafe { thread_local_address(control) }));
            }
        }
        // A program's builtins are hidden in it.
        if Builtins::has(name) && engine.namespace.host_definition(name).is_none() {
            return Ok(None);
        }
        let none = ImportSources::default();
        let sources = libraries.and_then(|libraries| libraries.downcast_ref()).unwrap_or(&none);
        let mut importer = match start {
            Start::AtModule => Importer::new(&engine, sources),
            // Only older modules come next, so that two which wrap one function do not call each other.
            Start::AfterModule => Importer::for_later_part(&engine, sources, self.number, Arc::default()),
        };
        if let Some(binding) = importer.bind(name, Origin::Declared)? {
            return binding.address().map(Some);
        }
        match importer.bind(&control, Origin::Declared)? {
            Some(binding @ Binding::Export(..)) => {
                // SAFETY: as above, and the binding holds the module.
                Ok(Some(unsafe { thread_local_address(binding.address()?) }))
            }
            _ => Ok(None),
        }
    }

    fn describe(&self, address: usize) -> Option<Description> {
        self.describe_function(address).or_else(|| self.describe_variable(address))
    }

    fn thunk(&self, memory: usize) -> io::Result<usize> {
        let create = || {
            let engine = self.engine.upgrade().ok_or_else(|| io::Error::other("its JIT is gone"))?;
            io::Result::Ok(Box::new(Trampolines::new(engine.toolchain.linker.slabs.clone())))
        };
        self.trampolines.get_or_try_init(create)?.thunk(memory)
    }
}
