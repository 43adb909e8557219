//! AArch64, with nothing beyond Armv8.0. x16 and x17 are scratch, and so is x30, which the prologue has saved.
//! x18 is never touched.

use dynasm::dynasm;
use gimli::write::CallFrameInstruction as Cfi;

use super::{Address, Assembler, Frame, PROBE_INTERVAL, Registers, Source};
use crate::base::platform::Os;
use crate::compile::backend::baseline::code::{Code, Field, RelocationKind};
use crate::compile::backend::baseline::ops::{Atomic, Binary, Condition, Float, Label, Register, Unary};
use crate::ffi::decoded::Order;

const X16: Register = Register(16);
const X17: Register = Register(17);
const FP: Register = Register(29);
const LR: Register = Register(30);
const SP: Register = Register(31);
const FLOAT_SCRATCH: Register = Register::float(31);

/// Condition codes. Flipping the lowest bit gives the opposite.
const EQ: u8 = 0;
const NE: u8 = 1;
const HS: u8 = 2;
const MI: u8 = 4;
const VS: u8 = 6;
const HI: u8 = 8;
const GE: u8 = 10;
const GT: u8 = 12;

const JUMP: Field = Field::Instructions { bits: 26, shift: 0 };
/// That of `b.cond`. It is also that of `adr`, whose two lowest bits are elsewhere.
const NEAR: Field = Field::Instructions { bits: 19, shift: 5 };

pub struct AArch64<'c> {
    code: &'c mut Code,
}

macro_rules! asm {
    ($this:ident $($text:tt)*) => { dynasm!($this.code ; .arch aarch64 $($text)*) };
}

/// An instruction on registers of 64 bits or of 32, and then any other operands.
macro_rules! sized {
    ($this:ident, $wide:expr, $op:ident $($register:expr),+ $(; $($rest:tt)*)?) => {
        if $wide { asm!($this; $op $(X($register.0)),+ $($($rest)*)?) } else { asm!($this; $op $(W($register.0)),+ $($($rest)*)?) }
    };
}

macro_rules! scalar {
    ($this:ident, $double:expr, $op:ident $($register:expr),+) => {
        if $double { asm!($this; $op $(D($register.number())),+) } else { asm!($this; $op $(S($register.number())),+) }
    };
}

/// A load or a store, by its names with a scaled offset and with an unscaled one.
macro_rules! access {
    ($this:ident, $place:expr, $scaled:ident $unscaled:ident $kind:ident($register:expr)) => {
        match $place {
            Place::Scaled(base, offset) => asm!($this; $scaled $kind($register.number()), [XSP(base.0), #offset]),
            Place::Unscaled(base, offset) => asm!($this; $unscaled $kind($register.number()), [XSP(base.0), #offset]),
        }
    };
}

/// An atomic access, by its names for a byte, a halfword and more. `status` is for an exclusive store.
macro_rules! ordered {
    ($this:ident, $bytes:expr, $byte:ident $half:ident $word:ident $($status:ident)?, $register:expr, $address:expr) => {
        match $bytes {
            1 => asm!($this; $byte $($status,)? W($register.0), [XSP($address.0)]),
            2 => asm!($this; $half $($status,)? W($register.0), [XSP($address.0)]),
            4 => asm!($this; $word $($status,)? W($register.0), [XSP($address.0)]),
            _ => asm!($this; $word $($status,)? X($register.0), [XSP($address.0)]),
        }
    };
}

/// An address that one instruction can take.
#[derive(Clone, Copy)]
enum Place {
    Scaled(Register, u32),
    Unscaled(Register, i32),
}

fn dwarf_number(register: Register) -> gimli::Register {
    gimli::Register(register.0.into())
}

/// Each pair of saved registers, with its offset from the frame pointer. An odd one is paired with scratch.
fn saved_pairs(frame: &Frame) -> impl Iterator<Item = (Register, Register, i32)> {
    (1..).zip(frame.saved.chunks(2)).map(|(count, pair)| (pair[0], *pair.get(1).unwrap_or(&X17), -16 * count))
}

impl AArch64<'_> {
    /// Adds a field to the instruction just emitted, where `dynasm!` can only take a constant.
    fn with_bits(&mut self, bits: u32) {
        self.code.patch(self.code.offset() - 4, bits);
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

    /// This may use x17.
    fn place(&mut self, address: Address, bytes: u8) -> Place {
        let bytes = i32::from(bytes);
        match address {
            Address::Based(base, offset) if offset % bytes == 0 && (0..4096 * bytes).contains(&offset) => {
                Place::Scaled(base, offset as u32)
            }
            Address::Based(base, offset @ -256..256) => Place::Unscaled(base, offset),
            _ => {
                self.address(X17, address);
                Place::Scaled(X17, 0)
            }
        }
    }

    /// `from` and `to` may be the stack pointer.
    fn add_constant(&mut self, to: Register, from: Register, addend: i32) {
        let size = addend.unsigned_abs();
        match size {
            ..4096 if addend >= 0 => asm!(self; add XSP(to.0), XSP(from.0), #size),
            ..4096 => asm!(self; sub XSP(to.0), XSP(from.0), #size),
            _ => {
                let scratch = if from == X17 { LR } else { X17 };
                self.constant(scratch, addend.into());
                asm!(self; add XSP(to.0), XSP(from.0), X(scratch.0), UXTX);
            }
        }
    }

    fn branch_to(&mut self, flags: u8, target: u32) {
        asm!(self; b.eq #0);
        self.with_bits(flags.into());
        self.code.fill(self.code.offset() - 4, NEAR, target);
    }
}

impl<'c> Assembler<'c> for AArch64<'c> {
    const SCRATCH: Register = X16;
    const PADDING: u8 = 0;

    fn new(code: &'c mut Code, _: Os) -> Self {
        Self { code }
    }

    fn code(&mut self) -> &mut Code {
        self.code
    }

    fn registers(_: Os) -> Registers {
        const HOMES: [Register; 10] = {
            let (mut homes, mut index) = ([Register(19); 10], 0);
            while index < 10 {
                homes[index].0 += index as u8;
                index += 1;
            }
            homes
        };
        // A callee must preserve half of each of v8 to v15.
        Registers { integers: 0xffff, floats: 0x7fff_00ff << 32, homes: &HOMES, always_saved: &[] }
    }

    fn call_field(_: u32) -> Field {
        JUMP
    }

    /// Offsets upwards reach much further than offsets downwards.
    fn in_frame(&self, frame: &Frame, depth: i32) -> Address {
        if frame.moves_stack || depth <= 256 {
            Address::Based(FP, 16 - depth)
        } else {
            Address::Based(SP, frame.size - depth)
        }
    }

    fn outgoing(offset: i32) -> Address {
        Address::Based(SP, offset)
    }

    fn enter(&mut self, frame: &Frame) {
        asm!(self; stp x29, x30, [sp, #-16]!);
        self.code.describe(Cfi::CfaOffset(16));
        self.code.describe(Cfi::Offset(dwarf_number(FP), -16));
        self.code.describe(Cfi::Offset(dwarf_number(LR), -8));
        asm!(self; mov x29, sp);
        self.code.describe(Cfi::CfaRegister(dwarf_number(FP)));
        let mut size = frame.size - 16;
        for (first, second, _) in saved_pairs(frame) {
            asm!(self; stp X(first.0), X(second.0), [sp, #-16]!);
            size -= 16;
        }
        for (first, second, offset) in saved_pairs(frame) {
            for (register, offset) in
                [(first, offset), (second, offset + 8)].into_iter().filter(|(it, _)| *it != X17)
            {
                self.code.describe(Cfi::Offset(dwarf_number(register), offset - 16));
            }
        }
        self.grow_stack(Source::Constant(size.into()));
    }

    fn leave(&mut self, frame: &Frame, callee: Option<Address>) {
        saved_pairs(frame)
            .for_each(|(first, second, offset)| asm!(self; ldp X(first.0), X(second.0), [x29, #offset]));
        // There is no red zone on Linux, so a rule must go before its slot is below the stack pointer.
        self.code.describe(Cfi::RememberState);
        frame.saved.iter().for_each(|&register| self.code.describe(Cfi::SameValue(dwarf_number(register))));
        asm!(self; mov sp, x29; ldp x29, x30, [sp], #16);
        self.code.describe(Cfi::Cfa(dwarf_number(SP), 0));
        [FP, LR].into_iter().for_each(|register| self.code.describe(Cfi::Restore(dwarf_number(register))));
        match callee {
            None => asm!(self; ret),
            // With branch target identification, a function can only be entered through x16 or x17.
            Some(Address::Based(callee, _)) => asm!(self; mov x16, X(callee.0); br x16),
            Some(Address::Symbol(callee, _)) => {
                asm!(self; b #0);
                self.code.relocate(RelocationKind::Call, callee, 0);
            }
        }
        self.code.describe(Cfi::RestoreState);
    }

    fn copy(&mut self, to: Register, from: Register) {
        match (to.is_float(), from.is_float()) {
            _ if to == from => {}
            (false, false) => asm!(self; mov X(to.0), X(from.0)),
            (false, true) => asm!(self; fmov X(to.0), D(from.number())),
            (true, false) => asm!(self; fmov D(to.number()), X(from.0)),
            (true, true) => asm!(self; fmov D(to.number()), D(from.number())),
        }
    }

    fn constant(&mut self, to: Register, bits: i64) {
        if to.is_float() {
            self.constant(X16, bits);
            return self.copy(to, X16);
        }
        let (low, fill) = (bits as u32 & 0xffff, if bits < 0 { 0xffff } else { 0 });
        if bits < 0 {
            asm!(self; movn X(to.0), #low ^ 0xffff)
        } else {
            asm!(self; movz X(to.0), #low)
        }
        for position in 1..4 {
            let part = (bits >> (16 * position)) as u32 & 0xffff;
            if part != fill {
                asm!(self; movk X(to.0), #part);
                self.with_bits(position << 21);
            }
        }
    }

    fn address(&mut self, to: Register, address: Address) {
        match address {
            Address::Based(base, offset) => self.add_constant(to, base, offset),
            Address::Symbol(symbol, offset) => {
                asm!(self; adrp X(to.0), #0);
                self.code.relocate(RelocationKind::Page, symbol, offset.into());
                asm!(self; add XSP(to.0), XSP(to.0), #0);
                self.code.relocate(RelocationKind::PageOffset, symbol, offset.into());
            }
        }
    }

    fn label_address(&mut self, to: Register, label: Label) {
        asm!(self; adr X(to.0), #0);
        self.code.refer(label, NEAR);
    }

    fn load(&mut self, to: Register, address: Address, bytes: u8) {
        let place = self.place(address, bytes);
        match (bytes, to.is_float()) {
            (8, false) => access!(self, place, ldr ldur X(to)),
            (4, false) => access!(self, place, ldr ldur W(to)),
            (2, _) => access!(self, place, ldrh ldurh W(to)),
            (1, _) => access!(self, place, ldrb ldurb W(to)),
            (4, true) => access!(self, place, ldr ldur S(to)),
            _ => access!(self, place, ldr ldur D(to)),
        }
    }

    fn store(&mut self, address: Address, from: Source, bytes: u8) {
        // As the source of a store, register 31 is zero.
        let from = if from == Source::Constant(0) { Register(31) } else { self.in_register(from, X16) };
        let place = self.place(address, bytes);
        match (bytes, from.is_float()) {
            (8, false) => access!(self, place, str stur X(from)),
            (4, false) => access!(self, place, str stur W(from)),
            (2, _) => access!(self, place, strh sturh W(from)),
            (1, _) => access!(self, place, strb sturb W(from)),
            (4, true) => access!(self, place, str stur S(from)),
            (8, true) => access!(self, place, str stur D(from)),
            _ => access!(self, place, str stur Q(from)),
        }
    }

    fn load_ordered(&mut self, to: Register, address: Register, bytes: u8) {
        ordered!(self, bytes, ldarb ldarh ldar, to, address);
    }

    fn store_ordered(&mut self, address: Register, from: Register, bytes: u8, _: Order) {
        ordered!(self, bytes, stlrb stlrh stlr, from, address);
    }

    fn atomic(&mut self, atomic: Atomic, bytes: u8, to: Register, operands: &[Register]) {
        let (again, address) = (self.code.offset(), operands[0]);
        ordered!(self, bytes, ldaxrb ldaxrh ldaxr, X16, address);
        let new = match atomic {
            Atomic::Swap => operands[1],
            Atomic::Add => {
                asm!(self; add x17, x16, X(operands[1].0));
                X17
            }
            Atomic::CompareExchange => {
                // On a mismatch, this skips the store and the loop's branch.
                asm!(self; cmp x16, X(operands[1].0); b.ne #12);
                operands[2]
            }
        };
        ordered!(self, bytes, stlxrb stlxrh stlxr w30, new, address);
        asm!(self; cbnz w30, #0);
        self.code.fill(self.code.offset() - 4, NEAR, again);
        self.copy(to, X16);
    }

    fn fence(&mut self, _: bool) {
        asm!(self; dmb ish);
    }

    fn binary(&mut self, binary: Binary, wide: bool, to: Register, left: Register, right: Source) {
        if let (Binary::Shl | Binary::LShr | Binary::AShr, Source::Constant(amount)) = (binary, right) {
            let amount = amount as u32 & if wide { 63 } else { 31 };
            return match (binary, wide) {
                (Binary::Shl, true) => asm!(self; lsl X(to.0), X(left.0), #amount),
                (Binary::Shl, false) => asm!(self; lsl W(to.0), W(left.0), #amount),
                (Binary::LShr, true) => asm!(self; lsr X(to.0), X(left.0), #amount),
                (Binary::LShr, false) => asm!(self; lsr W(to.0), W(left.0), #amount),
                (_, true) => asm!(self; asr X(to.0), X(left.0), #amount),
                (_, false) => asm!(self; asr W(to.0), W(left.0), #amount),
            };
        }
        let right = self.in_register(right, X16);
        match binary {
            Binary::Add => sized!(self, wide, add to, left, right),
            Binary::Sub => sized!(self, wide, sub to, left, right),
            Binary::Mul => sized!(self, wide, mul to, left, right),
            Binary::MulHigh => asm!(self; umulh X(to.0), X(left.0), X(right.0)),
            Binary::UDiv => sized!(self, wide, udiv to, left, right),
            Binary::SDiv => sized!(self, wide, sdiv to, left, right),
            Binary::URem | Binary::SRem => {
                let divide = if binary == Binary::URem { Binary::UDiv } else { Binary::SDiv };
                self.binary(divide, wide, X17, left, Source::Register(right));
                sized!(self, wide, msub to, X17, right, left);
            }
            Binary::And => sized!(self, wide, and to, left, right),
            Binary::Or => sized!(self, wide, orr to, left, right),
            Binary::Xor => sized!(self, wide, eor to, left, right),
            Binary::Shl => sized!(self, wide, lslv to, left, right),
            Binary::LShr => sized!(self, wide, lsrv to, left, right),
            Binary::AShr => sized!(self, wide, asrv to, left, right),
        }
    }

    fn unary(&mut self, unary: Unary, to: Register, from: Register) {
        match unary {
            Unary::Extend { bits, signed: false } => {
                asm!(self; ubfx X(to.0), X(from.0), #0, #u32::from(bits))
            }
            Unary::Extend { bits, signed: true } => {
                asm!(self; sbfx X(to.0), X(from.0), #0, #u32::from(bits))
            }
            Unary::LeadingZeros => asm!(self; clz X(to.0), X(from.0)),
            Unary::TrailingZeros => asm!(self; rbit X(to.0), X(from.0); clz X(to.0), X(to.0)),
            Unary::ByteSwap => asm!(self; rev X(to.0), X(from.0)),
        }
    }

    fn float(&mut self, float: Float, double: bool, to: Register, operands: &[Register]) {
        macro_rules! convert {
            ($op:ident, $for_double:ident($($rest:tt)*), $for_float:ident($($other:tt)*)) => {
                if double { asm!(self; $op $for_double(to.number()), $($rest)*) } else { asm!(self; $op $for_float(to.number()), $($other)*) }
            };
        }
        let first = operands[0].number();
        match float {
            Float::Add => scalar!(self, double, fadd to, operands[0], operands[1]),
            Float::Sub => scalar!(self, double, fsub to, operands[0], operands[1]),
            Float::Mul => scalar!(self, double, fmul to, operands[0], operands[1]),
            Float::Div => scalar!(self, double, fdiv to, operands[0], operands[1]),
            Float::Sqrt => scalar!(self, double, fsqrt to, operands[0]),
            Float::Fma => scalar!(self, double, fmadd to, operands[0], operands[1], operands[2]),
            Float::Resize => convert!(fcvt, D(S(first)), S(D(first))),
            Float::FromInteger { signed: true } => convert!(scvtf, D(X(first)), S(X(first))),
            Float::FromInteger { signed: false } => convert!(ucvtf, D(X(first)), S(X(first))),
            Float::ToInteger { signed: true, wide: true } => convert!(fcvtzs, X(D(first)), X(S(first))),
            Float::ToInteger { signed: true, wide: false } => convert!(fcvtzs, W(D(first)), W(S(first))),
            Float::ToInteger { signed: false, wide: true } => convert!(fcvtzu, X(D(first)), X(S(first))),
            Float::ToInteger { signed: false, wide: false } => convert!(fcvtzu, W(D(first)), W(S(first))),
        }
    }

    fn compare(&mut self, condition: Condition, left: Register, right: Source) -> u8 {
        match condition {
            Condition::LowestBit(bit) => {
                asm!(self; tst W(left.0), #1);
                EQ ^ u8::from(bit)
            }
            Condition::Integer { relation, wide } => {
                match right {
                    Source::Constant(small @ 0..4096) if wide => asm!(self; cmp XSP(left.0), #small as u32),
                    Source::Constant(small @ 0..4096) => asm!(self; cmp WSP(left.0), #small as u32),
                    _ => {
                        let right = self.in_register(right, X16);
                        sized!(self, wide, cmp left, right);
                    }
                }
                [EQ, NE, HI, HS, HS ^ 1, HI ^ 1, GT, GE, GE ^ 1, GT ^ 1][relation as usize]
            }
            Condition::Float { outcomes, double } => {
                let right = self.in_register(right, FLOAT_SCRATCH);
                scalar!(self, double, fcmp left, right);
                // Predicates that take an unordered result are the opposites of those that do not.
                let (ordered, opposite) = if outcomes >= 8 { (outcomes ^ 15, 1) } else { (outcomes, 0) };
                // No one code means "less or greater". This makes an unordered result look equal.
                match (ordered, double) {
                    (6, true) => asm!(self; fccmp D(left.number()), D(right.number()), #4, vc),
                    (6, false) => asm!(self; fccmp S(left.number()), S(right.number()), #4, vc),
                    _ => {}
                }
                [EQ, GT, GE, MI, HI ^ 1, NE, VS ^ 1][usize::from(ordered) - 1] ^ opposite
            }
        }
    }

    fn set(&mut self, flags: u8, to: Register) {
        asm!(self; csinc X(to.0), xzr, xzr, eq);
        self.with_bits(u32::from(flags ^ 1) << 12);
    }

    fn select(&mut self, flags: u8, to: Register, if_true: Register, if_false: Register) {
        asm!(self; csel X(to.0), X(if_true.0), X(if_false.0), eq);
        self.with_bits(u32::from(flags) << 12);
    }

    fn branch(&mut self, flags: u8, label: Label) {
        asm!(self; b.eq #0);
        self.with_bits(flags.into());
        self.code.refer(label, NEAR);
    }

    fn jump(&mut self, label: Label) {
        asm!(self; b #0);
        self.code.refer(label, JUMP);
    }

    fn jump_to(&mut self, address: Register) {
        asm!(self; br X(address.0));
    }

    /// The table is of branches, since the check for writes of x18 takes every word for an instruction.
    fn table(&mut self, index: Register, labels: &[Label]) {
        asm!(self; adr x16, #12; add x16, x16, X(index.0), LSL #2; br x16);
        labels.iter().for_each(|&label| self.jump(label));
    }

    fn call(&mut self, callee: Address) {
        match callee {
            Address::Based(callee, _) => asm!(self; blr X(callee.0)),
            Address::Symbol(callee, _) => {
                asm!(self; bl #0);
                self.code.relocate(RelocationKind::Call, callee, 0);
            }
        }
    }

    fn trap(&mut self) {
        asm!(self; brk #1);
    }

    fn grow_stack(&mut self, size: Source) {
        // The standard lets a caller leave 1 KiB untouched.
        if let Source::Constant(bytes @ ..=1024) = size {
            return self.add_constant(SP, SP, -bytes as i32);
        }
        let size = self.in_register(size, X16);
        asm!(self; sub x16, sp, X(size.0), UXTX);
        let again = self.code.offset();
        asm!(self; ldr xzr, [sp]; sub sp, sp, #PROBE_INTERVAL as u32 >> 12, LSL #12; cmp sp, x16);
        self.branch_to(HI, again);
        asm!(self; mov sp, x16; ldr xzr, [sp]);
    }

    fn write_stack_pointer(&mut self, from: Register) {
        self.add_constant(SP, from, 0);
    }
}
