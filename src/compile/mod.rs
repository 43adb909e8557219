//! Turns IR into objects: from the cache, or by running a [`Job`] on a worker.

mod backend;
mod cache;
mod dump;
mod job;
mod optimize;
pub(crate) mod process;
mod split;
mod worker;

pub(crate) use self::cache::Cache;
pub(crate) use self::dump::Dump;
pub(crate) use self::job::{Artifact, Generator, Job, JobInput, Options, Output};
use self::process::ProcessPool;
pub(crate) use self::split::{Outline, Part};
use self::worker::WorkerPool;
use crate::base::error::Result;
use crate::prepare::interface::ExportedFunction;
use crate::read::Source;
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

    /// Fails if the options name a pipeline that LLVM cannot parse.
    pub fn check(&self, options: &Options) -> Result<()> {
        match options.passes.as_deref().filter(|passes| !passes.trim().is_empty()) {
            Some(passes) => self.workers.check_passes(&self.target, options.level, passes),
            None => Ok(()),
        }
    }

    /// The object for a job whose IR we wrote, and so trust.
    pub fn own_object(&self, job: Job<'_>) -> Result<Vec<u8>> {
        Ok(self.workers.compile(&self.target, job, Output::Object)?.code)
    }

    /// Runs a job, with no use of the cache and no dump.
    pub fn generate(&self, job: Job<'_>, output: Output) -> Result<Artifact> {
        match (&self.processes, job.input) {
            (None, _) => self.workers.compile(&self.target, job, output),
            (Some(processes), JobInput::Whole(Source::Module(module))) => {
                let bitcode = self.workers.serialize(job.name, module)?;
                processes.compile(Job { input: JobInput::Whole(Source::Copy(&bitcode)), ..job }, output)
            }
            (Some(processes), _) => processes.compile(job, output),
        }
    }

    /// The object for a job that comes from the user's IR.
    pub fn object(&self, job: Job<'_>) -> Result<Artifact> {
        if let Some(dump) = &self.dump {
            // One file at a time, so that the IR is there even if the code generator fails on it.
            let write = dump.module(job.name);
            write("ll", &self.generate(job, Output::Ir)?.code)?;
            write("s", &self.generate(job, Output::Assembly)?.code)?;
            let artifact = self.generate(job, Output::Object)?;
            return write("o", &artifact.code).map(|()| artifact);
        }
        let Some(cache) = &self.cache else { return self.generate(job, Output::Object) };
        let key = match job.input {
            JobInput::Whole(Source::Module(module)) => {
                // A key needs bytes, and compiling those same bytes keeps the entry true to its key.
                let bitcode = self.workers.serialize(job.name, module)?;
                return self.object(Job { input: JobInput::Whole(Source::Copy(&bitcode)), ..job });
            }
            JobInput::Whole(Source::Copy(bitcode)) => cache.key(job.options, &[b"module", bitcode]),
            JobInput::Whole(Source::Bytes(bytes)) => cache.key(job.options, &[b"bytes", bytes]),
            JobInput::Part(part) => cache.key(job.options, &[b"part", &part.identity()]),
        };
        let generate = || self.generate(job, Output::Object).inspect(|artifact| cache.put(&key, artifact));
        cache.get(&key).map_or_else(generate, Ok)
    }

    /// Reads and prepares a module, so that it can be compiled in [`Part`]s. Gives its exported
    /// functions too. `None` if it must be compiled in one piece.
    pub fn outline(
        &self,
        name: &str,
        source: Source<'_>,
        options: &Options,
    ) -> Result<Option<(Outline, Vec<ExportedFunction>)>> {
        match (&self.processes, source) {
            (None, _) => self.workers.outline(&self.target, name, source, options),
            (Some(processes), Source::Module(module)) => {
                processes.outline(name, Source::Copy(&self.workers.serialize(name, module)?), options)
            }
            (Some(processes), _) => processes.outline(name, source, options),
        }
    }
}
