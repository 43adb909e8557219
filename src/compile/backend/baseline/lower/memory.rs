//! Addresses, loads and stores, atomics, and the stack.

use super::integers::{Number, Test};
use super::{Lowered, Lowering, SlotPlace};
use crate::compile::backend::baseline::ops::{Atomic, Binary, Float, Kind, Relation, Value, Variable};
use crate::ffi::decoded::{Instruction, Modification, Operand, OperandKind, Order, flag};

/// Longer copies and fills call the C library.
pub(super) const LONGEST_INLINE: i64 = 64;

/// The offset and size of each access that covers so many bytes, the largest first.
fn pieces(size: i64) -> impl Iterator<Item = (i64, u8)> {
    let words = (0..size / 8).map(|word| (8 * word, 8));
    words.chain(
        [4, 2, 1]
            .into_iter()
            .filter(move |piece| size & piece != 0)
            .map(move |piece| (size & -(2 * piece), piece as u8)),
    )
}

impl Lowering<'_, '_> {
    pub(super) fn load(&mut self, address: Value, bytes: u8, is_float: bool) -> Value {
        let value = self.compute(Kind::Load(bytes, Order::Plain), is_float, &[address]);
        self.with_width(value, 8 * bytes)
    }

    pub(super) fn store(&mut self, address: Value, offset: i64, value: Value, bytes: u8) {
        let address = self.add(address, offset);
        self.emit(Kind::Store(bytes, Order::Plain), &[address, value]);
    }

    fn promoted(&self, address: &Operand) -> Option<Variable> {
        match self.scratch.slots.get(address.index as usize) {
            Some(&SlotPlace::Variable(variable)) if address.kind == OperandKind::Slot => Some(variable),
            _ => None,
        }
    }

    pub(super) fn load_instruction(
        &mut self,
        order: Order,
        results: &[Operand],
        operands: &[Operand],
    ) -> Lowered {
        if let Some(variable) = self.promoted(&operands[0]) {
            let copy = self.compute(Kind::Copy, results[0].has(flag::FLOAT), &[Value::Variable(variable, 0)]);
            self.define(&results[0], copy);
            return Ok(());
        }
        let base = self.value(&operands[0])?;
        for (index, result) in results.iter().enumerate() {
            let address = self.add(base, operands.get(1 + index).map_or(0, |offset| offset.integer));
            let (bytes, is_float) = (result.bits.div_ceil(8), result.has(flag::FLOAT));
            let value = if order != Order::Plain {
                let integer = self.compute(Kind::Load(bytes, order), false, &[address]);
                if is_float { self.reinterpret(integer, true) } else { integer }
            } else if bytes.is_power_of_two() {
                self.load(address, bytes, is_float)
            } else {
                pieces(bytes.into()).fold(Value::Constant(0), |whole, (offset, size)| {
                    let place = self.add(address, offset);
                    let piece = self.load(place, size, false);
                    let piece = self.word(Binary::Shl, piece, Value::Constant(8 * offset));
                    self.word(Binary::Or, whole, piece)
                })
            };
            self.define(result, value);
        }
        Ok(())
    }

    pub(super) fn store_instruction(
        &mut self,
        order: Order,
        (parts, operands): (&[Operand], &[Operand]),
    ) -> Lowered {
        if let Some(variable) = self.promoted(&operands[0]) {
            let value = self.value(&parts[0])?;
            self.assign(variable, value);
            return Ok(());
        }
        let base = self.value(&operands[0])?;
        for (index, part) in parts.iter().enumerate() {
            let address = self.add(base, operands.get(1 + index).map_or(0, |offset| offset.integer));
            let (mut value, bytes) = (self.value(part)?, part.bits.div_ceil(8));
            // LLVM's code takes the padding of a stored integer to be zero.
            if part.bits % 8 != 0 {
                value = self.extend(value, part.bits.into(), false);
            }
            if order != Order::Plain {
                let integer = if part.has(flag::FLOAT) { self.reinterpret(value, false) } else { value };
                self.emit(Kind::Store(bytes, order), &[address, integer]);
            } else if bytes.is_power_of_two() {
                self.store(address, 0, value, bytes);
            } else {
                for (offset, size) in pieces(bytes.into()) {
                    let piece = self.word(Binary::LShr, value, Value::Constant(8 * offset));
                    self.store(address, offset, piece, size);
                }
            }
        }
        Ok(())
    }

    pub(super) fn offset(&mut self, constant: i64, result: &Operand, operands: &[Operand]) -> Lowered {
        let mut address = self.value(&operands[0])?;
        for [index, stride] in operands[1..].as_chunks().0 {
            let value = self.value(index)?;
            let value = self.extend(value, index.bits.into(), true);
            let distance = self.word(Binary::Mul, value, Value::Constant(stride.integer));
            address = self.word(Binary::Add, address, distance);
        }
        let address = self.add(address, constant);
        self.define(result, address);
        Ok(())
    }

    /// `function` is `memcpy` or `memmove`. An inline copy loads all before it stores, so it serves for both.
    pub(super) fn copy(&mut self, function: &'static str, to: Value, from: Value, size: Value) -> Lowered {
        let Value::Constant(size @ 0..=LONGEST_INLINE) = size else {
            return self.library(function, &[to, from, size]).map(drop);
        };
        let mut waiting = Vec::new();
        for (offset, bytes) in pieces(size) {
            let address = self.add(from, offset);
            let piece = self.load(address, bytes, false);
            if function == "memmove" {
                waiting.push((offset, piece, bytes))
            } else {
                self.store(to, offset, piece, bytes)
            }
        }
        waiting.into_iter().for_each(|(offset, piece, bytes)| self.store(to, offset, piece, bytes));
        Ok(())
    }

    pub(super) fn fill(&mut self, to: Value, byte: Value, size: Value) -> Lowered {
        let byte = self.extend(byte, 8, false);
        let Value::Constant(size @ 0..=LONGEST_INLINE) = size else {
            return self.library("memset", &[to, byte, size]).map(drop);
        };
        let word = self.word(Binary::Mul, byte, Value::Constant(0x0101_0101_0101_0101));
        pieces(size).for_each(|(offset, bytes)| self.store(to, offset, word, bytes));
        Ok(())
    }

    pub(super) fn allocate(
        &mut self,
        instruction: &Instruction,
        result: &Operand,
        mut operands: &[Operand],
    ) -> Lowered {
        let (count, alignment) = (self.number(&mut operands)?, 1u32 << instruction.detail);
        let count = self.extend(count.low, count.bits, false);
        let size = self.word(Binary::Mul, count, Value::Constant(instruction.integer));
        let padded = self.add(size, i64::from(alignment.max(16)) - 1);
        let rounded = self.word(Binary::And, padded, Value::Constant(-16));
        let start = self.compute(Kind::Allocate, false, &[rounded]);
        let address = self.align(start, alignment);
        self.out.moves_stack = true;
        self.define(result, address);
        Ok(())
    }

    /// Gives the old value, and whether that was the expected one.
    fn try_exchange(&mut self, address: Value, expected: Number, new: Value) -> (Value, Test) {
        let exact = self.extend(expected.low, expected.bits, false);
        let old = self.compute(
            Kind::Atomic(Atomic::CompareExchange, expected.bits as u8 / 8),
            false,
            &[address, exact, new],
        );
        (
            old,
            self.compare(Relation::Equal, Number::new(old, expected.bits), Number::new(exact, expected.bits)),
        )
    }

    pub(super) fn compare_exchange(&mut self, results: &[Operand], mut operands: &[Operand]) -> Lowered {
        let (address, expected, new) =
            (self.number(&mut operands)?, self.number(&mut operands)?, self.number(&mut operands)?);
        let (old, succeeded) = self.try_exchange(address.low, expected, new.low);
        let succeeded = self.set(succeeded);
        self.define(&results[0], old);
        self.define(&results[1], succeeded);
        Ok(())
    }

    pub(super) fn modify(
        &mut self,
        modification: Modification,
        result: &Operand,
        mut operands: &[Operand],
    ) -> Lowered {
        let (address, mut operand) = (self.number(&mut operands)?.low, self.number(&mut operands)?);
        let (bytes, is_float) = (result.bits / 8, result.has(flag::FLOAT));
        match modification {
            Modification::Sub => {
                operand = self.binary(Binary::Sub, Number::constant(0, operand.bits), operand)
            }
            Modification::Swap if is_float => operand.low = self.reinterpret(operand.low, false),
            _ => {}
        }
        let old = match modification {
            Modification::Swap => {
                self.compute(Kind::Atomic(Atomic::Swap, bytes), false, &[address, operand.low])
            }
            Modification::Add | Modification::Sub => {
                self.compute(Kind::Atomic(Atomic::Add, bytes), false, &[address, operand.low])
            }
            _ => {
                let again = self.out.label();
                self.emit(Kind::Label(again), &[]);
                let old = Number::new(self.load(address, bytes, false), operand.bits);
                let new = self.modified(modification, old, operand);
                let (_, succeeded) = self.try_exchange(address, old, new);
                self.branch(succeeded.inverse(), again);
                old.low
            }
        };
        let old = if is_float { self.reinterpret(old, true) } else { old };
        self.define(result, old);
        Ok(())
    }

    /// `old` and the result are integers, whatever `operand` is.
    fn modified(&mut self, modification: Modification, old: Number, operand: Number) -> Value {
        let relation = match modification {
            Modification::Max => Relation::Greater,
            Modification::Min => Relation::Less,
            Modification::UMax => Relation::Above,
            Modification::UMin => Relation::Below,
            Modification::Or => return self.word(Binary::Or, old.low, operand.low),
            Modification::Xor => return self.word(Binary::Xor, old.low, operand.low),
            Modification::And | Modification::Nand => {
                let both = self.word(Binary::And, old.low, operand.low);
                return self.word(
                    Binary::Xor,
                    both,
                    Value::Constant(-i64::from(modification == Modification::Nand)),
                );
            }
            _ => {
                let float = if modification == Modification::FAdd { Float::Add } else { Float::Sub };
                let left = self.reinterpret(old.low, true);
                let new = self.float(float, old.bits, &[left, operand.low]);
                return self.reinterpret(new, false);
            }
        };
        self.choose(relation, old, operand).low
    }
}
