//! Chooses a triple, a CPU, features and a code model from a description of a machine. Only `host` asks
//! the real machine, so every platform's choices can be tested on any other.

pub(crate) mod aarch64;
pub(crate) mod cpu;
pub(crate) mod features;
pub(crate) mod function;
pub(crate) mod host;
pub(crate) mod vector_math;

use std::fmt;

use inkwell::targets::CodeModel;

use self::cpu::{CpuChoice, CpuRequest, HostCpu};
use crate::base::error::{Error, Result};
use crate::base::platform::Platform;
use crate::ffi::machine::Machine;
use crate::ffi::target::Catalog;
use crate::sys::sync::LlvmGuard;

/// What code is generated for.
pub struct Target {
    pub(crate) platform: Platform,
    pub(crate) choice: CpuChoice,
    pub(crate) catalog: Catalog,
    triple: String,
    features: String,
    data_layout: String,
}

impl Target {
    /// `host` is the machine to compile for, if that is known. With `must_run`, the code will run
    /// there whatever the request says.
    pub(crate) fn new(
        triple: &str,
        host: Option<&HostCpu>,
        must_run: bool,
        request: &CpuRequest,
    ) -> Result<Self> {
        Self::choosing(triple, |platform, catalog| cpu::choose(platform, catalog, host, must_run, request))
    }

    /// The same target as one in another process, whose CPU has been chosen already.
    pub(crate) fn with_cpu(triple: &str, choice: CpuChoice) -> Result<Self> {
        Self::choosing(triple, |_, _| Ok(choice))
    }

    fn choosing(triple: &str, choose: impl FnOnce(Platform, &Catalog) -> Result<CpuChoice>) -> Result<Self> {
        let unsupported = "orcjit supports Linux, macOS and Windows on x86-64 and AArch64";
        let platform =
            Platform::of_triple(triple).ok_or_else(|| Error::option("target", triple, unsupported))?;
        let _llvm = LlvmGuard::enter()?;
        let catalog = Catalog::new(triple).ok_or_else(|| not_built(triple))?;
        let choice = choose(platform, &catalog)?;
        let features = features::join(&choice.described);
        let mut target = Self {
            platform,
            choice,
            catalog,
            triple: triple.to_owned(),
            features,
            data_layout: String::new(),
        };
        target.data_layout = target.machine(0)?.data_layout();
        Ok(target)
    }

    pub(crate) fn machine(&self, level: u32) -> Result<Machine> {
        let (features, large) = (features::join(&self.choice.changes), self.code_model() == CodeModel::Large);
        Machine::new(&self.triple, self.cpu(), &features, level, large).ok_or_else(|| not_built(&self.triple))
    }

    /// The triple, such as `x86_64-unknown-linux-gnu`.
    pub fn triple(&self) -> &str {
        &self.triple
    }

    /// LLVM's name for the CPU, such as `znver3`.
    pub fn cpu(&self) -> &str {
        &self.choice.cpu
    }

    /// The features that apply on top of the CPU's, such as `+avx2,+f16c,-avx512f`.
    pub fn features(&self) -> &str {
        &self.features
    }

    /// The data layout that every module gets. A module keeps its own non-integral address spaces.
    pub fn data_layout(&self) -> &str {
        &self.data_layout
    }

    /// The code model. Code is always position-independent.
    pub fn code_model(&self) -> CodeModel {
        self.platform.code_model()
    }

    /// Whether code leaves AArch64's register x18 alone.
    pub fn reserves_x18(&self) -> bool {
        self.choice.reserve_x18
    }
}

fn not_built(triple: &str) -> Error {
    Error::option("target", triple, "this LLVM was built without it")
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Target");
        fields
            .field("triple", &self.triple)
            .field("cpu", &self.cpu())
            .field("features", &self.features)
            .finish_non_exhaustive()
    }
}
