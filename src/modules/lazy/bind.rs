//! Binds a lazy module's imports when it is added, so that it does not matter when it is compiled.

use crate::base::error::Result;
use crate::base::platform::Platform;
use crate::compile::symbol_of;
use crate::ffi::partition::GlobalNode;
use crate::ffi::session::Import;
use crate::link::require_all;
use crate::modules::imports::{Importer, Origin};
use crate::runtime::companions;

/// Whether a node is an intrinsic or a list such as `llvm.used`, neither of which becomes a symbol.
pub(super) fn is_reserved(node: &GlobalNode) -> bool {
    node.name.starts_with(b"llvm.")
}

/// Binds the imports that the module's exports and its start-up code can reach.
pub(super) fn bind_reachable(
    name: &str,
    nodes: &[GlobalNode],
    platform: Platform,
    importer: &mut Importer<'_>,
) -> Result<()> {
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
        wanted.map(|(node, _)| Import { name: symbol_of(platform, node), weak: node.traits.is_weak_import });
    // Each part's own link supplies these.
    let imports: Vec<Import> = imports
        .filter(|import| {
            companions::source(&import.name).is_none() && !import.name.starts_with(b"__ImageBase")
        })
        .collect();
    let found = imports
        .iter()
        .map(|import| importer.bind(&import.name, Origin::Declared))
        .collect::<Result<Vec<_>>>()?;
    require_all(name, &imports, &found)
}
