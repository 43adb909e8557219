//! A module whose functions are compiled when they are looked up.
//!
//! A lookup compiles all that the name can reach, as one more part. No call ever enters the
//! compiler, so none can fail.

mod plan;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use self::plan::Planner;
use crate::compile::Outline;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::ffi::partition::Node;
use crate::ffi::session::Import;
use crate::ir::interface::Entry;
use crate::link::{Binding, Image, Resolver, Scope, Startup, require_all};
use crate::loaded::{Export, Loaded};
use crate::runtime::handlers::Owner;
use crate::runtime::{companions, tls};
use crate::target::platform::Platform;

pub(crate) struct Lazy {
    outline: Outline,
    planner: Planner,
    /// The place of each definition among the nodes, by its symbol.
    places: HashMap<Box<[u8]>, usize>,
    /// The addresses of those that are compiled.
    addresses: HashMap<usize, usize>,
    /// The imports, as they were found when the module was added. `None` for a weak one.
    bindings: HashMap<Box<[u8]>, Option<Binding>>,
    owner: Arc<Owner>,
    images: Vec<Image>,
    /// Modules that define helpers which the code generator turned out to call.
    late_dependencies: HashMap<u64, Arc<Loaded>>,
}

/// All of a lazy module that exists when it has been added.
pub(crate) struct Deferred {
    pub lazy: Lazy,
    pub exports: Vec<Export>,
    pub startup: Startup,
}

fn symbol(platform: Platform, node: &Node) -> Box<[u8]> {
    let prefix = if node.traits.is_thread_local { tls::PREFIX } else { &[] };
    [prefix, platform.source_name_of_ir(&node.name)].concat().into()
}

fn is_llvms(node: &Node) -> bool {
    node.name.starts_with(b"llvm.")
}

/// Finds the imports that the module's exports and its start-up can reach.
fn bind(
    name: &str,
    nodes: &[Node],
    platform: Platform,
    scope: &mut Scope<'_>,
) -> Result<HashMap<Box<[u8]>, Option<Binding>>> {
    let is_root = |node: &Node| {
        node.traits.is_loader_data || !(node.traits.is_import || node.traits.is_local || is_llvms(node))
    };
    let mut next: Vec<&Node> = nodes.iter().filter(|node| is_root(node)).collect();
    let mut used = vec![false; nodes.len()];
    while let Some(user) = next.pop() {
        let fresh =
            user.references.iter().filter(|&&place| !std::mem::replace(&mut used[place as usize], true));
        next.extend(fresh.map(|&place| &nodes[place as usize]).filter(|node| !node.traits.is_import));
    }
    // One with a body may only exist to be inlined, so it is not looked for until it is called.
    let wanted = nodes.iter().zip(used).filter(|(node, used)| {
        *used && node.traits.is_import && !node.traits.has_fixed_content && !is_llvms(node)
    });
    let imports =
        wanted.map(|(node, _)| Import { name: symbol(platform, node), weak: node.traits.is_weak_import });
    let imports: Vec<Import> = imports
        .filter(|import| {
            companions::source(&import.name).is_none() && !import.name.starts_with(b"__ImageBase")
        })
        .collect();
    let found = imports.iter().map(|import| scope.bind(&import.name)).collect::<Result<Vec<_>>>()?;
    require_all(name, &imports, &found)?;
    Ok(imports.into_iter().map(|import| import.name).zip(found).collect())
}

impl Lazy {
    /// Binds the module's imports, and compiles what its start-up needs.
    pub fn defer(
        engine: &Engine,
        name: &str,
        outline: Outline,
        entries: Vec<Entry>,
        scope: &mut Scope<'_>,
    ) -> Result<Deferred> {
        let (platform, nodes) = (engine.linker.platform, &outline.nodes);
        let bindings = bind(name, nodes, platform, scope)?;
        let definitions =
            || nodes.iter().enumerate().filter(|(_, node)| !node.traits.is_import && !is_llvms(node));
        let mut contracts: HashMap<_, _> =
            entries.into_iter().map(|entry| (entry.name, entry.contract)).collect();
        let export = |(_, node): (usize, &Node)| {
            let name = symbol(platform, node);
            let contract = contracts.remove(&name);
            Export {
                name,
                address: AtomicUsize::new(0),
                hidden: node.traits.is_hidden,
                is_code: contract.is_some(),
                contract,
            }
        };
        let exports = definitions().filter(|(_, node)| !node.traits.is_local).map(export).collect();
        let roots: Vec<usize> =
            (0..nodes.len()).filter(|&place| nodes[place].traits.is_loader_data).collect();
        let mut lazy = Self {
            planner: Planner::new(nodes),
            places: definitions().map(|(place, node)| (symbol(platform, node), place)).collect(),
            outline,
            addresses: HashMap::new(),
            bindings,
            owner: Arc::clone(scope.owner.get_or_insert_default()),
            images: Vec::new(),
            late_dependencies: HashMap::new(),
        };
        let startup =
            if roots.is_empty() { Startup::default() } else { lazy.compile(engine, name, u64::MAX, roots)? };
        Ok(Deferred { lazy, exports, startup })
    }

    /// Compiles one of `module`'s symbols, unless that has been done.
    pub fn address(&mut self, engine: &Engine, module: &Loaded, symbol: &[u8]) -> Result<usize> {
        let lost =
            || Error::link(&module.name, format!("its passes removed `{}`", String::from_utf8_lossy(symbol)));
        let place = *self.places.get(symbol).ok_or_else(lost)?;
        if !self.planner.is_done(place) {
            self.compile(engine, &module.name, module.number, vec![place])?;
        }
        self.addresses.get(&place).copied().ok_or_else(lost)
    }

    fn compile(
        &mut self,
        engine: &Engine,
        name: &str,
        number: u64,
        mut roots: Vec<usize>,
    ) -> Result<Startup> {
        loop {
            let part = self.planner.part(&self.outline.nodes, &roots);
            let object = engine.compiler.compile_part(name, &self.outline, &part)?;
            let mut scope = Scope::late(engine, number, Arc::clone(&self.owner));
            let mut resolver = PartResolver { lazy: self, scope: &mut scope, unplanned: Vec::new() };
            let linked = engine.linker.link(name, &[(name, &object)], &mut resolver);
            // The code generator calls helpers by name, and the module may define them itself.
            let unplanned: Vec<usize> =
                resolver.unplanned.into_iter().filter(|place| !roots.contains(place)).collect();
            if !unplanned.is_empty() {
                roots.extend(unplanned);
                continue;
            }
            let linked = linked?;
            self.planner.finish(&self.outline.nodes, &part);
            let placed = linked
                .symbols
                .iter()
                .filter_map(|symbol| Some((*self.places.get(&symbol.name)?, symbol.address)));
            self.addresses.extend(placed);
            self.images.push(linked.image);
            self.late_dependencies.extend(scope.dependencies);
            return Ok(linked.startup);
        }
    }
}

struct PartResolver<'a, 'e> {
    lazy: &'a Lazy,
    scope: &'a mut Scope<'e>,
    /// The module's own definitions that the part turned out to need.
    unplanned: Vec<usize>,
}

impl Resolver for PartResolver<'_, '_> {
    fn companion(&mut self, name: &[u8]) -> Result<Option<Cow<'static, [u8]>>> {
        if self.lazy.places.contains_key(name) { Ok(None) } else { self.scope.companion(name) }
    }

    fn find(&mut self, name: &[u8]) -> Result<Option<usize>> {
        if let Some(&place) = self.lazy.places.get(name) {
            self.unplanned.extend(Some(place).filter(|&place| !self.lazy.planner.is_done(place)));
            return Ok(self.lazy.addresses.get(&place).copied());
        }
        match self.lazy.bindings.get(name) {
            Some(binding) => binding.as_ref().map(|binding| binding.address(name)).transpose(),
            None => self.scope.find(name),
        }
    }
}
