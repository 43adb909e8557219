//! What the two tiers compile: a whole module quickly, and then its hot functions with what they may inline.
//!
//! Both start from the same IR and prepare it alike, so a global has the same index in the quick code's
//! table as in the outline that the hot functions are cut from.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use super::job::{Options, Stage};
use crate::ffi::context::Module;
use crate::ffi::excerpt::Role;
use crate::ffi::partition::GlobalNode;
use crate::prepare;

/// The most unoptimised instructions on a chain of callees that LLVM's inliner is likely to take. Each body
/// goes through the passes, inlined or not.
const LARGEST_CHAIN: u32 = 300;
/// How many instructions of callees a function gets, beyond as many as it has itself.
const CALLEE_BUDGET: u32 = 500;
/// A constant that refers to more globals than this is a dispatch table, and not worth following.
const LARGEST_TABLE: usize = 8;

/// A module that is being compiled as quick code.
pub(super) struct QuickTier {
    /// The options to compile it with.
    pub options: Options,
    input: u32,
    nodes: Vec<Box<[u8]>>,
}

impl QuickTier {
    /// Takes a prepared module before its passes. `None` if it is to be optimised at once.
    pub fn begin(module: &mut Module<'_>, options: &Options) -> Option<Self> {
        let Stage::Quick { input } = options.stage else { return None };
        prepare::can_be_tiered(module).then(|| {
            module.share_labels();
            module.promote_unlisted(input);
            let nodes = module.globals().map(|global| global.name().into()).collect();
            Self { options: Options { level: 0, passes: None, ..options.clone() }, input, nodes }
        })
    }

    /// This follows the passes, so that it keeps no `alwaysinline` function that they would remove.
    pub fn finish(&self, module: &mut Module<'_>) {
        module.instrument(&self.nodes, self.input);
    }
}

/// The members of a part that optimises `functions`. They depend on nothing else, such as which callees
/// have run, so the cache finds the part again.
pub(crate) fn hot_part(nodes: &[GlobalNode], functions: &[usize]) -> Vec<(usize, Role)> {
    let mut members: BTreeMap<usize, Role> = functions.iter().map(|&index| (index, Role::Exported)).collect();
    for &function in functions {
        let mut budget = CALLEE_BUDGET + nodes[function].traits.instructions;
        let mut next = VecDeque::from([(function, LARGEST_CHAIN)]);
        while let Some((user, room)) = next.pop_front() {
            let mut used = Vec::from_iter(nodes[user].references.iter().map(|&index| index as usize));
            used.sort_by_key(|&index| nodes[index].traits.instructions);
            for index in used {
                let GlobalNode { traits, references, .. } = &nodes[index];
                // A function's own tables of labels refer to it alone, and it refers back to them.
                let role = if traits.holds_labels && references.iter().all(|&other| other as usize == user) {
                    Role::Private
                } else if traits.has_fixed_content
                    && (traits.is_always_inline || traits.instructions <= room.min(budget))
                {
                    Role::InlineOnly
                } else {
                    continue;
                };
                if let Entry::Vacant(member) = members.entry(index) {
                    member.insert(role);
                    budget = budget.saturating_sub(traits.instructions);
                    next.extend(
                        (traits.is_function || references.len() <= LARGEST_TABLE)
                            .then_some((index, room.saturating_sub(traits.instructions))),
                    );
                }
            }
        }
    }
    members.into_iter().collect()
}
