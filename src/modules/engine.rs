//! The state that a JIT's handles share, and the path from inputs to a loaded module.

use std::any::Any;
use std::borrow::Cow;
use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::imports::Importer;
use super::lazy::{self, LazyCode};
use super::loaded::{Code, Contents, Export, LoadedModule};
use super::namespace::Namespace;
use super::toolchain::Toolchain;
use crate::base::error::{Error, Result};
use crate::compile::{Artifact, Job, JobInput, Options};
use crate::link::{self, DefinedSymbol, Image, Linked};
use crate::prepare::interface::Contract;
use crate::read::Payload;

pub(crate) struct Engine {
    pub namespace: Namespace,
    pub toolchain: Toolchain,
    pub(super) modules_added: AtomicU64,
    pub modules_live: AtomicUsize,
}

/// How each function must be called, by its name and the index of the object that defines it.
type Contracts = HashMap<(Box<[u8]>, usize), Contract>;

impl Engine {
    pub fn new(toolchain: Toolchain, isolates_modules: bool) -> Self {
        let namespace = Namespace::new(isolates_modules);
        Self { namespace, toolchain, modules_added: 0.into(), modules_live: 0.into() }
    }

    /// Compiles named inputs, and links them as one module.
    pub fn add(
        self: &Arc<Self>,
        inputs: &[(Cow<'_, str>, Payload<'_>)],
        options: &Options,
        lazy: bool,
    ) -> Result<Arc<LoadedModule>> {
        let compiler = &self.toolchain.compiler;
        if lazy
            && let [(name, ir @ (Payload::Ir(_) | Payload::Module(_)))] = inputs
            && let Some((outline, entries)) = compiler.outline(name, ir.source(), options)?
        {
            let mut importer = Importer::new(self);
            let contents = LazyCode::load(self, name, outline, entries, options, &mut importer)?;
            return Ok(LoadedModule::new(self, name, contents, importer));
        }

        let (mut compiled, mut contracts) = (Vec::new(), Contracts::new());
        for (index, (name, payload)) in inputs.iter().enumerate() {
            compiled.push(match payload {
                Payload::Object(bytes) => {
                    link::object::check(name, bytes, &compiler.target)?;
                    Cow::Borrowed(&**bytes)
                }
                ir => {
                    let job = Job { name, input: JobInput::Whole(ir.source()), options };
                    let Artifact { code, entries, .. } = compiler.object(job)?;
                    contracts.extend(entries.into_iter().map(|entry| ((entry.name, index), entry.contract)));
                    Cow::Owned(code)
                }
            });
        }
        let objects: Vec<(&str, &[u8])> =
            inputs.iter().zip(&compiled).map(|((name, _), object)| (&**name, &**object)).collect();
        self.load(&objects, contracts)
    }

    /// Adds the IR of one of our [`thunks`](super::thunks) as a module.
    pub fn add_thunk(self: &Arc<Self>, name: &str, ir: &str) -> Result<Arc<LoadedModule>> {
        self.load(&[(name, &self.toolchain.compile_own(ir)?)], Contracts::new())
    }

    /// Defines `name` as a thunk's entry. This is not a module: the JIT keeps it, and `backing` too.
    pub fn define_thunk(&self, name: &str, ir: &str, backing: impl Any + Send + Sync) -> Result<()> {
        let (address, image) = self.link_thunk(name, ir)?;
        self.namespace.define_backed(name, address.get(), (image, backing))
    }

    /// Compiles and links a thunk, and gives the address of its entry and the image that holds that.
    pub(super) fn link_thunk(&self, name: &str, ir: &str) -> Result<(NonZeroUsize, Image)> {
        let object = self.toolchain.compile_own(ir)?;
        let Linked { image, symbols, .. } = self.link(name, &[(name, &object)], &mut Importer::new(self))?;
        let entry = symbols.iter().find(|symbol| *symbol.name == *b"entry");
        let address = entry.and_then(|entry| NonZeroUsize::new(entry.address));
        Ok((address.ok_or_else(|| Error::link(name, "it has no address"))?, image))
    }

    fn link(&self, name: &str, objects: &[(&str, &[u8])], importer: &mut Importer<'_>) -> Result<Linked> {
        let unit = self.toolchain.linker.open(name, objects)?.add_members(|name| importer.companion(name))?;
        let bindings: Vec<_> =
            unit.imports().iter().map(|import| importer.bind(&import.name)).collect::<Result<_>>()?;
        link::require_all(name, unit.imports(), &bindings)?;
        lazy::compile_all(lazy::uncompiled(unit.imports(), &bindings))?;
        let addresses = lazy::addresses(unit.imports(), &bindings)?;
        unit.link(addresses)
    }

    fn load(
        self: &Arc<Self>,
        objects: &[(&str, &[u8])],
        mut contracts: Contracts,
    ) -> Result<Arc<LoadedModule>> {
        let name = objects.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" + ");
        let mut importer = Importer::new(self);
        let Linked { image, symbols, startup } = self.link(&name, objects, &mut importer)?;
        let export = |DefinedSymbol { name, address, object, hidden, is_code }| {
            let key = (name, object);
            let contract = contracts.remove(&key);
            Export { name: key.0, address: address.into(), hidden, is_code, contract }
        };
        let exports = symbols.into_iter().map(export).collect();
        Ok(LoadedModule::new(self, &name, Contents { code: Code::Linked(image), exports, startup }, importer))
    }
}
