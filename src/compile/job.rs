//! What to compile and how, as plain data, and what comes of it.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::backend::Coverage;
use super::inline::{Assumption, Inlining};
use super::locals::LocalNames;
use super::optimize::FpContract;
use super::phases::Timings;
use super::split::{Outline, Part};
use crate::prepare::calls::DeclaredImport;
use crate::prepare::interface::ExportedFunction;
use crate::read::{Requests, Source};
use crate::target::vector_math::VectorRoutines;

/// All that shapes the code, besides the target and the IR. The cache's keys cover every field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Options {
    /// 0 to 3, for both the IR passes and the code generator.
    pub level: u32,
    /// A pipeline in place of the level's own.
    pub passes: Option<String>,
    pub debug_info: bool,
    pub generator: Generator,
    pub company: Company,
    /// Whether weak definitions may give way to those of other modules.
    pub share_weak: bool,
    pub fp_contract: FpContract,
    /// What may replace calls of libm. It is filled in for each module, since loading a library changes it.
    pub vector_routines: VectorRoutines,
    pub stage: Stage,
}

/// Which of a module's code a job makes. `input` is the module's position among those that are linked
/// together, which keeps the [names that we make up](crate::base::names) for each apart.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Stage {
    /// The module, or a lazy module's part, at the level and with the passes that were asked for.
    Only,
    /// The same, divided among as many objects as it pays to give to `threads`.
    Sharded { input: u32, threads: usize },
    /// The whole module at level 0, with counters.
    Quick { input: u32 },
    /// Functions that take over from their quick code.
    Optimized { input: u32 },
}

impl Stage {
    pub(super) fn input(self) -> u32 {
        match self {
            Self::Only => 0,
            Self::Sharded { input, .. } | Self::Quick { input } | Self::Optimized { input } => input,
        }
    }
}

impl Options {
    pub(super) fn uses_alias_analysis(&self) -> bool {
        self.level > 0 || self.passes.is_some()
    }

    pub fn has_passes(&self) -> bool {
        self.passes.as_deref().map_or(self.level > 0, |passes| !passes.trim().is_empty())
    }

    /// The generator that gets the first turn. Above level 0, and in a later tier, only LLVM's will do.
    pub(super) fn first_generator(&self) -> Generator {
        if self.level > 0 || matches!(self.stage, Stage::Optimized { .. }) {
            Generator::Llvm
        } else {
            self.generator
        }
    }
}

/// What a job's code will be linked with. LLVM's code is the same for all three.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Company {
    /// The code must be one object, for any linker.
    Unknown,
    Alone,
    /// Other inputs, among which it has this position.
    Among(u32),
}

impl Company {
    pub(super) fn input(self) -> u32 {
        if let Self::Among(input) = self { input } else { 0 }
    }
}

/// Which [generator](super::backend) turns IR into machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Generator {
    Llvm,
    /// Ours where it can, and LLVM's for the rest.
    Baseline,
}

/// One compile. It holds no code and no state, so any worker can run it.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    /// The module's name, for messages.
    pub name: &'a str,
    pub input: JobInput<'a>,
    pub options: &'a Options,
}

#[derive(Clone, Copy)]
pub(crate) enum JobInput<'a> {
    Whole(Source<'a>, Inlining<'a>),
    /// Some definitions of a module that has been prepared and split.
    Part(Part<'a>),
}

/// The form in which a job's code is wanted.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Output {
    Object,
    Assembly,
    /// The IR after the passes, as text.
    Ir,
}

/// What linking needs to know of a module's IR, and its object does not say.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Interface {
    pub exports: Vec<ExportedFunction>,
    pub imports: Vec<DeclaredImport>,
    /// Whether any other import is one that LLVM added. Assembly can use names that the IR does not declare.
    pub lists_all_imports: bool,
    pub assumptions: Vec<Assumption>,
    pub locals: LocalNames,
    /// Whether the IR defines nothing at all.
    pub is_empty: bool,
    pub requests: Requests,
}

impl Interface {
    /// The names that the authors of these modules asked for. `None` if that is not known.
    pub fn declared_names<'a>(interfaces: &[&'a Self]) -> Option<HashSet<&'a [u8]>> {
        let names = interfaces.iter().flat_map(|interface| &interface.imports).map(|import| &*import.name);
        interfaces.iter().all(|interface| interface.lists_all_imports).then(|| names.collect())
    }
}

/// A module that has been readied to be compiled in parts.
#[derive(Serialize, Deserialize)]
pub(crate) struct Outlined {
    pub outline: Outline,
    pub interface: Interface,
    pub timings: Timings,
}

/// The result of a job.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Artifact {
    /// In the form of the [`Output`] that was asked for.
    #[serde(with = "serde_bytes")]
    pub code: Vec<u8>,
    /// The other shards, or LLVM's object beside the baseline generator's.
    pub more_objects: Vec<Vec<u8>>,
    /// A part's is empty: it came with the outline.
    pub interface: Interface,
    /// How many functions LLVM's code generator compiled.
    pub functions: u32,
    pub coverage: Coverage,
    /// `None` if this comes from the cache.
    pub timings: Option<Timings>,
    /// Whether the code depends on files, which a cache key does not cover.
    pub reads_files: bool,
}
