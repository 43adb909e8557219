//! Calling conventions, by LLVM's numbers.

use super::{Verdict, require};
use crate::base::platform::Arch;
use crate::ffi::values::{Type, TypeKind};

pub(super) const GHC: u32 = 10;
pub(super) const ANY_REGISTER: u32 = 13;

pub(super) fn check<'m>(arch: Arch, convention: u32, parameters: impl Iterator<Item = Type<'m>>) -> Verdict {
    let is_supported = match (convention, arch) {
        (GHC, Arch::AArch64) => return fit_ghc_registers(parameters),
        // C, fast, cold, GHC; anyreg to tail; swifttail, preserve_none; Win64; Graal.
        (0 | 8..=10 | 13..=18 | 20 | 21 | 79 | 107, _) => true,
        // HiPE; 32-bit Windows's and SPIR's, which mean C; OpenCL, System V, vectorcall, interrupt, regcall.
        (11 | 64 | 65 | 70 | 75..=78 | 80 | 83 | 92, Arch::X86_64) => true,
        // The vector conventions, and those of SME's support routines.
        (97 | 98 | 102 | 103 | 111, Arch::AArch64) => true,
        _ => false,
    };
    require(is_supported, || format!("calling convention {convention} is not supported on this target"))
}

/// Checks that the parameters fit in AArch64's registers, since GHC's convention passes nothing on the
/// stack.
fn fit_ghc_registers<'m>(mut parameters: impl Iterator<Item = Type<'m>>) -> Verdict {
    let mut free = [10_u32, 4, 4, 2];
    let fits = parameters.all(|ty| {
        let class = match ty.kind() {
            _ if ty.is_pointer() || (1..=64).contains(&ty.integer_width()) => 0,
            TypeKind::Float => 1,
            TypeKind::Double => 2,
            TypeKind::Vector if ty.bits() == 128 && ty.length() <= 16 => 3,
            _ => return false,
        };
        free[class].checked_sub(1).map(|left| free[class] = left).is_some()
    });
    require(fits, || "the arguments do not fit the registers of the calling convention `ghccc`".into())
}
