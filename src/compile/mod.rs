//! Turns IR into objects: from the cache, or by running a [`Job`] on a worker.

mod backend;
mod cache;
mod dump;
mod inline;
mod job;
mod load;
mod locals;
mod optimize;
mod owned;
mod phases;
pub(crate) mod process;
mod shards;
mod shortcut;
mod split;
mod tiers;
mod worker;

pub(crate) use self::backend::Coverage;
pub(crate) use self::cache::Cache;
pub(crate) use self::dump::Dump;
pub(crate) use self::inline::{Assumption, InlineLibrary, Inlining, split_library_symbol};
pub(crate) use self::job::{
    Artifact, Company, Generator, Interface, Job, JobInput, Options, Outlined, Output, Stage,
};
pub(crate) use self::locals::LocalNames;
pub use self::optimize::FpContract;
pub(crate) use self::owned::IrBytes;
pub(crate) use self::phases::{Phase, Stopwatch, Timings};
use self::process::ProcessPool;
pub(crate) use self::shards::{may_be_sharded, shard_count};
pub(crate) use self::split::{Outline, Part, symbol_of};
pub(crate) use self::tiers::hot_part;
use self::worker::WorkerPool;
use crate::base::error::{Error, Result};
use crate::read::Source;
use crate::sys::sync::ThreadBudget;
use crate::target::Target;

/// Gets each job's result from the cache, a worker or a compile process. Any number of threads may use it at once.
pub(crate) struct Dispatcher {
    pub target: Target,
    workers: WorkerPool,
    /// If there is one, it gets the jobs for the user's IR.
    processes: Option<ProcessPool>,
    cache: Option<Cache>,
    dump: Option<Dump>,
}

impl Dispatcher {
    pub fn new(
        target: Target,
        processes: Option<ProcessPool>,
        cache: Option<Cache>,
        dump: Option<Dump>,
    ) -> Self {
        Self { target, workers: WorkerPool::default(), processes, cache, dump }
    }

    /// Fails if the options name no level, or a pipeline that LLVM cannot parse.
    pub fn check(&self, options: &Options) -> Result<()> {
        if options.level > 3 {
            let level = options.level.cast_signed().to_string();
            return Err(Error::option("optimisation level", &level, "the levels are 0 to 3"));
        }
        match options.passes.as_deref().filter(|passes| !passes.trim().is_empty()) {
            Some(passes) => self.workers.check_passes(&self.target, options.level, passes),
            None => Ok(()),
        }
    }

    /// The object for a job whose IR we wrote, and so trust.
    pub fn own_object(&self, job: Job<'_>) -> Result<Vec<u8>> {
        Ok(self.workers.compile(&self.target, job, Output::Object)?.code)
    }

    /// Gives `run` the job with bitcode in place of a module in memory.
    fn as_bytes<R>(&self, job: Job<'_>, run: impl FnOnce(Job<'_>) -> Result<R>) -> Result<R> {
        match job.input {
            JobInput::Whole(source, inlining) if source.is_module() => {
                let bitcode = self.workers.serialize(job.name, source)?;
                run(Job { input: JobInput::Whole(source.copied(&bitcode), inlining), ..job })
            }
            _ => run(job),
        }
    }

    /// Runs a job, with no use of the cache and no dump.
    pub fn generate(&self, job: Job<'_>, output: Output) -> Result<Artifact> {
        match &self.processes {
            None => self.workers.compile(&self.target, job, output),
            Some(processes) => self.as_bytes(job, |job| processes.compile(job, output)),
        }
    }

    /// The object for a job that comes from the user's IR.
    pub fn object(&self, job: Job<'_>) -> Result<Artifact> {
        self.objects(job, &ThreadBudget::new(1))
    }

    /// As [`object`](Self::object), for a job that may be [sharded](Stage::Sharded).
    pub fn objects(&self, job: Job<'_>, budget: &ThreadBudget) -> Result<Artifact> {
        if let Some(dump) = &self.dump {
            // Each file is written before the next is made, so that the IR is there even if the code generator fails on it.
            let write = dump.module(job.name);
            write("ll", &self.generate(job, Output::Ir)?.code)?;
            write("s", &self.generate(job, Output::Assembly)?.code)?;
            let artifact = self.generate(job, Output::Object)?;
            artifact.more_objects.iter().try_for_each(|object| write("llvm.o", object))?;
            return write("o", &artifact.code).map(|()| artifact);
        }
        let generate =
            || self.compile_shards(job, budget)?.map_or_else(|| self.generate(job, Output::Object), Ok);
        let Some(cache) = &self.cache else { return generate() };
        let key = match job.input {
            // A key needs bytes, and compiling those same bytes keeps the entry true to its key.
            JobInput::Whole(Source::Module(_) | Source::Unchecked(_), _) => {
                return self.as_bytes(job, |job| self.objects(job, budget));
            }
            // A checked module must not find an entry that was never checked.
            JobInput::Whole(Source::UncheckedCopy(bitcode), inlining) => {
                cache.key(job.options, &[b"unchecked", bitcode, &inlining.identity()])
            }
            JobInput::Whole(Source::Copy(bitcode), inlining) => {
                cache.key(job.options, &[b"module", bitcode, &inlining.identity()])
            }
            JobInput::Whole(Source::Bytes(bytes), inlining) => {
                cache.key(job.options, &[b"bytes", bytes, &inlining.identity()])
            }
            JobInput::Part(part) => cache.key(job.options, &[b"part", &part.identity()]),
        };
        cache.get(&key).map_or_else(|| generate().inspect(|artifact| cache.put(&key, artifact)), Ok)
    }

    /// Reads and prepares a module, so that it can be compiled in [`Part`]s. `None` if it must be
    /// compiled in one piece.
    pub fn outline(&self, job: Job<'_>) -> Result<Option<Outlined>> {
        match &self.processes {
            None => self.workers.outline(&self.target, job),
            Some(processes) => self.as_bytes(job, |job| processes.outline(job)),
        }
    }

    /// As [`outline`](Self::outline), for a runtime library. Reading a large library's globals takes longer
    /// than compiling a small module, so that is done here and not by the first module that inlines from it.
    pub fn outline_library(&self, job: Job<'_>) -> Result<Option<Outlined>> {
        // A module that inlines from the library may be optimised, and then needs all of its metadata.
        let options = Options { level: job.options.level.max(1), ..job.options.clone() };
        let outlined = self.outline(Job { options: &options, ..job })?;
        // The host must not read what a compile process is there to read.
        if let (Some(Outlined { outline, .. }), None) = (&outlined, &self.processes) {
            self.workers.open_reader(job, outline)?;
        }
        Ok(outlined)
    }
}
