//! Windows on x86-64, where each argument has a position whatever its kind.

use super::{Argument, Assignment, Convention, Place, VaList, numbered};
use crate::compile::backend::baseline::arch::x86_64::{R8, R9, R11, RAX, RCX, RDX};
use crate::compile::backend::baseline::ops::Register;
use crate::ffi::decoded::{Reason, flag};

pub(super) static CONVENTION: Convention = Convention {
    integers: &[RCX, RDX, R8, R9],
    floats: &numbered::<4>(Register::float(0)),
    integer_results: &[RAX, RDX, RCX],
    float_results: &numbered::<2>(Register::float(0)),
    exception: None,
    callee: R11,
    float_count: None,
    returns_struct_pointer: true,
    copies_by_reference: true,
    has_wide_integers: false,
    home_size: 32,
    va_list: VaList::Home,
    place,
};

fn place(
    convention: &Convention,
    used: &mut Assignment,
    argument: &Argument,
    is_variadic: bool,
) -> Result<Place, Reason> {
    if argument.has(flag::STACK_ALIGNED) {
        return Err(Reason::Convention);
    }
    let offset = used.take_stack(8, 8)?;
    let position = offset as usize / 8;
    Ok(match (convention.integers.get(position), argument.has(flag::FLOAT)) {
        (None, _) => Place::Stack(offset, 8),
        (Some(&integer), false) => Place::Register(integer),
        // A variadic callee cannot know which kind of register to store.
        (Some(&integer), true) if is_variadic => Place::Both(convention.floats[position], integer),
        (Some(_), true) => Place::Register(convention.floats[position]),
    })
}
