//! Prepares verified IR for the target: refuses what LLVM would crash on, removes assumptions about
//! where the code will lie, gives each function its CPU, and records how each export is called.

mod adapt;
mod adapt_macos;
mod adapt_windows;
pub(crate) mod calls;
mod check;
mod cpu;
pub(crate) mod interface;
pub(crate) mod lto;
mod splitting;
mod trampolines;
mod vectors;

use std::collections::HashMap;

pub(crate) use self::adapt::bypass_thread_local_aliases;
pub(crate) use self::adapt_windows::{hiding_directive, stdio_options};
pub(crate) use self::check::has_sound_metadata;
pub(crate) use self::cpu::KnownAttributes;
use self::interface::ExportedFunction;
pub(crate) use self::splitting::{can_be_split, can_be_tiered};
pub(crate) use self::trampolines::lower_trampolines;
use crate::base::platform::Os;
use crate::ffi::context::Module;
use crate::ffi::fatal::Failure;
use crate::target::Target;

/// Why functions cannot be compiled, by their index among the module's globals.
pub(crate) type Refusals = HashMap<usize, Failure>;

/// Prepares a module that is compiled in one piece, and gives its exported functions.
pub(crate) fn whole(
    module: &mut Module<'_>,
    target: &Target,
    known: &mut KnownAttributes,
) -> Result<Vec<ExportedFunction>, Failure> {
    adapt::bypass_thread_local_aliases(module);
    let (entries, _) = prepare(module, target, known, false)?;
    Ok(entries)
}

/// As [`whole`], for a module that will be split. A function that cannot be compiled loses its body
/// and does not fail the module, and each part must still go through [`part`].
pub(crate) fn for_splitting(
    module: &mut Module<'_>,
    target: &Target,
    known: &mut KnownAttributes,
) -> Result<(Vec<ExportedFunction>, Refusals), Failure> {
    prepare(module, target, known, true)
}

/// Adapts one part of a split module. That cannot be done before the split, which decides what each part
/// imports.
pub(crate) fn part(module: &mut Module<'_>, _: &Target) {
    adapt::bypass_thread_local_aliases(module);
    adapt::adapt(module);
}

/// Makes code reach the module's weak definitions indirectly, so that others can take their place.
pub(crate) fn allow_sharing(module: &Module<'_>) {
    module.globals().filter(|global| global.is_shareable()).for_each(|global| global.set_dso_local(false));
}

/// Completes [`allow_sharing`] for COFF, which has no GOT. Only the code generator may see the result.
pub(crate) fn finish_sharing(module: &Module<'_>, target: &Target) {
    if target.platform.os == Os::Windows {
        adapt_windows::address_weak_variables_through_slots(module);
    }
}

fn prepare(
    module: &mut Module<'_>,
    target: &Target,
    known: &mut KnownAttributes,
    will_be_split: bool,
) -> Result<(Vec<ExportedFunction>, Refusals), Failure> {
    lto::lower(module);
    // Each refusal costs another check of the whole module.
    let most_refusals = if will_be_split { 64 } else { 0 };
    let mut refusals = Refusals::new();
    loop {
        let survey = module.survey();
        let verdict = if module.is_unchecked { Ok(()) } else { check::check(module, &survey, target) };
        let Err(failure) = verdict else {
            if !will_be_split {
                adapt::adapt(module);
            }
            let unrunnable = cpu::assign(module, survey, target, known)?;
            return Ok((interface::entries(module, target.platform, &unrunnable), refusals));
        };
        let function = failure.function.as_deref();
        let dropped =
            function.filter(|function| refusals.len() < most_refusals && module.drop_body(function));
        match dropped.and_then(|name| module.globals().position(|global| global.name() == name.as_bytes())) {
            Some(index) => refusals.insert(index, failure),
            None => return Err(failure),
        };
    }
}
