//! Divides a module's globals among shards of about the same cost, so that inlining survives.
//!
//! A small function that is only called is copied into each shard that calls it, as an internal one. Any
//! other definition has one home, and a shard that may inline it gets an `available_externally` copy.

use std::collections::BTreeMap;

use crate::ffi::excerpt::Role;
use crate::ffi::partition::GlobalNode;

/// The most unoptimised instructions that a function may have, with those of the copies that it calls,
/// for it to be copied.
const LARGEST_COPY: u32 = 300;

struct Planner<'a> {
    nodes: &'a [GlobalNode],
    /// The definitions that the module's roots reach, each after those that it refers to, but for cycles.
    reachable: Vec<usize>,
    is_copied: Vec<bool>,
    /// A definition's instructions, with those of the copies that it calls.
    cost: Vec<u32>,
    /// Union-find over the definitions that share a home.
    parent: Vec<usize>,
    home: Vec<Option<usize>>,
}

fn is_root(node: &GlobalNode) -> bool {
    let traits = node.traits;
    !traits.is_import && (traits.is_loader_data || !(traits.is_local || traits.is_discardable))
}

fn references(node: &GlobalNode) -> impl Iterator<Item = usize> {
    node.references.iter().map(|&index| index as usize)
}

impl<'a> Planner<'a> {
    /// Walks the graph depth first, and decides which functions are copied.
    fn new(nodes: &'a [GlobalNode]) -> Self {
        let count = nodes.len();
        let (mut is_copied, mut cost, mut reachable) = (vec![false; count], vec![0; count], Vec::new());
        let (mut is_seen, mut is_on_cycle) = (vec![false; count], vec![false; count]);
        for root in (0..count).filter(|&index| is_root(&nodes[index])) {
            let mut path = Vec::new();
            if !std::mem::replace(&mut is_seen[root], true) {
                path.push((root, references(&nodes[root])));
            }
            while let Some((index, rest)) = path.last_mut() {
                let index = *index;
                match rest.next() {
                    // The mark only counts if the node is still on the path.
                    Some(next) if is_seen[next] => is_on_cycle[next] = true,
                    Some(next) => {
                        is_seen[next] = true;
                        path.push((next, references(&nodes[next])));
                    }
                    None => {
                        path.pop();
                        let traits = nodes[index].traits;
                        let callees = references(&nodes[index]).filter(|&callee| is_copied[callee]);
                        cost[index] =
                            callees.map(|callee| cost[callee]).fold(traits.instructions, u32::saturating_add);
                        is_copied[index] = (traits.is_local || traits.is_discardable)
                            && traits.is_only_called
                            && traits.has_fixed_content
                            && (traits.is_always_inline
                                || cost[index] <= LARGEST_COPY && !is_on_cycle[index]);
                        reachable.extend((!traits.is_import).then_some(index));
                    }
                }
            }
        }
        Self { nodes, reachable, is_copied, cost, parent: (0..count).collect(), home: vec![None; count] }
    }

    fn group(&mut self, mut index: usize) -> usize {
        while self.parent[index] != index {
            self.parent[index] = self.parent[self.parent[index]];
            index = self.parent[index];
        }
        index
    }

    /// Gives two definitions one home, unless their groups would together cost more than `limit`.
    fn join(&mut self, one: usize, other: usize, limit: u32) {
        let (one, other) = (self.group(one), self.group(other));
        let (first, second) = (one.min(other), one.max(other));
        let cost = self.cost[first].saturating_add(self.cost[second]);
        if first != second && cost <= limit {
            (self.parent[second], self.cost[first]) = (first, cost);
        }
    }

    /// Cuts the functions, in the module's order, into runs of about the same cost. That order keeps the
    /// functions of a source file together, and they call each other most.
    fn choose_homes(&mut self, shards: usize) {
        let nodes = self.nodes;
        let mut housed =
            Vec::from_iter(self.reachable.iter().copied().filter(|&index| !self.is_copied[index]));
        housed.sort_unstable();
        let total: u64 = housed.iter().map(|&index| u64::from(self.cost[index])).sum();
        let mut users = vec![Vec::new(); nodes.len()];
        for &user in &self.reachable {
            references(&nodes[user]).filter(|&index| index != user).for_each(|index| users[index].push(user));
        }
        let mut is_grouped = vec![false; nodes.len()];
        let first_for_loader = housed.iter().copied().find(|&index| nodes[index].traits.is_loader_data);
        for &index in &housed {
            let traits = nodes[index].traits;
            // The loader's data keeps its order within a section by being in one object.
            let tied =
                references(&nodes[index]).filter(|&other| traits.is_tied && !nodes[other].traits.is_import);
            for other in tied.chain(first_for_loader.filter(|_| traits.is_loader_data)) {
                self.join(index, other, u32::MAX);
                (is_grouped[index], is_grouped[other]) = (true, true);
            }
        }
        // LLVM inlines an internal function of almost any size into its only caller.
        let largest_group = u32::try_from(total / (4 * shards as u64)).unwrap_or(u32::MAX);
        for &index in &housed {
            let traits = nodes[index].traits;
            if let ([caller], true) = (&users[index][..], traits.is_local && traits.is_only_called)
                && !self.is_copied[*caller]
            {
                self.join(index, *caller, largest_group);
            }
        }
        let mut spent = 0;
        for index in housed.into_iter().filter(|&index| nodes[index].traits.is_function || is_grouped[index])
        {
            let first = self.group(index);
            self.home[index] = self.home[first].or_else(|| {
                let middle = spent + u64::from(self.cost[index]) / 2;
                spent += u64::from(self.cost[index]);
                Some((shards - 1).min((middle * shards as u64 / total.max(1)) as usize))
            });
        }
    }

    /// The members of a shard. It becomes the home of each variable that it is the first to use.
    fn members(&mut self, shard: usize, is_last: bool) -> BTreeMap<usize, Role> {
        let nodes = self.nodes;
        let starts_here =
            |index: usize| self.home[index].map_or(is_last && is_root(&nodes[index]), |home| home == shard);
        // With each node comes whether only a copy for inlining has referred to it.
        let mut next =
            Vec::from_iter((0..nodes.len()).filter(|&index| starts_here(index)).map(|index| (index, false)));
        let mut members = BTreeMap::new();
        while let Some((index, is_remote)) = next.pop() {
            let traits = nodes[index].traits;
            let is_worth_a_copy = traits.is_import
                || traits.is_always_inline
                || !is_remote && traits.instructions <= LARGEST_COPY;
            let role = if self.is_copied[index] {
                Role::Private
            } else if !traits.is_import && *self.home[index].get_or_insert(shard) == shard {
                Role::Exported
            } else if traits.has_fixed_content && is_worth_a_copy {
                Role::InlineOnly
            } else {
                continue;
            };
            if members.insert(index, role).is_none() {
                let is_remote = role == Role::InlineOnly || !traits.is_function;
                next.extend(references(&nodes[index]).map(|index| (index, is_remote)));
            }
        }
        members
    }
}

/// The members of at most `shards` shards. `None` if the module must stay whole.
pub(super) fn plan(nodes: &[GlobalNode], shards: usize) -> Option<Vec<Vec<(usize, Role)>>> {
    let mut planner = Planner::new(nodes);
    if shards < 2 || nodes.iter().any(|node| node.traits.is_pinned) {
        return None;
    }
    planner.choose_homes(shards);
    let mut planned = Vec::from_iter((0..shards).map(|shard| planner.members(shard, shard + 1 == shards)));
    let mut is_used_elsewhere = vec![false; nodes.len()];
    for (shard, members) in planned.iter().enumerate() {
        for index in members.keys().flat_map(|&member| references(&nodes[member])) {
            is_used_elsewhere[index] |= planner.home[index] != Some(shard);
        }
    }
    for (&index, role) in planned.iter_mut().flatten() {
        if *role == Role::Exported && nodes[index].traits.is_local && !is_used_elsewhere[index] {
            *role = Role::Private;
        }
    }
    planned.retain(|members| !members.is_empty());
    (planned.len() > 1).then(|| planned.into_iter().map(Vec::from_iter).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ffi::partition::GlobalTraits;

    fn random_graph(random: &mut fastrand::Rng) -> Vec<GlobalNode> {
        let count = random.u32(2..60);
        let mut nodes = Vec::from_iter((0..count).map(|_| {
            let (is_function, is_import) = (random.u8(..4) > 0, random.u8(..8) == 0);
            let traits = GlobalTraits {
                instructions: if is_function && !is_import { random.u32(1..500) } else { 0 },
                is_function,
                is_import,
                is_local: !is_import && random.u8(..4) > 0,
                is_only_called: is_function && random.bool(),
                has_fixed_content: !is_import && random.u8(..4) > 0,
                is_loader_data: !is_function && !is_import && random.u8(..6) == 0,
                is_tied: !is_function && !is_import && random.u8(..6) == 0,
                ..GlobalTraits::default()
            };
            let references = (0..if is_import { 0 } else { random.usize(..4) }).map(|_| random.u32(..count));
            GlobalNode { name: Box::default(), references: references.collect(), traits }
        }));
        for index in 0..nodes.len() {
            if nodes[index].traits.is_tied {
                nodes[index].traits.has_fixed_content = false;
                let targets = nodes[index].references.clone();
                targets.iter().for_each(|&target| nodes[target as usize].traits.is_only_called = false);
            }
        }
        nodes
    }

    #[test]
    fn every_reference_finds_its_one_definition() {
        let (mut random, mut divided) = (fastrand::Rng::with_seed(15), 0);
        for _ in 0..3000 {
            let nodes = random_graph(&mut random);
            let Some(shards) = plan(&nodes, random.usize(2..6)) else { continue };
            divided += 1;
            let role = |shard: &[(usize, Role)], index| {
                shard.iter().find(|member| member.0 == index).map(|member| member.1)
            };
            let count =
                |index, wanted| shards.iter().filter(|shard| role(shard, index) == Some(wanted)).count();
            for (index, GlobalNode { traits, .. }) in nodes.iter().enumerate() {
                let (exported, private) = (count(index, Role::Exported), count(index, Role::Private));
                assert!(exported + private <= 1 || exported == 0 && traits.is_only_called, "defined twice");
                assert!(!is_root(&nodes[index]) || exported + private == 1, "a root is lost");
                assert!(traits.is_local || private == 0, "an export is hidden");
            }
            for shard in &shards {
                let is_here = |index| role(shard, index).is_some_and(|role| role != Role::InlineOnly);
                for &(user, _) in shard {
                    for index in references(&nodes[user]).filter(|&index| !nodes[index].traits.is_import) {
                        assert!(
                            is_here(index)
                                || !nodes[user].traits.is_tied && count(index, Role::Exported) == 1
                        );
                    }
                }
            }
        }
        assert!(divided > 2000, "only {divided} graphs were divided");
    }
}
