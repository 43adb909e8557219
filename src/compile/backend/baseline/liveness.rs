//! Finds how long each variable lives, and gives a home to those that outlive a block.
//!
//! Most variables are defined once and used up before the next label. Counting their uses is all the liveness
//! that they need. Any other is taken to live throughout the function: the busiest get the registers that
//! calls preserve, and the rest a slot in the frame.

use std::cmp::Reverse;

use super::ops::{Function, Kind, Register, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Home {
    /// It has none, since it lives within one block.
    Passing,
    Register(Register),
    /// Every definition is stored there at once, so a register only ever caches it.
    Slot(u32),
}

#[derive(Clone, Copy)]
pub(super) struct Life {
    pub home: Home,
    pub uses: u32,
    /// How often it is read or written, with more weight within loops.
    weight: u32,
    /// The number of the block that it was first seen in, or 0.
    block: u32,
    outlives_block: bool,
}

/// Saving and restoring a register costs about as much as this many accesses of a slot.
const COST_OF_A_REGISTER: u32 = 3;

#[derive(Default)]
pub(super) struct Liveness {
    /// By variable.
    pub lives: Vec<Life>,
    pub slots: u32,
    /// How many of the preserved registers are homes.
    pub registers: usize,
}

impl Liveness {
    pub fn analyze(&mut self, function: &Function, preserved: &[Register]) {
        let unseen =
            Life { home: Home::Passing, uses: 0, weight: 0, block: 0, outlives_block: function.calls_setjmp };
        self.lives.clear();
        self.lives.resize(function.variables.len(), unseen);
        // The last operation of each loop that the current one is in.
        let (mut block, mut weight, mut loops) = (1, 1, Vec::new());
        for (position, op) in (0..).zip(&function.ops) {
            if let Kind::Label(label) = op.kind {
                loops.push(function.labels[label as usize].loop_end);
                loops.retain(|&end| end > position);
                (block, weight) = (block + 1, 1 << (3 * loops.len().min(4)));
            }
            let mut visit = |variable: u32, is_definition: bool| {
                let life = &mut self.lives[variable as usize];
                life.outlives_block |= life.block != if is_definition { 0 } else { block };
                life.block = block;
                life.uses += u32::from(!is_definition);
                life.weight = life.weight.saturating_add(weight);
            };
            for operand in function.operands(op) {
                if let Value::Variable(variable, _) = *operand {
                    visit(variable, matches!(op.kind, Kind::Receive { .. }));
                }
            }
            op.result.into_iter().for_each(|result| visit(result, true));
        }

        // After `longjmp`, a preserved register has the value that it had at `setjmp`.
        let may_keep = |(variable, life): &(usize, &Life)| {
            life.outlives_block && life.weight > COST_OF_A_REGISTER && !function.variables[*variable].is_float
        };
        let candidates = self.lives.iter().enumerate().filter(may_keep).filter(|_| !function.calls_setjmp);
        let mut busiest = Vec::from_iter(candidates.map(|(variable, life)| (Reverse(life.weight), variable)));
        self.registers = busiest.len().min(preserved.len());
        if busiest.len() > preserved.len() {
            busiest.select_nth_unstable(preserved.len());
        }
        for ((_, variable), &register) in busiest.into_iter().zip(preserved) {
            self.lives[variable].home = Home::Register(register);
        }
        self.slots = 0;
        for life in self.lives.iter_mut().filter(|life| life.outlives_block && life.home == Home::Passing) {
            life.home = Home::Slot(self.slots);
            self.slots += 1;
        }
    }
}
