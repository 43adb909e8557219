//! Decides which of a lazy module's globals go into the next part.

use std::collections::BTreeMap;

use crate::ffi::excerpt::Role;
use crate::ffi::partition::GlobalNode;

/// A function of an earlier part that has at most this many instructions may still be inlined.
const SMALL: u32 = 100;

/// Tracks which nodes of a module's outline have been compiled.
pub(super) struct Planner {
    /// The role in which each node was compiled. No copy for inlining may refer to a private one.
    compiled: Vec<Option<Role>>,
    /// How many references each node has from nodes that are not compiled yet.
    uncompiled_users: Vec<u32>,
}

impl Planner {
    pub fn new(nodes: &[GlobalNode]) -> Self {
        let mut uncompiled_users = vec![0; nodes.len()];
        nodes
            .iter()
            .flat_map(|node| &node.references)
            .for_each(|&index| uncompiled_users[index as usize] += 1);
        Self { compiled: vec![None; nodes.len()], uncompiled_users }
    }

    pub fn is_compiled(&self, index: usize) -> bool {
        self.compiled[index].is_some()
    }

    fn can_inline(&self, node: &GlobalNode) -> bool {
        node.traits.has_fixed_content
            && node.traits.instructions <= SMALL
            && !node.references.iter().any(|&index| self.compiled[index as usize] == Some(Role::Private))
    }

    /// All that `roots` reach and that is not compiled yet, and what that may inline.
    pub fn part(&self, nodes: &[GlobalNode], roots: &[usize]) -> Vec<(usize, Role)> {
        let (mut roles, mut next) = (BTreeMap::new(), roots.to_vec());
        // How many references each node has from this part. One with no others need not be exported.
        let mut own = BTreeMap::<usize, u32>::new();
        while let Some(index) = next.pop() {
            let GlobalNode { references, traits, .. } = &nodes[index];
            let role = match (traits.is_import, self.is_compiled(index)) {
                (false, false) => Role::Exported,
                (true, _) if traits.has_fixed_content => Role::InlineOnly,
                (_, true) if self.can_inline(&nodes[index]) => Role::InlineOnly,
                _ => continue,
            };
            if roles.insert(index, role).is_none() {
                next.extend(references.iter().map(|&index| index as usize));
                if role == Role::Exported {
                    references.iter().for_each(|&index| *own.entry(index as usize).or_default() += 1);
                }
            }
        }
        let is_private = |index: usize| {
            let traits = nodes[index].traits;
            traits.is_local
                && !traits.is_loader_data
                && own.get(&index) == Some(&self.uncompiled_users[index])
        };
        let mut part: Vec<(usize, Role)> = roles.into_iter().collect();
        part.iter_mut()
            .filter(|(index, role)| *role == Role::Exported && is_private(*index))
            .for_each(|(_, role)| *role = Role::Private);
        part
    }

    /// Whether another part has defined one of this part's definitions since this one was planned.
    pub fn is_outdated(&self, part: &[(usize, Role)]) -> bool {
        part.iter().any(|&(index, role)| role != Role::InlineOnly && self.is_compiled(index))
    }

    /// Records that a part, which is not outdated, has been linked.
    pub fn finish(&mut self, nodes: &[GlobalNode], part: &[(usize, Role)]) {
        for &(index, role) in part.iter().filter(|(_, role)| *role != Role::InlineOnly) {
            self.compiled[index] = Some(role);
            nodes[index]
                .references
                .iter()
                .for_each(|&referenced| self.uncompiled_users[referenced as usize] -= 1);
        }
    }
}
