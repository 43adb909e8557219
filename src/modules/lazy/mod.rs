//! A module whose functions are compiled when they are looked up.
//!
//! A lookup compiles all that the name can reach, as one more part. No call ever enters the
//! compiler, so none can fail.
//!
//! A part is planned under the module's lock, and compiled and linked outside it. If another thread
//! has meanwhile linked one of the same definitions, the part is thrown away and planned again.

mod bind;
mod in_flight;
mod parts;
mod plan;
mod request;

use std::collections::{HashMap, HashSet};
use std::iter;
use std::ops::Range;
use std::sync::Arc;

use self::bind::{bind_reachable, is_reserved};
use self::parts::LinkedParts;
use self::request::{CompiledPart, Pending, Progress, Request};
pub(super) use self::request::{addresses, compile_all, uncompiled};
use super::imports::{Binding, Bindings, ImportSources, Importer, Origin};
use super::loaded::{Code, Contents};
use super::warnings::Warning;
use super::work::Work;
use super::{Engine, Export, LoadedModule, Recipe};
use crate::base::error::{Error, Result};
use crate::compile::{Options, Outline, Outlined, Part, Phase, Stopwatch, symbol_of};
use crate::ffi::excerpt::Role;
use crate::link::Startup;
use crate::runtime::handlers::Owner;
use crate::runtime::operators::Form;
use crate::sys::sync::Lock;

/// The nodes of a part, by their index in the outline.
type Members = Vec<(usize, Role)>;

pub(super) struct LazyCode {
    pub outline: Arc<Outline>,
    options: Options,
    /// The index of each definition among the outline's nodes, by its symbol. A weak one that gave way
    /// is among the `bindings` instead.
    node_index: HashMap<Box<[u8]>, usize>,
    /// What was bound when the module was added.
    pub bindings: Bindings,
    /// The forms of `operator new` and `delete` that were then found to need a companion.
    operator_companions: Vec<Form>,
    /// For the names that only a compiled part shows to be needed.
    sources: ImportSources,
    /// The imports that have bodies, which are among those names. `None` if assembly may name any other.
    declared_late: Option<HashSet<Box<[u8]>>>,
    owner: Arc<Owner>,
    linked: Lock<LinkedParts>,
}

impl LazyCode {
    /// Binds the module's imports, and compiles what its start-up needs.
    pub fn load(
        engine: &Engine,
        name: &str,
        outlined: Outlined,
        recipe: &Recipe,
        importer: &mut Importer<'_>,
    ) -> Result<Contents> {
        let Outlined { outline, interface, timings } = outlined;
        let (platform, nodes) = (engine.toolchain.linker.platform, &outline.nodes);
        let operator_companions = bind_reachable(name, nodes, platform, importer)
            .map_err(|error| importer.scope(&[(name, &interface)]).explain(error))
            .map_err(|error| engine.blame_libraries(error, || interface.requests.libraries.clone()))?;
        let noted = Vec::from_iter(Warning::unenforced_type_checks(name, &interface));
        let mut contracts: HashMap<_, _> =
            interface.exports.into_iter().map(|entry| (entry.name, entry.contract)).collect();
        let (mut node_index, mut exports) = (HashMap::new(), Vec::new());
        for (index, node) in
            nodes.iter().enumerate().filter(|(_, node)| !node.traits.is_import && !is_reserved(node))
        {
            let name = symbol_of(platform, node);
            let contract = contracts.remove(&name);
            if outline.shareable.binary_search(&index).is_ok()
                && let Some(binding) = importer.bind_weak(&name, &interface.requests.inline_variables)?
            {
                exports.push(Export::shared(name, &binding, contract)?);
                continue;
            }
            if !node.traits.is_local {
                exports.push(Export::uncompiled(name.clone(), node.traits.is_hidden, contract));
            }
            node_index.insert(name, index);
        }
        importer.check_calls(name, &interface.imports)?;
        let with_bodies = nodes.iter().filter(|node| node.traits.is_import && node.traits.has_fixed_content);
        let mut request = Request::new((0..nodes.len()).filter(|&index| nodes[index].traits.is_loader_data));
        let lazy = Self {
            declared_late: interface
                .lists_all_imports
                .then(|| with_bodies.map(|node| symbol_of(platform, node)).collect()),
            linked: Lock::new(LinkedParts::new(nodes, Work { timings, ..Work::default() })),
            node_index,
            outline: Arc::new(outline),
            options: recipe.options.clone(),
            bindings: importer.bindings.clone(),
            operator_companions,
            sources: recipe.sources.clone(),
            owner: Arc::clone(importer.owner.get_or_insert_default()),
        };
        loop {
            // The module has no number yet, and is newer than all that have one.
            match lazy.advance(engine, name, u64::MAX, &mut request)? {
                Progress::Linked(startup) => {
                    let (locals, was_empty) = (interface.locals, interface.is_empty);
                    return Ok(Contents {
                        code: Code::Lazy(Box::new(lazy)),
                        exports,
                        startup,
                        locals,
                        was_empty,
                        quick: None,
                        noted,
                    });
                }
                Progress::BlockedOn(pending) => compile_all(pending)?,
            }
        }
    }

    /// The node that defines `symbol`, if that has yet to be compiled.
    fn uncompiled_node(&self, symbol: &[u8]) -> Option<usize> {
        self.node_index.get(symbol).copied().filter(|&index| !self.linked.lock().planner.is_compiled(index))
    }

    /// The work, if any, that must be done before some of `module`'s symbols have addresses.
    pub fn request<'a>(
        &self,
        module: &Arc<LoadedModule>,
        symbols: impl IntoIterator<Item = &'a [u8]>,
    ) -> Vec<Pending> {
        let request = Request::new(symbols.into_iter().filter_map(|symbol| self.uncompiled_node(symbol)));
        if request.roots.is_empty() {
            Vec::new()
        } else {
            vec![Pending { module: Arc::clone(module), request }]
        }
    }

    fn compiled_range(&self, symbol: &[u8]) -> Option<Range<usize>> {
        self.linked.lock().ranges.get(self.node_index.get(symbol)?).cloned()
    }

    /// Where a symbol that has been compiled is.
    pub fn range(&self, module: &str, symbol: &[u8]) -> Result<Range<usize>> {
        self.compiled_range(symbol).ok_or_else(|| {
            Error::link(module, format!("its passes removed `{}`", String::from_utf8_lossy(symbol)))
        })
    }

    /// Plans and compiles a part with the roots that are still uncompiled. `None` if there are none.
    fn compile_part(&self, engine: &Engine, name: &str, roots: &[usize]) -> Result<Option<CompiledPart>> {
        let (members, share) = {
            let LinkedParts { planner, in_flight, .. } = &mut *self.linked.lock();
            let roots: Vec<usize> =
                roots.iter().copied().filter(|&root| !planner.is_compiled(root)).collect();
            let members = planner.part(&self.outline.nodes, &roots);
            if members.is_empty() {
                return Ok(None);
            }
            let share = in_flight.join(&members);
            (members, share)
        };
        let part = Part::new(name, &self.outline, &members)?;
        let compile = || {
            let artifacts =
                engine.toolchain.compiler.part_objects(name, part, &self.options, engine.threads)?;
            let mut work = Work::default();
            artifacts.iter().for_each(|artifact| work.add_compile(artifact));
            Ok((
                artifacts
                    .into_iter()
                    .flat_map(|artifact| iter::once(artifact.code).chain(artifact.more_objects))
                    .collect(),
                work,
            ))
        };
        let compiled = share.objects(compile);
        // The part with the start-up code is not yet the one that the user is after.
        if !roots.iter().any(|&root| self.outline.nodes[root].traits.is_loader_data) {
            self.outline.release_whole();
        }
        let (objects, work) = compiled?;
        Ok(Some(CompiledPart { members, objects, work }))
    }

    /// Compiles and links a request of the module `number`, unless other modules must compile first.
    fn advance(&self, engine: &Engine, name: &str, number: u64, request: &mut Request) -> Result<Progress> {
        loop {
            let compiled = match request.compiled.take() {
                Some(compiled) => Some(compiled),
                None => self.compile_part(engine, name, &request.roots)?,
            };
            let Some(CompiledPart { members, objects, mut work }) = compiled else {
                return Ok(Progress::Linked(Startup::default()));
            };
            let mut stopwatch = Stopwatch::new(name);
            stopwatch.begin(Phase::Link);
            let mut importer =
                Importer::for_later_part(engine, &self.sources, number, Arc::clone(&self.owner));
            let named = Vec::from_iter(objects.iter().map(|object| (name, &**object)));
            let mut unit = engine.toolchain.linker.open(name, &named)?;
            if !self.outline.shareable.is_empty() {
                unit.undefine(|symbol| self.bindings.get(symbol).is_some_and(Option::is_some))?;
            }
            let unit = unit.add_members(|symbol| self.companion(engine, symbol, &mut importer))?;

            // The code generator calls helpers by name, and the module may define them itself.
            let unplanned = unit.imports().iter().filter_map(|import| self.uncompiled_node(&import.name));
            let unplanned: Vec<usize> = unplanned.filter(|index| !request.roots.contains(index)).collect();
            if !unplanned.is_empty() {
                request.roots.extend(unplanned);
                continue;
            }

            let bindings: Vec<_> = unit
                .imports()
                .iter()
                .map(|import| self.bind(&import.name, &mut importer))
                .collect::<Result<_>>()?;
            let pending = uncompiled(&bindings);
            if !pending.is_empty() {
                drop(unit);
                request.compiled = Some(CompiledPart { members, objects, work });
                return Ok(Progress::BlockedOn(pending));
            }
            let linked =
                unit.link(addresses(&bindings)?).map_err(|error| importer.scope(&[]).explain(error))?;
            work.timings += stopwatch.finish();
            if let Some(startup) = self.commit(&members, linked, work, &importer.dependencies) {
                return Ok(Progress::Linked(startup));
            }
        }
    }

    /// Binds an import of a part: to an earlier part, as the module bound it, or else afresh.
    fn bind(&self, symbol: &[u8], importer: &mut Importer<'_>) -> Result<Option<Binding>> {
        if self.node_index.contains_key(symbol) {
            return Ok(self.compiled_range(symbol).map(|range| Binding::at(range.start)));
        }
        let is_declared = self.declared_late.as_ref().is_none_or(|declared| declared.contains(symbol));
        let origin = if is_declared { Origin::Declared } else { Origin::Generated };
        self.bindings.get(symbol).map_or_else(|| importer.bind(symbol, origin), |binding| Ok(binding.clone()))
    }
}
