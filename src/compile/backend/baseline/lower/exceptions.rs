//! `invoke` and `landingpad`, with the actions of Itanium's tables.

use gimli::leb128::write::Leb128;

use super::{Lowered, Lowering};
use crate::compile::backend::baseline::ops::{Kind, Site, Value};
use crate::ffi::decoded::{Operand, OperandKind, Reason, flag};

impl Lowering<'_, '_> {
    /// The selector that a landing pad gets for a type, or for null.
    pub(super) fn type_number(&mut self, ty: &Operand) -> Lowered<i64> {
        let pointer = match (ty.kind, ty.integer) {
            (OperandKind::Integer, 0) => None,
            (OperandKind::Global, 0) if !self.symbols.globals[ty.index as usize].is_thread_local => {
                Some(self.symbols.pointer_to(ty.index))
            }
            _ => return Err(Reason::Exceptions),
        };
        let types = &mut self.out.caught_types;
        if !types.contains(&pointer) {
            types.push(pointer);
        }
        Ok(1 + types.iter().take_while(|&&known| known != pointer).count() as i64)
    }

    /// Makes a pad's variables and its chain of actions, when an `invoke` first leads to it.
    fn prepare_pad(&mut self, pad: u32) -> Lowered<Site> {
        let instruction = &self.body.instructions(pad)[0];
        let (results, clauses) = self.body.parts(instruction);
        if results.len() != 2 || results.iter().any(|result| result.has(flag::FLOAT | flag::LOW_HALF)) {
            return Err(Reason::Exceptions);
        }
        for result in results {
            let variable = self.out.variable(false);
            self.define(result, Value::Variable(variable, 0));
        }
        if clauses.is_empty() {
            return Ok(Site { pad, action: 0 });
        }
        let mut filters = Vec::new();
        for clause in clauses {
            // The only list of allowed types is the empty one, which has the first negative number.
            filters.push(if clause.integer == -1 { -1 } else { self.type_number(clause)? });
        }
        filters.extend(instruction.flag.then_some(0));
        let action = self.out.actions.len() as u32 + 1;
        for (position, &filter) in filters.iter().enumerate() {
            self.out.actions.extend(Leb128::signed(filter).bytes());
            // The distance to the next action, which follows at once.
            self.out.actions.push(u8::from(position + 1 < filters.len()));
        }
        Ok(Site { pad, action })
    }

    /// Adds the call site of an `invoke` that unwinds to the block `pad`, and gives its index.
    pub(super) fn site(&mut self, pad: u32) -> Lowered<u32> {
        let site = self.scratch.flow.sites.get(&pad).copied().map_or_else(|| self.prepare_pad(pad), Ok)?;
        self.scratch.flow.sites.insert(pad, site);
        let pad = self.edge(pad, true);
        self.out.sites.push(Site { pad, ..site });
        Ok(self.out.sites.len() as u32 - 1)
    }

    pub(super) fn receive_exception(&mut self, pad: u32) -> Lowered {
        let (results, _) = self.body.parts(&self.body.instructions(pad)[0]);
        let registers = self.out.registers.len() as u32;
        self.out.registers.extend(self.convention.exception.ok_or(Reason::Exceptions)?);
        let variables = [0, 1].map(|part| self.scratch.values[results[part].index as usize]);
        self.emit(Kind::Receive { registers }, &variables);
        Ok(())
    }
}
