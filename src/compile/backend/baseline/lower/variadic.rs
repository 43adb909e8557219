//! A variadic function's own side: `va_start`, `va_copy` and `va_arg`.

use super::integers::Test;
use super::{Lowered, Lowering, ZERO};
use crate::compile::backend::baseline::convention::VaList;
use crate::compile::backend::baseline::ops::{Area, Binary, Kind, Relation, Value};
use crate::ffi::decoded::{Operand, Reason, flag};

/// Where the anonymous arguments begin.
#[derive(Clone, Copy)]
pub(super) struct Start {
    stack: Value,
    /// All registers for integers, a word each, and then all those for floating point, 16 bytes each.
    saved: Value,
    /// How many registers of each kind the named parameters have taken.
    integers: i64,
    floats: i64,
}

impl Lowering<'_, '_> {
    /// The sizes of the two parts of [`Start::saved`].
    fn saved_sizes(&self) -> (i64, i64) {
        (8 * self.convention.integers.len() as i64, 16 * self.convention.floats.len() as i64)
    }

    /// This comes first in a function, after its named parameters have been assigned.
    pub(super) fn save_anonymous_arguments(&mut self) -> Lowered {
        let (convention, named) = (self.convention, &self.scratch.assignment);
        let (mut integers, mut floats, stack) =
            (named.integers, named.floats, named.stack.next_multiple_of(8));
        let (integer_size, float_size) = self.saved_sizes();
        let saved = match convention.va_list {
            VaList::Stack => {
                (integers, floats) = (usize::MAX, usize::MAX);
                ZERO
            }
            VaList::Home => {
                (integers, floats) = (stack as usize / 8, usize::MAX);
                Value::Frame(Area::Incoming, 0)
            }
            VaList::SystemV | VaList::Aapcs => self.reserve((integer_size + float_size) as u64, 16)?,
        };
        let integer_places = (0..).step_by(8).zip(convention.integers).skip(integers);
        for (offset, &register) in
            integer_places.chain((integer_size..).step_by(16).zip(convention.floats).skip(floats))
        {
            let address = self.add(saved, offset);
            self.emit(Kind::Save(register), &[address]);
        }
        let (stack, integers, floats) =
            (Value::Frame(Area::Incoming, stack as i32), integers as i64, floats as i64);
        self.variadic = Some(Start { stack, saved, integers, floats });
        Ok(())
    }

    pub(super) fn start_list(&mut self, list: Value) -> Lowered {
        let Start { stack, saved, integers, floats } = self.variadic.ok_or(Reason::Intrinsic)?;
        let (integer_size, float_size) = self.saved_sizes();
        match self.convention.va_list {
            VaList::Stack | VaList::Home => self.store(list, 0, stack, 8),
            // gp_offset, fp_offset, overflow_arg_area and reg_save_area.
            VaList::SystemV => {
                self.store(list, 0, Value::Constant(8 * integers), 4);
                self.store(list, 4, Value::Constant(integer_size + 16 * floats), 4);
                self.store(list, 8, stack, 8);
                self.store(list, 16, saved, 8);
            }
            // __stack, __gr_top, __vr_top, __gr_offs and __vr_offs.
            VaList::Aapcs => {
                self.store(list, 0, stack, 8);
                for (field, end) in [(8, integer_size), (16, integer_size + float_size)] {
                    let top = self.add(saved, end);
                    self.store(list, field, top, 8);
                }
                self.store(list, 24, Value::Constant(8 * integers - integer_size), 4);
                self.store(list, 28, Value::Constant(16 * floats - float_size), 4);
            }
        }
        Ok(())
    }

    pub(super) fn copy_list(&mut self, to: Value, from: Value) -> Lowered {
        let size = match self.convention.va_list {
            VaList::Stack | VaList::Home => 8,
            VaList::SystemV => 24,
            VaList::Aapcs => 32,
        };
        self.copy("memcpy", to, from, Value::Constant(size))
    }

    /// The instruction `va_arg`. Frontends mostly expand it themselves, and must on AArch64 Linux.
    pub(super) fn next_argument(&mut self, results: &[Operand], list: &Operand) -> Lowered {
        let list = self.value(list)?;
        let [result] = results else { return Err(Reason::Convention) };
        let is_float = result.has(flag::FLOAT);
        if !(result.bits == 64 || result.bits == 32 && !is_float) {
            return Err(Reason::Convention);
        }
        let address = match self.convention.va_list {
            VaList::Aapcs => return Err(Reason::Convention),
            VaList::Stack | VaList::Home => {
                let address = self.load(list, 8, false);
                let next = self.add(address, 8);
                self.store(list, 0, next, 8);
                address
            }
            VaList::SystemV => {
                let (integer_size, float_size) = self.saved_sizes();
                let (field, step, end) =
                    if is_float { (4, 16, integer_size + float_size) } else { (0, 8, integer_size) };
                let [offset, stack, saved] = [(field, 4), (8, 8), (16, 8)].map(|(field, size)| {
                    let place = self.add(list, field);
                    self.load(place, size, false)
                });
                let is_saved = Test::of_words(Relation::Below, offset, Value::Constant(end));
                let (next_offset, next_stack) = (self.add(offset, step), self.add(stack, 8));
                let (next_offset, next_stack) =
                    (self.select(is_saved, next_offset, offset), self.select(is_saved, stack, next_stack));
                self.store(list, field, next_offset, 4);
                self.store(list, 8, next_stack, 8);
                let among_saved = self.word(Binary::Add, saved, offset);
                self.select(is_saved, among_saved, stack)
            }
        };
        let value = self.load(address, result.bits / 8, is_float);
        self.define(result, value);
        Ok(())
    }
}
