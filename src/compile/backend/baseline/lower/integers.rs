//! Integers of up to 128 bits, in words of 64.

use super::{Lowered, Lowering, ZERO};
use crate::compile::backend::baseline::ops::{Binary, Condition, Kind, Relation, Unary, Value};
use crate::ffi::decoded::{Operand, OperandKind, flag};

/// An integer, or a floating-point number. Bits above its width may be anything, and so may `high` if it has
/// at most 64.
#[derive(Clone, Copy)]
pub(super) struct Number {
    pub low: Value,
    pub high: Value,
    pub bits: u32,
}

impl Number {
    pub fn new(low: Value, bits: u32) -> Self {
        Self { low, high: ZERO, bits }
    }

    pub fn constant(value: i128, bits: u32) -> Self {
        Self { low: Value::Constant(value as i64), high: Value::Constant((value >> 64) as i64), bits }
    }

    /// The width of the number that `parts` start with.
    pub fn width(parts: &[Operand]) -> u32 {
        u32::from(parts[0].bits) + if parts[0].has(flag::LOW_HALF) { parts[1].bits.into() } else { 0 }
    }

    pub fn is_wide(self) -> bool {
        self.bits > 64
    }
}

/// A condition with its operands. It has no effects, so it can be asked wherever its answer is needed.
#[derive(Clone, Copy)]
pub(super) enum Test {
    Known(bool),
    Unknown(Condition, [Value; 2]),
}

impl Test {
    pub fn of_bit(bit: Value) -> Self {
        match bit {
            Value::Constant(bit) => Self::Known(bit & 1 != 0),
            _ => Self::Unknown(Condition::LowestBit(true), [bit, ZERO]),
        }
    }

    /// Compares all 64 bits.
    pub fn of_words(relation: Relation, left: Value, right: Value) -> Self {
        match (relation, left, right) {
            (Relation::Equal | Relation::Unequal, Value::Constant(left), Value::Constant(right)) => {
                Self::Known((left == right) == (relation == Relation::Equal))
            }
            _ => Self::Unknown(Condition::Integer { relation, wide: true }, [left, right]),
        }
    }

    pub fn inverse(self) -> Self {
        match self {
            Self::Known(answer) => Self::Known(!answer),
            Self::Unknown(condition, operands) => Self::Unknown(condition.inverse(), operands),
        }
    }
}

impl Lowering<'_, '_> {
    /// Takes the number that `operands` start with.
    #[inline]
    pub(super) fn number(&mut self, operands: &mut &[Operand]) -> Lowered<Number> {
        let mut number = Number::new(self.value(&operands[0])?, Number::width(operands));
        if number.is_wide() {
            number.high = self.value(&operands[1])?;
        }
        *operands = &operands[1 + usize::from(number.is_wide())..];
        Ok(number)
    }

    pub(super) fn define_number(&mut self, results: &[Operand], number: Number) {
        self.define(&results[0], number.low);
        if number.is_wide() {
            self.define(&results[1], number.high);
        }
    }

    /// Notes that a new variable has only zeroes from bit `width` up.
    pub(super) fn with_width(&mut self, value: Value, width: u8) -> Value {
        if let Value::Variable(variable, 0) = value {
            self.out.variables[variable as usize].width = width;
        }
        value
    }

    /// Fills the bits above `bits` with zeroes, or with the sign.
    pub(super) fn extend(&mut self, value: Value, bits: u32, signed: bool) -> Value {
        let width = |variable| u32::from(self.out.variables[variable as usize].width);
        match value {
            _ if bits >= 64 => value,
            Value::Constant(constant) if signed => Value::Constant(constant << (64 - bits) >> (64 - bits)),
            Value::Constant(constant) => Value::Constant(constant & ((1u64 << bits) - 1) as i64),
            Value::Variable(variable, 0) if width(variable) + u32::from(signed) <= bits => value,
            _ => {
                let extended =
                    self.compute(Kind::Unary(Unary::Extend { bits: bits as u8, signed }), false, &[value]);
                self.with_width(extended, if signed { 64 } else { bits as u8 })
            }
        }
    }

    pub(super) fn resize(&mut self, number: Number, bits: u32, signed: bool) -> Number {
        if bits <= number.bits {
            return Number { bits, ..number };
        }
        if number.is_wide() {
            return Number { high: self.extend(number.high, number.bits - 64, signed), bits, ..number };
        }
        let low = self.extend(number.low, number.bits, signed);
        let high = if signed && bits > 64 { self.word(Binary::AShr, low, Value::Constant(63)) } else { ZERO };
        Number { low, high, bits }
    }

    pub(super) fn add(&mut self, value: Value, addend: i64) -> Value {
        let sum = |offset: i32, most: i64| {
            addend.checked_add(offset.into()).filter(|sum| (-most..most).contains(sum))
        };
        let folded = match value {
            _ if addend == 0 => Some(value),
            Value::Constant(constant) => Some(Value::Constant(constant.wrapping_add(addend))),
            Value::Variable(variable, offset) => {
                sum(offset, 1 << 30).map(|sum| Value::Variable(variable, sum as i32))
            }
            Value::Frame(area, offset) => sum(offset, 1 << 29).map(|sum| Value::Frame(area, sum as i32)),
            // A relocation must still reach the sum.
            Value::Symbol(symbol, offset) => {
                sum(offset, 1 << 20).map(|sum| Value::Symbol(symbol, sum as i32))
            }
            Value::Label(_) => None,
        };
        folded.unwrap_or_else(|| {
            self.compute(Kind::Binary(Binary::Add, true), false, &[value, Value::Constant(addend)])
        })
    }

    /// An operation on 64 bits.
    pub(super) fn word(&mut self, binary: Binary, left: Value, right: Value) -> Value {
        self.operate(binary, true, left, right)
    }

    /// Folds the constants that taking wide integers apart makes so many of.
    fn operate(&mut self, binary: Binary, wide: bool, mut left: Value, mut right: Value) -> Value {
        use Binary::*;
        if binary.commutes() && matches!(left, Value::Constant(_)) {
            (left, right) = (right, left);
        }
        match (binary, left, right) {
            (Add, _, Value::Constant(addend)) => self.add(left, addend),
            (Sub, _, Value::Constant(subtrahend)) => self.add(left, subtrahend.wrapping_neg()),
            (Or | Xor | Shl | LShr | AShr, _, ZERO) | (Mul, _, Value::Constant(1)) => left,
            (Mul | MulHigh | And, _, ZERO) | (Shl | LShr | AShr, ZERO, _) => ZERO,
            (And, Value::Constant(left), Value::Constant(right)) => Value::Constant(left & right),
            (Mul, Value::Constant(left), Value::Constant(right)) => Value::Constant(left.wrapping_mul(right)),
            (Xor, Value::Constant(left), Value::Constant(right)) => Value::Constant(left ^ right),
            (AShr, Value::Constant(left), Value::Constant(63)) if wide => Value::Constant(left >> 63),
            (Mul, _, Value::Constant(factor @ 2..))
                if factor.count_ones() == 1 && (wide || factor < 1 << 32) =>
            {
                self.compute(Kind::Binary(Shl, wide), false, &[left, Value::Constant(factor.ilog2().into())])
            }
            _ => self.compute(Kind::Binary(binary, wide), false, &[left, right]),
        }
    }

    /// Any operation but division.
    pub(super) fn binary(&mut self, binary: Binary, left: Number, right: Number) -> Number {
        if left.is_wide() {
            return self.wide_binary(binary, left, right);
        }
        let (bits, mut value, mut other) = (left.bits, left.low, right.low);
        if matches!(binary, Binary::LShr | Binary::AShr) && bits != 32 {
            value = self.extend(value, bits, binary == Binary::AShr);
        }
        // A shift reads up to six bits of its amount.
        if matches!(binary, Binary::Shl | Binary::LShr | Binary::AShr) && bits < 6 {
            other = self.extend(other, bits, false);
        }
        Number::new(self.operate(binary, bits > 32, value, other), bits)
    }

    fn wide_binary(&mut self, binary: Binary, left: Number, right: Number) -> Number {
        let (low, high) = match binary {
            Binary::Add | Binary::Sub => {
                let low = self.word(binary, left.low, right.low);
                let (less, more) =
                    if binary == Binary::Add { (low, left.low) } else { (left.low, right.low) };
                let carry = self.set(Test::of_words(Relation::Below, less, more));
                let high = self.word(binary, left.high, right.high);
                (low, self.word(binary, high, carry))
            }
            Binary::Mul => {
                let mut high = self.word(Binary::MulHigh, left.low, right.low);
                for (first, second) in [(left.low, right.high), (left.high, right.low)] {
                    let cross = self.word(Binary::Mul, first, second);
                    high = self.word(Binary::Add, high, cross);
                }
                (self.word(Binary::Mul, left.low, right.low), high)
            }
            Binary::Shl | Binary::LShr | Binary::AShr => self.wide_shift(binary, left, right.low),
            _ => (self.word(binary, left.low, right.low), self.word(binary, left.high, right.high)),
        };
        Number { low, high, bits: left.bits }
    }

    fn wide_shift(&mut self, shift: Binary, number: Number, amount: Value) -> (Value, Value) {
        let is_left = shift == Binary::Shl;
        let Number { low, high, .. } =
            if is_left { number } else { self.resize(number, 128, shift == Binary::AShr) };
        // Bits leave one half and enter the other.
        let (leaving, entering, inward, back) = match is_left {
            true => (low, high, Binary::Shl, Binary::LShr),
            false => (high, low, Binary::LShr, Binary::Shl),
        };
        let within = self.word(Binary::And, amount, Value::Constant(63));
        // Shifting back by 64 - `within` takes two steps, since that may be 64.
        let rest = self.word(Binary::Xor, within, Value::Constant(63));
        let crossing = self.word(back, leaving, Value::Constant(1));
        let crossing = self.word(back, crossing, rest);
        let entered = self.word(inward, entering, within);
        let entered = self.word(Binary::Or, entered, crossing);
        let left_behind = self.word(shift, leaving, within);
        let fill = if shift == Binary::AShr { self.word(shift, leaving, Value::Constant(63)) } else { ZERO };
        let whole_half = self.word(Binary::And, amount, Value::Constant(64));
        let is_far = Test::of_words(Relation::Unequal, whole_half, ZERO);
        let (source, target) =
            (self.select(is_far, fill, left_behind), self.select(is_far, left_behind, entered));
        if is_left { (source, target) } else { (target, source) }
    }

    pub(super) fn divide(
        &mut self,
        binary: Binary,
        left: Number,
        right: Number,
        is_exact: bool,
    ) -> Lowered<Number> {
        let (bits, signed) = (left.bits, matches!(binary, Binary::SDiv | Binary::SRem));
        if left.is_wide() {
            let helper = match binary {
                Binary::UDiv => "__udivti3",
                Binary::SDiv => "__divti3",
                Binary::URem => "__umodti3",
                _ => "__modti3",
            };
            let arguments = [left, right].map(|number| (self.resize(number, 128, signed), false));
            return Ok(Number { bits, ..self.numeric_library(helper, &arguments, (128, false))? });
        }
        if let Value::Constant(_) = right.low
            && let Value::Constant(divisor @ 1..) = self.extend(right.low, bits, signed)
            && divisor.count_ones() == 1
        {
            let (shift, mask) = (
                Number::constant(divisor.ilog2().into(), bits),
                Number::constant((divisor - 1).into(), bits),
            );
            match binary {
                Binary::UDiv => return Ok(self.binary(Binary::LShr, left, shift)),
                Binary::URem => return Ok(self.binary(Binary::And, left, mask)),
                Binary::SDiv if is_exact => return Ok(self.binary(Binary::AShr, left, shift)),
                _ => {}
            }
        }
        let operands = [left, right].map(|number| self.for_machine(number, signed));
        Ok(Number::new(self.compute(Kind::Binary(binary, bits > 32), false, &operands), bits))
    }

    /// A number as an operand of a 32-bit operation, or of a 64-bit one if it is wider.
    fn for_machine(&mut self, number: Number, signed: bool) -> Value {
        if number.bits == 32 { number.low } else { self.extend(number.low, number.bits, signed) }
    }

    pub(super) fn compare(&mut self, relation: Relation, left: Number, right: Number) -> Test {
        if !left.is_wide() {
            let operands = [left, right].map(|number| self.for_machine(number, relation.is_signed()));
            return Test::Unknown(Condition::Integer { relation, wide: left.bits > 32 }, operands);
        }
        let [left, right] = [left, right].map(|number| self.resize(number, 128, relation.is_signed()));
        let by_low = self.set(Test::of_words(relation.unsigned(), left.low, right.low));
        let by_high = self.set(Test::of_words(relation, left.high, right.high));
        Test::of_bit(self.select(Test::of_words(Relation::Equal, left.high, right.high), by_low, by_high))
    }

    /// The test of an `i1`.
    pub(super) fn test(&mut self, operand: &Operand) -> Lowered<Test> {
        match self.pending {
            Some((number, test)) if operand.kind == OperandKind::Value && number == operand.index => Ok(test),
            _ => self.value(operand).map(Test::of_bit),
        }
    }

    pub(super) fn set(&mut self, test: Test) -> Value {
        match test {
            Test::Known(answer) => Value::Constant(answer.into()),
            Test::Unknown(condition, operands) => {
                let bit = self.compute(Kind::Set(condition), false, &operands);
                self.with_width(bit, 1)
            }
        }
    }

    pub(super) fn select(&mut self, test: Test, if_true: Value, if_false: Value) -> Value {
        match test {
            Test::Known(answer) => [if_false, if_true][usize::from(answer)],
            Test::Unknown(condition, [left, right]) => {
                self.compute(Kind::Select(condition), false, &[left, right, if_true, if_false])
            }
        }
    }

    pub(super) fn select_number(&mut self, test: Test, if_true: Number, if_false: Number) -> Number {
        let high = if if_true.is_wide() { self.select(test, if_true.high, if_false.high) } else { ZERO };
        Number { low: self.select(test, if_true.low, if_false.low), high, bits: if_true.bits }
    }
}
