//! Workers, which run jobs: each is a large stack, and the LLVM objects that are worth keeping
//! between modules.
//!
//! A worker is not a thread. The caller borrows one and runs it itself, so there is no hand-over to
//! wait for, as many compiles run at once as there are callers, and workers survive `fork`.

use std::collections::HashMap;
use std::collections::hash_map::Entry as MapEntry;
use std::mem;
use std::rc::Rc;

use super::backend::{self, CodeGenerator, Partial, PartialGenerator, Readiness};
use super::job::{Artifact, Company, Generator, Interface, Job, JobInput, Options, Outlined, Output, Stage};
use super::load::{Assembly, context_for, load};
use super::optimize;
use super::phases::{Phase, Stopwatch};
use super::shortcut::{self, Begun};
use super::split::Outline;
use super::tiers::QuickTier;
use crate::base::error::{Error, Result};
use crate::base::names;
use crate::ffi::context::{Context, Module};
use crate::ffi::fatal::{Failure, Stack};
use crate::ffi::machine::Optimizer;
use crate::prepare::{self, KnownAttributes};
use crate::read::{self, Source};
use crate::sys::sync::{LlvmGuard, Lock};
use crate::target::Target;

/// LLVM recurses over nested types, constants and metadata. Untouched pages cost nothing.
const STACK_SIZE: usize = 64 << 20;

pub(super) fn failed(name: &str, Failure { reason, function }: Failure) -> Error {
    let function =
        function.map(|symbol| String::from_utf8_lossy(&names::as_written(symbol.as_bytes())).into_owned());
    Error::Compile { module: name.to_owned(), function, reason }
}

/// What a worker keeps for one optimisation level.
struct LevelTools {
    /// It shares a machine with the generator, and so LLVM's costly cache of subtargets.
    optimizer: Optimizer,
    generator: Box<dyn CodeGenerator>,
}

/// All that a worker keeps between jobs. It only saves time: a job gives the same result without it.
#[derive(Default)]
struct Tools {
    levels: HashMap<u32, LevelTools>,
    partial: HashMap<Generator, Option<Box<dyn PartialGenerator>>>,
    known_attributes: KnownAttributes,
    /// Whether the latest compile was in the user's context.
    used_users_context: bool,
}

impl Tools {
    fn at_level(&mut self, target: &Target, level: u32) -> Result<&mut LevelTools> {
        Ok(match self.levels.entry(level) {
            MapEntry::Occupied(entry) => entry.into_mut(),
            MapEntry::Vacant(entry) => {
                let machine = Rc::new(target.machine(level)?);
                let optimizer = Optimizer::new(Rc::clone(&machine), level >= 2);
                entry.insert(LevelTools { optimizer, generator: backend::llvm(&machine) })
            }
        })
    }

    fn partial(&mut self, options: &Options) -> Option<&mut (dyn PartialGenerator + 'static)> {
        let generator = options.first_generator();
        self.partial.entry(generator).or_insert_with(|| backend::partial(generator)).as_deref_mut()
    }

    fn finish_shortcut(
        &mut self,
        begun: Option<Begun>,
        (target, job, source): (&Target, Job<'_>, Source<'_>),
        stopwatch: &mut Stopwatch<'_>,
    ) -> Option<Artifact> {
        begun?.finish(job, source, |rest| self.compile(target, rest, Output::Object, stopwatch).ok())
    }

    fn compile(
        &mut self,
        target: &Target,
        job: Job<'_>,
        output: Output,
        stopwatch: &mut Stopwatch<'_>,
    ) -> Result<Artifact> {
        let Job { name, input, options } = job;
        let short = shortcut::source_of(job, output);
        if let (Some(source), Some(generator)) =
            (short.filter(|source| source.is_module()), self.partial(options))
        {
            stopwatch.begin(Phase::Read);
            let begun = read::in_place(name, source, target, |module| {
                shortcut::begin(generator, module, (target, options), stopwatch)
            })?;
            if let Some(artifact) = self.finish_shortcut(begun, (target, job, source), stopwatch) {
                return Ok(artifact);
            }
        }
        // SAFETY: the context is a local, and the input outlives this call.
        let (context, failed) = (unsafe { context_for(job, output) }, |failure| failed(name, failure));
        self.used_users_context = context.is_borrowed();
        context.pause_if_in_background();
        stopwatch.begin(Phase::Read);
        let (mut module, mut interface) = match input {
            JobInput::Whole(source, inlining) => load(&context, name, (source, inlining), target, options)?,
            JobInput::Part(part) => (part.read(&context, name, options.debug_info)?, Interface::default()),
        };
        if let (Some(source), Some(generator)) =
            (short.filter(|source| !source.is_module()), self.partial(options))
        {
            let begun = shortcut::begin(generator, &module, (target, options), stopwatch);
            if let Some(artifact) = self.finish_shortcut(begun, (target, job, source), stopwatch) {
                return Ok(artifact);
            }
        }
        stopwatch.begin(Phase::Prepare);
        match input {
            JobInput::Whole(..) => {
                interface.exports =
                    prepare::whole(&mut module, target, &mut self.known_attributes).map_err(failed)?
            }
            JobInput::Part(part) => {
                if matches!(options.stage, Stage::Optimized { .. }) {
                    module.rename_optimized();
                }
                prepare::part(&mut module, target);
                if matches!(options.stage, Stage::Sharded { .. }) {
                    part.assume_linked_together(&module);
                }
            }
        }
        let quick = QuickTier::begin(&mut module, options);
        let options = quick.as_ref().map_or(options, |quick| &quick.options);
        if options.share_weak {
            prepare::allow_sharing(&module);
        }
        let assembly = Assembly::of(&module);
        interface.lists_all_imports = !assembly.is_present;
        stopwatch.begin(Phase::Optimize);
        optimize::run(&mut self.at_level(target, options.level)?.optimizer, &mut module, options)
            .map_err(failed)?;
        quick.as_ref().inspect(|quick| quick.finish(&mut module));
        stopwatch.begin(Phase::Generate);
        if !matches!(output, Output::Ir) {
            prepare::lower_trampolines(&mut module, target).map_err(failed)?;
            if options.share_weak {
                prepare::finish_sharing(&module, target);
            }
        }
        let artifact = self.emit(&mut module, target, Job { options, ..job }, output)?;
        Ok(Artifact { interface, reads_files: assembly.reads_files, ..artifact })
    }

    /// Gives a module that has had its passes to the job's generator, and what that leaves to LLVM's.
    fn emit(
        &mut self,
        module: &mut Module<'_>,
        target: &Target,
        job: Job<'_>,
        output: Output,
    ) -> Result<Artifact> {
        let (Job { input, options, .. }, mut artifact) = (job, Artifact::default());
        if let (Output::Object, Some(generator)) = (output, self.partial(options)) {
            let company = if matches!(input, JobInput::Part(_)) { Company::Alone } else { options.company };
            let options = &Options { company, ..options.clone() };
            match generator.object(module, Readiness::Optimized, target, options) {
                Ok(Partial { object, remainder, coverage }) => {
                    if let Some(mut remainder) = remainder {
                        // What the object defines has become an import.
                        prepare::part(&mut remainder, target);
                        if options.share_weak {
                            prepare::allow_sharing(&remainder);
                            prepare::finish_sharing(&remainder, target);
                        }
                        artifact.functions = count_functions(&remainder);
                        artifact.more_objects.push(self.generate(&mut remainder, target, job, output)?);
                    }
                    return Ok(Artifact { code: object, coverage, ..artifact });
                }
                Err(reason) => artifact.coverage.leave(reason, count_functions(module)),
            }
        }
        artifact.functions = count_functions(module);
        Ok(Artifact { code: self.generate(module, target, job, output)?, ..artifact })
    }

    /// Runs LLVM's code generator.
    fn generate(
        &mut self,
        module: &mut Module<'_>,
        target: &Target,
        Job { name, options, .. }: Job<'_>,
        output: Output,
    ) -> Result<Vec<u8>> {
        let generator = &mut self.at_level(target, options.level)?.generator;
        let code = match output {
            Output::Object => generator.object(module, options),
            Output::Assembly => generator.assembly(module),
            Output::Ir => Ok(module.print().into_bytes()),
        };
        if backend::taints_machine(module, target) {
            self.levels.remove(&options.level);
        }
        code.map_err(|failure| failed(name, failure))
    }
}

fn count_functions(module: &Module<'_>) -> u32 {
    module.functions().filter(|function| !function.is_import()).count() as u32
}

struct Worker {
    stack: Stack,
    tools: Tools,
}

// SAFETY: every `Rc` of a machine is within one `Tools`, so all its users move
// to another thread together. None of these LLVM objects is tied to a thread.
unsafe impl Send for Worker {}

/// The idle workers. There are as many as there have ever been jobs at once.
#[derive(Default)]
pub(super) struct WorkerPool(Lock<Vec<Worker>>);

impl WorkerPool {
    /// Runs `work` on a worker. A fatal error of LLVM's becomes an error about the module `name`, and
    /// leaks what `work` and the worker held.
    ///
    /// # Safety
    /// As for [`Stack::run`], except that the worker's tools are taken care of.
    unsafe fn run<R>(&self, name: &str, work: impl FnOnce(&mut Tools) -> Result<R>) -> Result<R> {
        let _llvm = LlvmGuard::enter()?;
        let idle = self.0.lock().pop();
        let mut worker = match idle {
            Some(worker) => worker,
            None => Worker {
                stack: Stack::new(STACK_SIZE)
                    .map_err(|source| Error::Memory { purpose: "a stack to compile on".into(), source })?,
                tools: Tools::default(),
            },
        };
        worker.tools.used_users_context = false;
        // SAFETY: the caller's promise. After a fatal error the tools are forgotten.
        let outcome = unsafe { worker.stack.run(|| work(&mut worker.tools)) };
        match outcome {
            Ok(_) => self.0.lock().push(worker),
            // The abandoned frames may hold value handles, which the user's context updates when it is dropped.
            Err(_) if worker.tools.used_users_context => mem::forget(worker),
            Err(_) => mem::forget(worker.tools),
        }
        outcome.map_err(|failure| failed(name, failure))?
    }

    /// Whether no worker is idle. After a job, that means that a fatal error has cost its worker.
    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    pub fn compile(&self, target: &Target, job: Job<'_>, output: Output) -> Result<Artifact> {
        let mut stopwatch = Stopwatch::new(job.name);
        // SAFETY: the job holds no lock across a call into LLVM. It changes only the tools and objects
        // that it owns, and the user's module as `Verified::copy_into` describes.
        let artifact =
            unsafe { self.run(job.name, |tools| tools.compile(target, job, output, &mut stopwatch)) }?;
        Ok(Artifact { timings: Some(stopwatch.finish()), ..artifact })
    }

    /// `None` if the job's input cannot be split, or is a part already.
    pub fn outline(&self, target: &Target, job: Job<'_>) -> Result<Option<Outlined>> {
        let Job { name, input: JobInput::Whole(source, inlining), options } = job else { return Ok(None) };
        let mut stopwatch = Stopwatch::new(name);
        let work = |tools: &mut Tools| {
            // Such a module cannot be split, and finding that out below would have it read twice.
            if !matches!(options.stage, Stage::Optimized { .. }) && read::shows_assembly(source) {
                return Ok(None);
            }
            let mut context = Context::new();
            context.discards_tbaa = !options.uses_alias_analysis();
            context.pause_if_in_background();
            stopwatch.begin(Phase::Read);
            let (mut module, mut interface) = load(&context, name, (source, inlining), target, options)?;
            stopwatch.begin(Phase::Prepare);
            let (exports, refused) = prepare::for_splitting(&mut module, target, &mut tools.known_attributes)
                .map_err(|failure| failed(name, failure))?;
            (interface.exports, interface.lists_all_imports) = (exports, !Assembly::of(&module).is_present);
            let outline = Outline::new(module, refused, options);
            Ok(outline.map(|outline| (outline.keeping(context), interface)))
        };
        // SAFETY: as in `compile`.
        let outlined = unsafe { self.run(name, work) }?;
        Ok(outlined.map(|(outline, interface)| Outlined { outline, interface, timings: stopwatch.finish() }))
    }

    pub fn open_reader(&self, job: Job<'_>, outline: &Outline) -> Result<()> {
        // SAFETY: this holds no lock across a call into LLVM, and only stores a reader that is complete.
        unsafe { self.run(job.name, |_| outline.open_reader(job.name, job.options.debug_info)) }
    }

    /// Verifies the user's module and writes it as bitcode, both of which may recurse deeply.
    pub fn serialize(&self, name: &str, source: Source<'_>) -> Result<Vec<u8>> {
        // SAFETY: this takes no lock, and only reads the module.
        unsafe { self.run(name, |_| read::copy(name, source)) }
    }

    pub fn check_passes(&self, target: &Target, level: u32, passes: &str) -> Result<()> {
        let work = |tools: &mut Tools| {
            let optimizer = &mut tools.at_level(target, level)?.optimizer;
            optimizer.check(passes).map_err(|reason| Error::option("passes", passes, reason))
        };
        // SAFETY: this takes no lock, and changes only the tools.
        unsafe { self.run(passes, work) }
    }
}
