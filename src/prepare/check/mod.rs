//! Refuses valid IR that LLVM would crash on, hang on, or compile to something that cannot run.
//!
//! A release build of LLVM does not report what it takes to be unreachable, so that must be found
//! here. What LLVM does report is left to it. Nesting is within its limits by now.

mod assembly;
mod constraints;
mod conventions;
mod exceptions;
mod functions;
mod globals;
mod intrinsics;
mod metadata;
mod types;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use crate::base::platform::Platform;
use crate::ffi::context::Module;
use crate::ffi::fatal::Failure;
use crate::ffi::metadata::Attachment;
use crate::ffi::survey::Survey;
use crate::ffi::values::{Type, Value};
use crate::target::Target;

/// The outcome of a check. An error gives the reason, and the caller adds the function or global.
type Verdict<T = ()> = Result<T, String>;

fn require(condition: bool, reason: impl FnOnce() -> String) -> Verdict {
    if condition { Ok(()) } else { Err(reason()) }
}

fn text(name: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(name)
}

struct Checker<'m> {
    module: &'m Module<'m>,
    platform: Platform,
    loop_hints: Attachment,
    types: HashMap<Type<'m>, types::Shape<'m>>,
    constants: HashSet<Value<'m>>,
    intrinsics: HashSet<Value<'m>>,
    assembly: assembly::Budget,
}

/// The one check that is not of a global, and so cannot wait until LLVM is given one.
pub(crate) fn has_sound_metadata(module: &Module<'_>) -> bool {
    metadata::check_module(module).is_ok()
}

pub(crate) fn check<'m>(module: &'m Module<'m>, survey: &Survey<'m>, target: &Target) -> Result<(), Failure> {
    let mut checker = Checker {
        module,
        platform: target.platform,
        loop_hints: module.attachment("llvm.loop"),
        types: HashMap::new(),
        constants: HashSet::new(),
        intrinsics: HashSet::new(),
        assembly: assembly::Budget::default(),
    };
    metadata::check_module(module)
        .and_then(|()| checker.assembly.spend(module.assembly()))
        .and_then(|()| checker.globals())
        .map_err(|reason| Failure { reason, function: None })?;
    survey.functions(module).filter(|(function, _)| !function.is_declaration()).try_for_each(
        |(function, unusual)| {
            checker
                .function(function, unusual)
                .map_err(|reason| Failure { reason, function: Some(text(function.name()).into_owned()) })
        },
    )
}
