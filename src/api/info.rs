//! What a JIT reports of itself.

use crate::ffi;
use crate::link;
use crate::sys;
use crate::target::Target;

/// The result of [`Jit::stats`](crate::Jit::stats). The bytes include those of the builtins and
/// closures that have been linked, which stay until the JIT goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Modules that are loaded.
    pub modules: usize,
    /// Bytes of address space in slabs. They cost no memory until they are used.
    pub reserved: usize,
    /// Bytes of the pages that have been given to modules.
    pub committed: usize,
    /// Bytes of code and data in those pages.
    pub used: usize,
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
