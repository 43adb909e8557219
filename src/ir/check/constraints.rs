//! The operands of inline assembly. LLVM reports a constraint that it cannot meet, but not a type
//! that makes no sense for one.

use super::{Verdict, require, text};
use crate::ffi::values::{Call, Type};
use crate::target::platform::Arch;

pub(super) fn check(arch: Arch, call: Call<'_>) -> Verdict {
    let constraints = text(call.callee().constraints());
    let operands = || constraints.split(',').filter(|constraint| !constraint.starts_with(['~', '!']));
    let is_result = |constraint: &&str| constraint.starts_with('=') && !constraint.contains('*');
    let results = if operands().filter(is_result).count() > 1 { call.ty().parts() } else { vec![call.ty()] };
    let arguments = call.arguments().map(|argument| argument.ty());
    for (constraint, ty) in operands().filter(is_result).zip(results) {
        let is_memory =
            |c| matches!(c, 'm' | 'o' | 'V' | '<' | '>' | 'p') || c == 'Q' && arch == Arch::AArch64;
        let code = constraint.trim_start_matches(['=', '&']);
        require(code != "{memory}" && !code.chars().all(is_memory), || {
            format!("the constraint `{constraint}` is for memory, so it needs a `*` and a pointer")
        })?;
        check_operand(arch, constraint, ty)?;
    }
    let mut inputs = operands().filter(|constraint| !is_result(constraint)).zip(arguments);
    inputs.try_for_each(|(constraint, ty)| check_operand(arch, constraint, ty))
}

fn check_operand(arch: Arch, constraint: &str, ty: Type<'_>) -> Verdict {
    require(!ty.is_aggregate(), || format!("the constraint `{constraint}` cannot take a struct or array"))?;
    let code = constraint.trim_start_matches(['=', '&', '%']);
    let needs_integer = code.starts_with("{@cc")
        || match arch {
            Arch::X86_64 => matches!(code, "A" | "{flags}" | "{eflags}" | "{dirflag}" | "{fpsr}"),
            Arch::AArch64 => matches!(code, "{sp}" | "{cc}" | "{nzcv}"),
        };
    require(!needs_integer || ty.is_pointer() || (1..=128).contains(&ty.integer_width()), || {
        format!("the constraint `{constraint}` cannot take `{}`", ty.print())
    })
}
