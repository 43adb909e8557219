//! x86-64, with SSE2. rax, rcx and rdx are scratch, since division, shifts and `cmpxchg` need those.

use dynasm::dynasm;
use gimli::write::CallFrameInstruction as Cfi;

use super::{Address, Assembler, Frame, PROBE_INTERVAL, Registers, Source};
use crate::base::platform::Os;
use crate::compile::backend::baseline::code::{Code, Field, RelocationKind};
use crate::compile::backend::baseline::ops::{
    Atomic, Binary, Condition, Float, Label, Register, Unary, outcome,
};
use crate::ffi::decoded::Order;

pub const RAX: Register = Register(0);
pub const RCX: Register = Register(1);
pub const RDX: Register = Register(2);
const RBX: Register = Register(3);
const RSP: Register = Register(4);
const RBP: Register = Register(5);
pub const RSI: Register = Register(6);
pub const RDI: Register = Register(7);
pub const R8: Register = Register(8);
pub const R9: Register = Register(9);
pub const R11: Register = Register(11);

/// The codes of `jcc`, `setcc` and `cmovcc`. Flipping the lowest bit gives the opposite.
const BELOW: u8 = 2;
const EQUAL: u8 = 4;
const BELOW_OR_EQUAL: u8 = 6;
const SIGN: u8 = 8;
const PARITY: u8 = 10;
const LESS: u8 = 12;
const LESS_OR_EQUAL: u8 = 14;

pub struct X86_64<'c> {
    code: &'c mut Code,
    is_windows: bool,
}

macro_rules! asm {
    ($this:ident $($text:tt)*) => { dynasm!($this.code ; .arch x64 $($text)*) };
}

/// An instruction on two registers, or a register and a constant, of 64 bits or of 32.
macro_rules! sized {
    ($this:ident, $wide:expr, $op:ident, $to:expr, $from:expr) => {
        if $wide { asm!($this; $op Rq($to.0), Rq($from.0)) } else { asm!($this; $op Rd($to.0), Rd($from.0)) }
    };
    ($this:ident, $wide:expr, $op:ident, $to:expr; $($rest:tt)*) => {
        if $wide { asm!($this; $op Rq($to.0) $($rest)*) } else { asm!($this; $op Rd($to.0) $($rest)*) }
    };
}

/// An instruction whose second operand is a [`Source`] that [`X86_64::narrow`] has seen.
macro_rules! arithmetic {
    ($this:ident, $wide:expr, $op:ident, $to:expr, $from:expr) => {
        match $from {
            Source::Register(from) => sized!($this, $wide, $op, $to, from),
            Source::Constant(value @ -128..=127) => sized!($this, $wide, $op, $to; , BYTE value as i8),
            Source::Constant(value) => sized!($this, $wide, $op, $to; , DWORD value as i32),
        }
    };
}

/// An instruction with a memory operand between two runs of tokens. For a symbol, the second must not have an
/// immediate.
macro_rules! memory {
    ($this:ident, $address:expr, ($($before:tt)*) ($($after:tt)*)) => {
        match $address {
            Address::Based(RBP, offset @ -128..=127) => asm!($this; $($before)* [BYTE rbp + offset as i8] $($after)*),
            Address::Based(base, offset @ -128..=127) => asm!($this; $($before)* [BYTE Rq(base.0) + offset as i8] $($after)*),
            Address::Based(base, offset) => asm!($this; $($before)* [Rq(base.0) + offset] $($after)*),
            Address::Symbol(symbol, offset) => {
                asm!($this; $($before)* [rip + 0] $($after)*);
                $this.code.relocate(RelocationKind::Relative, symbol, i64::from(offset) - 4);
            }
        }
    };
}

/// An instruction for `double` or its twin for `float`.
macro_rules! scalar {
    ($this:ident, $double:expr, $for_double:ident $for_float:ident $($operands:tt)*) => {
        if $double { asm!($this; $for_double $($operands)*) } else { asm!($this; $for_float $($operands)*) }
    };
}

/// An instruction on memory and a register of any width.
macro_rules! any_width {
    ($this:ident, $bytes:expr, $address:expr, $register:expr, $($op:ident)*) => {
        match $bytes {
            1 => asm!($this; $($op)* [Rq($address.0)], Rb($register.0)),
            2 => asm!($this; $($op)* [Rq($address.0)], Rw($register.0)),
            4 => asm!($this; $($op)* [Rq($address.0)], Rd($register.0)),
            _ => asm!($this; $($op)* [Rq($address.0)], Rq($register.0)),
        }
    };
}

fn dwarf_number(register: Register) -> gimli::Register {
    gimli::Register(
        [0, 2, 1, 3, 7, 6, 4, 5].get(usize::from(register.0)).copied().unwrap_or(register.0.into()),
    )
}

impl X86_64<'_> {
    /// Windows lets a callee change only the first six.
    fn float_scratch(&self) -> [u8; 2] {
        if self.is_windows { [4, 5] } else { [14, 15] }
    }

    /// How far rbp is below the incoming arguments. Windows's unwinder needs the pushes to come first.
    fn frame_pointer_depth(&self, frame: &Frame) -> i32 {
        16 + if self.is_windows { 8 * frame.saved.len() as i32 } else { 0 }
    }

    /// Makes a constant fit an immediate, or else puts it in `scratch`.
    fn narrow(&mut self, source: Source, wide: bool, scratch: Register) -> Source {
        match source {
            Source::Constant(value) if !wide || i32::try_from(value).is_ok() => {
                Source::Constant((value as i32).into())
            }
            _ => Source::Register(self.in_register(source, scratch)),
        }
    }

    fn in_register(&mut self, source: Source, scratch: Register) -> Register {
        match source {
            Source::Register(register) => register,
            Source::Constant(value) => {
                self.constant(scratch, value);
                scratch
            }
        }
    }

    /// A short jump forwards, to where [`land`](Self::land) is called. With no flags, it is always taken.
    fn skip(&mut self, flags: Option<u8>) -> u32 {
        self.code.extend(&[flags.map_or(0xeb, |flags| 0x70 | flags), 0]);
        self.code.offset()
    }

    fn land(&mut self, skip: u32) {
        self.code.bytes[skip as usize - 1] = (self.code.offset() - skip) as u8;
    }

    /// Turns the `cmovo` or `seto` just emitted into that for `flags`. Only a ModR/M byte follows its opcode.
    fn with_flags(&mut self, flags: u8) {
        let opcode = self.code.bytes.len() - 2;
        self.code.bytes[opcode] |= flags;
    }

    fn refer(&mut self, label: Label) {
        self.code.refer(label, Field::Word(self.code.offset()));
    }

    fn divide(&mut self, binary: Binary, wide: bool, to: Register, left: Register, right: Source) {
        let right = self.in_register(right, RCX);
        self.copy(RAX, left);
        match binary {
            Binary::MulHigh => sized!(self, wide, mul, right;),
            Binary::UDiv | Binary::URem => {
                asm!(self; xor edx, edx);
                sized!(self, wide, div, right;);
            }
            _ if wide => asm!(self; cqo; idiv Rq(right.0)),
            _ => asm!(self; cdq; idiv Rd(right.0)),
        }
        self.copy(to, if matches!(binary, Binary::UDiv | Binary::SDiv) { RAX } else { RDX });
    }

    fn shift(&mut self, binary: Binary, wide: bool, to: Register, left: Register, right: Source) {
        macro_rules! by {
            ($($amount:tt)*) => {{
                self.copy(to, left);
                match binary {
                    Binary::Shl => sized!(self, wide, shl, to; , $($amount)*),
                    Binary::LShr => sized!(self, wide, shr, to; , $($amount)*),
                    _ => sized!(self, wide, sar, to; , $($amount)*),
                }
            }};
        }
        match right {
            Source::Constant(amount) => by!(BYTE amount as i8 & 63),
            Source::Register(amount) => {
                self.copy(RCX, amount);
                by!(cl)
            }
        }
    }

    fn convert_from_integer(&mut self, signed: bool, double: bool, to: u8, from: Register) {
        // The conversion keeps the rest of the register, and would otherwise wait for it.
        asm!(self; xorps Rx(to), Rx(to); test Rq(from.0), Rq(from.0));
        let large = (!signed).then(|| self.skip(Some(SIGN)));
        scalar!(self, double, cvtsi2sd cvtsi2ss Rx(to), Rq(from.0));
        let Some(large) = large else { return };
        let done = self.skip(None);
        self.land(large);
        // Halves the number, and keeps its last bit so that it rounds as it would have.
        asm!(self; mov rax, Rq(from.0); mov ecx, eax; shr rax, 1; and ecx, 1; or rax, rcx);
        scalar!(self, double, cvtsi2sd cvtsi2ss Rx(to), rax);
        scalar!(self, double, addsd addss Rx(to), Rx(to));
        self.land(done);
    }

    fn convert_to_integer(&mut self, (signed, wide): (bool, bool), double: bool, to: Register, from: u8) {
        if signed && !wide {
            return scalar!(self, double, cvttsd2si cvttss2si Rd(to.0), Rx(from));
        }
        scalar!(self, double, cvttsd2si cvttss2si Rq(to.0), Rx(from));
        if !signed && wide {
            // From 2^63 up that gave the top bit alone, and the rest comes from what is left above 2^63.
            let [rest, bound] = self.float_scratch();
            self.constant(Register::float(bound), if double { 0x43e0 << 48 } else { 0x5f00 << 16 });
            asm!(self; movaps Rx(rest), Rx(from));
            scalar!(self, double, subsd subss Rx(rest), Rx(bound));
            scalar!(self, double, cvttsd2si cvttss2si rax, Rx(rest));
            asm!(self; mov rcx, Rq(to.0); sar rcx, 63; and rax, rcx; or Rq(to.0), rax);
        }
    }

    fn compare_floats(&mut self, outcomes: u8, double: bool, left: u8, right: u8) -> u8 {
        use outcome::*;
        // An unordered result sets the flags of both "less" and "equal". Predicates that take it are the
        // opposites of those that do not.
        let is_opposite = outcomes & UNORDERED != 0;
        let ordered = if is_opposite { outcomes ^ 15 } else { outcomes };
        let flags = if ordered == EQUAL {
            let [scratch, _] = self.float_scratch();
            asm!(self; movaps Rx(scratch), Rx(left));
            scalar!(self, double, cmpsd cmpss Rx(scratch), Rx(right), 0);
            asm!(self; movd eax, Rx(scratch); test eax, eax);
            self::EQUAL ^ 1
        } else {
            let (left, right) =
                if ordered & (LESS | GREATER) == LESS { (right, left) } else { (left, right) };
            scalar!(self, double, ucomisd ucomiss Rx(left), Rx(right));
            1 ^ match (ordered & (LESS | GREATER) == LESS | GREATER, ordered & EQUAL != 0) {
                (true, true) => PARITY,
                (true, false) => self::EQUAL,
                (false, true) => BELOW,
                (false, false) => BELOW_OR_EQUAL,
            }
        };
        flags ^ u8::from(is_opposite)
    }

    fn push(&mut self, register: Register) {
        asm!(self; push Rq(register.0));
        // UWOP_PUSH_NONVOL
        self.note_for_windows(register.0 << 4);
    }

    fn note_for_windows(&mut self, operation: u8) {
        if self.is_windows {
            self.code.unwind.windows.push([(self.code.offset() - self.code.start) as u8, operation]);
        }
    }
}

impl<'c> Assembler<'c> for X86_64<'c> {
    const SCRATCH: Register = RAX;
    const PADDING: u8 = 0xcc;

    fn new(code: &'c mut Code, os: Os) -> Self {
        Self { code, is_windows: os == Os::Windows }
    }

    fn code(&mut self) -> &mut Code {
        self.code
    }

    fn registers(os: Os) -> Registers {
        let is_windows = os == Os::Windows;
        Registers {
            // rsi, rdi, and r8 to r11.
            integers: 0b1111_1100_0000,
            floats: if is_windows { 0xf << 32 } else { 0x3fff << 32 },
            homes: &[RBX, Register(12), Register(13), Register(14), Register(15)],
            always_saved: if is_windows { &[RSI, RDI] } else { &[] },
        }
    }

    fn call_field(offset: u32) -> Field {
        Field::Word(offset + 4)
    }

    fn in_frame(&self, frame: &Frame, depth: i32) -> Address {
        Address::Based(RBP, self.frame_pointer_depth(frame) - depth)
    }

    fn outgoing(offset: i32) -> Address {
        Address::Based(RSP, offset)
    }

    fn enter(&mut self, frame: &Frame) {
        self.push(RBP);
        if self.is_windows {
            frame.saved.iter().for_each(|&register| self.push(register));
            asm!(self; mov rbp, rsp);
            // UWOP_SET_FPREG. To the unwinder, all that follows is as an `alloca`.
            self.note_for_windows(3);
        } else {
            self.code.describe(Cfi::CfaOffset(16));
            self.code.describe(Cfi::Offset(dwarf_number(RBP), -16));
            asm!(self; mov rbp, rsp);
            self.code.describe(Cfi::CfaRegister(dwarf_number(RBP)));
            frame.saved.iter().for_each(|&register| self.push(register));
            for (index, &register) in (0..).zip(&frame.saved) {
                self.code.describe(Cfi::Offset(dwarf_number(register), -24 - 8 * index));
            }
        }
        self.grow_stack(Source::Constant((frame.size - 16 - 8 * frame.saved.len() as i32).into()));
    }

    fn leave(&mut self, frame: &Frame, callee: Option<Address>) {
        let pushed = 16 + 8 * frame.saved.len() as i32;
        if self.is_windows || frame.moves_stack {
            // Windows's unwinder recognises an epilogue by these very instructions.
            let last_saved = (self.frame_pointer_depth(frame) - pushed) as i8;
            asm!(self; lea rsp, [BYTE rbp + last_saved]);
        } else {
            // Each callee has reloaded rbp, and the stack pointer should not wait for that.
            arithmetic!(self, true, add, RSP, Source::Constant((frame.size - pushed).into()));
        }
        frame.saved.iter().rev().for_each(|register| asm!(self; pop Rq(register.0)));
        asm!(self; pop rbp);
        // The popped registers are still in the red zone, where the other rules say that they are.
        self.code.describe(Cfi::Cfa(dwarf_number(RSP), 8));
        match callee {
            None => asm!(self; ret),
            // Windows takes an indirect jump for a tail call only if it has REX.W.
            Some(Address::Based(callee, _)) => {
                self.code.extend(&[0x48 | callee.0 >> 3, 0xff, 0xe0 | callee.0 & 7])
            }
            Some(Address::Symbol(callee, _)) => {
                asm!(self; jmp DWORD 0);
                self.code.relocate(RelocationKind::Call, callee, -4);
            }
        }
        self.code.describe(Cfi::Cfa(dwarf_number(RBP), 16));
    }

    #[inline]
    fn copy(&mut self, to: Register, from: Register) {
        match (to.is_float(), from.is_float()) {
            _ if to == from => {}
            (false, false) => asm!(self; mov Rq(to.0), Rq(from.0)),
            (false, true) => asm!(self; movq Rq(to.0), Rx(from.number())),
            (true, false) => asm!(self; movq Rx(to.number()), Rq(from.0)),
            (true, true) => asm!(self; movaps Rx(to.number()), Rx(from.number())),
        }
    }

    fn constant(&mut self, to: Register, bits: i64) {
        match bits {
            0 if to.is_float() => asm!(self; xorps Rx(to.number()), Rx(to.number())),
            _ if to.is_float() => {
                self.constant(RAX, bits);
                self.copy(to, RAX);
            }
            0..=0xffff_ffff => asm!(self; mov Rd(to.0), DWORD bits as i32),
            -0x8000_0000..0 => asm!(self; mov Rq(to.0), DWORD bits as i32),
            _ => asm!(self; mov Rq(to.0), QWORD bits),
        }
    }

    fn address(&mut self, to: Register, address: Address) {
        memory!(self, address, (lea Rq(to.0),) ());
    }

    fn label_address(&mut self, to: Register, label: Label) {
        asm!(self; lea Rq(to.0), [rip + 0]);
        self.refer(label);
    }

    fn load(&mut self, to: Register, address: Address, bytes: u8) {
        match (bytes, to.is_float()) {
            (8, false) => memory!(self, address, (mov Rq(to.0), QWORD) ()),
            (4, false) => memory!(self, address, (mov Rd(to.0), DWORD) ()),
            (2, _) => memory!(self, address, (movzx Rd(to.0), WORD) ()),
            (1, _) => memory!(self, address, (movzx Rd(to.0), BYTE) ()),
            (4, true) => memory!(self, address, (movss Rx(to.number()), DWORD) ()),
            _ => memory!(self, address, (movsd Rx(to.number()), QWORD) ()),
        }
    }

    fn store(&mut self, address: Address, from: Source, bytes: u8) {
        if let (Address::Based(..), Source::Constant(value)) = (address, from)
            && (bytes < 8 || i32::try_from(value).is_ok())
        {
            return match bytes {
                8 => memory!(self, address, (mov QWORD) (, value as i32)),
                4 => memory!(self, address, (mov DWORD) (, value as i32)),
                2 => memory!(self, address, (mov WORD) (, value as i16)),
                _ => memory!(self, address, (mov BYTE) (, value as i8)),
            };
        }
        let from = self.in_register(from, RAX);
        match (bytes, from.is_float()) {
            (8, false) => memory!(self, address, (mov QWORD) (, Rq(from.0))),
            (4, false) => memory!(self, address, (mov DWORD) (, Rd(from.0))),
            (2, _) => memory!(self, address, (mov WORD) (, Rw(from.0))),
            (1, _) => memory!(self, address, (mov BYTE) (, Rb(from.0))),
            (4, true) => memory!(self, address, (movss DWORD) (, Rx(from.number()))),
            (8, true) => memory!(self, address, (movsd QWORD) (, Rx(from.number()))),
            _ => memory!(self, address, (movups) (, Rx(from.number()))),
        }
    }

    fn load_ordered(&mut self, to: Register, address: Register, bytes: u8) {
        self.load(to, Address::Based(address, 0), bytes);
    }

    fn store_ordered(&mut self, address: Register, from: Register, bytes: u8, order: Order) {
        match order {
            Order::Sequential => self.atomic(Atomic::Swap, bytes, RAX, &[address, from]),
            _ => self.store(Address::Based(address, 0), Source::Register(from), bytes),
        }
    }

    fn atomic(&mut self, atomic: Atomic, bytes: u8, to: Register, operands: &[Register]) {
        self.copy(RAX, operands[1]);
        match atomic {
            Atomic::Swap => any_width!(self, bytes, operands[0], RAX, xchg),
            Atomic::Add => any_width!(self, bytes, operands[0], RAX, lock xadd),
            Atomic::CompareExchange => any_width!(self, bytes, operands[0], operands[2], lock cmpxchg),
        }
        self.copy(to, RAX);
    }

    fn fence(&mut self, sequential: bool) {
        if sequential {
            asm!(self; mfence);
        }
    }

    fn binary(&mut self, binary: Binary, wide: bool, to: Register, mut left: Register, mut right: Source) {
        match binary {
            Binary::MulHigh | Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem => {
                return self.divide(binary, wide, to, left, right);
            }
            Binary::Shl | Binary::LShr | Binary::AShr => return self.shift(binary, wide, to, left, right),
            _ => {}
        }
        // The instruction overwrites its first operand, which must not destroy the second.
        if right == Source::Register(to) && to != left {
            if binary.commutes() {
                (left, right) = (to, Source::Register(left));
            } else {
                self.copy(RAX, to);
                right = Source::Register(RAX);
            }
        }
        let right = self.narrow(right, wide, RAX);
        if let (Binary::Mul, Source::Constant(factor)) = (binary, right) {
            return asm!(self; imul Rq(to.0), Rq(left.0), DWORD factor as i32);
        }
        self.copy(to, left);
        match (binary, right) {
            (Binary::Add, _) => arithmetic!(self, wide, add, to, right),
            (Binary::Sub, _) => arithmetic!(self, wide, sub, to, right),
            (Binary::And, _) => arithmetic!(self, wide, and, to, right),
            (Binary::Or, _) => arithmetic!(self, wide, or, to, right),
            (Binary::Mul, Source::Register(right)) => sized!(self, wide, imul, to, right),
            _ => arithmetic!(self, wide, xor, to, right),
        }
    }

    fn unary(&mut self, unary: Unary, to: Register, from: Register) {
        match unary {
            Unary::Extend { bits: 8, signed: false } => asm!(self; movzx Rd(to.0), Rb(from.0)),
            Unary::Extend { bits: 8, signed: true } => asm!(self; movsx Rq(to.0), Rb(from.0)),
            Unary::Extend { bits: 16, signed: false } => asm!(self; movzx Rd(to.0), Rw(from.0)),
            Unary::Extend { bits: 16, signed: true } => asm!(self; movsx Rq(to.0), Rw(from.0)),
            Unary::Extend { bits: 32, signed: false } => asm!(self; mov Rd(to.0), Rd(from.0)),
            Unary::Extend { bits: 32, signed: true } => asm!(self; movsxd Rq(to.0), Rd(from.0)),
            Unary::Extend { bits: bits @ ..32, signed: false } => {
                self.binary(Binary::And, false, to, from, Source::Constant((1 << bits) - 1));
            }
            Unary::Extend { bits, signed } => {
                let rest = Source::Constant(64 - i64::from(bits));
                self.shift(Binary::Shl, true, to, from, rest);
                self.shift(if signed { Binary::AShr } else { Binary::LShr }, true, to, to, rest);
            }
            Unary::LeadingZeros => {
                asm!(self; mov ecx, 127; bsr Rq(to.0), Rq(from.0); cmovz Rq(to.0), rcx; xor Rd(to.0), 63)
            }
            Unary::TrailingZeros => asm!(self; mov ecx, 64; bsf Rq(to.0), Rq(from.0); cmovz Rq(to.0), rcx),
            Unary::ByteSwap => {
                self.copy(to, from);
                asm!(self; bswap Rq(to.0));
            }
        }
    }

    fn float(&mut self, float: Float, double: bool, to: Register, operands: &[Register]) {
        let (scratch, first) = (Register::float(self.float_scratch()[0]), operands[0].number());
        match float {
            Float::FromInteger { signed } => {
                self.convert_from_integer(signed, double, to.number(), operands[0])
            }
            Float::ToInteger { signed, wide } => self.convert_to_integer((signed, wide), double, to, first),
            Float::Sqrt | Float::Resize => {
                self.copy(to, operands[0]);
                match float {
                    Float::Sqrt => scalar!(self, double, sqrtsd sqrtss Rx(to.number()), Rx(to.number())),
                    _ => scalar!(self, double, cvtss2sd cvtsd2ss Rx(to.number()), Rx(to.number())),
                }
            }
            Float::Fma => {
                self.copy(scratch, operands[2]);
                scalar!(self, double, vfmadd231sd vfmadd231ss Rx(scratch.number()), Rx(first), Rx(operands[1].number()));
                self.copy(to, scratch);
            }
            Float::Add | Float::Sub | Float::Mul | Float::Div => {
                let right = if operands[1] == to && operands[0] != to { scratch } else { operands[1] };
                self.copy(right, operands[1]);
                self.copy(to, operands[0]);
                let (to, right) = (to.number(), right.number());
                match float {
                    Float::Add => scalar!(self, double, addsd addss Rx(to), Rx(right)),
                    Float::Sub => scalar!(self, double, subsd subss Rx(to), Rx(right)),
                    Float::Mul => scalar!(self, double, mulsd mulss Rx(to), Rx(right)),
                    _ => scalar!(self, double, divsd divss Rx(to), Rx(right)),
                }
            }
        }
    }

    fn compare(&mut self, condition: Condition, left: Register, right: Source) -> u8 {
        match condition {
            Condition::LowestBit(bit) => {
                asm!(self; test Rb(left.0), 1);
                EQUAL ^ u8::from(bit)
            }
            Condition::Integer { relation, wide } => {
                let right = self.narrow(right, wide, RAX);
                // `dynasm!` never picks the form of `cmp` that has a byte's constant.
                match right {
                    Source::Register(right) => sized!(self, wide, cmp, left, right),
                    Source::Constant(0) => sized!(self, wide, test, left, left),
                    Source::Constant(value) => sized!(self, wide, cmp, left; , DWORD value as i32),
                }
                let [above, greater] = [BELOW_OR_EQUAL ^ 1, LESS_OR_EQUAL ^ 1];
                [
                    EQUAL,
                    EQUAL ^ 1,
                    above,
                    BELOW ^ 1,
                    BELOW,
                    BELOW_OR_EQUAL,
                    greater,
                    LESS ^ 1,
                    LESS,
                    LESS_OR_EQUAL,
                ][relation as usize]
            }
            Condition::Float { outcomes, double } => {
                let right = self.in_register(right, Register::float(self.float_scratch()[1]));
                self.compare_floats(outcomes, double, left.number(), right.number())
            }
        }
    }

    fn set(&mut self, flags: u8, to: Register) {
        asm!(self; seto al);
        self.with_flags(flags);
        asm!(self; movzx Rd(to.0), al);
    }

    fn select(&mut self, flags: u8, to: Register, if_true: Register, if_false: Register) {
        let (flags, moved, kept) =
            if to == if_true { (flags ^ 1, if_false, if_true) } else { (flags, if_true, if_false) };
        self.copy(to, kept);
        asm!(self; cmovo Rq(to.0), Rq(moved.0));
        self.with_flags(flags);
    }

    fn branch(&mut self, flags: u8, label: Label) {
        self.code.extend(&[0x0f, 0x80 | flags, 0, 0, 0, 0]);
        self.refer(label);
    }

    fn jump(&mut self, label: Label) {
        asm!(self; jmp DWORD 0);
        self.refer(label);
    }

    fn jump_to(&mut self, address: Register) {
        asm!(self; jmp Rq(address.0));
    }

    fn table(&mut self, index: Register, labels: &[Label]) {
        asm!(self; lea rax, [rip + 0]);
        let distance = self.code.offset();
        asm!(self; movsxd rcx, DWORD [rax + Rq(index.0) * 4]; add rax, rcx; jmp rax);
        let table = self.code.offset();
        self.code.fill(distance - 4, Field::Word(distance), table);
        for &label in labels {
            self.code.push_u32(0);
            self.code.refer(label, Field::Word(table));
        }
    }

    fn call(&mut self, callee: Address) {
        match callee {
            Address::Based(callee, _) => asm!(self; call Rq(callee.0)),
            Address::Symbol(callee, _) => {
                asm!(self; call DWORD 0);
                self.code.relocate(RelocationKind::Call, callee, -4);
            }
        }
    }

    fn trap(&mut self) {
        asm!(self; ud2);
    }

    fn grow_stack(&mut self, size: Source) {
        // The next call's return address is part of the same step.
        if let Source::Constant(bytes) = size
            && bytes < i64::from(PROBE_INTERVAL) - 8
        {
            return arithmetic!(self, true, sub, RSP, size);
        }
        // rax is free even in a prologue, since only a variadic callee that counts its vectors reads it.
        asm!(self; mov rax, rsp);
        arithmetic!(self, true, sub, RAX, size);
        let again = self.code.offset();
        asm!(self; test [rsp], eax; sub rsp, PROBE_INTERVAL; cmp rsp, rax);
        self.code.extend(&[0x70 | BELOW_OR_EQUAL ^ 1, again.wrapping_sub(self.code.offset() + 2) as u8]);
        asm!(self; mov rsp, rax; test [rsp], eax);
    }

    fn write_stack_pointer(&mut self, from: Register) {
        self.copy(RSP, from);
    }
}
