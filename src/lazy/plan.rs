//! Which of a module's globals go into the next part. Pure policy.

use std::collections::BTreeMap;

use crate::ffi::excerpt::Role;
use crate::ffi::partition::Node;

/// A function of an earlier part that has at most this many instructions may still be inlined.
const SMALL: u32 = 100;

/// Tracks what has been compiled.
pub(super) struct Planner {
    /// The role in which each node was compiled. No copy for inlining may refer to a private one.
    compiled: Vec<Option<Role>>,
    /// How many references each node has from nodes that are not compiled yet.
    awaited: Vec<u32>,
}

impl Planner {
    pub fn new(nodes: &[Node]) -> Self {
        let mut awaited = vec![0; nodes.len()];
        nodes.iter().flat_map(|node| &node.references).for_each(|&place| awaited[place as usize] += 1);
        Self { compiled: vec![None; nodes.len()], awaited }
    }

    pub fn is_done(&self, place: usize) -> bool {
        self.compiled[place].is_some()
    }

    fn can_borrow(&self, node: &Node) -> bool {
        node.traits.has_fixed_content
            && node.traits.instructions <= SMALL
            && !node.references.iter().any(|&place| self.compiled[place as usize] == Some(Role::Private))
    }

    /// All that `roots` reach and that is not compiled yet, and what that may inline.
    pub fn part(&self, nodes: &[Node], roots: &[usize]) -> Vec<(usize, Role)> {
        let (mut roles, mut next) = (BTreeMap::new(), roots.to_vec());
        // References from this part, which need no export.
        let mut own = BTreeMap::<usize, u32>::new();
        while let Some(place) = next.pop() {
            let Node { references, traits, .. } = &nodes[place];
            let role = match (traits.is_import, self.is_done(place)) {
                (false, false) => Role::Exported,
                (true, _) if traits.has_fixed_content => Role::Borrowed,
                (_, true) if self.can_borrow(&nodes[place]) => Role::Borrowed,
                _ => continue,
            };
            if roles.insert(place, role).is_none() {
                next.extend(references.iter().map(|&place| place as usize));
                if role == Role::Exported {
                    references.iter().for_each(|&place| *own.entry(place as usize).or_default() += 1);
                }
            }
        }
        let is_private = |place: usize| {
            let traits = nodes[place].traits;
            traits.is_local && !traits.is_loader_data && own.get(&place) == Some(&self.awaited[place])
        };
        let mut part: Vec<(usize, Role)> = roles.into_iter().collect();
        part.iter_mut()
            .filter(|(place, role)| *role == Role::Exported && is_private(*place))
            .for_each(|(_, role)| *role = Role::Private);
        part
    }

    pub fn finish(&mut self, nodes: &[Node], part: &[(usize, Role)]) {
        for &(place, role) in part.iter().filter(|(_, role)| *role != Role::Borrowed) {
            self.compiled[place] = Some(role);
            nodes[place].references.iter().for_each(|&referenced| self.awaited[referenced as usize] -= 1);
        }
    }
}
