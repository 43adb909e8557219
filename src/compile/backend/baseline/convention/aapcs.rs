//! AArch64: the standard convention, and Apple's.

use super::{Argument, Assignment, Convention, Place, VaList, numbered};
use crate::compile::backend::baseline::ops::Register;
use crate::ffi::decoded::{Reason, flag};

const INTEGERS: &[Register] = &numbered::<8>(Register(0));
const FLOATS: &[Register] = &numbered::<8>(Register::float(0));
const STRUCT_POINTER: Register = Register(8);

pub(super) static STANDARD: Convention = Convention {
    integers: INTEGERS,
    floats: FLOATS,
    integer_results: INTEGERS,
    float_results: FLOATS,
    exception: Some([Register(0), Register(1)]),
    callee: Register(9),
    float_count: None,
    returns_struct_pointer: false,
    copies_by_reference: false,
    has_wide_integers: true,
    home_size: 0,
    va_list: VaList::Aapcs,
    place,
};

pub(super) static APPLE: Convention = Convention { va_list: VaList::Stack, ..STANDARD };

fn place(
    convention: &Convention,
    used: &mut Assignment,
    argument: &Argument,
    _: bool,
) -> Result<Place, Reason> {
    let (is_apple, is_float) = (convention.va_list == VaList::Stack, argument.has(flag::FLOAT));
    // Apple puts every anonymous argument on the stack, in a word of its own.
    if is_apple && argument.has(flag::ANONYMOUS) {
        let is_plain =
            !argument.has(flag::LOW_HALF | flag::BY_VALUE | flag::STRUCT_RETURN | flag::STACK_ALIGNED);
        let fills_word = argument.bits == 64 || !is_float && argument.array_length == 0;
        return if is_plain && fills_word {
            Ok(Place::Stack(used.take_stack(8, 8)?, 8))
        } else {
            Err(Reason::Convention)
        };
    }
    if argument.has(flag::STRUCT_RETURN) {
        return Ok(Place::Register(STRUCT_POINTER));
    }
    if let Some(copy) = argument.copy {
        return used.take_copy(copy);
    }
    if argument.has(flag::LOW_HALF) {
        // Only the standard starts a wide integer at an even register.
        used.integers = used.integers.next_multiple_of(if is_apple { 1 } else { 2 });
        return used.take_register(argument, convention, 2).ok_or(Reason::Convention);
    }
    // An array is in registers whole or not at all. If it is not, no later argument of its kind is.
    if let Some(register) = used.take_register(argument, convention, argument.array_length.max(1).into()) {
        return Ok(register);
    }
    *if is_float { &mut used.floats } else { &mut used.integers } = 8;
    if argument.has(flag::STACK_ALIGNED) || argument.array_length > 0 && argument.bits != 64 {
        return Err(Reason::Convention);
    }
    // Apple packs the stack as a struct.
    let size = match argument.bits {
        _ if !is_apple => 8,
        1 | 8 | 16 | 32 | 64 => argument.bits.div_ceil(8),
        _ => return Err(Reason::Convention),
    };
    Ok(Place::Stack(used.take_stack(size.into(), size.into())?, size))
}
