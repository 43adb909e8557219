//! Entering and leaving a function, and calling another.

use std::mem;

use super::integers::Number;
use super::{Lowered, Lowering, ZERO};
use crate::compile::backend::baseline::convention::{Argument, Place};
use crate::compile::backend::baseline::ops::{Area, Kind, Value};
use crate::compile::backend::baseline::symbols::Symbol;
use crate::ffi::decoded::{GlobalKind, Instruction, Operand, OperandKind, Reason, call, flag};

#[derive(Clone, Copy)]
enum Callee {
    Direct(Symbol),
    Indirect(Value),
}

/// Each argument or parameter, with the size and alignment of its `byval` copy.
fn with_copies(mut operands: &[Operand]) -> impl Iterator<Item = (&Operand, Option<(u32, u32)>)> {
    std::iter::from_fn(move || {
        let operand = operands.split_off_first()?;
        let copy = operand.has(flag::BY_VALUE).then(|| operands.split_off_first()).flatten();
        Some((operand, copy.map(|copy| (copy.integer as u32, copy.index))))
    })
}

impl Lowering<'_, '_> {
    pub(super) fn enter(&mut self) -> Lowered {
        let (results, parameters) = self.body.signature();
        self.convention.results(results.iter().map(|result| result.flags), &mut Vec::new())?;
        self.scratch.arguments.clear();
        let arguments = with_copies(parameters)
            .map(|(parameter, copy)| Argument { copy, ..Argument::new(ZERO, parameter) });
        self.scratch.arguments.extend(arguments);
        self.convention.assign(
            &self.scratch.arguments,
            self.body.is_variadic,
            &mut self.scratch.assignment,
        )?;
        if self.body.is_variadic {
            self.save_anonymous_arguments()?;
        }
        let places = mem::take(&mut self.scratch.assignment.places);
        let (registers, mut received) =
            (self.out.registers.len() as u32, mem::take(&mut self.scratch.operands));
        received.clear();
        for ((parameter, _), place) in with_copies(parameters).zip(&places) {
            if let Place::Register(register) | Place::Both(register, _) = *place {
                let variable = Value::Variable(self.out.variable(register.is_float()), 0);
                self.out.registers.push(register);
                self.define(parameter, variable);
                received.push(variable);
            }
        }
        self.emit(Kind::Receive { registers }, &received);
        for ((parameter, _), place) in with_copies(parameters).zip(&places) {
            let value = match *place {
                Place::Copy(offset) => Value::Frame(Area::Incoming, offset as i32),
                Place::Stack(offset, _) => {
                    let bytes = parameter.bits.div_ceil(8).next_power_of_two();
                    self.load(Value::Frame(Area::Incoming, offset as i32), bytes, parameter.has(flag::FLOAT))
                }
                _ => self.value(parameter)?,
            };
            self.define(parameter, value);
            if parameter.has(flag::STRUCT_RETURN) && self.convention.returns_struct_pointer {
                self.struct_pointer = Some(value);
            }
        }
        (self.scratch.assignment.places, self.scratch.operands) = (places, received);
        Ok(())
    }

    /// A value as the other side of a call may take it to be. Nobody extends an integer of 32 bits, and everyone
    /// reads an `i1` as a byte.
    fn as_passed(&mut self, argument: &Argument) -> Value {
        let is_extended =
            argument.has(flag::SIGN_EXTEND | flag::ZERO_EXTEND) && argument.bits != 32 || argument.bits == 1;
        match is_extended {
            true => self.extend(argument.value, argument.bits.into(), argument.has(flag::SIGN_EXTEND)),
            false => argument.value,
        }
    }

    pub(super) fn leave(&mut self, results: &[Operand]) -> Lowered {
        let mut values = Vec::from_iter(self.struct_pointer);
        for result in results {
            let result = Argument::new(self.value(result)?, result);
            values.push(self.as_passed(&result));
        }
        let flags =
            self.struct_pointer.map(|_| 0).into_iter().chain(results.iter().map(|result| result.flags));
        let registers = self.out.registers.len() as u32;
        self.convention.results(flags, &mut self.out.registers)?;
        self.emit(Kind::Return { registers }, &values);
        Ok(())
    }

    /// Reads a call's callee and arguments, and places the arguments.
    fn read_call(
        &mut self,
        instruction: &Instruction,
        operands: &[Operand],
    ) -> Lowered<(Callee, Vec<Argument>)> {
        let target = &operands[0];
        let is_function = target.kind == OperandKind::Global
            && target.integer == 0
            && self.symbols.globals[target.index as usize].kind == GlobalKind::Function;
        let callee =
            if is_function { Callee::Direct(target.index) } else { Callee::Indirect(self.value(target)?) };
        // Reading an argument may take a call of its own.
        let mut arguments = mem::take(&mut self.scratch.arguments);
        arguments.clear();
        for (operand, copy) in with_copies(&operands[1..]) {
            let mut argument = Argument { copy, ..Argument::new(self.value(operand)?, operand) };
            if let Some((size, alignment)) = copy.filter(|_| self.convention.copies_by_reference) {
                let own = self.reserve(size.into(), alignment.max(16))?;
                self.copy("memcpy", own, argument.value, Value::Constant(size.into()))?;
                argument.value = own;
            }
            arguments.push(argument);
        }
        self.convention.assign(
            &arguments,
            instruction.detail & call::VARIADIC != 0,
            &mut self.scratch.assignment,
        )?;
        Ok((callee, arguments))
    }

    /// Stores the arguments that have been assigned to the stack, and emits the call with the others.
    fn pass(
        &mut self,
        (callee, arguments): (Callee, Vec<Argument>),
        is_variadic: bool,
        kind: impl FnOnce(Option<Symbol>, u32) -> Kind,
    ) -> Lowered {
        let assignment = mem::take(&mut self.scratch.assignment);
        self.out.outgoing_size = self.out.outgoing_size.max(assignment.stack.max(self.convention.home_size));
        let outgoing = |offset: u32| Value::Frame(Area::Outgoing, offset as i32);
        for (argument, place) in arguments.iter().zip(&assignment.places) {
            match (*place, argument.copy) {
                // `memcpy` has no arguments on the stack, so it leaves ours alone.
                (Place::Copy(offset), Some((size, _))) => {
                    self.copy("memcpy", outgoing(offset), argument.value, Value::Constant(size.into()))?;
                }
                (Place::Stack(offset, size), _) => {
                    let value = self.as_passed(argument);
                    self.store(outgoing(offset), 0, value, size);
                }
                _ => {}
            }
        }
        let (registers, mut values) =
            (self.out.registers.len() as u32, mem::take(&mut self.scratch.operands));
        values.clear();
        for (argument, place) in arguments.iter().zip(&assignment.places) {
            let both = match *place {
                Place::Register(register) => [Some(register), None],
                Place::Both(float, integer) => [Some(float), Some(integer)],
                _ => continue,
            };
            let value = self.as_passed(argument);
            for register in both.into_iter().flatten() {
                self.out.registers.push(register);
                values.push(value);
            }
        }
        if let Some(register) = self.convention.float_count.filter(|_| is_variadic) {
            self.out.registers.push(register);
            values.push(Value::Constant(assignment.floats as i64));
        }
        let symbol = match callee {
            Callee::Direct(symbol) => Some(symbol),
            Callee::Indirect(address) => {
                self.out.registers.push(self.convention.callee);
                values.push(address);
                None
            }
        };
        self.emit(kind(symbol, registers), &values);
        (self.scratch.assignment, self.scratch.arguments, self.scratch.operands) =
            (assignment, arguments, values);
        Ok(())
    }

    /// Makes a variable for each scalar of the last call's result, given their flags.
    fn receive(&mut self, flags: impl Iterator<Item = u8>) -> Lowered<&[Value]> {
        let registers = self.out.registers.len();
        self.convention.results(flags, &mut self.out.registers)?;
        self.scratch.operands.clear();
        for position in registers..self.out.registers.len() {
            let variable = self.out.variable(self.out.registers[position].is_float());
            self.scratch.operands.push(Value::Variable(variable, 0));
        }
        if !self.scratch.operands.is_empty() {
            self.out.push(Kind::Receive { registers: registers as u32 }, None, &self.scratch.operands);
        }
        Ok(&self.scratch.operands)
    }

    pub(super) fn call_instruction(
        &mut self,
        instruction: &Instruction,
        results: &[Operand],
        operands: &[Operand],
        site: Option<u32>,
    ) -> Lowered {
        let call = self.read_call(instruction, operands)?;
        self.pass(call, instruction.detail & call::VARIADIC != 0, |callee, registers| Kind::Call {
            callee,
            registers,
            site,
        })?;
        self.receive(results.iter().map(|result| result.flags))?;
        for (position, result) in results.iter().enumerate() {
            self.define(result, self.scratch.operands[position]);
        }
        Ok(())
    }

    /// Jumps to the callee if that needs nothing of this frame, as LLVM does even at level 0. Returns whether
    /// it did.
    pub(super) fn tail_call(
        &mut self,
        instruction: &Instruction,
        results: &[Operand],
        operands: &[Operand],
    ) -> Lowered<bool> {
        let (is_required, is_variadic) =
            (instruction.detail & call::MUST_TAIL != 0, instruction.detail & call::VARIADIC != 0);
        let arguments = Vec::from_iter(
            with_copies(&operands[1..]).map(|(it, copy)| Argument { copy, ..Argument::new(ZERO, it) }),
        );
        self.convention.assign(&arguments, is_variadic, &mut self.scratch.assignment)?;
        self.convention.results(results.iter().map(|result| result.flags), &mut Vec::new())?;
        let is_possible = instruction.detail & call::TAIL != 0
            && self.scratch.assignment.stack <= self.convention.home_size
            && arguments.iter().all(|argument| argument.copy.is_none())
            && !self.body.calls_setjmp
            // `musttail` passes a variadic function's own arguments on, and has the same `sret` on both sides.
            && if is_required { !self.body.is_variadic } else { self.struct_pointer.is_none() };
        if is_possible {
            let call = self.read_call(instruction, operands)?;
            self.pass(call, is_variadic, |callee, registers| Kind::TailCall { callee, registers })?;
        }
        if is_required && !is_possible { Err(Reason::Convention) } else { Ok(is_possible) }
    }

    fn call_library(&mut self, name: &'static str, arguments: Vec<Argument>) -> Lowered {
        self.convention.assign(&arguments, false, &mut self.scratch.assignment)?;
        let callee = Callee::Direct(self.symbols.library(name));
        self.pass((callee, arguments), false, |callee, registers| Kind::Call {
            callee,
            registers,
            site: None,
        })
    }

    /// Calls a function of words, and gives the word that it returns.
    pub(super) fn library(&mut self, name: &'static str, words: &[Value]) -> Lowered<Value> {
        self.call_library(name, words.iter().copied().map(Argument::word).collect())?;
        Ok(self.receive([0].into_iter())?[0])
    }

    /// Calls a function of numbers. Each comes with whether it is floating point, as does the result's width.
    pub(super) fn numeric_library(
        &mut self,
        name: &'static str,
        numbers: &[(Number, bool)],
        (bits, is_float): (u32, bool),
    ) -> Lowered<Number> {
        let flags = |bits: u32, is_float: bool| {
            let first = if bits > 64 { flag::LOW_HALF } else { u8::from(is_float) * flag::FLOAT };
            [first, 0].into_iter().take(1 + usize::from(bits > 64))
        };
        let arguments = numbers.iter().flat_map(|&(number, is_float)| {
            flags(number.bits, is_float)
                .zip([number.low, number.high])
                .map(|(flags, value)| Argument { flags, ..Argument::word(value) })
        });
        self.call_library(name, arguments.collect())?;
        let parts = self.receive(flags(bits, is_float))?;
        Ok(Number { low: parts[0], high: parts.get(1).copied().unwrap_or(ZERO), bits })
    }
}
