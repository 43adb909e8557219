//! Refuses valid IR that LLVM would crash on, hang on, or compile to something that cannot run.

use crate::ffi::context::Module;
use crate::ffi::fatal::Failure;
use crate::target::Target;

/// The object writer builds a global in memory, zeroes too.
const LARGEST_GLOBAL: u64 = 1536 << 20;

pub(crate) fn check(module: &Module<'_>, _target: &Target) -> Result<(), Failure> {
    for variable in module.variables().filter(|variable| !variable.is_declaration()) {
        let size = module.size_of(variable.value_type());
        if size > LARGEST_GLOBAL {
            let name = String::from_utf8_lossy(variable.name());
            return Err(Failure {
                reason: format!("global `{name}` takes {size} bytes, and the limit is {LARGEST_GLOBAL}"),
                function: None,
            });
        }
    }
    Ok(())
}
