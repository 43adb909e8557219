//! A module in memory: what it exports, what it keeps alive, and how it starts and ends.

use std::any::Any;
use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Weak};
use std::{mem, ptr};

use crate::abi::Signature;
use crate::engine::Engine;
use crate::error::{Error, Result, nearest};
use crate::ir::interface::Contract;
use crate::lazy::Lazy;
use crate::link::{Image, Scope, Startup};
use crate::runtime::arguments::Arguments;
use crate::runtime::handlers::Owner;
use crate::sync::{Lock, wait_until};
use crate::thunks;

pub(crate) struct Export {
    pub name: Box<[u8]>,
    /// 0 until a lazy module has compiled it.
    pub address: AtomicUsize,
    /// The user may look it up, but other modules do not see it.
    pub hidden: bool,
    pub is_code: bool,
    /// Objects and assembly have none.
    pub contract: Option<Contract>,
}

pub(crate) enum Code {
    Linked(#[allow(dead_code, reason = "it is only held")] Image),
    Lazy(Box<Lock<Lazy>>),
}

pub(crate) struct Loaded {
    pub name: Box<str>,
    /// Newer modules have higher numbers.
    pub number: u64,
    /// Sorted by name.
    exports: Box<[Export]>,
    startup: Startup,
    /// `WAITING`, `STARTED`, or the token of the thread that is running the constructors.
    state: AtomicUsize,
    /// Whether this and all that it links to are known to have nothing left that must run first.
    ready: AtomicBool,
    owner: Option<Arc<Owner>>,
    /// What its code may point to, such as the arguments of `main`.
    pub attachments: Lock<Vec<Arc<dyn Any + Send + Sync>>>,
    /// The thunks that lookups have made, by their IR. A bare pointer to one lasts as long as this.
    thunks: Lock<BTreeMap<String, (NonZeroUsize, Image)>>,
    code: Option<Code>,
    dependencies: Vec<Arc<Loaded>>,
    engine: Arc<Engine>,
}

const WAITING: usize = 0;
const STARTED: usize = 1;

fn thread_token() -> usize {
    thread_local! {
        static MARK: u16 = const { 0 };
    }
    MARK.with(|mark| ptr::from_ref(mark) as usize)
}

impl Loaded {
    pub fn new(
        engine: &Arc<Engine>,
        name: &str,
        mut exports: Vec<Export>,
        code: Code,
        startup: Startup,
        scope: Scope<'_>,
    ) -> Arc<Self> {
        exports.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let mut dependencies: Vec<_> = scope.dependencies.into_values().collect();
        dependencies.sort_unstable_by_key(|dependency| dependency.number);
        let owner = scope.owner.or_else(|| (!startup.destructors.is_empty()).then(Arc::default));
        engine.modules_live.fetch_add(1, Relaxed);
        let module = Arc::new(Self {
            name: name.into(),
            number: engine.modules_added.fetch_add(1, Relaxed),
            exports: exports.into(),
            ready: AtomicBool::new(
                !startup.is_required()
                    && dependencies.iter().all(|dependency| dependency.ready.load(Acquire)),
            ),
            startup,
            state: AtomicUsize::new(WAITING),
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
        if !engine.isolated {
            engine.names.modules.insert(&module);
        }
        module
    }

    pub fn visible_names(&self) -> impl Iterator<Item = &[u8]> {
        self.exports.iter().filter(|export| !export.hidden).map(|export| &*export.name)
    }

    pub fn export(&self, name: &[u8]) -> Option<&Export> {
        self.exports
            .binary_search_by(|export| (*export.name).cmp(name))
            .ok()
            .map(|index| &self.exports[index])
    }

    /// As `export`, for a name that the user gave.
    pub fn require(&self, name: &[u8]) -> Result<&Export> {
        self.export(self.engine.linker.platform.source_name_of_ir(name)).ok_or_else(|| {
            let symbol = String::from_utf8_lossy(name).into_owned();
            let names = self.exports.iter().map(|export| String::from_utf8_lossy(&export.name));
            let nearest = nearest(&symbol, names)
                .filter(|other| strsim::osa_distance(&symbol, other) <= 1 + symbol.len().min(64) / 3);
            Error::NotFound { module: self.name.to_string(), nearest: nearest.map(Into::into), symbol }
        })
    }

    pub fn address(&self, name: &[u8]) -> Result<usize> {
        let export = self.require(name)?;
        match (export.address.load(Acquire), &self.code) {
            (0, Some(Code::Lazy(lazy))) => {
                let address = lazy.lock().address(&self.engine, self, &export.name)?;
                export.address.store(address, Release);
                Ok(address)
            }
            (address, _) => Ok(address),
        }
    }

    /// A thunk that calls `function`, which this module exports as `name`, and extends its narrow
    /// arguments and result as `F` says.
    pub fn extending_thunk<F: Signature>(&self, name: &str, function: F) -> Result<F> {
        let ir = thunks::call_extending(F::RESULT, F::PARAMETERS, function.address());
        if let Some(&(address, _)) = self.thunks.lock().get(&ir) {
            return Ok(F::at(address));
        }
        // No lock is held while it is compiled. If another thread gets there first, ours is dropped.
        let thunk = self.engine.link_thunk(name, &ir)?;
        Ok(F::at(self.thunks.lock().entry(ir).or_insert(thunk).0))
    }

    /// This and the modules that it links to, dependencies first, as far as `wanted` holds.
    fn closure(&self, wanted: impl Fn(&Self) -> bool) -> Vec<&Self> {
        let (mut found, mut seen, mut next) = (Vec::new(), HashSet::new(), vec![self]);
        while let Some(module) = next.pop() {
            if wanted(module) && seen.insert(module.number) {
                found.push(module);
                next.extend(module.dependencies.iter().map(|dependency| &**dependency));
            }
        }
        // A module can only link to older ones.
        found.sort_unstable_by_key(|module| module.number);
        found
    }

    /// Whether its functions may be called. They may by the thread that is running constructors.
    pub fn is_ready(&self) -> bool {
        if self.ready.load(Acquire) {
            return true;
        }
        let mut settled = true;
        for module in self.closure(|module| !module.ready.load(Acquire)) {
            match module.state.load(Acquire) {
                _ if !module.startup.is_required() => {}
                STARTED => {}
                token if token == thread_token() => settled = false,
                _ => return false,
            }
            module.ready.fetch_or(settled, Release);
        }
        true
    }

    /// # Safety
    /// The constructors and destructors of this and the modules that it links to are safe to run.
    pub unsafe fn start(&self, arguments: &Arguments) {
        for module in self.closure(|module| module.state.load(Acquire) != STARTED) {
            match module.state.compare_exchange(WAITING, thread_token(), Acquire, Acquire) {
                Ok(_) => {
                    // SAFETY: the caller's promise, and only this thread gets here.
                    unsafe {
                        // First, since a constructor may call `exit`.
                        module
                            .owner
                            .as_ref()
                            .inspect(|owner| owner.add_destructors(&module.startup.destructors));
                        module.startup.run(arguments);
                    }
                    module.state.store(STARTED, Release);
                }
                // A constructor has called back into the JIT.
                Err(token) if token == thread_token() => {}
                Err(_) => wait_until(|| module.state.load(Acquire) == STARTED),
            }
        }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if let Some(owner) = &self.owner {
            // SAFETY: the code and the dependencies are still here.
            unsafe { owner.finish() };
        }
        if !self.engine.isolated {
            self.engine.names.modules.remove(self);
        }
        self.code = None;
        self.engine.modules_live.fetch_sub(1, Relaxed);

        // In a loop, since a chain of modules can be deeper than the stack.
        let mut released = mem::take(&mut self.dependencies);
        while let Some(dependency) = released.pop() {
            if let Some(mut last) = Arc::into_inner(dependency) {
                released.append(&mut last.dependencies);
            }
        }
    }
}
