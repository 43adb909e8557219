//! Lowers a decoded function to [operations](super::ops), which are the same for every architecture.
//!
//! Blocks are lowered after those that dominate them, so an operand's [`Value`] is always known. An
//! instruction that only renames or offsets a value makes no operation at all.

mod calls;
mod control;
mod exceptions;
mod floats;
mod integers;
mod intrinsics;
mod memory;
mod variadic;

use self::control::Flow;
use self::integers::{Number, Test};
pub(super) use self::intrinsics::IntrinsicCache;
use super::convention::{Argument, Assignment, Convention};
use super::ops::{Area, Binary, Function, Kind, Relation, Value, Variable};
use super::symbols::{Symbol, Symbols};
use crate::ffi::decoded::{Body, Instruction, Opcode, Operand, OperandKind, Reason, flag};

type Lowered<T = ()> = Result<T, Reason>;

const ZERO: Value = Value::Constant(0);

/// A larger frame is left to LLVM, so that every offset in one fits an `i32`.
const LARGEST_FRAME: u64 = 1 << 28;

/// What a function may use, beyond its convention.
#[derive(Clone, Copy)]
pub(super) struct Abilities {
    pub has_fma: bool,
    /// Whether `llvm.fmuladd` may round once.
    pub may_fuse: bool,
}

/// What an `alloca` of the entry block has become.
#[derive(Clone, Copy)]
enum SlotPlace {
    Variable(Variable),
    Memory(Value),
}

/// The buffers that lowering keeps between functions.
#[derive(Default)]
pub(super) struct Scratch {
    /// Each of the decoder's values, by its number.
    values: Vec<Value>,
    slots: Vec<SlotPlace>,
    arguments: Vec<Argument>,
    assignment: Assignment,
    operands: Vec<Value>,
    flow: Flow,
}

pub(super) struct Lowering<'a, 'g> {
    body: &'a Body<'a>,
    convention: &'static Convention,
    abilities: Abilities,
    symbols: &'a mut Symbols<'g>,
    intrinsics: &'a mut IntrinsicCache,
    out: &'a mut Function,
    scratch: &'a mut Scratch,
    /// A comparison that only the next instruction uses, which may branch or select on it directly.
    pending: Option<(u32, Test)>,
    /// The `sret` pointer, if it must be returned.
    struct_pointer: Option<Value>,
    variadic: Option<variadic::Start>,
}

/// Fills `out` with the operations of a function.
pub(super) fn lower(
    body: &Body<'_>,
    (convention, abilities): (&'static Convention, Abilities),
    (symbols, intrinsics): (&mut Symbols<'_>, &mut IntrinsicCache),
    scratch: &mut Scratch,
    out: &mut Function,
) -> Lowered {
    out.reset(body.blocks.len(), body.calls_setjmp);
    scratch.values.clear();
    scratch.values.resize(body.values as usize, ZERO);
    let (pending, struct_pointer, variadic) = (None, None, None);
    let mut lowering = Lowering {
        body,
        convention,
        abilities,
        symbols,
        intrinsics,
        out,
        scratch,
        pending,
        struct_pointer,
        variadic,
    };
    lowering.plan_blocks();
    lowering.enter()?;
    lowering.place_slots()?;
    lowering.blocks()
}

impl Lowering<'_, '_> {
    fn emit(&mut self, kind: Kind, operands: &[Value]) {
        self.out.push(kind, None, operands);
    }

    /// Emits an operation whose result is a new variable.
    #[inline]
    fn compute(&mut self, kind: Kind, is_float: bool, operands: &[Value]) -> Value {
        let result = self.out.variable(is_float);
        self.out.push(kind, Some(result), operands);
        Value::Variable(result, 0)
    }

    fn assign(&mut self, variable: Variable, value: Value) {
        self.out.push(Kind::Copy, Some(variable), &[value]);
    }

    fn define(&mut self, result: &Operand, value: Value) {
        self.scratch.values[result.index as usize] = value;
    }

    #[inline]
    fn value(&mut self, operand: &Operand) -> Lowered<Value> {
        Ok(match operand.kind {
            OperandKind::Value => match self.pending {
                Some((number, test)) if number == operand.index => self.set(test),
                _ => self.scratch.values[operand.index as usize],
            },
            OperandKind::Integer => Value::Constant(operand.integer),
            OperandKind::Global => {
                let address = self.global(operand.index)?;
                self.add(address, operand.integer)
            }
            OperandKind::Slot => match self.scratch.slots[operand.index as usize] {
                SlotPlace::Memory(address) => address,
                SlotPlace::Variable(_) => unreachable!("only loads and stores use a scalar slot"),
            },
            OperandKind::Block => Value::Label(operand.index),
        })
    }

    fn global(&mut self, symbol: Symbol) -> Lowered<Value> {
        let global = &self.symbols.globals[symbol as usize];
        let address = match self.symbols.is_near(global) {
            true => Value::Symbol(symbol, 0),
            false => {
                let pointer = self.symbols.pointer_to(symbol);
                self.load(Value::Symbol(pointer, 0), 8, false)
            }
        };
        // An emulated thread-local's symbol is its control variable.
        if global.is_thread_local { self.library("__emutls_get_address", &[address]) } else { Ok(address) }
    }

    /// Takes room in the frame, which is aligned to 16 bytes.
    fn reserve(&mut self, size: u64, alignment: u32) -> Lowered<Value> {
        let start = self.out.local_size.next_multiple_of(alignment.min(16));
        let end = u64::from(start) + size.max(1) + u64::from(alignment.saturating_sub(16));
        self.out.local_size = Some(end).filter(|&end| end < LARGEST_FRAME).ok_or(Reason::Size)? as u32;
        Ok(self.align(Value::Frame(Area::Local, start as i32), alignment))
    }

    /// Rounds up an address that is aligned to 16 bytes.
    fn align(&mut self, address: Value, alignment: u32) -> Value {
        if alignment <= 16 {
            return address;
        }
        let beyond = self.add(address, i64::from(alignment) - 16);
        self.word(Binary::And, beyond, Value::Constant(-i64::from(alignment)))
    }

    fn place_slots(&mut self) -> Lowered {
        self.scratch.slots.clear();
        for slot in self.body.slots.get() {
            let place = match slot.is_scalar {
                true => SlotPlace::Variable(self.out.variable(slot.is_float)),
                false => SlotPlace::Memory(self.reserve(slot.size, slot.alignment)?),
            };
            self.scratch.slots.push(place);
        }
        Ok(())
    }

    /// Lowers an instruction that does not end its block.
    fn instruction(&mut self, instruction: &Instruction) -> Lowered {
        let (results, mut operands) = self.body.parts(instruction);
        let binary = match instruction.opcode {
            Opcode::Add => Binary::Add,
            Opcode::Sub => Binary::Sub,
            Opcode::Mul => Binary::Mul,
            Opcode::UDiv => Binary::UDiv,
            Opcode::SDiv => Binary::SDiv,
            Opcode::URem => Binary::URem,
            Opcode::SRem => Binary::SRem,
            Opcode::Shl => Binary::Shl,
            Opcode::LShr => Binary::LShr,
            Opcode::AShr => Binary::AShr,
            Opcode::And => Binary::And,
            Opcode::Or => Binary::Or,
            Opcode::Xor => Binary::Xor,
            _ => return self.other_instruction(instruction, results, operands),
        };
        let (left, right) = (self.number(&mut operands)?, self.number(&mut operands)?);
        let result = match binary {
            Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem => {
                self.divide(binary, left, right, instruction.flag)?
            }
            _ => self.binary(binary, left, right),
        };
        self.define_number(results, result);
        Ok(())
    }

    fn other_instruction(
        &mut self,
        instruction: &Instruction,
        results: &[Operand],
        mut operands: &[Operand],
    ) -> Lowered {
        match instruction.opcode {
            Opcode::Load => self.load_instruction(instruction.order(), results, operands)?,
            Opcode::Store => {
                self.store_instruction(instruction.order(), operands.split_at(instruction.integer as usize))?
            }
            Opcode::Offset => self.offset(instruction.integer, &results[0], operands)?,
            Opcode::ICmp | Opcode::FCmp => {
                let (left, right) = (self.number(&mut operands)?, self.number(&mut operands)?);
                let test = match instruction.opcode {
                    Opcode::ICmp => self.compare(Relation::of_predicate(instruction.detail), left, right),
                    _ => Test::of_floats(instruction.detail, left, right),
                };
                if instruction.flag {
                    self.pending = Some((results[0].index, test));
                } else {
                    let bit = self.set(test);
                    self.define(&results[0], bit);
                }
            }
            Opcode::Select => {
                let test = self.test(&operands[0])?;
                let (if_true, if_false) = operands[1..].split_at(results.len());
                for (result, (if_true, if_false)) in results.iter().zip(if_true.iter().zip(if_false)) {
                    let (if_true, if_false) = (self.value(if_true)?, self.value(if_false)?);
                    let chosen = match result.has(flag::FLOAT) {
                        true => self.select_float(test, if_true, if_false),
                        false => self.select(test, if_true, if_false),
                    };
                    self.define(result, chosen);
                }
            }
            Opcode::Move | Opcode::Reinterpret => {
                for (result, operand) in results.iter().zip(operands) {
                    let mut value = self.value(operand)?;
                    if result.has(flag::FLOAT) != operand.has(flag::FLOAT) {
                        value = self.reinterpret(value, result.has(flag::FLOAT));
                    }
                    self.define(result, value);
                }
            }
            Opcode::ZeroResize | Opcode::SignResize => {
                let number = self.number(&mut operands)?;
                let resized =
                    self.resize(number, Number::width(results), instruction.opcode == Opcode::SignResize);
                self.define_number(results, resized);
            }
            Opcode::Alloca => self.allocate(instruction, &results[0], operands)?,
            Opcode::Fence => self.emit(Kind::Fence { sequential: instruction.flag }, &[]),
            Opcode::CompareExchange => self.compare_exchange(results, operands)?,
            Opcode::Modify => self.modify(instruction.modification(), &results[0], operands)?,
            Opcode::VAArg => self.next_argument(results, &operands[0])?,
            Opcode::Call => self.call_instruction(instruction, results, operands, None)?,
            Opcode::Intrinsic => self.intrinsic(instruction.integer as u32, results, operands)?,
            // The edges into the block have done its work.
            Opcode::LandingPad => {}
            opcode => self.float_instruction(opcode, results, operands)?,
        }
        Ok(())
    }
}
