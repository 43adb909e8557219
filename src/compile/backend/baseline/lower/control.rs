//! The order of blocks, the edges between them, and the copies that phis become.

use std::collections::HashMap;
use std::ops::Range;

use super::integers::Test;
use super::{Lowered, Lowering};
use crate::compile::backend::baseline::ops::{Kind, Label, Relation, Site, Value, Variable};
use crate::ffi::decoded::{Body, Opcode, Operand, Reason, call, flag};

/// A phi's part, with the variable that the edges into its block write. That is the phi's own, unless an
/// `indirectbr` may reach the block. Such an edge has no place for copies, so they are made before the jump
/// whether or not it is taken, and must not disturb the phi.
#[derive(Clone, Copy)]
struct Phi {
    block: u32,
    variable: Variable,
    written: Variable,
}

/// An edge that needs code of its own, which follows the block that it leaves.
struct Stub {
    label: Label,
    to: u32,
    is_unwind: bool,
}

#[derive(Default)]
pub(super) struct Flow {
    /// The reachable blocks, each after a predecessor.
    order: Vec<u32>,
    /// How many edges from reachable blocks enter each block.
    entries: Vec<u32>,
    /// In the order of their blocks. Their variables are the function's first.
    phis: Vec<Phi>,
    /// For each of those variables, its place among the phis.
    phi_of: Vec<u32>,
    /// The indices of the decoder's incoming values, sorted by their edges.
    incomings: Vec<u32>,
    stubs: Vec<Stub>,
    stub_labels: HashMap<u32, Label>,
    pub(super) sites: HashMap<u32, Site>,
    current: u32,
    next: Option<u32>,
    /// Whether the next block only continues this one, and so needs no label.
    continues: bool,
}

fn successors<'a>(body: &Body<'a>, block: u32) -> &'a [Operand] {
    let Some(last) = body.instructions(block).last() else { return &[] };
    let (_, operands) = body.parts(last);
    match last.opcode {
        Opcode::Jump => operands,
        Opcode::Branch | Opcode::Switch | Opcode::IndirectBranch => &operands[1..],
        Opcode::Invoke => &operands[..2],
        _ => &[],
    }
}

impl Lowering<'_, '_> {
    /// Keeps the IR's order, which frontends choose well, except that a block waits until a predecessor is
    /// placed. All that dominate it are then placed too.
    pub(super) fn plan_blocks(&mut self) {
        let (body, flow) = (self.body, &mut self.scratch.flow);
        flow.order.clear();
        flow.entries.clear();
        flow.entries.resize(body.blocks.len(), 0);
        flow.entries[0] = 1;
        let mut ready = Vec::new();
        for cursor in 0..body.blocks.len() as u32 {
            let mut next = Some(cursor).filter(|_| flow.entries[cursor as usize] > 0);
            while let Some(block) = next.take().or_else(|| ready.pop()) {
                flow.order.push(block);
                for &Operand { index, .. } in successors(body, block) {
                    flow.entries[index as usize] += 1;
                    ready.extend(Some(index).filter(|_| flow.entries[index as usize] == 1 && index < cursor));
                }
            }
        }

        flow.phis.clear();
        flow.phi_of.clear();
        flow.sites.clear();
        flow.stubs.clear();
        for incoming in body.incomings.get() {
            let value = &mut self.scratch.values[incoming.phi.index as usize];
            if let Value::Constant(_) = value {
                let mut variable = || {
                    flow.phi_of.push(flow.phis.len() as u32);
                    self.out.variable(incoming.phi.has(flag::FLOAT))
                };
                let own = variable();
                let written =
                    if body.blocks[incoming.to as usize].is_address_taken { variable() } else { own };
                flow.phis.push(Phi { block: incoming.to, variable: own, written });
                *value = Value::Variable(own, 0);
            }
        }
        flow.incomings.clear();
        flow.incomings.extend(0..body.incomings.len() as u32);
        flow.incomings
            .sort_by_key(|&index| (body.incomings[index as usize].from, body.incomings[index as usize].to));
    }

    pub(super) fn blocks(&mut self) -> Lowered {
        self.scratch.flow.continues = true;
        for position in 0..self.scratch.flow.order.len() {
            let flow = &mut self.scratch.flow;
            (flow.current, flow.next) = (flow.order[position], flow.order.get(position + 1).copied());
            let block = flow.current;
            if !std::mem::take(&mut flow.continues) {
                self.emit(Kind::Label(block), &[]);
            }
            self.block(block)?;
            for Stub { label, to, is_unwind } in std::mem::take(&mut self.scratch.flow.stubs) {
                self.emit(Kind::Label(label), &[]);
                if is_unwind {
                    self.receive_exception(to)?;
                }
                self.copy_phis(to)?;
                self.emit(Kind::Jump(to), &[]);
            }
        }
        // Data may hold the address of a block that nothing reaches.
        for (block, _) in (0..).zip(self.body.blocks.get()).filter(|(_, block)| block.is_address_taken) {
            if self.scratch.flow.entries[block as usize] == 0 {
                self.emit(Kind::Label(block), &[]);
                self.emit(Kind::Trap, &[]);
            }
        }
        Ok(())
    }

    fn block(&mut self, block: u32) -> Lowered {
        let (traits, instructions) = (&self.body.blocks[block as usize], self.body.instructions(block));
        let Some((last, others)) = instructions.split_last() else { return Err(Reason::Instruction) };
        if instructions[0].opcode == Opcode::LandingPad && !traits.has_phis {
            self.receive_exception(block)?;
        }
        if traits.is_address_taken {
            let first = self.scratch.flow.phis.partition_point(|phi| phi.block < block);
            for position in first..self.scratch.flow.phis.partition_point(|phi| phi.block <= block) {
                let Phi { variable, written, .. } = self.scratch.flow.phis[position];
                self.assign(variable, Value::Variable(written, 0));
            }
        }
        for instruction in others {
            let (results, operands) = self.body.parts(instruction);
            let may_leave = instruction.opcode == Opcode::Call
                && instruction.detail & (call::TAIL | call::MUST_TAIL) != 0;
            if may_leave && self.tail_call(instruction, results, operands)? {
                return Ok(());
            }
            self.instruction(instruction)?;
        }
        let (results, operands) = self.body.parts(last);
        match last.opcode {
            Opcode::Jump => self.go_to(operands[0].index)?,
            Opcode::Branch => {
                let (mut test, mut taken, mut other) =
                    (self.test(&operands[0])?, operands[1].index, operands[2].index);
                // The edge that is not the jump can fall through, and has room for its copies.
                let has_phis = |block: u32| self.body.blocks[block as usize].has_phis;
                if (has_phis(taken), self.scratch.flow.next == Some(taken)) > (has_phis(other), false) {
                    (test, taken, other) = (test.inverse(), other, taken);
                }
                let label = self.edge(taken, false);
                self.branch(test, label);
                self.go_to(other)?;
            }
            Opcode::Switch => self.switch(operands)?,
            Opcode::IndirectBranch => {
                let address = self.value(&operands[0])?;
                operands[1..].iter().try_for_each(|target| self.copy_before_indirect_branch(target.index))?;
                self.emit(Kind::JumpTo, &[address]);
            }
            Opcode::Invoke => {
                let site = self.site(operands[1].index)?;
                self.call_instruction(last, results, &operands[2..], Some(site))?;
                self.go_to(operands[0].index)?;
            }
            Opcode::Return => self.leave(operands)?,
            Opcode::Resume => {
                let exception = self.value(operands.first().ok_or(Reason::Exceptions)?)?;
                self.convention.exception.ok_or(Reason::Exceptions)?;
                self.library("_Unwind_Resume", &[exception])?;
                self.emit(Kind::Trap, &[]);
            }
            _ => self.emit(Kind::Trap, &[]),
        }
        Ok(())
    }

    /// An `indirectbr` may list a block whose address nothing takes, and then cannot go there.
    fn copy_before_indirect_branch(&mut self, to: u32) -> Lowered {
        if self.body.blocks[to as usize].is_address_taken { self.copy_phis(to) } else { Ok(()) }
    }

    /// Jumps if the test holds.
    pub(super) fn branch(&mut self, test: Test, label: Label) {
        match test {
            Test::Known(true) => self.emit(Kind::Jump(label), &[]),
            Test::Known(false) => {}
            Test::Unknown(condition, operands) => self.emit(Kind::Branch(condition, label), &operands),
        }
    }

    /// The label that leads from the current block into another.
    pub(super) fn edge(&mut self, to: u32, is_unwind: bool) -> Label {
        let flow = &mut self.scratch.flow;
        if !self.body.blocks[to as usize].has_phis {
            return to;
        }
        if flow.stubs.is_empty() {
            flow.stub_labels.clear();
        }
        *flow.stub_labels.entry(to).or_insert_with(|| {
            let label = self.out.label();
            flow.stubs.push(Stub { label, to, is_unwind });
            label
        })
    }

    /// Ends the current block with an edge.
    fn go_to(&mut self, to: u32) -> Lowered {
        self.copy_phis(to)?;
        let flow = &mut self.scratch.flow;
        if flow.next == Some(to) && flow.stubs.is_empty() {
            flow.continues =
                flow.entries[to as usize] == 1 && !self.body.blocks[to as usize].is_address_taken;
        } else {
            self.emit(Kind::Jump(to), &[]);
        }
        Ok(())
    }

    fn incomings(&self, to: u32) -> Range<usize> {
        let (flow, all) = (&self.scratch.flow, self.body.incomings.get());
        let edge_of = |&index: &u32| (all[index as usize].from, all[index as usize].to);
        let start = flow.incomings.partition_point(|index| edge_of(index) < (flow.current, to));
        start..flow.incomings.partition_point(|index| edge_of(index) <= (flow.current, to))
    }

    /// All phis of a block take their values at once, so one that another reads is first saved.
    fn copy_phis(&mut self, to: u32) -> Lowered {
        if !self.body.blocks[to as usize].has_phis {
            return Ok(());
        }
        let (mut copies, range) = (Vec::new(), self.incomings(to));
        for position in range.clone() {
            let incoming = &self.body.incomings.get()[self.scratch.flow.incomings[position] as usize];
            let mut value = self.value(&incoming.value)?;
            let phi_of = |value| match value {
                Value::Variable(variable, _) => self
                    .scratch
                    .flow
                    .phi_of
                    .get(variable as usize)
                    .map(|&phi| self.scratch.flow.phis[phi as usize]),
                _ => None,
            };
            let Some(phi) = phi_of(self.scratch.values[incoming.phi.index as usize]) else { continue };
            if range.len() > 1 && phi_of(value).is_some_and(|read| read.block == to) {
                value = self.compute(Kind::Copy, incoming.phi.has(flag::FLOAT), &[value]);
            }
            copies.push((phi.written, value));
        }
        copies.into_iter().for_each(|(variable, value)| self.assign(variable, value));
        Ok(())
    }

    fn switch(&mut self, operands: &[Operand]) -> Lowered {
        let value = self.value(&operands[0])?;
        let value = self.extend(value, operands[0].bits.into(), true);
        let otherwise = self.edge(operands[1].index, false);
        let mut cases =
            Vec::from_iter(operands[2..].iter().map(|case| (case.integer, self.edge(case.index, false))));
        cases.sort_unstable();
        self.dispatch(value, &cases, otherwise);
        Ok(())
    }

    /// A table for cases that are dense, a chain for a few, and else a search by halves.
    fn dispatch(&mut self, value: Value, cases: &[(i64, Label)], otherwise: Label) {
        if cases.len() <= 4 {
            for &(case, label) in cases {
                self.branch(Test::of_words(Relation::Equal, value, Value::Constant(case)), label);
            }
            return self.emit(Kind::Jump(otherwise), &[]);
        }
        let (lowest, span) = (cases[0].0, cases[cases.len() - 1].0.abs_diff(cases[0].0));
        if span < 8 * cases.len() as u64 {
            let index = self.add(value, lowest.wrapping_neg());
            self.branch(Test::of_words(Relation::Above, index, Value::Constant(span as i64)), otherwise);
            let first = self.out.targets.len();
            self.out.targets.resize(first + span as usize + 1, otherwise);
            cases
                .iter()
                .for_each(|&(case, label)| self.out.targets[first + case.abs_diff(lowest) as usize] = label);
            return self.emit(Kind::Table { first: first as u32, count: span as u32 + 1 }, &[index]);
        }
        let ((lower, upper), upper_label) = (cases.split_at(cases.len() / 2), self.out.label());
        self.branch(
            Test::of_words(Relation::GreaterOrEqual, value, Value::Constant(upper[0].0)),
            upper_label,
        );
        self.dispatch(value, lower, otherwise);
        self.emit(Kind::Label(upper_label), &[]);
        self.dispatch(value, upper, otherwise);
    }
}
