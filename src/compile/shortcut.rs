//! The short way through a job: a [`PartialGenerator`] reads the module as soon as it is verified.
//!
//! Nothing is copied, checked, adapted or optimised on that generator's behalf. What it leaves becomes a job
//! of its own, which takes all of those steps.

use std::collections::HashMap;

use super::backend::{Coverage, Partial, PartialGenerator, Readiness};
use super::job::{Artifact, Generator, Interface, Job, JobInput, Options, Output, Stage};
use super::optimize::FpContract;
use super::phases::{Phase, Stopwatch};
use super::{Inlining, load};
use crate::ffi::context::Module;
use crate::prepare::{self, interface};
use crate::read::Source;
use crate::target::Target;

/// The job's source, if it needs no step that changes the IR.
pub(super) fn source_of<'a>(Job { input, options, .. }: Job<'a>, output: Output) -> Option<Source<'a>> {
    let JobInput::Whole(source, Inlining { libraries: [], .. }) = input else { return None };
    let is_plain =
        options.stage == Stage::Only && !options.has_passes() && options.fp_contract != FpContract::Fast;
    (is_plain && output == Output::Object).then_some(source)
}

/// A module of which only the remainder is still to be compiled.
pub(super) struct Begun {
    object: Vec<u8>,
    coverage: Coverage,
    interface: Interface,
    /// Bitcode takes it out of the user's context, which a fatal error of LLVM's would ruin.
    remainder: Option<Vec<u8>>,
}

/// `None` if the module must go the long way.
pub(super) fn begin(
    generator: &mut dyn PartialGenerator,
    module: &Module<'_>,
    (target, options): (&Target, &Options),
    stopwatch: &mut Stopwatch<'_>,
) -> Option<Begun> {
    stopwatch.begin(Phase::Generate);
    prepare::has_sound_metadata(module).then_some(())?;
    let Partial { object, remainder, coverage } =
        generator.object(module, Readiness::Verified, target, options).ok()?;
    let exports = interface::entries(module, target.platform, &HashMap::new());
    let interface = Interface { exports, lists_all_imports: true, ..load::describe(module, target) };
    Some(Begun { object, coverage, interface, remainder: remainder.map(|remainder| remainder.to_bitcode()) })
}

impl Begun {
    /// `compile` runs the remainder's job. `None` if that fails, or needs what the CPU lacks: the long way then
    /// gives the error, or finds the callers that cannot run either.
    pub fn finish(
        self,
        job: Job<'_>,
        source: Source<'_>,
        compile: impl FnOnce(Job<'_>) -> Option<Artifact>,
    ) -> Option<Artifact> {
        let Self { object, coverage, interface, remainder } = self;
        let mut artifact = Artifact { code: object, interface, coverage, ..Artifact::default() };
        if let Some(bitcode) = remainder {
            let input = JobInput::Whole(source.copied(&bitcode), Inlining { libraries: &[], refuted: &[] });
            let options = &Options { generator: Generator::Llvm, ..job.options.clone() };
            let rest = compile(Job { name: job.name, input, options }).filter(|rest| {
                rest.interface.exports.iter().all(|export| export.contract.lacking.is_empty())
            })?;
            artifact.interface.lists_all_imports = rest.interface.lists_all_imports;
            (artifact.more_objects, artifact.functions, artifact.reads_files) =
                (vec![rest.code], rest.functions, rest.reads_files);
        }
        Some(artifact)
    }
}
