//! The parts of a lazy module that have been linked.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::in_flight::InFlight;
use super::plan::Planner;
use super::{LazyCode, Members};
use crate::ffi::partition::GlobalNode;
use crate::link::{Image, Linked, Startup};
use crate::modules::imports::{Binding, Dependencies};
use crate::modules::work::Work;
use crate::modules::{Engine, LoadedModule};

pub(super) struct LinkedParts {
    pub planner: Planner,
    pub in_flight: InFlight,
    /// By node index.
    pub ranges: HashMap<usize, Range<usize>>,
    images: Vec<Image>,
    /// How many of the images are in the JIT's index of addresses.
    indexed: usize,
    /// Modules that define helpers which the code generator turned out to call.
    late_dependencies: Dependencies,
    work: Work,
}

impl LinkedParts {
    pub fn new(nodes: &[GlobalNode], work: Work) -> Self {
        let (in_flight, ranges, images, late_dependencies) = Default::default();
        Self { planner: Planner::new(nodes), in_flight, ranges, images, indexed: 0, late_dependencies, work }
    }
}

impl LazyCode {
    /// Makes a linked part the module's. `None` if it is outdated, and has been unloaded again.
    pub(super) fn commit(
        &self,
        members: &Members,
        part: Linked,
        work: Work,
        dependencies: &Dependencies,
    ) -> Option<Startup> {
        // As a parameter, `part` is dropped after this lock is released.
        let mut linked = self.linked.lock();
        if linked.planner.is_outdated(members) {
            return None;
        }
        let LinkedParts { planner, in_flight, .. } = &mut *linked;
        planner.finish(&self.outline.nodes, members);
        in_flight.remove(|part| planner.is_outdated(part));
        let placed = part.symbols.iter().filter_map(|symbol| {
            Some((*self.node_index.get(&symbol.name)?, symbol.address..symbol.address + symbol.size))
        });
        linked.ranges.extend(placed);
        linked.work.add(Work { size: part.image.size(), ..work });
        linked.images.push(part.image);
        linked.late_dependencies.extend(dependencies.clone());
        Some(part.startup)
    }

    /// Lets the JIT find the functions of the parts that `module`, whose code this is, has linked since.
    pub fn index_new_parts(&self, module: &Arc<LoadedModule>) {
        let (first, new): (usize, Vec<_>) = {
            let LinkedParts { images, indexed, .. } = &*self.linked.lock();
            (*indexed, images[*indexed..].iter().map(|image| Arc::clone(&image.functions)).collect())
        };
        // The count is raised afterwards, so that no thread goes on before its part is in the index.
        let end = first + new.len();
        new.into_iter()
            .for_each(|functions| module.engine.addresses.insert(Arc::downgrade(module), functions));
        let indexed = &mut self.linked.lock().indexed;
        *indexed = end.max(*indexed);
    }

    /// Variables in a named section are all in the first part. Any other section is spread over the parts.
    pub fn section(&self, name: &[u8]) -> Option<Range<usize>> {
        // Mach-O's IR may add attributes to a section's name.
        let is_named =
            |section: &[u8]| section.strip_prefix(name).is_some_and(|rest| matches!(rest, [] | [b',', ..]));
        self.outline.sections.iter().find(|section| is_named(section))?;
        self.linked.lock().images.first()?.section(name)
    }

    pub fn work(&self) -> Work {
        self.linked.lock().work
    }

    /// See [`LoadedModule::references`].
    pub fn references(&self) -> Vec<Arc<LoadedModule>> {
        let mut references: Vec<_> = self.linked.lock().late_dependencies.values().cloned().collect();
        references.extend(self.bindings.values().filter_map(|binding| match binding {
            Some(Binding::Export(module, _)) => Some(Arc::clone(module)),
            _ => None,
        }));
        references
    }

    /// Unloads the parts, and gives the modules that only they link to.
    pub fn unload(mut self, engine: &Engine) -> impl Iterator<Item = Arc<LoadedModule>> + use<> {
        let LinkedParts { images, late_dependencies, .. } = self.linked.get_mut();
        images.iter().for_each(|image| engine.addresses.remove(image));
        std::mem::take(late_dependencies).into_values()
    }
}
