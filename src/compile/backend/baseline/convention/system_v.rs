//! x86-64 on Linux and macOS.

use super::{Argument, Assignment, Convention, Place, VaList, numbered};
use crate::compile::backend::baseline::arch::x86_64::{R8, R9, R11, RAX, RCX, RDI, RDX, RSI};
use crate::compile::backend::baseline::ops::Register;
use crate::ffi::decoded::{Reason, flag};

pub(super) static CONVENTION: Convention = Convention {
    integers: &[RDI, RSI, RDX, RCX, R8, R9],
    floats: &numbered::<8>(Register::float(0)),
    integer_results: &[RAX, RDX, RCX],
    float_results: &numbered::<2>(Register::float(0)),
    exception: Some([RAX, RDX]),
    callee: R11,
    float_count: Some(RAX),
    returns_struct_pointer: true,
    copies_by_reference: false,
    has_wide_integers: true,
    home_size: 0,
    va_list: VaList::SystemV,
    place,
};

fn place(
    convention: &Convention,
    used: &mut Assignment,
    argument: &Argument,
    _: bool,
) -> Result<Place, Reason> {
    if let Some(copy) = argument.copy {
        return used.take_copy(copy);
    }
    match used.take_register(argument, convention, 1 + usize::from(argument.has(flag::LOW_HALF))) {
        Some(register) => Ok(register),
        // LLVM's releases differ on whether a wide integer is split between a register and the stack.
        None if argument.has(flag::LOW_HALF | flag::STACK_ALIGNED) => Err(Reason::Convention),
        None => Ok(Place::Stack(used.take_stack(8, 8)?, 8)),
    }
}
