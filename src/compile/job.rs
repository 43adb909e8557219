//! What to compile and how, as plain data, and what comes of it.

use serde::{Deserialize, Serialize};

use super::split::Part;
use crate::prepare::interface::ExportedFunction;
use crate::read::Source;

/// All that shapes the code, besides the target and the IR. The cache's keys cover every field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Options {
    /// 0 to 3, for both the IR passes and the code generator.
    pub level: u32,
    /// A pipeline in place of the level's own.
    pub passes: Option<String>,
    pub debug_info: bool,
    pub generator: Generator,
}

/// Which [`CodeGenerator`](super::backend::CodeGenerator) turns IR into machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Generator {
    Llvm,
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
    Whole(Source<'a>),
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

/// The result of a job.
#[derive(Serialize, Deserialize)]
pub(crate) struct Artifact {
    /// In the form of the [`Output`] that was asked for.
    #[serde(with = "serde_bytes")]
    pub code: Vec<u8>,
    /// The exported functions. A part has none: its outline lists them.
    pub entries: Vec<ExportedFunction>,
    /// Whether the code depends on files, which a cache key does not cover.
    pub reads_files: bool,
}
