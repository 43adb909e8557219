//! The intrinsics that frontends and the optimiser commonly use.

use super::integers::{Number, Test};
use super::memory::LONGEST_INLINE;
use super::{Lowered, Lowering, ZERO};
use crate::compile::backend::baseline::ops::{Binary, Float, Kind, Relation, Unary, Value, outcome};
use crate::ffi::decoded::{Operand, Reason};

#[derive(Clone, Copy)]
enum Intrinsic {
    /// It gives its first argument.
    Identity,
    /// It has no effect, and no result that means anything.
    Nothing,
    Copy {
        function: &'static str,
        must_be_inline: bool,
    },
    Fill {
        must_be_inline: bool,
    },
    Choose(Relation),
    ThreeWay {
        signed: bool,
    },
    Abs,
    Overflowing(Binary, bool),
    Saturating(Binary, bool),
    FunnelShift(Binary),
    Count(Unary),
    Population,
    ByteSwap,
    BitReverse,
    PointerMask,
    LoadRelative,
    FloatAbs,
    CopySign,
    Sqrt,
    Fma {
        must_fuse: bool,
    },
    Extreme(u8),
    Classify,
    TruncateSaturating {
        signed: bool,
    },
    /// A function of the C library, by its names for `float` and for `double`.
    Maths([&'static str; 2]),
    IntegerPower,
    StackSave,
    StackRestore,
    VaStart,
    VaCopy,
    TypeNumber,
    Trap,
}

/// `name` is without `llvm.` and without the types at its end.
fn intrinsic_named(name: &str) -> Option<Intrinsic> {
    use Intrinsic::*;
    macro_rules! maths {
        ($($function:literal)*) => {
            match name { $($function => Maths([concat!($function, "f"), $function]),)* _ => return None }
        };
    }
    Some(match name {
        "expect" | "expect.with.probability" | "threadlocal.address" | "launder.invariant.group" => Identity,
        "strip.invariant.group" | "annotation" | "ptr.annotation" | "arithmetic.fence" => Identity,
        "va_end" | "invariant.start" => Nothing,
        "memcpy" => Copy { function: "memcpy", must_be_inline: false },
        "memcpy.inline" => Copy { function: "memcpy", must_be_inline: true },
        "memmove" => Copy { function: "memmove", must_be_inline: false },
        "memset" => Fill { must_be_inline: false },
        "memset.inline" => Fill { must_be_inline: true },
        "smin" => Choose(Relation::Less),
        "smax" => Choose(Relation::Greater),
        "umin" => Choose(Relation::Below),
        "umax" => Choose(Relation::Above),
        "scmp" | "ucmp" => ThreeWay { signed: name == "scmp" },
        "abs" => Abs,
        "sadd.with.overflow" | "uadd.with.overflow" => Overflowing(Binary::Add, name.starts_with('s')),
        "ssub.with.overflow" | "usub.with.overflow" => Overflowing(Binary::Sub, name.starts_with('s')),
        "smul.with.overflow" | "umul.with.overflow" => Overflowing(Binary::Mul, name.starts_with('s')),
        "sadd.sat" | "uadd.sat" => Saturating(Binary::Add, name.starts_with('s')),
        "ssub.sat" | "usub.sat" => Saturating(Binary::Sub, name.starts_with('s')),
        "fshl" => FunnelShift(Binary::Shl),
        "fshr" => FunnelShift(Binary::LShr),
        "ctlz" => Count(Unary::LeadingZeros),
        "cttz" => Count(Unary::TrailingZeros),
        "ctpop" => Population,
        "bswap" => ByteSwap,
        "bitreverse" => BitReverse,
        "ptrmask" => PointerMask,
        "load.relative" => LoadRelative,
        "fabs" => FloatAbs,
        "copysign" => CopySign,
        "sqrt" => Sqrt,
        "fma" | "fmuladd" => Fma { must_fuse: name == "fma" },
        "minnum" => Extreme(outcome::LESS),
        "maxnum" => Extreme(outcome::GREATER),
        "is.fpclass" => Classify,
        "fptosi.sat" | "fptoui.sat" => TruncateSaturating { signed: name == "fptosi.sat" },
        "powi" => IntegerPower,
        "stacksave" => StackSave,
        "stackrestore" => StackRestore,
        "va_start" => VaStart,
        "va_copy" => VaCopy,
        "eh.typeid.for" => TypeNumber,
        "trap" => Trap,
        _ => {
            maths!("sin" "cos" "tan" "asin" "acos" "atan" "atan2" "sinh" "cosh" "tanh" "exp" "exp2" "log" "log2" "log10"
            "pow" "floor" "ceil" "trunc" "round" "rint" "nearbyint")
        }
    })
}

/// What each of a module's intrinsics is, by its index among the globals.
#[derive(Default)]
pub(in super::super) struct IntrinsicCache(Vec<(u32, Option<Intrinsic>)>);

impl IntrinsicCache {
    fn get(&mut self, index: u32, name: &[u8]) -> Option<Intrinsic> {
        let position = self.0.binary_search_by_key(&index, |(known, _)| *known).unwrap_or_else(|position| {
            let is_type = |part: &&str| {
                part.strip_prefix(['i', 'f', 'p']).is_some_and(|width| width.parse::<u32>().is_ok())
            };
            let parts =
                str::from_utf8(name).unwrap_or_default().split('.').skip(1).take_while(|part| !is_type(part));
            self.0.insert(position, (index, intrinsic_named(&Vec::from_iter(parts).join("."))));
            position
        });
        self.0[position].1
    }
}

impl Lowering<'_, '_> {
    pub(super) fn intrinsic(&mut self, index: u32, results: &[Operand], operands: &[Operand]) -> Lowered {
        let intrinsic = self
            .intrinsics
            .get(index, self.symbols.globals[index as usize].name())
            .ok_or(Reason::Intrinsic)?;
        if let Intrinsic::TypeNumber = intrinsic {
            let number = self.type_number(&operands[0])?;
            self.define(&results[0], Value::Constant(number));
            return Ok(());
        }
        let (mut arguments, mut rest, mut count) = ([Number::new(ZERO, 64); 3], operands, 0);
        while !rest.is_empty() && count < arguments.len() {
            arguments[count] = self.number(&mut rest)?;
            count += 1;
        }
        let [first, second, third] = arguments;
        let (bits, word) = (first.bits, |low| Number::new(low, first.bits.min(64)));
        let result = match intrinsic {
            Intrinsic::Identity => first,
            Intrinsic::Nothing => word(ZERO),
            Intrinsic::Copy { must_be_inline, .. } | Intrinsic::Fill { must_be_inline } => {
                let size = self.extend(third.low, third.bits, false);
                if must_be_inline && !matches!(size, Value::Constant(0..=LONGEST_INLINE)) {
                    return Err(Reason::Intrinsic);
                }
                return match intrinsic {
                    Intrinsic::Copy { function, .. } => self.copy(function, first.low, second.low, size),
                    _ => self.fill(first.low, second.low, size),
                };
            }
            Intrinsic::Choose(relation) => self.choose(relation, first, second),
            Intrinsic::ThreeWay { signed } => {
                let relations = if signed {
                    [Relation::Greater, Relation::Less]
                } else {
                    [Relation::Above, Relation::Below]
                };
                let [more, less] = relations.map(|relation| {
                    let test = self.compare(relation, first, second);
                    self.set(test)
                });
                let order = Number::new(self.word(Binary::Sub, more, less), 64);
                self.resize(order, Number::width(results), true)
            }
            Intrinsic::Abs => {
                let (negative, is_negative) =
                    (self.binary(Binary::Sub, Number::constant(0, bits), first), self.is_negative(first));
                self.select_number(is_negative, negative, first)
            }
            Intrinsic::Overflowing(binary, signed) => {
                let (result, overflows) = self.overflowing(binary, signed, first, second)?;
                let overflows = self.set(overflows);
                self.define(&results[results.len() - 1], overflows);
                result
            }
            Intrinsic::Saturating(binary, signed) => self.saturating(binary, signed, first, second)?,
            Intrinsic::FunnelShift(shift) => self.funnel_shift(shift, first, second, third)?,
            Intrinsic::Count(unary) => self.count_zeros(unary, first),
            Intrinsic::Population => {
                let Number { low, high, .. } = self.resize(first, 128, false);
                let (low, high) = (self.population(low), self.population(high));
                Number::new(self.word(Binary::Add, low, high), bits)
            }
            Intrinsic::ByteSwap | Intrinsic::BitReverse => {
                self.reverse(first, matches!(intrinsic, Intrinsic::BitReverse))
            }
            Intrinsic::PointerMask => word(self.word(Binary::And, first.low, second.low)),
            Intrinsic::LoadRelative => {
                let offset = self.extend(second.low, second.bits, true);
                let entry = self.word(Binary::Add, first.low, offset);
                let distance = self.load(entry, 4, false);
                let distance = self.extend(distance, 32, true);
                word(self.word(Binary::Add, first.low, distance))
            }
            Intrinsic::FloatAbs => word(self.copy_sign(first, ZERO)),
            Intrinsic::CopySign => word(self.copy_sign(first, second.low)),
            Intrinsic::Sqrt => word(self.float(Float::Sqrt, bits, &[first.low])),
            Intrinsic::Fma { must_fuse }
                if self.abilities.has_fma && (must_fuse || self.abilities.may_fuse) =>
            {
                word(self.float(Float::Fma, bits, &[first.low, second.low, third.low]))
            }
            Intrinsic::Fma { must_fuse: true } => word(self.maths(["fmaf", "fma"], &arguments)?),
            Intrinsic::Fma { must_fuse: false } => {
                let product = self.float(Float::Mul, bits, &[first.low, second.low]);
                word(self.float(Float::Add, bits, &[product, third.low]))
            }
            Intrinsic::Extreme(outcome) => word(self.extreme(outcome, first, second)),
            Intrinsic::Classify => word(self.is_in_classes(first, operands[1].integer)),
            Intrinsic::TruncateSaturating { signed } => {
                self.truncate_saturating(first, Number::width(results), signed)?
            }
            Intrinsic::Maths(names) => word(self.maths(names, &arguments[..count])?),
            Intrinsic::IntegerPower if second.bits == 32 => {
                let helper = if bits == 64 { "__powidf2" } else { "__powisf2" };
                self.numeric_library(helper, &[(first, true), (second, false)], (bits, true))?
            }
            Intrinsic::StackSave => word(self.compute(Kind::ReadStackPointer, false, &[])),
            Intrinsic::StackRestore => {
                self.out.moves_stack = true;
                self.emit(Kind::WriteStackPointer, &[first.low]);
                return Ok(());
            }
            Intrinsic::VaStart => return self.start_list(first.low),
            Intrinsic::VaCopy => return self.copy_list(first.low, second.low),
            Intrinsic::Trap => {
                self.emit(Kind::Trap, &[]);
                return Ok(());
            }
            Intrinsic::IntegerPower | Intrinsic::TypeNumber => return Err(Reason::Intrinsic),
        };
        if !results.is_empty() {
            self.define_number(results, result);
        }
        Ok(())
    }

    /// `left` if it has the relation to `right`, and else `right`.
    pub(super) fn choose(&mut self, relation: Relation, left: Number, right: Number) -> Number {
        let test = self.compare(relation, left, right);
        self.select_number(test, left, right)
    }

    fn is_negative(&mut self, number: Number) -> Test {
        let top = if number.is_wide() { Number::new(number.high, number.bits - 64) } else { number };
        self.compare(Relation::Less, top, Number::constant(0, top.bits))
    }

    fn overflowing(
        &mut self,
        binary: Binary,
        signed: bool,
        left: Number,
        right: Number,
    ) -> Lowered<(Number, Test)> {
        let bits = left.bits;
        if binary == Binary::Mul {
            if left.is_wide() {
                return Err(Reason::Intrinsic);
            }
            let twice = if bits <= 32 { 64 } else { 128 };
            let [left, right] = [left, right].map(|number| self.resize(number, twice, signed));
            let exact = self.binary(binary, left, right);
            let result = Number { bits, ..exact };
            let back = self.resize(result, twice, signed);
            return Ok((result, self.compare(Relation::Unequal, exact, back)));
        }
        let result = self.binary(binary, left, right);
        let overflows = match (binary, signed) {
            (Binary::Add, false) => self.compare(Relation::Below, result, left),
            (_, false) => self.compare(Relation::Below, left, right),
            // The result's sign is not the left's, though the right's could not have changed that.
            _ => {
                let changed = self.binary(Binary::Xor, result, left);
                let against =
                    self.binary(Binary::Xor, if binary == Binary::Add { result } else { left }, right);
                let both = self.binary(Binary::And, changed, against);
                self.is_negative(both)
            }
        };
        Ok((result, overflows))
    }

    fn saturating(&mut self, binary: Binary, signed: bool, left: Number, right: Number) -> Lowered<Number> {
        let (bits, (result, overflows)) = (left.bits, self.overflowing(binary, signed, left, right)?);
        let bound = if signed {
            let (is_negative, least) = (self.is_negative(left), -1i128 << (bits - 1));
            self.select_number(is_negative, Number::constant(least, bits), Number::constant(!least, bits))
        } else {
            Number::constant(if binary == Binary::Add { -1 } else { 0 }, bits)
        };
        Ok(self.select_number(overflows, bound, result))
    }

    fn funnel_shift(&mut self, shift: Binary, high: Number, low: Number, amount: Number) -> Lowered<Number> {
        let bits = high.bits;
        if !bits.is_power_of_two() || bits == 1 {
            return Err(Reason::Intrinsic);
        }
        let (last, one) = (Number::constant((bits - 1).into(), bits), Number::constant(1, bits));
        let amount = self.binary(Binary::And, amount, last);
        // The other operand moves back by `bits - amount`, in two steps since that may be all of its bits.
        let rest = self.binary(Binary::Xor, amount, last);
        let (main, other, back) =
            if shift == Binary::Shl { (high, low, Binary::LShr) } else { (low, high, Binary::Shl) };
        let main = self.binary(shift, main, amount);
        let other = self.binary(back, other, one);
        let other = self.binary(back, other, rest);
        Ok(self.binary(Binary::Or, main, other))
    }

    fn count_zeros(&mut self, unary: Unary, number: Number) -> Number {
        let (bits, is_leading) = (number.bits, matches!(unary, Unary::LeadingZeros));
        let whole = if number.is_wide() { 128 } else { 64 };
        let mut filled = self.resize(number, whole, false);
        if !is_leading && bits < whole {
            // A bit just above the number stops the count there.
            filled = self.binary(Binary::Or, filled, Number::constant(1 << bits, whole));
        }
        let (near, far) = if is_leading && number.is_wide() {
            (filled.high, filled.low)
        } else {
            (filled.low, filled.high)
        };
        let mut count = self.compute(Kind::Unary(unary), false, &[near]);
        if number.is_wide() {
            let beyond = self.compute(Kind::Unary(unary), false, &[far]);
            let beyond = self.add(beyond, 64);
            count = self.select(Test::of_words(Relation::Equal, near, ZERO), beyond, count);
        }
        Number::new(self.add(count, if is_leading { i64::from(bits) - i64::from(whole) } else { 0 }), bits)
    }

    /// The odd and the even groups of so many bits, both moved to the even places.
    fn split_groups(&mut self, word: Value, width: i64) -> (Value, Value) {
        let mask = Value::Constant((u64::MAX / ((1 << width) + 1)) as i64);
        let odd = self.word(Binary::LShr, word, Value::Constant(width));
        (self.word(Binary::And, odd, mask), self.word(Binary::And, word, mask))
    }

    /// Not every x86-64 CPU has an instruction for this, and AArch64's is for vectors.
    fn population(&mut self, mut word: Value) -> Value {
        for width in [1, 2, 4] {
            let (odd, even) = self.split_groups(word, width);
            word = self.word(Binary::Add, odd, even);
        }
        let sums = self.word(Binary::Mul, word, Value::Constant(0x0101_0101_0101_0101));
        self.word(Binary::LShr, sums, Value::Constant(56))
    }

    /// Reverses a number's bytes, or its bits.
    fn reverse(&mut self, number: Number, by_bits: bool) -> Number {
        let mut reverse_word = |mut word| {
            for width in [1, 2, 4].into_iter().filter(|_| by_bits) {
                let (odd, even) = self.split_groups(word, width);
                let even = self.word(Binary::Shl, even, Value::Constant(width));
                word = self.word(Binary::Or, odd, even);
            }
            self.compute(Kind::Unary(Unary::ByteSwap), false, &[word])
        };
        let whole = match number.is_wide() {
            true => Number { low: reverse_word(number.high), high: reverse_word(number.low), bits: 128 },
            false => Number::new(reverse_word(number.low), 64),
        };
        let padding = Number::constant((whole.bits - number.bits).into(), whole.bits);
        Number { bits: number.bits, ..self.binary(Binary::LShr, whole, padding) }
    }
}
