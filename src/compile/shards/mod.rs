//! Compiles one large module as several objects, its shards, on as many threads.

mod plan;

use std::cmp::Reverse;

use super::{Artifact, Coverage, Dispatcher, Job, JobInput, Options, Outlined, Output, Part, Stage};
use crate::base::error::Result;
use crate::ffi::excerpt::Role;
use crate::ffi::partition::{GlobalNode, GlobalTraits};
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

impl Options {
    /// A user's passes may need the whole module, and a debugger would see each global once for each shard.
    pub fn allow_shards(&self) -> bool {
        self.level > 0
            && self.passes.as_deref().is_none_or(|passes| passes.trim().is_empty())
            && !self.debug_info
    }
}

/// The graph of a lazy module's part, as if that were a module of its own.
fn graph_of(Part { outline, members }: Part<'_>) -> Vec<GlobalNode> {
    let absent = || GlobalNode {
        name: Box::default(),
        references: Box::default(),
        traits: GlobalTraits { is_import: true, ..GlobalTraits::default() },
    };
    let mut nodes = Vec::from_iter(outline.nodes.iter().map(|_| absent()));
    for &(index, role) in members {
        let GlobalNode { references, traits, .. } = &outline.nodes[index];
        let (is_import, is_local) = (role == Role::InlineOnly, role == Role::Private);
        let is_loader_data = traits.is_loader_data && !is_import;
        nodes[index].references = references.clone();
        nodes[index].traits =
            GlobalTraits { is_import, is_local, is_loader_data, is_discardable: false, ..*traits };
    }
    nodes
}

/// The shards of a graph, the largest first. `None` if it is to stay whole.
fn divide(nodes: &[GlobalNode], threads: usize) -> Option<Vec<Vec<(usize, Role)>>> {
    let size = |index: usize| nodes[index].traits.instructions as usize;
    let mut shards = plan::plan(nodes, shard_count((0..nodes.len()).map(size).sum(), threads))?;
    shards
        .sort_by_cached_key(|members| Reverse(members.iter().map(|&(index, _)| size(index)).sum::<usize>()));
    Some(shards)
}

impl Dispatcher {
    /// `None` if the job is not to be divided, or cannot be.
    pub(super) fn compile_shards(&self, job: Job<'_>, budget: &ThreadBudget) -> Result<Option<Artifact>> {
        let Job { name, options, .. } = job;
        let Stage::Sharded { threads, .. } = options.stage else { return Ok(None) };
        let Some(Outlined { outline, interface, mut timings }) = self.outline(job)? else { return Ok(None) };
        // Compiling the module whole gives the error for a function that was refused.
        let is_sound = (0..outline.nodes.len()).all(|index| outline.can_compile(index));
        let Some(shards) = divide(&outline.nodes, threads).filter(|_| is_sound) else { return Ok(None) };
        let compiled = budget.map(&shards, |members| {
            let input = JobInput::Part(Part::new(name, &outline, members)?);
            self.generate(Job { name, input, options }, Output::Object)
        })?;
        compiled.iter().for_each(|shard| timings += shard.timings.unwrap_or_default());
        let functions = compiled.iter().map(|shard| shard.functions).sum();
        let reads_files = compiled.iter().any(|shard| shard.reads_files);
        let mut objects = compiled.into_iter().map(|shard| shard.code);
        let (code, more_objects) = (objects.next().unwrap_or_default(), objects.collect());
        Ok(Some(Artifact {
            code,
            more_objects,
            interface,
            functions,
            coverage: Coverage::default(),
            timings: Some(timings),
            reads_files,
        }))
    }

    /// The objects of a lazy module's part: one, or its shards if it is large.
    pub fn part_objects(
        &self,
        name: &str,
        part: Part<'_>,
        options: &Options,
        threads: usize,
    ) -> Result<Vec<Artifact>> {
        let size =
            part.members.iter().map(|&(index, _)| part.outline.nodes[index].traits.instructions as usize);
        let is_large = options.allow_shards() && shard_count(size.sum(), threads) > 1;
        let shards = is_large.then(|| divide(&graph_of(part), threads)).flatten();
        ThreadBudget::new(threads).map(&shards.unwrap_or_else(|| vec![part.members.to_vec()]), |members| {
            self.object(Job { name, input: JobInput::Part(Part { members, ..part }), options })
        })
    }
}
