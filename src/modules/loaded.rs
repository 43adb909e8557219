//! A module in memory: what it exports, what it keeps alive, and how it unloads.

use std::collections::BTreeMap;
use std::mem;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, OnceLock, Weak};

use super::cycles::{self, CycleState, Handle};
use super::engine::Engine;
use super::export::Export;
use super::imports::Importer;
use super::lazy::{self, LazyCode};
use super::release::{self, Held};
use super::slot::Slot;
use super::start::StartState;
use super::symbol_table::SymbolTable;
use super::tiers::{QuickCode, TieredInput};
use super::warnings::Warning;
use super::work::Work;
use crate::base::error::Result;
use crate::compile::LocalNames;
use crate::link::{Image, Startup};
use crate::runtime::handlers::Owner;
use crate::sys::sync::{self, Lock};

#[expect(
    clippy::large_enum_variant,
    reason = "most modules are linked, and a box would cost each an allocation"
)]
pub(super) enum Code {
    Linked(Image, Work),
    Lazy(Box<LazyCode>),
}

pub(super) enum Kind {
    Ordinary,
    /// A runtime library. It is part of the JIT, so it is neither in the export index nor counted.
    Inlinable,
    /// The entry of a replaceable function.
    Replaceable(Arc<Slot>),
}

/// What linking a module's inputs gave.
pub(super) struct Contents {
    pub code: Code,
    pub exports: Vec<Export>,
    pub startup: Startup,
    pub locals: LocalNames,
    /// Whether the inputs are IR that defines nothing at all.
    pub was_empty: bool,
    /// Set if the code is the first of two tiers.
    pub quick: Option<QuickCode>,
    /// What only its inputs showed to be worth a warning.
    pub noted: Vec<Warning>,
}

/// A module in memory, which unloads when its last `Arc` goes. Each module that links to it holds one.
pub(crate) struct LoadedModule {
    pub name: Box<str>,
    /// Newer modules have higher numbers, and a module can only link to older ones.
    pub(super) number: u64,
    kind: Kind,
    pub(super) cycles: CycleState,
    has_been_imported: AtomicBool,
    pub(super) table: Arc<SymbolTable>,
    pub(super) start: StartState,
    pub(super) noted: Box<[Warning]>,
    /// Whether it imports `dlopen`.
    pub(super) opens_libraries: bool,
    /// What its destructors, exit handlers and their kin belong to, if it can have any.
    pub(super) owner: Option<Arc<Owner>>,
    /// What its code may point to, such as the arguments of `main`.
    attachments: Lock<Vec<Held>>,
    /// The thunks that lookups have made, by their IR. A bare pointer to one lasts as long as this does.
    thunks: Lock<BTreeMap<String, (NonZeroUsize, Image)>>,
    /// `None` only while it unloads.
    code: Option<Code>,
    /// Set before the module is shown to anyone, if it is tiered.
    tiered: OnceLock<Box<[Arc<TieredInput>]>>,
    /// The modules that it links to, oldest first.
    pub(super) dependencies: Vec<Arc<LoadedModule>>,
    pub(super) engine: Arc<Engine>,
}

impl LoadedModule {
    /// Makes a module whose imports `importer` has bound, and shows its exports to later modules.
    pub(super) fn register(
        engine: &Arc<Engine>,
        name: &str,
        kind: Kind,
        contents: Contents,
        importer: Importer<'_>,
    ) -> Handle {
        let Contents { code, mut exports, startup, locals, was_empty, quick, noted } = contents;
        exports.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let dependencies: Vec<_> = importer.dependencies.into_values().collect();
        let owner = importer.owner.or_else(|| (!startup.destructors.is_empty()).then(Arc::default));
        let reaches_slot = matches!(kind, Kind::Replaceable(_))
            || dependencies.iter().any(|module| module.cycles.reaches_slot);
        let module = Arc::new(Self {
            name: name.into(),
            number: engine.modules_added.fetch_add(1, Relaxed),
            kind,
            cycles: CycleState::new(reaches_slot),
            has_been_imported: false.into(),
            table: Arc::new(SymbolTable { module: name.into(), exports: exports.into(), locals, was_empty }),
            start: StartState::new(startup, &dependencies),
            noted: noted.into(),
            opens_libraries: importer.bindings.contains_key(&b"dlopen"[..]),
            owner,
            attachments: Lock::default(),
            thunks: Lock::default(),
            code: Some(code),
            tiered: OnceLock::new(),
            dependencies,
            engine: Arc::clone(engine),
        });
        if let Some(owner) = &module.owner {
            owner.attach(Arc::downgrade(&module) as Weak<_>);
        }
        if let Some(quick) = quick {
            module.tiered.get_or_init(|| quick.start(&module));
        }
        match &module.code {
            Some(Code::Linked(image, _)) => {
                engine.addresses.insert(Arc::downgrade(&module), Arc::clone(&image.functions))
            }
            _ => module.lazy_code().into_iter().for_each(|lazy| lazy.index_new_parts(&module)),
        }
        if !matches!(module.kind, Kind::Inlinable) {
            engine.modules_live.fetch_add(1, Relaxed);
            engine.namespace.tables.lock().insert(module.number, Arc::clone(&module.table));
            engine.namespace.exports.as_ref().inspect(|exports| exports.insert(&module));
        }
        Handle::new(module)
    }

    /// Keeps a value until the module has unloaded.
    pub fn keep_alive(&self, value: Held) {
        self.attachments.lock().push(value);
    }

    /// The names that other modules can link to.
    pub(super) fn visible_names(&self) -> impl Iterator<Item = &[u8]> {
        self.exports().iter().filter(|export| !export.hidden).map(|export| &*export.name)
    }

    pub fn exports(&self) -> &[Export] {
        &self.table.exports
    }

    pub(super) fn export_index(&self, name: &[u8]) -> Option<usize> {
        self.table.export_index(name)
    }

    pub(super) fn export(&self, name: &[u8]) -> Option<&Export> {
        Some(&self.exports()[self.export_index(name)?])
    }

    /// As `export`, for a name that the user gave.
    pub fn require(&self, name: &[u8]) -> Result<&Export> {
        let symbol = self.engine.toolchain.linker.platform.source_name_of_ir(name);
        self.export(symbol).ok_or_else(|| self.table.not_found(name, symbol))
    }

    pub(super) fn lazy_code(&self) -> Option<&LazyCode> {
        match &self.code {
            Some(Code::Lazy(lazy)) => Some(lazy),
            _ => None,
        }
    }

    pub(super) fn tiered_inputs(&self) -> &[Arc<TieredInput>] {
        self.tiered.get().map_or(&[], |inputs| inputs)
    }

    pub fn slot(&self) -> Option<&Arc<Slot>> {
        match &self.kind {
            Kind::Replaceable(slot) => Some(slot),
            _ => None,
        }
    }

    pub(super) fn note_import(&self) {
        self.has_been_imported.store(true, SeqCst);
    }

    pub(super) fn has_been_imported(&self) -> bool {
        self.has_been_imported.load(SeqCst)
    }

    /// The target of each `Arc` of a module that this holds, as often as it holds one.
    pub(super) fn references(&self) -> Vec<Arc<Self>> {
        let mut references = self.dependencies.clone();
        references.extend(self.lazy_code().into_iter().flat_map(LazyCode::references));
        references.extend(self.tiered_inputs().iter().flat_map(|input| input.references()));
        references.extend(self.slot().into_iter().flat_map(|slot| slot.bodies()));
        references
    }

    /// Where one of this module's exports is. A lazy module compiles it first, if it has not yet.
    pub fn range_of(self: &Arc<Self>, export: &Export) -> Result<Range<usize>> {
        let known = export.known_range();
        let Some(lazy) = self.lazy_code().filter(|_| known.is_none()) else {
            return Ok(known.unwrap_or_default());
        };
        lazy::compile_all(lazy.request(self, [&*export.name]))?;
        // Another thread may have linked the part, and not have got this far yet.
        lazy.index_new_parts(self);
        lazy.range(&self.name, &export.name).inspect(|range| export.set_range(range.clone()))
    }

    /// The address of the export with a name that the user gave.
    pub fn address(self: &Arc<Self>, name: &[u8]) -> Result<usize> {
        Ok(self.range_of(self.require(name)?)?.start)
    }

    /// Has a lazy module compile all of its exports, in one part.
    pub fn compile_exports(self: &Arc<Self>) -> Result<()> {
        let names = self.exports().iter().map(|export| &*export.name);
        self.lazy_code().map_or(Ok(()), |lazy| lazy::compile_all(lazy.request(self, names)))
    }

    pub fn section(&self, name: &[u8]) -> Option<&[u8]> {
        let range = match self.code.as_ref()? {
            Code::Linked(image, _) => image.section(name)?,
            Code::Lazy(lazy) => lazy.section(name)?,
        };
        // SAFETY: a read-only section is readable and unchanged until its image goes, with `self`.
        Some(unsafe { std::slice::from_raw_parts(range.start as *const u8, range.len()) })
    }

    /// What compiling and linking the module has taken so far.
    pub fn work(&self) -> Work {
        let mut work = match &self.code {
            Some(Code::Linked(_, work)) => *work,
            _ => self.lazy_code().map(LazyCode::work).unwrap_or_default(),
        };
        self.tiered_inputs().iter().for_each(|input| work.add(input.work()));
        work
    }

    /// Runs the module's destructors and exit handlers, unless that has been done.
    ///
    /// # Safety
    /// The module is about to unload.
    pub(super) unsafe fn run_destructors(&self) {
        sync::assert_nothing_held();
        if let Some(owner) = &self.owner {
            // SAFETY: the caller's promise. The module's code and its dependencies are still there.
            release::suspended(|| unsafe { owner.finish() });
        }
    }

    /// The entry of a thunk for the export `name`, which is linked once and kept with the module.
    pub fn thunk(&self, name: &str, ir: String) -> Result<NonZeroUsize> {
        if let Some(&(address, _)) = self.thunks.lock().get(&ir) {
            return Ok(address);
        }
        // If another thread gets there first, ours is dropped, after the lock is released.
        let ours = self.engine.link_thunk(name, &ir)?;
        let mut thunks = self.thunks.lock();
        match thunks.get(&ir) {
            Some(&(address, _)) => Ok(address),
            None => Ok(thunks.entry(ir).or_insert(ours).0),
        }
    }
}

impl Drop for LoadedModule {
    fn drop(&mut self) {
        // SAFETY: the module is unloading.
        unsafe { self.run_destructors() };
        let mut references = mem::take(&mut self.dependencies);
        references.extend(self.tiered_inputs().iter().flat_map(|input| input.unload(&self.engine)));
        match self.code.take() {
            Some(Code::Lazy(lazy)) => references.extend(lazy.unload(&self.engine)),
            Some(Code::Linked(image, _)) => self.engine.addresses.remove(&image),
            None => {}
        }
        references.extend(self.slot().into_iter().flat_map(|slot| slot.take_bodies()));
        if !matches!(self.kind, Kind::Inlinable) {
            self.engine.namespace.exports.as_ref().inspect(|exports| exports.remove(self));
            self.engine.namespace.tables.lock().remove(&self.number);
            self.engine.modules_live.fetch_sub(1, Relaxed);
        }
        let attachments = mem::take(self.attachments.get_mut());
        release::release(attachments.into_iter().chain(references.into_iter().map(cycles::to_release)));
    }
}
