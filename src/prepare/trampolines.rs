//! Makes trampolines work without executable memory of their own.

use crate::ffi::context::Module;
use crate::ffi::fatal::Failure;
use crate::runtime::trampolines::{ADJUST, NestRegister};
use crate::target::Target;

/// This follows the IR passes, which turn a call through a known trampoline into a direct one.
pub(crate) fn lower_trampolines(module: &mut Module<'_>, target: &Target) -> Result<(), Failure> {
    let has_trampolines = module.lower_trampolines(ADJUST);
    let is_x18_taken = target.platform.owns_x18() || target.reserves_x18();
    if has_trampolines && is_x18_taken && NestRegister::of(target.platform.arch) == NestRegister::X18 {
        let reason = "it makes a trampoline, whose `nest` argument this LLVM passes in the reserved register x18\n\
                      help: use a build of orcjit with LLVM 21 or later, which passes it in x15";
        return Err(Failure { reason: reason.into(), function: None });
    }
    Ok(())
}
