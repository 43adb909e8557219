//! LLVM's AArch64 disassembler, asked one question.

use super::target::Catalog;
use crate::base::platform::Arch;

unsafe extern "C" {
    fn orcjit_shim_write_x18(instructions: *const u32, count: usize, writes: *mut bool);
}

/// Exists only once LLVM's AArch64 target is initialised.
#[derive(Clone, Copy)]
pub(crate) struct Disassembler(());

impl Disassembler {
    pub fn of(catalog: &Catalog) -> Option<Self> {
        (Arch::of_triple(&catalog.triple) == Some(Arch::AArch64)).then_some(Self(()))
    }

    /// Whether each instruction writes x18 or w18.
    pub fn write_x18(self, instructions: &[u32]) -> Vec<bool> {
        let mut writes = vec![false; instructions.len()];
        // SAFETY: the slices are of one length, and making a `Catalog` initialised LLVM's.
        unsafe { orcjit_shim_write_x18(instructions.as_ptr(), instructions.len(), writes.as_mut_ptr()) };
        writes
    }
}
