//! Exception handling. The verifier does not match pads to their personality, or to the target.

use super::{Verdict, require, text};
use crate::base::platform::Os;
use crate::ffi::values::{Function, Instruction, Opcode, Type, TypeKind, Value};

const CXX: &[u8] = b"__CxxFrameHandler3";
const STRUCTURED: &[u8] = b"__C_specific_handler";
/// The personalities of 32-bit Windows, .NET and WebAssembly.
const FOREIGN: [&[u8]; 4] =
    [b"_except_handler3", b"_except_handler4", b"ProcessCLRException", b"__gxx_wasm_personality_v0"];

fn personality(function: Function<'_>) -> &[u8] {
    function.personality().map_or(&[], |personality| personality.without_casts().name())
}

pub(super) fn check_personality(os: Os, function: Function<'_>) -> Verdict {
    let Some(value) = function.personality().map(Value::without_casts) else { return Ok(()) };
    let is_callable =
        if os == Os::Windows { value.as_function().is_some() } else { value.as_global().is_some() };
    require(is_callable, || "its personality is not a function".into())?;
    require(!FOREIGN.contains(&value.name()), || {
        format!("the personality `{}` belongs to another target", text(value.name()))
    })
}

/// Whether a landing pad can give this type: a pointer and a selector, or a statepoint's token.
fn is_exception(ty: Type<'_>) -> bool {
    let is_register = |part: &Type<'_>| part.is_pointer() || (1..=64).contains(&part.integer_width());
    let parts = ty.parts();
    ty.kind() == TypeKind::Token
        || ty.kind() == TypeKind::Struct && parts.len() == 2 && parts.iter().all(is_register)
}

pub(super) fn check_pad(os: Os, function: Function<'_>, pad: Instruction<'_>) -> Verdict {
    let personality = personality(function);
    let has_funclets = matches!(personality, CXX | STRUCTURED);
    let mismatch = |pads: &str| format!("the personality `{}` does not work with {pads}", text(personality));
    if matches!(pad.opcode(), Opcode::LandingPad | Opcode::Resume) {
        require(!has_funclets, || mismatch("`landingpad` and `resume`"))?;
        let ty =
            if pad.opcode() == Opcode::Resume { pad.operands().next().unwrap_or(*pad) } else { *pad }.ty();
        return require(is_exception(ty), || {
            format!("an exception is `{{ ptr, i32 }}`, not `{}`", ty.print())
        });
    }
    require(os == Os::Windows, || {
        "`catchswitch` and `cleanuppad` are Windows's exception handling, and this target needs `landingpad`"
            .into()
    })?;
    require(has_funclets, || mismatch("`catchswitch` and `cleanuppad`"))?;
    if pad.opcode() != Opcode::CatchPad {
        return Ok(());
    }
    // The last operand is the `catchswitch`.
    let operands: Vec<Value<'_>> = pad.operands().map(Value::without_casts).collect();
    let is_well_formed = match (personality, &operands[..]) {
        (CXX, [class, flags, _, _]) => {
            (class.is_null() || class.as_global().is_some()) && flags.as_integer().is_some()
        }
        (STRUCTURED, [filter, _]) => filter.is_null() || filter.as_function().is_some(),
        _ => false,
    };
    require(is_well_formed, || mismatch("the arguments of this `catchpad`"))
}
