//! Finds the AArch64 instructions that write x18, with LLVM's disassembler.

use super::target::{Catalog, RegisteredTarget};
use crate::base::platform::Arch;

unsafe extern "C" {
    fn orcjit_shim_find_x18_writes(
        target: RegisteredTarget,
        instructions: *const u32,
        count: usize,
        writes: *mut bool,
    );
}

/// LLVM's AArch64 disassembler.
#[derive(Clone, Copy)]
pub(crate) struct Disassembler(RegisteredTarget);

impl Disassembler {
    pub fn of(catalog: &Catalog) -> Option<Self> {
        (Arch::of_triple(&catalog.triple) == Some(Arch::AArch64)).then_some(Self(catalog.target))
    }

    /// Whether each instruction writes x18 or w18.
    pub fn write_x18(self, instructions: &[u32]) -> Vec<bool> {
        let mut writes = vec![false; instructions.len()];
        // SAFETY: the slices have the same length. The target is AArch64, which was registered with its
        // disassembler.
        unsafe {
            orcjit_shim_find_x18_writes(
                self.0,
                instructions.as_ptr(),
                instructions.len(),
                writes.as_mut_ptr(),
            )
        };
        writes
    }
}
