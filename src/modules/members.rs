//! Chooses the members of static archives that a module needs.
//!
//! As in lld, the order of archives only matters when two define the same name.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::mem;
use std::sync::Arc;

use super::imports::Importer;
use super::inputs::Compiled;
use super::namespace::StaticLibrary;
use crate::base::error::Result;
use crate::base::platform::Platform;
use crate::read::{Archive, ObjectSymbols};
use crate::runtime::{self, companions};

/// On Linux, code with this section does not refer to the profile runtime. clang's driver passes `-u` for it.
pub(super) const PROFILE_COUNTERS: &str = "__llvm_prf_cnts";
pub(super) const PROFILE_RUNTIME: &[u8] = b"__llvm_profile_runtime";

/// An archive's position among all that are searched, and a member's position in it.
pub(super) type MemberId = (usize, usize);

/// The archives that one module may take members from.
pub(super) struct Archives<'a> {
    /// Those among its inputs.
    pub own: &'a [Archive<'a>],
    pub loaded: Vec<Arc<StaticLibrary>>,
}

impl Archives<'_> {
    pub fn get(&self, position: usize) -> &Archive<'_> {
        self.own.get(position).unwrap_or_else(|| &self.loaded[position - self.own.len()].archive)
    }

    /// The members that may define a name, the best first. None do if the name comes from elsewhere.
    pub fn definers(&self, name: &[u8], importer: &mut Importer<'_>) -> Result<Vec<MemberId>> {
        let mut found = Vec::new();
        for position in 0..self.own.len() + self.loaded.len() {
            let archive = self.get(position);
            let mut members = BTreeSet::from_iter(archive.definers(name).iter().chain(&archive.unindexed));
            let loaded = position.checked_sub(self.own.len()).map(|index| &self.loaded[index]);
            if !members.is_empty() && loaded.is_some_and(|loaded| importer.has_before(name, loaded)) {
                members.clear();
            }
            found.extend(members.into_iter().map(|&member| (position, member)));
        }
        // An archive's `atexit` or `__emutls_get_address` would know nothing of modules. MSVC's `operator new`
        // is a companion too, but is there to be replaced.
        let is_ours =
            || runtime::function(name).is_some() || companions::source(name).is_some() && name[0] != b'?';
        if !found.is_empty() && (is_ours() || importer.user_defines(name)?) {
            found.clear();
        }
        Ok(found)
    }
}

/// The state of a link's names, as objects are added to it.
pub(super) struct Selection {
    platform: Platform,
    defined: HashSet<Box<[u8]>>,
    /// The names that have yet to be looked for.
    wanted: Vec<Box<[u8]>>,
    seen: HashSet<Box<[u8]>>,
}

fn symbols_of(compiled: &Compiled<'_>, platform: Platform) -> ObjectSymbols {
    let mut all = ObjectSymbols::default();
    for ObjectSymbols { defined, needed } in
        compiled.objects.iter().map(|it| ObjectSymbols::read(it, platform))
    {
        all.defined.extend(defined);
        all.needed.extend(needed);
    }
    all
}

impl Selection {
    /// `roots` are wanted though no input uses them.
    pub fn new(platform: Platform, inputs: &[Compiled<'_>], roots: Vec<Box<[u8]>>) -> Self {
        let mut selection = Self { platform, defined: HashSet::new(), wanted: roots, seen: HashSet::new() };
        inputs.iter().for_each(|input| selection.add(symbols_of(input, platform), input));
        selection
    }

    fn add(&mut self, symbols: ObjectSymbols, input: &Compiled<'_>) {
        self.defined.extend(symbols.defined);
        self.wanted.extend(symbols.needed.into_iter().filter(|name| self.seen.insert(name.clone())));
        if input.has_profile_counters() {
            self.wanted.push(PROFILE_RUNTIME.into());
        }
    }

    /// Gives the members that are needed, and those that they need in turn. `compile` is given as many as
    /// are known to be worth it at once.
    pub fn run<'a>(
        mut self,
        archives: &Archives<'_>,
        importer: &mut Importer<'_>,
        mut compile: impl FnMut(&[MemberId]) -> Result<Vec<Result<Compiled<'a>>>>,
    ) -> Result<Vec<Compiled<'a>>> {
        // `None` once the member has been chosen.
        let mut compiled: HashMap<MemberId, Option<Result<(ObjectSymbols, Compiled<'a>)>>> = HashMap::new();
        let (mut chosen, platform) = (Vec::new(), self.platform);
        let mut prepare = |members: BTreeSet<MemberId>, compiled: &mut HashMap<_, _>| -> Result<()> {
            let new = Vec::from_iter(members.into_iter().filter(|member| !compiled.contains_key(member)));
            for (member, outcome) in new.iter().zip(compile(&new)?) {
                compiled.insert(*member, Some(outcome.map(|input| (symbols_of(&input, platform), input))));
            }
            Ok(())
        };
        while !self.wanted.is_empty() {
            let mut searches = Vec::new();
            for name in mem::take(&mut self.wanted).into_iter().filter(|name| !self.defined.contains(name)) {
                searches.push((archives.definers(&name, importer)?, name));
            }
            prepare(
                searches.iter().filter_map(|(members, _)| members.first().copied()).collect(),
                &mut compiled,
            )?;
            for (members, name) in searches {
                for member @ (archive, number) in members {
                    if self.defined.contains(&name) {
                        break;
                    }
                    prepare([member].into(), &mut compiled)?;
                    // An index lists bitcode's inline functions too, which the optimiser may have dropped.
                    let is_needed = |outcome: &mut Result<(ObjectSymbols, _)>| match outcome {
                        Ok((symbols, _)) => symbols.defined.contains(&name),
                        Err(_) => !archives.get(archive).unindexed.contains(&number),
                    };
                    if let Some(outcome) = compiled.get_mut(&member).and_then(|slot| slot.take_if(is_needed))
                    {
                        let (symbols, input) = outcome?;
                        self.add(symbols, &input);
                        chosen.push((member, input));
                    }
                }
            }
        }
        // Constructors run in the order of the members, which should not depend on that of the search.
        chosen.sort_by_key(|(member, _)| *member);
        Ok(chosen.into_iter().map(|(_, input)| input).collect())
    }
}
