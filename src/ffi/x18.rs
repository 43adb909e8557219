//! LLVM's AArch64 disassembler, asked one question.

use crate::target::Target;
use crate::target::platform::Arch;

unsafe extern "C" {
    fn orcjit_shim_writes_x18(instruction: u32) -> bool;
}

/// Exists only once LLVM's AArch64 target is initialised.
#[derive(Clone, Copy)]
pub(crate) struct Disassembler(());

impl Disassembler {
    pub fn of(target: &Target) -> Option<Self> {
        (target.platform.arch == Arch::AArch64).then_some(Self(()))
    }

    /// Whether an instruction writes x18 or w18.
    pub fn writes_x18(self, instruction: u32) -> bool {
        // SAFETY: the AArch64 target is initialised, since a `Target` was made for it.
        unsafe { orcjit_shim_writes_x18(instruction) }
    }
}
