//! Binds a lazy module's imports when it is added, so that it does not matter when it is compiled.

use std::borrow::Cow;
use std::cell::LazyCell;

use super::LazyCode;
use crate::base::error::Result;
use crate::base::platform::Platform;
use crate::compile::symbol_of;
use crate::ffi::partition::GlobalNode;
use crate::ffi::session::Import;
use crate::link::require_all;
use crate::modules::imports::{Importer, Origin};
use crate::modules::{Engine, operators};
use crate::runtime::companions;
use crate::runtime::operators::Form;

/// Whether a node is an intrinsic or a list such as `llvm.used`, neither of which becomes a symbol.
pub(super) fn is_reserved(node: &GlobalNode) -> bool {
    node.name.starts_with(b"llvm.")
}

/// Binds the imports that the module's exports and its start-up code can reach. Gives the operators among
/// them that get a companion instead.
pub(super) fn bind_reachable(
    name: &str,
    nodes: &[GlobalNode],
    platform: Platform,
    importer: &mut Importer<'_>,
) -> Result<Vec<Form>> {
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
    let declared =
        wanted.map(|(node, _)| Import { name: symbol_of(platform, node), weak: node.traits.is_weak_import });
    let replaced = LazyCell::new(|| {
        let defined = nodes.iter().filter(|node| !node.traits.is_import);
        Vec::from_iter(defined.filter_map(|node| Form::of(&symbol_of(platform, node))))
    });
    let (mut imports, mut companions) = (Vec::new(), Vec::new());
    for mut import in declared {
        // An operator that gets a companion needs the one that the companion calls in its place.
        let mut form = operators::form_of(&import.name);
        let is_operator = form.is_some();
        while let Some(caller) = form
            && operators::needs_companion(caller, &|form| replaced.contains(&form), importer)?
        {
            companions.push(caller);
            importer.bindings.remove(caller.name().as_bytes());
            form = caller.plainer().filter(|plainer| !replaced.contains(plainer));
        }
        match form {
            Some(form) => import.name = form.name().into_bytes().into(),
            // Each part's own link supplies these.
            None if is_operator || companions::source(&import.name).is_some() => continue,
            None if import.name.starts_with(b"__ImageBase") => continue,
            None => {}
        }
        imports.push(import);
    }
    let found = imports
        .iter()
        .map(|import| importer.bind(&import.name, Origin::Declared))
        .collect::<Result<Vec<_>>>()?;
    require_all(name, &imports, &found).map(|()| companions)
}

impl LazyCode {
    /// The companion for an import of a part. Operators stay as they were bound when the module was added.
    pub(super) fn companion(
        &self,
        engine: &Engine,
        symbol: &[u8],
        importer: &mut Importer<'_>,
    ) -> Result<Option<Cow<'static, [u8]>>> {
        let form = operators::form_of(symbol);
        if let Some(ir) =
            form.filter(|form| self.operator_companions.contains(form)).and_then(operators::source)
        {
            return Ok(Some(Cow::Owned(engine.toolchain.companion(symbol, &ir)?)));
        }
        let is_bound_operator = form.is_some() && self.bindings.contains_key(symbol);
        if self.node_index.contains_key(symbol) || is_bound_operator {
            return Ok(None);
        }
        importer.companion(symbol, &|form| {
            let name = form.name().into_bytes();
            self.node_index.contains_key(&*name)
                || operators::is_replacement(&name, self.bindings.get(&*name).and_then(Option::as_ref))
        })
    }
}
