//! A module that starts as quick code, and whose hot functions are optimised while it runs.
//!
//! The quick code is the module: it has all globals, and every function's address. Each of its functions
//! begins with a jump through a slot, and optimised code is one more image that a slot points into.
//!
//! The background thread holds neither the module nor the JIT while it compiles, so it delays no unload
//! and runs no destructor. It touches the module's memory only under the lock of [`Live`].

mod link;
mod outline;
mod request;
mod scheduler;
mod table;

use std::collections::HashMap;
use std::ptr::NonNull;
use std::sync::{Arc, Weak};

pub(super) use self::link::EarlyScope;
use self::link::LinkScope;
pub(super) use self::outline::KeptSource;
use self::outline::{IndexedOutline, KeptIr};
pub(super) use self::scheduler::Scheduler;
use self::table::{Alarm, Table};
use super::imports::Dependencies;
use super::work::Work;
use super::{Engine, LoadedModule};
use crate::base::error::{Error, Result};
use crate::base::names;
use crate::compile::{
    Dispatcher, Job, JobInput, Options, Part, Phase, Stage, Stopwatch, hot_part, symbol_of,
};
use crate::link::{Image, Linked};
use crate::sys::sync::{self, Lock, ThreadId};

/// A module's quick code, once it is linked.
pub(super) struct QuickCode {
    /// The inputs that are IR, each with its position among all inputs and its name.
    pub inputs: Vec<(u32, Box<str>, KeptSource)>,
    pub scope: EarlyScope,
    pub options: Options,
    pub threshold: u32,
}

/// One input of a tiered module.
pub(super) struct TieredInput {
    name: Box<str>,
    options: Options,
    ir: KeptIr,
    compiler: Arc<Dispatcher>,
    engine: Weak<Engine>,
    alarm: Alarm,
    /// `None` once the module has unloaded.
    live: Lock<Option<Live>>,
}

/// What must not outlast the module.
struct Live {
    table: Table,
    scope: Arc<LinkScope>,
    /// The hot functions that are being optimised, by their node.
    claims: HashMap<usize, ThreadId>,
    images: Vec<Image>,
    late_dependencies: Dependencies,
    work: Work,
    /// Why the first hot function that stays quick does, until the user has been told.
    failure: Option<Error>,
}

impl QuickCode {
    /// Sets the counters of `module` going, before any of its code has run.
    pub fn start(self, module: &Arc<LoadedModule>) -> Box<[Arc<TieredInput>]> {
        let engine = &module.engine;
        let Self { inputs, scope, options, threshold } = self;
        // An input with no function that can be swapped has no table.
        let with_tables = Vec::from_iter(inputs.into_iter().filter_map(|input| {
            Some((NonNull::new(scope.address(names::tier_table(input.0).as_bytes())? as *mut ())?, input))
        }));
        let scope = Arc::new(scope.of(module));
        let start = |(table, (input, name, source))| {
            let tiered = Arc::new(TieredInput {
                name,
                options: Options { stage: Stage::Optimized { input }, ..options.clone() },
                ir: KeptIr::new(source),
                compiler: Arc::clone(&engine.toolchain.compiler),
                engine: Arc::downgrade(engine),
                alarm: Alarm { is_raised: false.into(), scheduler: Arc::clone(&engine.scheduler) },
                live: Lock::default(),
            });
            // SAFETY: the link gave this address for the table's name. The module holds `tiered`, and
            // calls `unload`, which drops the table, before it drops its code.
            let table = unsafe { Table::new(table, &tiered.alarm, threshold) };
            let (claims, images, late_dependencies, work, failure) = Default::default();
            let scope = Arc::clone(&scope);
            *tiered.live.lock() =
                Some(Live { table, scope, claims, images, late_dependencies, work, failure });
            engine.scheduler.add(&tiered);
            tiered
        };
        with_tables.into_iter().map(start).collect()
    }
}

impl TieredInput {
    /// `None` if the module has unloaded.
    fn with_live<R>(&self, use_it: impl FnOnce(&mut Live) -> R) -> Option<R> {
        self.live.lock().as_mut().map(use_it)
    }

    fn outline(&self) -> Result<Arc<IndexedOutline>> {
        let (outline, timings) = self.ir.outline(&self.compiler, &self.name, &self.options)?;
        let is_same = self.with_live(|live| {
            live.work.timings += timings;
            live.table.addresses().len() == outline.nodes.len()
        });
        match is_same {
            Some(false) => Err(Error::link(&self.name, "its quick code has other globals than its IR")),
            _ => Ok(outline),
        }
    }

    /// The urgency and the node of each hot function that no thread is optimising.
    fn hot_functions(&self) -> Vec<(f64, usize)> {
        let find = |Live { table, claims, .. }: &mut Live| {
            let hot =
                table.records().iter().filter_map(|record| Some((record.urgency()?, record.node as usize)));
            hot.filter(|(_, node)| claims.get(node).is_none_or(|thread| thread.is_lost())).collect()
        };
        self.with_live(find).unwrap_or_default()
    }

    /// Those of `nodes` that are functions which can be optimised, and have not been.
    fn still_quick(&self, outline: &IndexedOutline, nodes: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let nodes = nodes.into_iter().filter(|&node| !outline.nodes[node].traits.is_pinned);
        let is_quick =
            |table: &Table, node| table.record(node).is_some_and(|record| record.optimized().is_none());
        self.with_live(|live| nodes.filter(|&node| is_quick(&live.table, node)).collect()).unwrap_or_default()
    }

    /// Optimises a hot function, unless another thread is doing that. If that fails, it is not tried again.
    fn optimize_hot(&self, node: usize) {
        let claim = |live: &mut Live| {
            let is_free = live.claims.get(&node).is_none_or(|thread| thread.is_lost())
                && live.table.record(node).is_some_and(|record| !record.is_settled());
            is_free.then(|| live.claims.insert(node, ThreadId::current())).is_some()
        };
        if self.with_live(claim) != Some(true) {
            return;
        }
        // A resolver that panics must not leave the claim behind, nor end the background thread.
        let attempt =
            || self.outline().and_then(|outline| self.optimize(&self.still_quick(&outline, [node])));
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(attempt))
            .unwrap_or_else(|_| Err(Error::link(&self.name, "its resolver panicked")));
        self.with_live(|live| {
            live.claims.remove(&node);
            live.table.record(node).inspect(|record| record.settle());
            live.failure = live.failure.take().or(outcome.err());
        });
    }

    /// Optimises the hot functions that no thread is working on, and waits for the others.
    fn finish_hot(&self) {
        self.hot_functions().into_iter().for_each(|(_, node)| self.optimize_hot(node));
        let claims = self.with_live(|live| live.claims.clone()).unwrap_or_default();
        for (node, _) in
            claims.into_iter().filter(|&(_, thread)| thread != ThreadId::current() && !thread.is_lost())
        {
            sync::wait_until(|| {
                sync::is_exiting() || self.with_live(|live| live.claims.contains_key(&node)) != Some(true)
            });
        }
    }

    fn take_failure(&self) -> Result<()> {
        self.with_live(|live| live.failure.take()).flatten().map_or(Ok(()), Err)
    }

    /// Compiles `functions` as one part, and swaps them in.
    fn optimize(&self, functions: &[usize]) -> Result<()> {
        if functions.is_empty() {
            return Ok(());
        }
        let (name, outline, mut work) = (&*self.name, self.outline()?, Work::default());
        let members = hot_part(&outline.nodes, functions);
        let input = JobInput::Part(Part::new(name, &outline, &members)?);
        let artifact = self.compiler.object(Job { name, input, options: &self.options })?;
        work.add_compile(&artifact);

        let Some(scope) = self.with_live(|live| Arc::clone(&live.scope)) else { return Ok(()) };
        let Some(engine) = self.engine.upgrade() else { return Ok(()) };
        let mut stopwatch = Stopwatch::new(name);
        stopwatch.begin(Phase::Link);
        let (Linked { image, symbols, .. }, dependencies) =
            self.link(&engine, &scope, &outline, &artifact.code)?;
        work.timings += stopwatch.finish();
        work.size = image.size();

        let addresses: HashMap<_, _> = symbols.iter().map(|symbol| (&*symbol.name, symbol.address)).collect();
        let swaps = functions.iter().map(|&node| {
            let symbol = symbol_of(self.compiler.target.platform, &outline.nodes[node]);
            let address = addresses.get(&[&symbol, names::OPTIMIZED.as_bytes()].concat()[..]);
            let removed = || {
                Error::link(
                    name,
                    format!("its passes removed `{}`", names::as_written(&symbol).escape_ascii()),
                )
            };
            Ok((node, *address.ok_or_else(removed)?))
        });
        let swaps = swaps.collect::<Result<Vec<_>>>()?;
        // A thread that enters the new code must find it by its address at once.
        engine.addresses.insert(Weak::clone(&scope.module), Arc::clone(&image.functions));
        let mut image = Some(image);
        self.with_live(|live| {
            for (node, address) in swaps {
                if let Some(record) = live.table.record(node).filter(|record| record.optimized().is_none()) {
                    // SAFETY: this is the function's code, in an image that is only dropped with the table.
                    unsafe { record.swap_in(address) };
                    work.optimized += 1;
                }
            }
            live.images.extend(image.take());
            live.late_dependencies.extend(dependencies.clone());
            live.work.add(work);
        });
        image.inspect(|unused| engine.addresses.remove(unused));
        Ok(())
    }

    pub fn work(&self) -> Work {
        self.with_live(|live| live.work).unwrap_or_default()
    }

    /// See [`LoadedModule::references`].
    pub fn references(&self) -> Vec<Arc<LoadedModule>> {
        self.with_live(|live| live.late_dependencies.values().cloned().collect()).unwrap_or_default()
    }

    /// Unloads the optimised code, and gives the modules that only it links to.
    pub fn unload(&self, engine: &Engine) -> Vec<Arc<LoadedModule>> {
        self.alarm.scheduler.remove(self);
        let Some(Live { images, late_dependencies, .. }) = ({ self.live.lock().take() }) else {
            return Vec::new();
        };
        images.iter().for_each(|image| engine.addresses.remove(image));
        late_dependencies.into_values().collect()
    }
}
