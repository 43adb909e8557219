//! Gives a module the bodies of the runtime libraries' functions that it calls, for the inliner.
//!
//! Each body is `available_externally`, so what is not inlined still calls the library's own copy, and
//! the library's globals exist once. A body must mean what it means in the library:
//!
//! - A name that is public there keeps its spelling, so that LLVM sees one global where the module uses
//!   it too, and recognises the C library's functions. That assumes that the module binds it as the
//!   library does. The caller checks each such [`Assumption`], and compiles again if one is wrong.
//! - Any other name gets a prefix that says which library it belongs to.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::split::{Outline, Part, symbol_of};
use super::worker::failed;
use crate::base::error::Result;
use crate::base::platform::Platform;
use crate::ffi::context::Module;
use crate::ffi::excerpt::Role;
use crate::ffi::metadata::Metadata;
use crate::runtime::tls;

const PREFIX: &str = "__orcjit_library.";

/// The largest function, in instructions, that is brought in for a direct call. Each level of calls
/// below that halves the limit, down to `ALWAYS_SMALL_ENOUGH`.
const LARGEST_BODY: u32 = 1000;
const ALWAYS_SMALL_ENOUGH: u32 = 60;
/// How many instructions are brought in beyond what the module names itself.
const INDIRECT_BUDGET: u32 = 3000;

/// A runtime library, as the compiler sees it.
pub(crate) struct InlineLibrary {
    pub outline: Arc<Outline>,
    /// By the name in the IR.
    node_index: HashMap<Box<[u8]>, usize>,
}

impl InlineLibrary {
    pub fn new(outline: Arc<Outline>) -> Self {
        Self { node_index: outline.nodes.iter().map(|node| node.name.clone()).zip(0..).collect(), outline }
    }

    /// The definitions that `roots` reach and that are worth inlining, nearest first, but for `unfit`.
    fn select(&self, roots: &[usize], unfit: &[usize]) -> Vec<(usize, Role)> {
        let (mut selected, mut budget) = (BTreeMap::new(), INDIRECT_BUDGET);
        let mut next: VecDeque<(usize, u32)> = roots.iter().map(|&root| (root, 0)).collect();
        while let Some((index, depth)) = next.pop_front() {
            let node = &self.outline.nodes[index];
            let size = node.traits.instructions;
            let cost = if depth == 0 { 0 } else { 1 + size };
            let is_small = size <= ALWAYS_SMALL_ENOUGH.max(LARGEST_BODY >> depth.min(31)) && cost <= budget;
            let is_fit =
                node.traits.has_fixed_content && self.outline.can_compile(index) && !unfit.contains(&index);
            if is_small && is_fit && selected.insert(index, Role::InlineOnly).is_none() {
                budget -= cost;
                next.extend(node.references.iter().map(|&referenced| (referenced as usize, depth + 1)));
            }
        }
        selected.into_iter().collect()
    }
}

/// The assumption that the module binds `symbol` to what the library with this index does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Assumption {
    pub library: usize,
    pub symbol: Box<[u8]>,
}

/// What a job may inline.
#[derive(Clone, Copy, Default)]
pub(crate) struct Inlining<'a> {
    /// Oldest first.
    pub libraries: &'a [Arc<InlineLibrary>],
    /// Assumptions that an earlier try has shown to be wrong.
    pub refuted: &'a [Assumption],
}

impl Inlining<'_> {
    /// Bytes that tell this from any other, for a cache key.
    pub(super) fn identity(self) -> Vec<u8> {
        let digests: Vec<_> = self.libraries.iter().map(|library| library.outline.digest).collect();
        postcard::to_extend(&(digests, self.refuted), Vec::new()).unwrap_or_default()
    }

    /// Adds the bodies to a module, and gives what their names assume.
    pub(super) fn import(
        self,
        module: &mut Module<'_>,
        name: &str,
        platform: Platform,
        has_debug_info: bool,
    ) -> Result<Vec<Assumption>> {
        let mut assumptions = Vec::new();
        // Newest first, since a library's bodies may call an older library.
        for (number, library) in self.libraries.iter().enumerate().rev() {
            let assumption = |index: usize| Assumption {
                library: number,
                symbol: symbol_of(platform, &library.outline.nodes[index]),
            };
            let is_public = |index: usize| {
                let traits = library.outline.nodes[index].traits;
                (traits.is_import || !traits.is_hidden) && !self.refuted.contains(&assumption(index))
            };
            let Some(mut bodies) = read_bodies(module, name, library, has_debug_info, is_public)? else {
                continue;
            };
            let defined: HashSet<&[u8]> =
                module.globals().filter(|global| !global.is_import()).map(|global| global.name()).collect();
            bodies.rename_globals(|old| {
                let index = *library.node_index.get(old).filter(|_| !old.starts_with(b"llvm."))?;
                if is_public(index) && !defined.contains(old) {
                    assumptions.push(assumption(index));
                    return None;
                }
                Some([format!("{PREFIX}{number}.").as_bytes(), platform.source_name_of_ir(old)].concat())
            });
            module.link_in(bodies);
            module.context.take_error().map_or(Ok(()), |failure| Err(failed(name, failure)))?;
        }
        Ok(assumptions)
    }
}

/// A module with the library's bodies for what `module` declares. `None` if there are none.
fn read_bodies<'c>(
    module: &Module<'c>,
    name: &str,
    library: &InlineLibrary,
    has_debug_info: bool,
    is_public: impl Fn(usize) -> bool,
) -> Result<Option<Module<'c>>> {
    let declarations = module.globals().filter(|global| global.is_declaration() && global.is_used());
    let declared: BTreeMap<usize, _> = declarations
        .filter_map(|global| Some((*library.node_index.get(global.name())?, global)))
        .filter(|(index, _)| is_public(*index))
        .collect();
    let (roots, mut unfit) = (Vec::from_iter(declared.keys().copied()), Vec::new());
    loop {
        let members = library.select(&roots, &unfit);
        if members.is_empty() {
            return Ok(None);
        }
        let mut bodies =
            Part::new(name, &library.outline, &members)?.read(module.context, name, has_debug_info)?;
        // A function that is declared with another type is still called, as it would be with no inlining.
        let known = unfit.len();
        unfit.extend(bodies.globals().filter(|body| !body.is_declaration()).filter_map(|body| {
            let index = *library.node_index.get(body.name())?;
            (!declared.get(&index)?.agrees_with(body)).then_some(index)
        }));
        if unfit.len() == known {
            bodies.strip_debug_info();
            erase_flags(&bodies);
            return Ok(Some(bodies));
        }
    }
}

/// The library's flags would either clash with the module's or change how that is compiled.
fn erase_flags(module: &Module<'_>) {
    for flag in module.named_metadata(c"llvm.module.flags") {
        if let [_, Metadata::Text(key), _] = flag.operands()[..] {
            module.erase_flag(&String::from_utf8_lossy(key));
        }
    }
}

/// If `symbol` has a library's prefix, gives the library's index and its own symbol.
pub(crate) fn split_library_symbol(symbol: &[u8]) -> Option<(usize, Vec<u8>)> {
    let (emulated_tls, rest) =
        symbol.strip_prefix(tls::PREFIX).map_or((&[][..], symbol), |rest| (tls::PREFIX, rest));
    let mut parts = rest.strip_prefix(PREFIX.as_bytes())?.splitn(2, |&byte| byte == b'.');
    let number = str::from_utf8(parts.next()?).ok()?.parse().ok()?;
    Some((number, [emulated_tls, parts.next()?].concat()))
}
