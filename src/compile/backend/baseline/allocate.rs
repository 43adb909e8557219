//! Allocates registers and encodes a function's operations, in one pass.

use super::arch::{Address, Assembler, Frame, Registers, Source};
use super::code::Code;
use super::liveness::{Home, Liveness};
use super::ops::{Area, Condition, Function, Kind, Op, Register, Site, Value, Variable};
use crate::base::platform::Os;
use crate::ffi::decoded::{Order, Reason};

/// Where a variable is now.
#[derive(Clone, Copy)]
struct State {
    home: Home,
    /// For one with no home, this may be another's home, which it borrows until that is written.
    register: Option<Register>,
    /// A slot that has its value.
    slot: Option<u32>,
    uses_left: u32,
}

/// Where an operand is, in terms that stay true while others are loaded.
#[derive(Clone, Copy)]
enum Location {
    /// Each of these two has an offset to add.
    Register(Register, i32),
    Slot(u32, i32),
    /// A value that is no variable.
    Computed(Value),
}

/// The buffers that allocation keeps between functions.
#[derive(Default)]
pub(super) struct Scratch {
    states: Vec<State>,
    borrowers: Vec<Variable>,
    free_slots: Vec<u32>,
    /// Slots whose variables the current operation has used up. It may yet read them.
    released_slots: Vec<u32>,
    moves: Vec<(Register, Location)>,
}

struct Allocator<'a, A> {
    asm: A,
    function: &'a Function,
    scratch: &'a mut Scratch,
    registers: Registers,
    frame: Frame,
    /// How far below the incoming arguments the first slot ends, and the local area starts.
    slots_depth: i32,
    locals_depth: i32,
    slots: u32,
    holders: [Variable; 64],
    /// Masks of the registers that hold a variable, and of those that the current operation needs.
    held: u64,
    locked: u64,
    /// The register that was last taken from a variable. They take turns.
    last_victim: u32,
}

/// Appends a function's code. The frame's size must be known for the prologue, so it is guessed how many
/// variables are spilled at once, and a function that spills more is encoded again.
pub(super) fn encode<'c, A: Assembler<'c>>(
    function: &Function,
    liveness: &mut Liveness,
    (code, os): (&'c mut Code, Os),
    scratch: &mut Scratch,
) -> Result<(), Reason> {
    let (registers, start) = (A::registers(os), code.offset());
    liveness.analyze(function, registers.homes);
    let saved = [registers.always_saved, &registers.homes[..liveness.registers]].concat();
    let slots_depth = (16 + 8 * saved.len() as u32).next_multiple_of(16);
    let outgoing_size = function.outgoing_size.next_multiple_of(16) as i32;
    let mut allocator = Allocator {
        asm: A::new(code, os),
        function,
        scratch,
        registers,
        frame: Frame { saved, size: 0, outgoing_size, moves_stack: function.moves_stack },
        slots_depth: slots_depth as i32,
        locals_depth: 0,
        slots: liveness.slots + 4,
        holders: [0; 64],
        held: 0,
        locked: 0,
        last_victim: 0,
    };
    loop {
        let reserved = allocator.slots.next_multiple_of(2);
        if reserved >= 1 << 24 {
            return Err(Reason::Size);
        }
        allocator.locals_depth =
            (slots_depth + 8 * reserved + function.local_size.next_multiple_of(16)) as i32;
        allocator.frame.size = allocator.locals_depth + outgoing_size;
        allocator.asm.code().truncate(start);
        allocator.run(liveness);
        if allocator.slots <= reserved {
            return if allocator.asm.code().resolve_labels() { Ok(()) } else { Err(Reason::Size) };
        }
    }
}

fn each_register(mut mask: u64) -> impl Iterator<Item = Register> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| Register(mask.trailing_zeros() as u8));
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

/// The bookkeeping.
impl<'c, A: Assembler<'c>> Allocator<'_, A> {
    fn state(&mut self, variable: Variable) -> &mut State {
        &mut self.scratch.states[variable as usize]
    }

    fn slot_address(&self, slot: u32) -> Address {
        self.asm.in_frame(&self.frame, self.slots_depth + 8 * (slot as i32 + 1))
    }

    fn is_float(&self, value: Value) -> bool {
        matches!(value, Value::Variable(variable, _) if self.function.variables[variable as usize].is_float)
    }

    fn hold(&mut self, register: Register, variable: Variable) {
        self.holders[usize::from(register.0)] = variable;
        self.held |= register.mask();
        self.state(variable).register = Some(register);
    }

    /// Takes a variable out of its register, and stores it unless a slot has it.
    fn spill(&mut self, variable: Variable) {
        let State { register: Some(register), slot, .. } = *self.state(variable) else { return };
        if slot.is_none() {
            let slot = self.scratch.free_slots.pop().unwrap_or_else(|| {
                self.slots += 1;
                self.slots - 1
            });
            self.asm.store(self.slot_address(slot), Source::Register(register), 8);
            self.state(variable).slot = Some(slot);
        }
        self.state(variable).register = None;
        self.held &= !register.mask();
    }

    fn spill_all(&mut self) {
        each_register(self.held).for_each(|register| self.spill(self.holders[usize::from(register.0)]));
    }

    /// A register that is free now, and is kept for the current operation.
    #[inline]
    fn take(&mut self, is_float: bool) -> Register {
        let unlocked = if is_float { self.registers.floats } else { self.registers.integers } & !self.locked;
        let register = each_register(unlocked & !self.held).next().unwrap_or_else(|| self.evict(unlocked));
        self.locked |= register.mask();
        register
    }

    fn evict(&mut self, candidates: u64) -> Register {
        let later = candidates & !1 << self.last_victim;
        let in_turn = || each_register(later).chain(each_register(candidates));
        let is_stored = |register: &Register| {
            self.scratch.states[self.holders[usize::from(register.0)] as usize].slot.is_some()
        };
        let victim = in_turn().find(is_stored).or_else(|| in_turn().next());
        let victim = victim.expect("no operation needs all registers");
        self.last_victim = victim.0.into();
        self.spill(self.holders[usize::from(victim.0)]);
        victim
    }

    #[inline]
    fn locate(&self, value: Value) -> Location {
        let Value::Variable(variable, offset) = value else { return Location::Computed(value) };
        match self.scratch.states[variable as usize] {
            State { register: Some(register), .. } => Location::Register(register, offset),
            State { slot: Some(slot), .. } => Location::Slot(slot, offset),
            _ => unreachable!("a variable is defined before its block uses it"),
        }
    }

    fn computed_address(&self, value: Value) -> Option<Address> {
        Some(match value {
            Value::Frame(Area::Local, offset) => self.asm.in_frame(&self.frame, self.locals_depth - offset),
            Value::Frame(Area::Incoming, offset) => self.asm.in_frame(&self.frame, -offset),
            Value::Frame(Area::Outgoing, offset) => A::outgoing(offset),
            Value::Symbol(symbol, offset) => Address::Symbol(symbol, offset),
            _ => return None,
        })
    }

    /// Puts a value in a register of either kind, and disturbs no other.
    fn fetch(&mut self, to: Register, from: Location) {
        match from {
            Location::Register(from, 0) => self.asm.copy(to, from),
            Location::Slot(slot, 0) => self.asm.load(to, self.slot_address(slot), 8),
            Location::Computed(Value::Constant(bits)) => self.asm.constant(to, bits),
            _ if to.is_float() => {
                self.fetch(A::SCRATCH, from);
                self.asm.copy(to, A::SCRATCH);
            }
            Location::Register(from, offset) => self.asm.address(to, Address::Based(from, offset)),
            Location::Slot(slot, offset) => {
                self.asm.load(to, self.slot_address(slot), 8);
                self.asm.address(to, Address::Based(to, offset));
            }
            Location::Computed(Value::Label(label)) => self.asm.label_address(to, label),
            Location::Computed(value) => {
                self.computed_address(value).into_iter().for_each(|it| self.asm.address(to, it))
            }
        }
    }

    /// An operand in a register. `is_float` says which kind a constant needs.
    #[inline]
    fn read(&mut self, value: Value, is_float: bool) -> Register {
        if let Location::Register(register, 0) = self.locate(value) {
            self.locked |= register.mask();
            return register;
        }
        let register =
            self.take(if let Value::Constant(_) = value { is_float } else { self.is_float(value) });
        self.fetch(register, self.locate(value));
        if let Value::Variable(variable, 0) = value {
            self.hold(register, variable);
        }
        register
    }

    fn read_source(&mut self, value: Value) -> Source {
        if let Value::Constant(bits) = value {
            Source::Constant(bits)
        } else {
            Source::Register(self.read(value, false))
        }
    }

    fn read_address(&mut self, value: Value) -> Address {
        match value {
            Value::Variable(variable, offset) => {
                Address::Based(self.read(Value::Variable(variable, 0), false), offset)
            }
            _ => self.computed_address(value).unwrap_or_else(|| Address::Based(self.read(value, false), 0)),
        }
    }

    fn release(&mut self, variable: Variable) {
        let State { register, slot, .. } = *self.state(variable);
        self.held &= !register.map_or(0, Register::mask);
        self.scratch.released_slots.extend(slot);
        self.state(variable).register = None;
    }

    /// Counts the uses of operands that have been read. Their registers may then be the result's.
    #[inline]
    fn consume(&mut self, operands: &[Value]) {
        for operand in operands {
            if let Value::Variable(variable, _) = *operand {
                let state = self.state(variable);
                state.uses_left -= 1;
                if state.uses_left == 0 && state.home == Home::Passing {
                    self.release(variable);
                }
            }
        }
        self.locked = 0;
    }

    /// The register to compute a variable in. That is `wanted`, if the variable has no home and that is free.
    #[inline]
    fn destination(&mut self, variable: Variable, wanted: Option<Register>) -> Register {
        let State { home, register, .. } = *self.state(variable);
        if let Home::Register(home) = home {
            while let Some(position) = self.scratch.borrowers.iter().position(|&other| {
                self.scratch.states[other as usize].register.is_none_or(|borrowed| borrowed == home)
            }) {
                let borrower = self.scratch.borrowers.swap_remove(position);
                self.spill(borrower);
            }
            return home;
        }
        // A register may still have the variable's last value.
        self.held &= !register.map_or(0, Register::mask);
        self.state(variable).register = None;
        let is_float = self.function.variables[variable as usize].is_float;
        let free = if is_float { self.registers.floats } else { self.registers.integers } & !self.held;
        wanted.filter(|wanted| wanted.mask() & free != 0).unwrap_or_else(|| self.take(is_float))
    }

    /// Notes that a variable has been computed in its [`destination`](Self::destination).
    #[inline]
    fn commit(&mut self, variable: Variable, register: Register) {
        match *self.state(variable) {
            State { home: Home::Register(_), .. } | State { home: Home::Passing, uses_left: 0, .. } => {}
            State { home: Home::Slot(slot), .. } => {
                self.asm.store(self.slot_address(slot), Source::Register(register), 8);
                self.hold(register, variable);
            }
            State { home: Home::Passing, .. } => self.hold(register, variable),
        }
    }

    /// Encodes an operation whose operands have been read.
    #[inline]
    fn compute(&mut self, op: &Op, wanted: Option<Register>, encode: impl FnOnce(&mut A, Register)) {
        self.consume(self.function.operands(op));
        if let Some(result) = op.result {
            let register = self.destination(result, wanted);
            encode(&mut self.asm, register);
            self.commit(result, register);
        }
    }
}

/// The operations.
impl<'c, A: Assembler<'c>> Allocator<'_, A> {
    fn run(&mut self, liveness: &Liveness) {
        self.scratch.states.clear();
        self.scratch.states.extend(liveness.lives.iter().map(|life| State {
            home: life.home,
            register: if let Home::Register(register) = life.home { Some(register) } else { None },
            slot: if let Home::Slot(slot) = life.home { Some(slot) } else { None },
            uses_left: life.uses,
        }));
        self.scratch.borrowers.clear();
        self.scratch.free_slots.clear();
        (self.slots, self.held, self.last_victim) = (liveness.slots, 0, 0);
        self.asm.code().begin_body(self.function.labels.len());
        self.asm.enter(&self.frame);
        for (position, op) in self.function.ops.iter().enumerate() {
            match (op.kind, self.function.ops.get(position + 1).map(|next| next.kind)) {
                (Kind::Jump(label), Some(Kind::Label(next))) if label == next => {}
                _ => self.operation(op),
            }
            self.locked = 0;
            if !self.scratch.released_slots.is_empty() {
                self.scratch.free_slots.append(&mut self.scratch.released_slots);
            }
        }
        let Code { unwind, labels, start, .. } = self.asm.code();
        unwind.sites.iter_mut().for_each(|(_, _, site)| site.pad = labels[site.pad as usize] - *start);
    }

    fn operation(&mut self, op: &Op) {
        let (function, operands) = (self.function, self.function.operands(op));
        let fixed = |first: u32| &function.registers[first as usize..][..operands.len()];
        match op.kind {
            Kind::Label(label) => {
                // What is left are copies of slots.
                self.spill_all();
                self.scratch.borrowers.clear();
                self.asm.code().place(label);
            }
            Kind::Copy => op.result.into_iter().for_each(|result| self.copy(op, result, operands[0])),
            Kind::Load(bytes, Order::Plain) => {
                let address = self.read_address(operands[0]);
                self.compute(op, None, |asm, to| asm.load(to, address, bytes));
            }
            Kind::Store(bytes, Order::Plain) => {
                let (address, value) = (self.read_address(operands[0]), self.read_source(operands[1]));
                self.consume(operands);
                self.asm.store(address, value, bytes);
            }
            Kind::Binary(binary, wide) => {
                let (left, right) = (self.read(operands[0], false), self.read_source(operands[1]));
                self.compute(op, Some(left), |asm, to| asm.binary(binary, wide, to, left, right));
            }
            Kind::Branch(condition, label) => {
                let (left, right) = self.read_condition(condition, operands);
                self.consume(operands);
                let flags = self.asm.compare(condition, left, right);
                self.asm.branch(flags, label);
            }
            Kind::Set(condition) => {
                let (left, right) = self.read_condition(condition, operands);
                self.compute(op, None, |asm, to| {
                    let flags = asm.compare(condition, left, right);
                    asm.set(flags, to);
                });
            }
            Kind::Select(condition) => {
                let (left, right) = self.read_condition(condition, operands);
                let (if_true, if_false) = (self.read(operands[2], false), self.read(operands[3], false));
                self.compute(op, Some(if_false), |asm, to| {
                    let flags = asm.compare(condition, left, right);
                    asm.select(flags, to, if_true, if_false);
                });
            }
            Kind::Jump(label) => self.asm.jump(label),
            Kind::Save(register) => {
                let address = self.read_address(operands[0]);
                self.asm.store(address, Source::Register(register), if register.is_float() { 16 } else { 8 });
            }
            Kind::Receive { registers } => self.receive(operands, fixed(registers)),
            Kind::Call { callee, registers, site } => {
                let callee = self.pass(operands, fixed(registers), callee, true);
                let start = self.asm.code().offset();
                self.asm.call(callee);
                if let Some(site) = site {
                    let (code, site): (_, Site) = (self.asm.code(), function.sites[site as usize]);
                    code.unwind.sites.push((start - code.start, code.offset() - code.start, site));
                }
            }
            Kind::TailCall { callee, registers } => {
                let callee = self.pass(operands, fixed(registers), callee, false);
                self.asm.leave(&self.frame, Some(callee));
            }
            Kind::Return { registers } => {
                self.pass(operands, fixed(registers), None, false);
                self.asm.leave(&self.frame, None);
            }
            Kind::Fence { sequential } => self.asm.fence(sequential),
            Kind::Trap => self.asm.trap(),
            _ => self.operation_on_registers(op, operands),
        }
    }

    /// The operations that take every operand in a register.
    fn operation_on_registers(&mut self, op: &Op, operands: &[Value]) {
        use super::ops::Float::FromInteger;
        let takes_floats = matches!(op.kind, Kind::Float(float, _) if !matches!(float, FromInteger { .. }));
        let mut registers = [A::SCRATCH; 3];
        operands
            .iter()
            .zip(&mut registers)
            .for_each(|(&operand, register)| *register = self.read(operand, takes_floats));
        let ([first, second, _], all, outgoing_size) =
            (registers, &registers[..operands.len()], self.frame.outgoing_size);
        self.compute(op, Some(first), |asm, to| match op.kind {
            Kind::Unary(unary) => asm.unary(unary, to, first),
            Kind::Float(float, double) => asm.float(float, double, to, all),
            Kind::Load(bytes, _) => asm.load_ordered(to, first, bytes),
            Kind::Atomic(atomic, bytes) => asm.atomic(atomic, bytes, to, all),
            Kind::Allocate => {
                asm.grow_stack(Source::Register(first));
                asm.address(to, A::outgoing(outgoing_size));
            }
            _ => asm.address(to, A::outgoing(0)),
        });
        match op.kind {
            Kind::Store(bytes, order) => self.asm.store_ordered(first, second, bytes, order),
            Kind::Table { first: start, count } => {
                self.asm.table(first, &self.function.targets[start as usize..][..count as usize])
            }
            Kind::JumpTo => self.asm.jump_to(first),
            Kind::WriteStackPointer => self.asm.write_stack_pointer(first),
            _ => {}
        }
    }

    fn read_condition(&mut self, condition: Condition, operands: &[Value]) -> (Register, Source) {
        (self.read(operands[0], matches!(condition, Condition::Float { .. })), self.read_source(operands[1]))
    }

    fn copy(&mut self, op: &Op, result: Variable, value: Value) {
        let (from, state) = (self.locate(value), *self.state(result));
        let is_float = self.function.variables[result as usize].is_float;
        match (state.home, from) {
            (Home::Passing, Location::Register(home, 0))
                if !is_float && self.registers.homes.contains(&home) =>
            {
                self.consume(&[value]);
                if state.uses_left > 0 {
                    self.state(result).register = Some(home);
                    // Those that have been used up would otherwise pile up in a long block.
                    self.scratch
                        .borrowers
                        .retain(|&other| self.scratch.states[other as usize].register.is_some());
                    self.scratch.borrowers.push(result);
                }
            }
            (Home::Slot(slot), _) => {
                let source = self.read_source(value);
                self.consume(&[value]);
                self.asm.store(self.slot_address(slot), source, 8);
                let cached = self.state(result).register.take();
                self.held &= !cached.map_or(0, Register::mask);
            }
            _ => {
                self.consume(self.function.operands(op));
                let wanted = if let Location::Register(register, _) = from { Some(register) } else { None };
                let register = self.destination(result, wanted);
                self.fetch(register, from);
                self.commit(result, register);
            }
        }
    }

    fn receive(&mut self, variables: &[Value], registers: &[Register]) {
        let mut waiting = registers.iter().fold(0, |mask, register| mask | register.mask());
        for (&value, &from) in variables.iter().zip(registers) {
            let Value::Variable(variable, _) = value else { continue };
            let State { home, uses_left, .. } = *self.state(variable);
            match home {
                Home::Slot(slot) => self.asm.store(self.slot_address(slot), Source::Register(from), 8),
                Home::Passing if uses_left == 0 => {}
                _ => {
                    self.locked = waiting;
                    let register = self.destination(variable, Some(from));
                    self.asm.copy(register, from);
                    self.commit(variable, register);
                }
            }
            waiting &= !from.mask();
        }
    }

    /// Puts each value in its register, and gives the callee. If the function goes on afterwards, all else that
    /// it needs is first taken out of the registers that a call may change.
    fn pass(
        &mut self,
        values: &[Value],
        registers: &[Register],
        callee: Option<u32>,
        goes_on: bool,
    ) -> Address {
        let mut moves = std::mem::take(&mut self.scratch.moves);
        moves.extend(registers.iter().zip(values).map(|(&register, &value)| (register, self.locate(value))));
        self.consume(values);
        if goes_on {
            self.spill_all();
        }
        // The scratch register is written last, and no convention's other targets are its source.
        let last =
            moves.iter().position(|&(to, _)| to == A::SCRATCH).map(|position| moves.swap_remove(position));
        while !moves.is_empty() {
            let is_read = |register: Register, by: &(Register, Location)| {
                by.0 != register && matches!(by.1, Location::Register(from, _) if from == register)
            };
            let is_ready = |&(to, _): &(Register, Location)| !moves.iter().any(|other| is_read(to, other));
            // Moves from registers go first, so that nothing else needs the scratch register while a cycle does.
            let from_register = |(_, from): &(Register, Location)| matches!(from, Location::Register(..));
            let next = moves.iter().position(|it| from_register(it) && is_ready(it));
            match (next, moves.iter().find(|it| from_register(it))) {
                (None, Some(&(_, Location::Register(saved, _)))) => {
                    self.asm.copy(A::SCRATCH, saved);
                    for (_, from) in &mut moves {
                        if let Location::Register(from, _) = from {
                            *from = if *from == saved { A::SCRATCH } else { *from };
                        }
                    }
                }
                _ => {
                    let (to, from) = moves.swap_remove(next.unwrap_or(moves.len() - 1));
                    self.fetch(to, from);
                }
            }
        }
        last.into_iter().for_each(|(to, from)| self.fetch(to, from));
        self.scratch.moves = moves;
        callee.map_or(Address::Based(registers.last().copied().unwrap_or(A::SCRATCH), 0), |symbol| {
            Address::Symbol(symbol, 0)
        })
    }
}
