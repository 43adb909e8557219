//! What a JIT reports of itself.

use std::time::Duration;

use crate::compile::{Coverage, Phase};
use crate::ffi;
use crate::link;
use crate::modules::LoadedModule;
use crate::sys;
use crate::target::Target;

/// The result of [`Jit::stats`](crate::Jit::stats). The bytes include those of the builtins, closures
/// and runtime libraries that have been linked, which stay until the JIT goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Modules that are loaded. Each replaceable function counts as one, and runtime libraries do not.
    pub modules: usize,
    /// Bytes of address space in slabs. They cost no memory until they are used.
    pub reserved: usize,
    /// Bytes of the pages that have been given to modules.
    pub committed: usize,
    /// Bytes of code and data in those pages.
    pub used: usize,
}

/// What it has taken to add a module, from [`JitModule::report`](crate::JitModule::report). Times are by
/// the clock, and summed over threads. A lazy or tiered module's figures grow as more of it is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Parsing or copying the IR, verifying it, and bringing in bodies to inline.
    pub read: Duration,
    /// Checking the IR, and adapting it to the target.
    pub prepare: Duration,
    /// Running the IR passes.
    pub optimize: Duration,
    /// Generating code.
    pub generate: Duration,
    /// Linking, which includes finding the imports and compiling those that are in lazy modules.
    pub link: Duration,
    /// Bytes of code and data in memory.
    pub size: usize,
    /// Whether the cache had all of the code, so that nothing was compiled.
    pub cached: bool,
    /// How many functions LLVM's code generator compiled, now or for the cache. Those that were inlined
    /// everywhere, and those in objects, do not count.
    pub llvm_functions: usize,
    /// How many functions of a [tiered](crate::JitBuilder::tiered) module have had their quick code replaced.
    pub optimized_functions: usize,
    /// How many functions the [baseline](crate::JitBuilder::baseline) code generator compiled.
    pub baseline_functions: usize,
    coverage: Coverage,
}

impl Report {
    /// Why the [baseline](crate::JitBuilder::baseline) code generator left functions to LLVM: each
    /// [reason](crate::manual::baseline#what-goes-to-llvm), such as `"type"`, with its count, which may be 0.
    pub fn fallbacks(&self) -> impl Iterator<Item = (&'static str, usize)> + use<> {
        self.coverage.reasons()
    }

    pub(crate) fn of(module: &LoadedModule) -> Self {
        let work = module.work();
        Self {
            read: work.timings.of(Phase::Read),
            prepare: work.timings.of(Phase::Prepare),
            optimize: work.timings.of(Phase::Optimize),
            generate: work.timings.of(Phase::Generate),
            link: work.timings.of(Phase::Link),
            size: work.size,
            cached: work.cache_hits > 0 && work.compiles == 0,
            llvm_functions: work.functions as usize,
            optimized_functions: work.optimized as usize,
            baseline_functions: work.coverage.compiled as usize,
            coverage: work.coverage,
        }
    }
}

/// The result of [`Jit::host`](crate::Jit::host), which `orcjit host` prints.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Host {
    /// As [`Target::triple`].
    pub triple: String,
    /// As [`Target::cpu`].
    pub cpu: String,
    /// As [`Target::features`].
    pub features: String,
    /// `small` or `large`.
    pub code_model: String,
    /// As [`Target::reserves_x18`].
    pub reserve_x18: bool,
    /// The OS's page size, in bytes.
    pub page_size: usize,
    /// The version of the LLVM that is loaded, such as `22.1.8`.
    pub llvm_version: String,
    /// Where the builtins come from.
    pub builtins: String,
}

impl Host {
    pub(crate) fn new(target: &Target) -> Self {
        Self {
            triple: target.triple().to_owned(),
            cpu: target.cpu().to_owned(),
            features: target.features().to_owned(),
            code_model: format!("{:?}", target.code_model()).to_lowercase(),
            reserve_x18: target.reserves_x18(),
            page_size: sys::page_size(),
            llvm_version: ffi::llvm_version().map(|part| part.to_string()).join("."),
            builtins: link::BUILTINS_ORIGIN.to_owned(),
        }
    }
}
