//! A module whose functions are compiled when they are looked up.
//!
//! A lookup compiles all that the name can reach, as one more part. No call ever enters the
//! compiler, so none can fail.
//!
//! A part is planned under the module's lock, and compiled and linked outside it. If another thread
//! has meanwhile linked one of the same definitions, the part is thrown away and planned again.

mod in_flight;
mod plan;
mod request;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use self::in_flight::InFlight;
use self::plan::Planner;
use self::request::{Pending, Progress, Request};
pub(super) use self::request::{addresses, compile_all, uncompiled};
use super::imports::{Binding, Dependencies, Importer};
use super::loaded::{Code, Contents};
use super::{Engine, Export, LoadedModule};
use crate::base::error::{Error, Result};
use crate::base::platform::Platform;
use crate::compile::{Job, JobInput, Options, Outline, Part};
use crate::ffi::excerpt::Role;
use crate::ffi::partition::GlobalNode;
use crate::ffi::session::Import;
use crate::link::{Image, Linked, Startup, require_all};
use crate::prepare::interface::ExportedFunction;
use crate::runtime::handlers::Owner;
use crate::runtime::{companions, tls};
use crate::sys::sync::Lock;

/// The nodes of a part, by their index in the outline.
type Members = Vec<(usize, Role)>;

/// What each import was bound to. `None` for a weak one that nothing defines.
type Bindings = HashMap<Box<[u8]>, Option<Binding>>;

pub(super) struct LazyCode {
    outline: Outline,
    options: Options,
    /// The index of each definition among the outline's nodes, by its symbol.
    node_index: HashMap<Box<[u8]>, usize>,
    /// The imports are bound when the module is added, so that it does not matter when it is compiled.
    bindings: Bindings,
    owner: Arc<Owner>,
    linked: Lock<LinkedParts>,
}

struct LinkedParts {
    planner: Planner,
    in_flight: InFlight,
    /// By node index.
    addresses: HashMap<usize, usize>,
    images: Vec<Image>,
    /// Modules that define helpers which the code generator turned out to call.
    late_dependencies: Dependencies,
}

fn symbol(platform: Platform, node: &GlobalNode) -> Box<[u8]> {
    let prefix = if node.traits.is_thread_local { tls::PREFIX } else { &[] };
    [prefix, platform.source_name_of_ir(&node.name)].concat().into()
}

/// Whether a node is an intrinsic or a list such as `llvm.used`, neither of which becomes a symbol.
fn is_reserved(node: &GlobalNode) -> bool {
    node.name.starts_with(b"llvm.")
}

/// Binds the imports that the module's exports and its start-up code can reach.
fn bind(
    name: &str,
    nodes: &[GlobalNode],
    platform: Platform,
    importer: &mut Importer<'_>,
) -> Result<Bindings> {
    let is_root = |node: &GlobalNode| {
        node.traits.is_loader_data || !(node.traits.is_import || node.traits.is_local || is_reserved(node))
    };
    let mut next: Vec<&GlobalNode> = nodes.iter().filter(|node| is_root(node)).collect();
    let mut used = vec![false; nodes.len()];
    while let Some(user) = next.pop() {
        let fresh =
            user.references.iter().filter(|&&index| !std::mem::replace(&mut used[index as usize], true));
        next.extend(fresh.map(|&index| &nodes[index as usize]).filter(|node| !node.traits.is_import));
    }
    // An import with a body may only exist to be inlined, so it is not looked for until a part calls it.
    let wanted = nodes.iter().zip(used).filter(|(node, used)| {
        *used && node.traits.is_import && !node.traits.has_fixed_content && !is_reserved(node)
    });
    let imports =
        wanted.map(|(node, _)| Import { name: symbol(platform, node), weak: node.traits.is_weak_import });
    // Each part's own link supplies these.
    let imports: Vec<Import> = imports
        .filter(|import| {
            companions::source(&import.name).is_none() && !import.name.starts_with(b"__ImageBase")
        })
        .collect();
    let found = imports.iter().map(|import| importer.bind(&import.name)).collect::<Result<Vec<_>>>()?;
    require_all(name, &imports, &found)?;
    Ok(imports.into_iter().map(|import| import.name).zip(found).collect())
}

impl LazyCode {
    /// Binds the module's imports, and compiles what its start-up needs.
    pub fn load(
        engine: &Engine,
        name: &str,
        outline: Outline,
        entries: Vec<ExportedFunction>,
        options: &Options,
        importer: &mut Importer<'_>,
    ) -> Result<Contents> {
        let (platform, nodes) = (engine.toolchain.linker.platform, &outline.nodes);
        let bindings = bind(name, nodes, platform, importer)?;
        let definitions =
            || nodes.iter().enumerate().filter(|(_, node)| !node.traits.is_import && !is_reserved(node));
        let mut contracts: HashMap<_, _> =
            entries.into_iter().map(|entry| (entry.name, entry.contract)).collect();
        let export = |(_, node): (usize, &GlobalNode)| {
            let name = symbol(platform, node);
            let (contract, hidden) = (contracts.remove(&name), node.traits.is_hidden);
            Export { name, address: AtomicUsize::new(0), hidden, is_code: contract.is_some(), contract }
        };
        let exports = definitions().filter(|(_, node)| !node.traits.is_local).map(export).collect();
        let mut request = Request::new((0..nodes.len()).filter(|&index| nodes[index].traits.is_loader_data));
        let lazy = Self {
            node_index: definitions().map(|(index, node)| (symbol(platform, node), index)).collect(),
            linked: Lock::new(LinkedParts {
                planner: Planner::new(nodes),
                in_flight: InFlight::default(),
                addresses: HashMap::new(),
                images: Vec::new(),
                late_dependencies: Dependencies::new(),
            }),
            outline,
            options: options.clone(),
            bindings,
            owner: Arc::clone(importer.owner.get_or_insert_default()),
        };
        loop {
            // The module has no number yet, and is newer than all that have one.
            match lazy.advance(engine, name, u64::MAX, &mut request)? {
                Progress::Linked(startup) => {
                    return Ok(Contents { code: Code::Lazy(Box::new(lazy)), exports, startup });
                }
                Progress::BlockedOn(pending) => compile_all(pending)?,
            }
        }
    }

    /// The node that defines `symbol`, if that has yet to be compiled.
    fn uncompiled_node(&self, symbol: &[u8]) -> Option<usize> {
        self.node_index.get(symbol).copied().filter(|&index| !self.linked.lock().planner.is_compiled(index))
    }

    /// The work, if any, that must be done before one of `module`'s symbols has an address.
    pub fn request(&self, module: &Arc<LoadedModule>, symbol: &[u8]) -> Vec<Pending> {
        let pending = |index| Pending { module: Arc::clone(module), request: Request::new([index]) };
        self.uncompiled_node(symbol).map(pending).into_iter().collect()
    }

    fn compiled_address(&self, symbol: &[u8]) -> Option<usize> {
        self.linked.lock().addresses.get(self.node_index.get(symbol)?).copied()
    }

    /// The address of a symbol that has been compiled.
    pub fn address(&self, module: &str, symbol: &[u8]) -> Result<usize> {
        self.compiled_address(symbol).ok_or_else(|| {
            Error::link(module, format!("its passes removed `{}`", String::from_utf8_lossy(symbol)))
        })
    }

    /// Plans and compiles a part with the roots that are still uncompiled. `None` if there are none.
    fn compile_part(
        &self,
        engine: &Engine,
        name: &str,
        roots: &[usize],
    ) -> Result<Option<(Members, Vec<u8>)>> {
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
        let input = JobInput::Part(Part::new(name, &self.outline, &members)?);
        let compile =
            || Ok(engine.toolchain.compiler.object(Job { name, input, options: &self.options })?.code);
        let object = share.object(compile)?;
        Ok(Some((members, object)))
    }

    /// Compiles and links a request of the module `number`, unless other modules must compile first.
    fn advance(&self, engine: &Engine, name: &str, number: u64, request: &mut Request) -> Result<Progress> {
        loop {
            let compiled = match request.compiled.take() {
                Some(compiled) => Some(compiled),
                None => self.compile_part(engine, name, &request.roots)?,
            };
            let Some((members, object)) = compiled else { return Ok(Progress::Linked(Startup::default())) };
            let mut importer = Importer::for_lazy_part(engine, number, Arc::clone(&self.owner));
            let objects = [(name, &*object)];
            let unit = engine.toolchain.linker.open(name, &objects)?.add_members(|symbol| {
                if self.node_index.contains_key(symbol) { Ok(None) } else { importer.companion(symbol) }
            })?;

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
            let pending = uncompiled(unit.imports(), &bindings);
            if !pending.is_empty() {
                drop(unit);
                request.compiled = Some((members, object));
                return Ok(Progress::BlockedOn(pending));
            }
            let addresses = addresses(unit.imports(), &bindings)?;
            if let Some(startup) = self.commit(&members, unit.link(addresses)?, &importer.dependencies) {
                return Ok(Progress::Linked(startup));
            }
        }
    }

    /// Binds an import of a part: to an earlier part, as the module bound it, or else afresh.
    fn bind(&self, symbol: &[u8], importer: &mut Importer<'_>) -> Result<Option<Binding>> {
        if self.node_index.contains_key(symbol) {
            return Ok(self.compiled_address(symbol).map(Binding::Address));
        }
        self.bindings.get(symbol).map_or_else(|| importer.bind(symbol), |binding| Ok(binding.clone()))
    }

    /// Makes a linked part the module's. `None` if it is outdated, and has been unloaded again.
    fn commit(&self, members: &Members, part: Linked, dependencies: &Dependencies) -> Option<Startup> {
        // As a parameter, `part` is dropped after this lock is released.
        let mut linked = self.linked.lock();
        if linked.planner.is_outdated(members) {
            return None;
        }
        let LinkedParts { planner, in_flight, .. } = &mut *linked;
        planner.finish(&self.outline.nodes, members);
        in_flight.remove(|part| planner.is_outdated(part));
        let placed = part
            .symbols
            .iter()
            .filter_map(|symbol| Some((*self.node_index.get(&symbol.name)?, symbol.address)));
        linked.addresses.extend(placed);
        linked.images.push(part.image);
        linked.late_dependencies.extend(dependencies.clone());
        Some(part.startup)
    }

    /// Unloads the parts, and gives the modules that only they link to.
    pub fn unload(mut self) -> impl Iterator<Item = Arc<LoadedModule>> {
        std::mem::take(&mut self.linked.get_mut().late_dependencies).into_values()
    }
}
