//! Calling conventions, as LLVM applies them to IR: where each scalar of an argument or a result goes.
//!
//! A frontend has turned C's structs into scalars, arrays and `byval` already. Each convention refuses the
//! corners in which LLVM's releases or instruction selectors disagree.

mod aapcs;
mod system_v;
mod windows;

use super::ops::{Register, Value};
use crate::base::platform::{Arch, Os, Platform};
use crate::ffi::decoded::{Operand, Reason, flag};

/// A scalar that is passed.
#[derive(Clone, Copy)]
pub(super) struct Argument {
    pub value: Value,
    pub bits: u8,
    /// As an [`Operand`] has them.
    pub flags: u8,
    pub array_length: u8,
    /// The size and alignment of what `value` points to, if a copy of that is passed.
    pub copy: Option<(u32, u32)>,
}

impl Argument {
    pub fn new(value: Value, operand: &Operand) -> Self {
        Self {
            value,
            bits: operand.bits,
            flags: operand.flags,
            array_length: operand.array_length,
            copy: None,
        }
    }

    pub fn word(value: Value) -> Self {
        Self { value, bits: 64, flags: 0, array_length: 0, copy: None }
    }

    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}

#[derive(Clone, Copy)]
pub(super) enum Place {
    Register(Register),
    /// A floating-point register, and one for integers with the same bits.
    Both(Register, Register),
    /// An offset among the arguments on the stack, and how many bytes are the argument's own.
    Stack(u32, u8),
    /// Such an offset, at which lies a copy of what the argument points to.
    Copy(u32),
}

/// Where a call's arguments go.
#[derive(Default)]
pub(super) struct Assignment {
    pub places: Vec<Place>,
    /// How many registers of each kind, and how many bytes of stack, have been used up.
    pub integers: usize,
    pub floats: usize,
    pub stack: u32,
}

impl Assignment {
    fn take_stack(&mut self, size: u32, alignment: u32) -> Result<u32, Reason> {
        let offset = self.stack.next_multiple_of(alignment);
        self.stack = offset.checked_add(size).filter(|&end| end < 1 << 16).ok_or(Reason::Size)?;
        Ok(offset)
    }

    /// A `byval` argument, which takes whole words.
    fn take_copy(&mut self, (size, alignment): (u32, u32)) -> Result<Place, Reason> {
        if alignment > 16 {
            return Err(Reason::Convention);
        }
        self.take_stack(size.max(1).next_multiple_of(8), alignment.max(8)).map(Place::Copy)
    }

    /// The next register of an argument's kind, if `count` of them are left.
    fn take_register(&mut self, argument: &Argument, convention: &Convention, count: usize) -> Option<Place> {
        let (next, all) = match argument.has(flag::FLOAT) {
            true => (&mut self.floats, convention.floats),
            false => (&mut self.integers, convention.integers),
        };
        let register = *all.get(*next..*next + count)?.first()?;
        *next += 1;
        Some(Place::Register(register))
    }
}

/// What a `va_list` is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum VaList {
    /// A pointer into the stack, where all anonymous arguments are.
    Stack,
    /// The same, once the callee has stored the registers in the room that its caller left.
    Home,
    SystemV,
    Aapcs,
}

pub(super) struct Convention {
    /// The registers for arguments.
    pub integers: &'static [Register],
    pub floats: &'static [Register],
    integer_results: &'static [Register],
    float_results: &'static [Register],
    /// Where a landing pad finds the exception and its selector. `None` if the platform has no landing pads.
    pub exception: Option<[Register; 2]>,
    /// A register that no argument is in, for the address of an indirect callee.
    pub callee: Register,
    /// Where a variadic callee is told how many floating-point registers are in use.
    pub float_count: Option<Register>,
    /// Whether a function gives its `sret` pointer back.
    pub returns_struct_pointer: bool,
    /// Whether `byval` means a pointer to a copy that the caller makes.
    pub copies_by_reference: bool,
    /// Whether an integer of over 64 bits can be passed or returned.
    has_wide_integers: bool,
    /// How many bytes a caller leaves for its callee even when it passes nothing on the stack.
    pub home_size: u32,
    pub va_list: VaList,
    /// Gives the next argument its place. The flag says that the callee is variadic.
    place: fn(&Self, &mut Assignment, &Argument, bool) -> Result<Place, Reason>,
}

impl Convention {
    /// `None` for Windows on Arm, whose objects cannot be linked.
    pub fn of(platform: Platform) -> Option<&'static Self> {
        match (platform.arch, platform.os) {
            (Arch::X86_64, Os::Windows) => Some(&windows::CONVENTION),
            (Arch::X86_64, _) => Some(&system_v::CONVENTION),
            (Arch::AArch64, Os::Linux) => Some(&aapcs::STANDARD),
            (Arch::AArch64, Os::Mac) => Some(&aapcs::APPLE),
            (Arch::AArch64, Os::Windows) => None,
        }
    }

    pub fn assign(
        &self,
        arguments: &[Argument],
        is_variadic: bool,
        out: &mut Assignment,
    ) -> Result<(), Reason> {
        out.places.clear();
        (out.integers, out.floats, out.stack) = (0, 0, 0);
        for argument in arguments {
            if argument.has(flag::LOW_HALF) && !self.has_wide_integers {
                return Err(Reason::Convention);
            }
            let place = (self.place)(self, out, argument, is_variadic)?;
            out.places.push(place);
        }
        Ok(())
    }

    /// Adds a register for each scalar of a result. LLVM returns one that does not fit through a hidden pointer.
    pub fn results(&self, parts: impl Iterator<Item = u8>, out: &mut Vec<Register>) -> Result<(), Reason> {
        let (mut integers, mut floats) = (self.integer_results.iter(), self.float_results.iter());
        for flags in parts {
            let register = if flags & flag::FLOAT != 0 { floats.next() } else { integers.next() };
            let is_allowed = flags & flag::LOW_HALF == 0 || self.has_wide_integers;
            out.push(*register.filter(|_| is_allowed).ok_or(Reason::Convention)?);
        }
        Ok(())
    }
}

const fn numbered<const COUNT: usize>(first: Register) -> [Register; COUNT] {
    let (mut registers, mut index) = ([first; COUNT], 0);
    while index < COUNT {
        registers[index].0 += index as u8;
        index += 1;
    }
    registers
}
