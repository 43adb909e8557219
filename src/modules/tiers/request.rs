//! Optimises a module's functions because the user asks, on the user's thread.

use std::collections::BTreeSet;

use super::TieredInput;
use crate::base::error::Result;
use crate::compile::{shard_count, symbol_of};
use crate::modules::LoadedModule;
use crate::sys::sync::ThreadBudget;

impl LoadedModule {
    /// Optimises these exports and all of the module that they can reach. `None` means every function.
    pub fn optimize(&self, exports: Option<Vec<Box<[u8]>>>) -> Result<()> {
        let inputs = self.tiered_inputs();
        let outlines = inputs.iter().map(|input| input.outline()).collect::<Result<Vec<_>>>()?;
        let all =
            |number: usize| (0..if exports.is_none() { outlines[number].nodes.len() } else { 0 }).collect();
        let mut reached: Vec<BTreeSet<usize>> = (0..inputs.len()).map(all).collect();
        let mut symbols = exports.clone().unwrap_or_default();
        while let Some(symbol) = symbols.pop() {
            for (outline, reached) in outlines.iter().zip(&mut reached) {
                let mut next = Vec::from_iter(outline.node_of(&symbol));
                while let Some(index) = next.pop() {
                    let node = &outline.nodes[index];
                    if reached.insert(index) {
                        next.extend(node.references.iter().map(|&index| index as usize));
                        // Another input may have the definition, or the one that won.
                        if !node.traits.is_local && inputs.len() > 1 {
                            symbols.push(symbol_of(self.engine.toolchain.linker.platform, node));
                        }
                    }
                }
            }
        }

        let threads = self.engine.threads;
        let mut parts: Vec<(&TieredInput, Vec<usize>)> = Vec::new();
        for ((input, outline), reached) in inputs.iter().zip(&outlines).zip(reached) {
            let functions = input.still_quick(outline, reached);
            let size = |index: usize| outline.nodes[index].traits.instructions as usize;
            let total: usize = functions.iter().map(|&index| size(index)).sum();
            let (share, mut left) = (total.div_ceil(shard_count(total, threads)), 0);
            for function in functions {
                if left == 0 {
                    parts.push((input, Vec::new()));
                    left = share;
                }
                left = left.saturating_sub(size(function));
                parts.last_mut().into_iter().for_each(|(_, part)| part.push(function));
            }
        }
        ThreadBudget::new(threads).map(&parts, |(input, functions)| input.optimize(functions)).map(drop)
    }

    /// Returns once every function that is hot now has been optimised, or has failed to be.
    pub fn wait_for_optimizer(&self) -> Result<()> {
        self.tiered_inputs().iter().for_each(|input| input.finish_hot());
        self.tiered_inputs().iter().try_for_each(|input| input.take_failure())
    }
}
