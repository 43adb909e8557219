//! What an architecture supplies: its registers, its frame, and an encoding for each operation.
#![allow(clippy::useless_conversion, clippy::identity_op, reason = "they are in what `dynasm!` expands to")]

pub(super) mod aarch64;
pub(super) mod x86_64;

use super::code::{Code, Field};
use super::ops::{Atomic, Binary, Condition, Float, Label, Register, Unary};
use super::symbols::Symbol;
use crate::base::platform::Os;
use crate::ffi::decoded::Order;

#[derive(Clone, Copy)]
pub(super) enum Address {
    Based(Register, i32),
    Symbol(Symbol, i32),
}

/// A second operand, which may be any constant.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Register(Register),
    Constant(i64),
}

/// Registers that are in none of these sets are the encoder's own scratch, or are never touched.
pub(super) struct Registers {
    /// Masks of those that hold values between calls. There are at least five for integers, and four for floats.
    pub integers: u64,
    pub floats: u64,
    /// Those that a callee must preserve, and that may be variables' homes.
    pub homes: &'static [Register],
    /// Those that a callee must preserve, and that are among `integers` all the same.
    pub always_saved: &'static [Register],
}

/// A frame, from the top: the return address and the frame pointer, the saved registers, the variables' slots,
/// the local area, what `alloca` has taken, and the outgoing arguments.
pub(super) struct Frame {
    pub saved: Vec<Register>,
    /// How far the stack pointer is below the incoming arguments after the prologue.
    pub size: i32,
    pub outgoing_size: i32,
    pub moves_stack: bool,
}

/// The stack is touched at least once in so many bytes, so that no frame can step over a guard page.
const PROBE_INTERVAL: i32 = 4096;

/// An encoder. A result may be in the same register as any operand. `copy`, `constant`, `address`, `load` and
/// `store` leave the flags alone, and use no scratch that a convention passes anything in, apart from
/// `constant` for a float and `store` for a constant, which use [`SCRATCH`](Self::SCRATCH).
pub(super) trait Assembler<'c> {
    const SCRATCH: Register;
    /// What fills the gaps between functions.
    const PADDING: u8;

    fn new(code: &'c mut Code, os: Os) -> Self;
    fn code(&mut self) -> &mut Code;
    fn registers(os: Os) -> Registers;
    /// The field of a direct call whose relocation is at `offset`.
    fn call_field(offset: u32) -> Field;

    /// The address that is `depth` bytes below the incoming arguments.
    fn in_frame(&self, frame: &Frame, depth: i32) -> Address;
    fn outgoing(offset: i32) -> Address;
    fn enter(&mut self, frame: &Frame);
    /// Takes the frame down, and then returns or jumps to a callee.
    fn leave(&mut self, frame: &Frame, callee: Option<Address>);

    /// Copies 64 bits between registers of either kind.
    fn copy(&mut self, to: Register, from: Register);
    fn constant(&mut self, to: Register, bits: i64);
    fn address(&mut self, to: Register, address: Address);
    fn label_address(&mut self, to: Register, label: Label);
    fn load(&mut self, to: Register, address: Address, bytes: u8);
    /// A floating-point register may be stored whole, as 16 bytes.
    fn store(&mut self, address: Address, from: Source, bytes: u8);
    fn load_ordered(&mut self, to: Register, address: Register, bytes: u8);
    fn store_ordered(&mut self, address: Register, from: Register, bytes: u8, order: Order);
    fn atomic(&mut self, atomic: Atomic, bytes: u8, to: Register, operands: &[Register]);
    fn fence(&mut self, sequential: bool);

    fn binary(&mut self, binary: Binary, wide: bool, to: Register, left: Register, right: Source);
    fn unary(&mut self, unary: Unary, to: Register, from: Register);
    fn float(&mut self, float: Float, double: bool, to: Register, operands: &[Register]);
    /// Sets the flags, and gives the architecture's code for those that mean true.
    fn compare(&mut self, condition: Condition, left: Register, right: Source) -> u8;
    fn set(&mut self, flags: u8, to: Register);
    fn select(&mut self, flags: u8, to: Register, if_true: Register, if_false: Register);

    fn branch(&mut self, flags: u8, label: Label);
    fn jump(&mut self, label: Label);
    fn jump_to(&mut self, address: Register);
    fn table(&mut self, index: Register, labels: &[Label]);
    fn call(&mut self, callee: Address);
    fn trap(&mut self);

    /// Moves the stack pointer down by `size`, touching each page on the way.
    fn grow_stack(&mut self, size: Source);
    fn write_stack_pointer(&mut self, from: Register);
}
