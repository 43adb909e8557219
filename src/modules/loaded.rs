//! A module in memory: what it exports, what it keeps alive, and how it unloads.

use std::collections::BTreeMap;
use std::mem;
use std::num::NonZeroUsize;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Weak};

use super::engine::Engine;
use super::imports::Importer;
use super::lazy::{self, LazyCode};
use super::release::{self, Held};
use super::start::StartState;
use super::suggest::suggest;
use crate::base::error::{Error, Result};
use crate::link::{Image, Startup};
use crate::prepare::interface::Contract;
use crate::runtime::handlers::Owner;
use crate::sys::sync::{self, Lock};

pub(crate) struct Export {
    pub name: Box<[u8]>,
    /// 0 in a lazy module, until it is first looked up.
    pub address: AtomicUsize,
    /// The user may look it up, but other modules do not see it.
    pub hidden: bool,
    pub is_code: bool,
    /// How it must be called. Data has none, nor has what comes from an object or from assembly.
    pub contract: Option<Contract>,
}

pub(super) enum Code {
    Linked(#[allow(dead_code, reason = "it is only held")] Image),
    Lazy(Box<LazyCode>),
}

/// What linking a module's inputs gave.
pub(super) struct Contents {
    pub code: Code,
    pub exports: Vec<Export>,
    pub startup: Startup,
}

/// It unloads when its last `Arc` goes. Each module that links to it holds one.
pub(crate) struct LoadedModule {
    pub name: Box<str>,
    /// Newer modules have higher numbers, and a module can only link to older ones.
    pub(super) number: u64,
    /// Sorted by name.
    exports: Box<[Export]>,
    pub(super) start: StartState,
    /// What its destructors, exit handlers and their kin belong to, if it can have any.
    pub(super) owner: Option<Arc<Owner>>,
    /// What its code may point to, such as the arguments of `main`.
    attachments: Lock<Vec<Held>>,
    /// The thunks that lookups have made, by their IR. A bare pointer to one lasts as long as this does.
    thunks: Lock<BTreeMap<String, (NonZeroUsize, Image)>>,
    /// `None` only while it unloads.
    code: Option<Code>,
    /// The modules that it links to, oldest first.
    pub(super) dependencies: Vec<Arc<LoadedModule>>,
    pub(super) engine: Arc<Engine>,
}

impl LoadedModule {
    /// Makes a module whose imports `importer` has bound, and shows its exports to later modules.
    pub(super) fn new(
        engine: &Arc<Engine>,
        name: &str,
        contents: Contents,
        importer: Importer<'_>,
    ) -> Arc<Self> {
        let Contents { code, mut exports, startup } = contents;
        exports.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let dependencies: Vec<_> = importer.dependencies.into_values().collect();
        let owner = importer.owner.or_else(|| (!startup.destructors.is_empty()).then(Arc::default));
        engine.modules_live.fetch_add(1, Relaxed);
        let module = Arc::new(Self {
            name: name.into(),
            number: engine.modules_added.fetch_add(1, Relaxed),
            exports: exports.into(),
            start: StartState::new(startup, &dependencies),
            owner,
            attachments: Lock::default(),
            thunks: Lock::default(),
            code: Some(code),
            dependencies,
            engine: Arc::clone(engine),
        });
        if let Some(owner) = &module.owner {
            owner.attach(Arc::downgrade(&module) as Weak<_>);
        }
        engine.namespace.exports.as_ref().inspect(|exports| exports.insert(&module));
        module
    }

    /// Keeps a value until the module has unloaded.
    pub fn keep_alive(&self, value: Held) {
        self.attachments.lock().push(value);
    }

    /// The names that other modules can link to.
    pub(super) fn visible_names(&self) -> impl Iterator<Item = &[u8]> {
        self.exports.iter().filter(|export| !export.hidden).map(|export| &*export.name)
    }

    pub(super) fn export(&self, name: &[u8]) -> Option<&Export> {
        let index = self.exports.binary_search_by(|export| (*export.name).cmp(name)).ok()?;
        Some(&self.exports[index])
    }

    /// As `export`, for a name that the user gave.
    pub fn require(&self, name: &[u8]) -> Result<&Export> {
        self.export(self.engine.toolchain.linker.platform.source_name_of_ir(name)).ok_or_else(|| {
            let symbol = String::from_utf8_lossy(name).into_owned();
            let nearest = suggest(&self.exports, |export| &export.name, name);
            Error::NotFound { module: self.name.to_string(), nearest, symbol }
        })
    }

    pub(super) fn lazy_code(&self) -> Option<&LazyCode> {
        match &self.code {
            Some(Code::Lazy(lazy)) => Some(lazy),
            _ => None,
        }
    }

    /// The address of an export. A lazy module compiles it first, if it has not yet.
    pub fn address(self: &Arc<Self>, name: &[u8]) -> Result<usize> {
        let export = self.require(name)?;
        let known = export.address.load(Acquire);
        let Some(lazy) = self.lazy_code().filter(|_| known == 0) else { return Ok(known) };
        lazy::compile_all(lazy.request(self, &export.name))?;
        let address = lazy.address(&self.name, &export.name)?;
        export.address.store(address, Release);
        Ok(address)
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
        sync::assert_nothing_held();
        if let Some(owner) = &self.owner {
            // SAFETY: the module is unloading, and its code and its dependencies are still there.
            release::suspended(|| unsafe { owner.finish() });
        }
        self.engine.namespace.exports.as_ref().inspect(|exports| exports.remove(self));
        let mut dependencies = mem::take(&mut self.dependencies);
        match self.code.take() {
            Some(Code::Lazy(lazy)) => dependencies.extend(lazy.unload()),
            image => drop(image),
        }
        self.engine.modules_live.fetch_sub(1, Relaxed);
        let attachments = mem::take(self.attachments.get_mut());
        release::release(
            attachments.into_iter().chain(dependencies.into_iter().map(|module| module as Held)),
        );
    }
}
