//! `float` and `double`.

use super::integers::{Number, Test};
use super::{Lowered, Lowering, ZERO};
use crate::compile::backend::baseline::ops::{Binary, Condition, Float, Kind, Relation, Value, outcome};
use crate::ffi::decoded::{Opcode, Operand, Reason};

impl Test {
    pub(super) fn of_floats(outcomes: u8, left: Number, right: Number) -> Self {
        match outcomes {
            0 | 15 => Self::Known(outcomes == 15),
            _ => Self::Unknown(Condition::Float { outcomes, double: left.bits == 64 }, [left.low, right.low]),
        }
    }
}

fn sign_bit(bits: u32) -> i64 {
    1 << (bits - 1)
}

/// A number that both sizes hold exactly.
fn exact(value: f64, bits: u32) -> Number {
    Number::constant(if bits == 64 { value.to_bits().into() } else { (value as f32).to_bits().into() }, bits)
}

impl Lowering<'_, '_> {
    /// The same bits in the other kind of variable.
    pub(super) fn reinterpret(&mut self, value: Value, as_float: bool) -> Value {
        if let Value::Constant(_) = value { value } else { self.compute(Kind::Copy, as_float, &[value]) }
    }

    pub(super) fn select_float(&mut self, test: Test, if_true: Value, if_false: Value) -> Value {
        let [if_true, if_false] = [if_true, if_false].map(|value| self.reinterpret(value, false));
        let chosen = self.select(test, if_true, if_false);
        self.reinterpret(chosen, true)
    }

    pub(super) fn float(&mut self, float: Float, bits: u32, operands: &[Value]) -> Value {
        self.compute(Kind::Float(float, bits == 64), !matches!(float, Float::ToInteger { .. }), operands)
    }

    /// Combines a number's bits with a mask, and gives them as an integer.
    fn masked(&mut self, binary: Binary, value: Value, mask: i64) -> Value {
        let integer = self.reinterpret(value, false);
        self.word(binary, integer, Value::Constant(mask))
    }

    /// The magnitude of `number`, with the sign of `sign`.
    pub(super) fn copy_sign(&mut self, number: Number, sign: Value) -> Value {
        let magnitude = self.masked(Binary::And, number.low, !sign_bit(number.bits));
        let sign = self.masked(Binary::And, sign, sign_bit(number.bits));
        let both = self.word(Binary::Or, magnitude, sign);
        self.reinterpret(both, true)
    }

    pub(super) fn float_instruction(
        &mut self,
        opcode: Opcode,
        results: &[Operand],
        mut operands: &[Operand],
    ) -> Lowered {
        let (bits, first) = (Number::width(results), self.number(&mut operands)?);
        let signed = matches!(opcode, Opcode::SIToFP | Opcode::FPToSI);
        let result = match opcode {
            Opcode::FNeg => {
                let flipped = self.masked(Binary::Xor, first.low, sign_bit(bits));
                self.reinterpret(flipped, true)
            }
            Opcode::FloatResize => self.float(Float::Resize, bits, &[first.low]),
            Opcode::SIToFP | Opcode::UIToFP if first.is_wide() => {
                let helpers =
                    if signed { ["__floattisf", "__floattidf"] } else { ["__floatuntisf", "__floatuntidf"] };
                let argument = (self.resize(first, 128, signed), false);
                self.numeric_library(helpers[usize::from(bits == 64)], &[argument], (bits, true))?.low
            }
            Opcode::SIToFP | Opcode::UIToFP => {
                let integer = self.extend(first.low, first.bits, signed);
                self.float(Float::FromInteger { signed: signed || first.bits < 64 }, bits, &[integer])
            }
            Opcode::FPToSI | Opcode::FPToUI => {
                let integer = self.truncate(first, bits, signed)?;
                self.define_number(results, integer);
                return Ok(());
            }
            _ => {
                let second = self.number(&mut operands)?;
                let float = match opcode {
                    Opcode::FAdd => Float::Add,
                    Opcode::FSub => Float::Sub,
                    Opcode::FMul => Float::Mul,
                    Opcode::FDiv => Float::Div,
                    Opcode::FRem => {
                        let remainder = self.maths(["fmodf", "fmod"], &[first, second])?;
                        self.define(&results[0], remainder);
                        return Ok(());
                    }
                    _ => return Err(Reason::Instruction),
                };
                self.float(float, bits, &[first.low, second.low])
            }
        };
        self.define(&results[0], result);
        Ok(())
    }

    /// Calls the function of the C library for `float`, or the one for `double`.
    pub(super) fn maths(&mut self, names: [&'static str; 2], arguments: &[Number]) -> Lowered<Value> {
        let (bits, name) = (arguments[0].bits, names[usize::from(arguments[0].bits == 64)]);
        // A maths library may define `floor` by `llvm.floor`, and count on an instruction for that.
        if self
            .symbols
            .globals
            .find(name.as_bytes())
            .is_some_and(|own| !self.symbols.globals[own as usize].is_import())
        {
            return Err(Reason::Intrinsic);
        }
        let arguments = Vec::from_iter(arguments.iter().map(|&number| (number, true)));
        Ok(self.numeric_library(name, &arguments, (bits, true))?.low)
    }

    /// Converts to an integer, towards zero.
    fn truncate(&mut self, number: Number, bits: u32, signed: bool) -> Lowered<Number> {
        if bits > 64 {
            let helpers = if signed { ["__fixsfti", "__fixdfti"] } else { ["__fixunssfti", "__fixunsdfti"] };
            let helper = helpers[usize::from(number.bits == 64)];
            return Ok(Number { bits, ..self.numeric_library(helper, &[(number, true)], (128, false))? });
        }
        // The choice of instruction is LLVM's, so that a program which converts out of range sees the same.
        let conversion = Float::ToInteger { signed: signed || bits < 32, wide: bits > 32 };
        Ok(Number::new(self.float(conversion, number.bits, &[number.low]), bits))
    }

    pub(super) fn truncate_saturating(&mut self, number: Number, bits: u32, signed: bool) -> Lowered<Number> {
        if bits > 64 {
            return Err(Reason::Intrinsic);
        }
        let (least, beyond) =
            if signed { (-1i128 << (bits - 1), 1i128 << (bits - 1)) } else { (0, 1 << bits) };
        let mut result = self.truncate(number, bits, signed)?;
        for (outcomes, bound, saturated) in [
            (outcome::LESS, least, least),
            (outcome::GREATER | outcome::EQUAL, beyond, beyond - 1),
            (outcome::UNORDERED, 0, 0),
        ] {
            let is_outside = Test::of_floats(outcomes, number, exact(bound as f64, number.bits));
            result = self.select_number(is_outside, Number::constant(saturated, bits), result);
        }
        Ok(result)
    }

    /// The operand for which the comparison with the other has this outcome, unless one is a NaN.
    pub(super) fn extreme(&mut self, outcome: u8, left: Number, right: Number) -> Value {
        let chosen = self.select_float(Test::of_floats(outcome, right, left), right.low, left.low);
        self.select_float(Test::of_floats(outcome::UNORDERED, left, left), right.low, chosen)
    }

    /// `llvm.is.fpclass`, each of whose classes is a range of bit patterns.
    pub(super) fn is_in_classes(&mut self, number: Number, classes: i64) -> Value {
        let (sign, fraction) = (sign_bit(number.bits), if number.bits == 64 { 52 } else { 23 });
        let (normal, infinity) = (1i64 << fraction, sign.wrapping_sub(1 << fraction));
        let quiet = infinity + normal / 2;
        let positive = [(0, 0), (1, normal - 1), (normal, infinity - 1), (infinity, infinity)];
        let integer = self.reinterpret(number.low, false);
        let integer = self.extend(integer, number.bits, false);
        let magnitude = self.word(Binary::And, integer, Value::Constant(!sign));
        let nans = [(infinity + 1, quiet - 1), (quiet, sign.wrapping_sub(1))].map(|range| (magnitude, range));
        let negative = positive.into_iter().rev().map(|(first, last)| (integer, (first | sign, last | sign)));
        let all = nans.into_iter().chain(negative).chain(positive.map(|range| (integer, range)));
        let mut found = ZERO;
        for (_, (pattern, (first, last))) in all.enumerate().filter(|(class, _)| classes >> class & 1 != 0) {
            let distance = self.add(pattern, first.wrapping_neg());
            let is_within =
                self.set(Test::of_words(Relation::BelowOrEqual, distance, Value::Constant(last - first)));
            found = self.word(Binary::Or, found, is_within);
        }
        found
    }
}
