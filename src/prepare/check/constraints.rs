//! The operands of inline assembly. LLVM reports a constraint that it cannot meet, but not a type
//! that makes no sense for one.

use std::collections::HashSet;
use std::iter;

use super::{Verdict, require, text};
use crate::base::platform::Arch;
use crate::ffi::values::{Call, Type, TypeKind};

pub(super) fn check(arch: Arch, call: Call<'_>) -> Verdict {
    let constraints = text(call.callee().constraints());
    let operands = || constraints.split(',').filter(|constraint| !constraint.starts_with(['~', '!']));
    let is_result = |constraint: &str| constraint.starts_with('=') && !constraint.contains('*');
    let count = operands().filter(|constraint| is_result(constraint)).count();
    let mut results = if count > 1 { call.ty().parts() } else { vec![call.ty()] }.into_iter();
    let mut arguments = call.arguments().map(|argument| argument.ty());
    let typed: Vec<(&str, Type<'_>)> = operands()
        .filter_map(|constraint| {
            Some((constraint, if is_result(constraint) { results.next() } else { arguments.next() }?))
        })
        .collect();
    let tie = |constraint| codes(constraint).find_map(|code| code.parse::<usize>().ok());
    let tied: HashSet<usize> = typed.iter().filter_map(|&(constraint, _)| tie(constraint)).collect();
    for (place, &(constraint, ty)) in typed.iter().enumerate() {
        let cannot_take = || format!("the constraint `{constraint}` cannot take `{}`", ty.print());
        require(!ty.is_aggregate(), || {
            format!("the constraint `{constraint}` cannot take a struct or array")
        })?;
        if is_result(constraint) {
            // Given the choice, LLVM takes memory, unless the choices are ranked by `|` or an
            // input is tied to the result.
            let prefers_register = constraint.contains('|') || tied.contains(&place);
            let in_memory = |code| is_memory(arch, code);
            let is_in_memory = if prefers_register {
                codes(constraint).all(in_memory)
            } else {
                codes(constraint).any(in_memory)
            };
            require(!is_in_memory, || {
                format!("the constraint `{constraint}` is for memory, so it needs a `*` and a pointer")
            })?;
        }
        match tie(constraint).and_then(|place| typed.get(place)) {
            Some(&(output, _)) if !is_result(output) => {}
            Some(&(_, result)) => require(!is_odd_word(ty) && can_share(ty, result), cannot_take)?,
            None if !is_result(constraint) && codes(constraint).any(|code| is_memory(arch, code)) => {}
            None => require(codes(constraint).all(|code| fits(arch, code, ty)), cannot_take)?,
        }
    }
    Ok(())
}

/// The choices in a constraint, such as `r`, `{ax}`, `^Yz` or `0`.
fn codes(constraint: &str) -> impl Iterator<Item = &str> {
    let mut rest = constraint;
    iter::from_fn(move || {
        rest = rest.trim_start_matches(['=', '&', '%', '*', '|']);
        let length = match rest.as_bytes() {
            [b'{', ..] => rest.find('}')? + 1,
            [b'^', ..] => 3,
            [b'@', count @ b'0'..=b'9', ..] => 2 + usize::from(count - b'0'),
            [b'0'..=b'9', ..] => rest.bytes().take_while(u8::is_ascii_digit).count(),
            _ => 1,
        };
        let code;
        (code, rest) = rest.split_at_checked(length)?;
        Some(code)
    })
}

fn is_memory(arch: Arch, code: &str) -> bool {
    matches!(code, "m" | "o" | "V" | "<" | ">" | "p" | "{memory}") || code == "Q" && arch == Arch::AArch64
}

fn is_word(ty: Type<'_>) -> bool {
    ty.is_pointer() || (1..=64).contains(&ty.integer_width())
}

fn is_odd_word(ty: Type<'_>) -> bool {
    is_word(ty) && !matches!(ty.integer_width(), 0 | 1 | 8 | 16 | 32 | 64)
}

/// Whether an input can be in the register of a result.
fn can_share(input: Type<'_>, result: Type<'_>) -> bool {
    input == result
        || is_word(input) && is_word(result)
        || input.is_float() && result.is_float()
        || input.bits() != 0 && input.bits() == result.bits()
}

fn fits(arch: Arch, code: &str, ty: Type<'_>) -> bool {
    let needs_integer = code.starts_with("{@cc")
        || match arch {
            Arch::X86_64 => matches!(code, "A" | "{flags}" | "{eflags}" | "{dirflag}" | "{fpsr}"),
            Arch::AArch64 => matches!(code, "{sp}" | "{cc}" | "{nzcv}"),
        };
    let widest = if arch == Arch::X86_64 { 512 } else { 128 };
    match ty.kind() {
        _ if is_memory(arch, code) => true,
        _ if is_odd_word(ty) => matches!(code, "i" | "n") || arch == Arch::X86_64 && code == "r",
        _ if is_word(ty) => true,
        _ if needs_integer => ty.integer_width() == 128,
        TypeKind::X86Fp80 => matches!(code, "f" | "t" | "u" | "X" | "F") || code.starts_with("{st"),
        TypeKind::Vector => {
            let element = ty.scalar().bits();
            ty.length().is_power_of_two() && matches!(element, 1 | 8 | 16 | 32 | 64) && ty.bits() <= widest
        }
        // Arm's `ld64b` takes eight registers as one integer.
        TypeKind::Integer => ty.bits() == 128 || ty.bits() == 512 && code == "r",
        _ => true,
    }
}
