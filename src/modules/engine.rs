//! The state that a JIT's handles share, and the ways to add a module to it.

use std::any::Any;
use std::borrow::Cow;
use std::num::NonZeroUsize;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::address_index::AddressIndex;
use super::cycles::Handle;
use super::eager;
use super::imports::{ImportSources, Importer, Origin};
use super::inlinable::Inlinable;
use super::lazy::LazyCode;
use super::libraries::{Autolinked, LibraryOptions};
use super::loaded::{Kind, LoadedModule};
use super::members::{Archives, PROFILE_COUNTERS, PROFILE_RUNTIME};
use super::namespace::Namespace;
use super::slot::Slot;
use super::tiers::Scheduler;
use super::toolchain::Toolchain;
use crate::base::error::{Error, Result};
use crate::compile::{Assumption, InlineLibrary, Inlining, Job, JobInput, Options, Outline, Outlined};
use crate::link::{Image, Linked};
use crate::read::Payload;

pub(crate) struct Engine {
    pub namespace: Namespace,
    pub toolchain: Toolchain,
    pub addresses: AddressIndex,
    pub(super) libraries: LibraryOptions,
    pub(super) autolinked: Autolinked,
    /// How many threads may compile one module.
    pub(super) threads: usize,
    pub(super) scheduler: Arc<Scheduler>,
    pub(super) modules_added: AtomicU64,
    pub modules_live: AtomicUsize,
}

/// An input's name, for messages, and its content.
pub(crate) type NamedInput<'a> = (Cow<'a, str>, Payload<'a>);

/// How to add one module.
#[derive(Clone)]
pub(crate) struct Recipe {
    pub options: Options,
    pub sources: ImportSources,
    pub strategy: Strategy,
}

/// When a module's functions are compiled.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Strategy {
    Eager,
    Lazy,
    /// With the number of calls and loop iterations that makes a small function hot.
    Tiered(u32),
}

impl Recipe {
    /// `None` unless the module is tiered, and its second tier would differ from its first.
    pub(super) fn tier_threshold(&self) -> Option<u32> {
        match self.strategy {
            Strategy::Tiered(threshold) if self.options.level > 0 || self.options.has_passes() => {
                Some(threshold)
            }
            _ => None,
        }
    }

    /// The libraries whose bodies the module gets. With no inliner to run, they would only cost time.
    pub(super) fn inline_libraries(&self) -> Vec<Arc<InlineLibrary>> {
        self.sources
            .inlinables
            .iter()
            .filter(|_| self.options.has_passes())
            .map(|library| Arc::clone(&library.ir))
            .collect()
    }
}

impl Engine {
    pub fn new(
        toolchain: Toolchain,
        isolates_modules: bool,
        threads: usize,
        libraries: LibraryOptions,
    ) -> Self {
        let (namespace, addresses) = (Namespace::new(isolates_modules), AddressIndex::default());
        let scheduler = Scheduler::new(threads);
        Self {
            namespace,
            toolchain,
            addresses,
            libraries,
            autolinked: Autolinked::default(),
            threads,
            scheduler,
            modules_added: 0.into(),
            modules_live: 0.into(),
        }
    }

    /// Compiles named inputs, and links them as one module.
    pub fn add(self: &Arc<Self>, inputs: &[NamedInput<'_>], recipe: &Recipe) -> Result<Handle> {
        let mut importer = Importer::new(self, &recipe.sources);
        let name = inputs.iter().map(|(name, _)| &**name).collect::<Vec<_>>().join(" + ");
        let outlined = match inputs {
            [(_, ir @ (Payload::Ir(_) | Payload::Module(_) | Payload::Unchecked(_)))]
                if matches!(recipe.strategy, Strategy::Lazy) =>
            {
                self.outline(&name, ir, recipe, &mut importer)?
            }
            _ => None,
        };
        let contents = match outlined {
            Some(outlined) => LazyCode::load(self, &name, outlined, recipe, &mut importer)?,
            None => eager::load(self, &name, inputs, recipe, &mut importer)?,
        };
        if let Some(recipe) = recipe.without_routines_for(&contents.exports) {
            return self.add(inputs, &recipe);
        }
        Ok(LoadedModule::register(self, &name, Kind::Ordinary, contents, importer))
    }

    /// `None` if the module must be compiled in one piece.
    fn outline(
        &self,
        name: &str,
        ir: &Payload<'_>,
        recipe: &Recipe,
        importer: &mut Importer<'_>,
    ) -> Result<Option<Outlined>> {
        let (libraries, mut refuted) = (recipe.inline_libraries(), Vec::<Assumption>::new());
        loop {
            let inlining = Inlining { libraries: &libraries, refuted: &refuted };
            let job = Job { name, input: JobInput::Whole(ir.source(), inlining), options: &recipe.options };
            let Some(outlined) = self.toolchain.compiler.outline(job)? else { return Ok(None) };
            let wrong = importer.refuted(&outlined.interface.assumptions)?;
            if wrong.is_empty() {
                return Ok(self.can_link_in_parts(&outlined, importer)?.then_some(outlined));
            }
            refuted.extend(wrong);
        }
    }

    /// Loads the libraries that a module asks for. Members of static ones can only join a whole module.
    fn can_link_in_parts(&self, outlined: &Outlined, importer: &mut Importer<'_>) -> Result<bool> {
        self.autolink(&outlined.interface.requests.libraries);
        let archives = Archives { own: &[], loaded: self.namespace.archives() };
        if archives.loaded.is_empty() {
            return Ok(true);
        }
        let Outline { nodes, sections, .. } = &outlined.outline;
        let imports = nodes.iter().filter(|node| node.traits.is_import);
        let imports = imports.map(|node| self.toolchain.linker.platform.source_name_of_ir(&node.name));
        for name in imports.chain(sections.contains(PROFILE_COUNTERS.as_bytes()).then_some(PROFILE_RUNTIME)) {
            if !archives.definers(name, importer)?.is_empty() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Reads a runtime library, and binds its imports. One that cannot be split is only linked to.
    pub fn add_inlinable(self: &Arc<Self>, input: &NamedInput<'_>, recipe: &Recipe) -> Result<Inlinable> {
        let ((name, payload), mut importer) = (input, Importer::new(self, &recipe.sources));
        if matches!(payload, Payload::Object(_) | Payload::Archive(..)) {
            return Err(Error::format(name, "is an object, and only IR can be inlined"));
        }
        let job = Job {
            name,
            input: JobInput::Whole(payload.source(), Inlining::default()),
            options: &recipe.options,
        };
        let contents = match self.toolchain.compiler.outline_library(job)? {
            Some(mut outlined) if self.can_link_in_parts(&outlined, &mut importer)? => {
                outlined.outline.export_all();
                LazyCode::load(self, name, outlined, recipe, &mut importer)?
            }
            _ => eager::load(self, name, slice::from_ref(input), recipe, &mut importer)?,
        };
        if let Some(recipe) = recipe.without_routines_for(&contents.exports) {
            return self.add_inlinable(input, &recipe);
        }
        let module = LoadedModule::register(self, name, Kind::Inlinable, contents, importer);
        let outline = module.lazy_code().map(|lazy| Arc::clone(&lazy.outline)).unwrap_or_default();
        Ok(Inlinable { module, ir: Arc::new(InlineLibrary::new(outline)) })
    }

    /// Adds a replaceable function's thunk as a module, which has a [`Slot`].
    pub fn add_slot(self: &Arc<Self>, name: &str, ir: &str) -> Result<(Handle, Arc<Slot>)> {
        let (sources, object) = (ImportSources::default(), self.toolchain.compile_own(ir)?);
        let mut importer = Importer::new(self, &sources);
        let contents = eager::load_thunk(self, name, &object, &mut importer)?;
        let slot = contents
            .exports
            .iter()
            .find(|export| *export.name == *b"slot")
            .and_then(|export| Some(export.known_range()?.start));
        let slot = Arc::new(Slot::new(slot.ok_or_else(|| Error::link(name, "it has no slot"))?));
        Ok((
            LoadedModule::register(self, name, Kind::Replaceable(Arc::clone(&slot)), contents, importer),
            slot,
        ))
    }

    /// Defines `name` as a thunk's entry. This is not a module: the JIT keeps it, and `backing` too.
    pub fn define_thunk(
        &self,
        name: &str,
        ir: &str,
        signature: String,
        backing: impl Any + Send + Sync,
    ) -> Result<()> {
        let (address, image) = self.link_thunk(name, ir)?;
        self.namespace.define_backed(name, address.get(), signature, (image, backing))
    }

    /// Compiles and links a thunk, and gives the address of its entry and the image that holds that.
    pub(super) fn link_thunk(&self, name: &str, ir: &str) -> Result<(NonZeroUsize, Image)> {
        let (sources, object) = (ImportSources::default(), self.toolchain.compile_own(ir)?);
        let Linked { image, symbols, .. } =
            eager::link_thunk(self, name, &object, &mut Importer::new(self, &sources))?;
        let entry = symbols.iter().find(|symbol| *symbol.name == *b"entry");
        let address = entry.and_then(|entry| NonZeroUsize::new(entry.address));
        Ok((address.ok_or_else(|| Error::link(name, "it has no address"))?, image))
    }

    /// What a new module would bind `name` to.
    pub fn address(&self, name: &str, sources: &ImportSources) -> Result<usize> {
        let symbol = self.toolchain.linker.platform.source_name_of_ir(name.as_bytes());
        let mut importer = Importer::new(self, sources);
        match importer.bind(symbol, Origin::Declared)? {
            Some(binding) => binding.address(),
            None => Err(importer.scope(&[]).not_found(name)),
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.scheduler.stop();
    }
}
