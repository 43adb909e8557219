//! Compiles one large module as several objects, its shards, on as many threads.

mod plan;

use std::cmp::Reverse;

use super::{Artifact, Dispatcher, Job, JobInput, Outlined, Output, Part, Stage};
use crate::base::error::Result;
use crate::read::Source;
use crate::sys::sync::ThreadBudget;

/// A shard of fewer instructions would not repay the cost of cutting it out.
const SMALLEST_SHARD: usize = 2000;
/// Bitcode takes about this many bytes for an instruction at the least, and text more.
const BYTES_FOR_AN_INSTRUCTION: usize = 4;

/// How many objects to compile so many instructions as.
pub(crate) fn shard_count(instructions: usize, threads: usize) -> usize {
    threads.min(instructions / SMALLEST_SHARD).max(1)
}

/// Whether a module may be large enough to divide, as far as can be told without reading it.
pub(crate) fn may_be_sharded(source: Source<'_>) -> bool {
    let most = source.instruction_count().unwrap_or_else(|| source.bytes().len() / BYTES_FOR_AN_INSTRUCTION);
    shard_count(most, 2) > 1
}

impl Dispatcher {
    /// `None` if the job is not to be divided, or cannot be.
    pub(super) fn compile_shards(&self, job: Job<'_>, budget: &ThreadBudget) -> Result<Option<Artifact>> {
        let Stage::Sharded { threads, .. } = job.options.stage else { return Ok(None) };
        let Some(Outlined { outline, interface, mut timings }) = self.outline(job)? else { return Ok(None) };
        let nodes = &outline.nodes;
        let size = |index: usize| nodes[index].traits.instructions as usize;
        // Compiling the module whole gives the error for a function that was refused.
        let shards = plan::plan(nodes, shard_count((0..nodes.len()).map(size).sum(), threads))
            .filter(|_| (0..nodes.len()).all(|index| outline.can_compile(index)));
        let Some(mut shards) = shards else { return Ok(None) };
        shards.sort_by_cached_key(|members| {
            Reverse(members.iter().map(|&(index, _)| size(index)).sum::<usize>())
        });
        let (name, options) = (job.name, job.options);
        let compiled = budget.map(&shards, |members| {
            self.generate(
                Job { name, input: JobInput::Part(Part::new(name, &outline, members)?), options },
                Output::Object,
            )
        })?;
        compiled.iter().for_each(|shard| timings += shard.timings.unwrap_or_default());
        let functions = compiled.iter().map(|shard| shard.functions).sum();
        let reads_files = compiled.iter().any(|shard| shard.reads_files);
        let mut objects = compiled.into_iter().map(|shard| shard.code);
        let (code, more_objects) = (objects.next().unwrap_or_default(), objects.collect());
        Ok(Some(Artifact { code, more_objects, interface, functions, timings: Some(timings), reads_files }))
    }
}
