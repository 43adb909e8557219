//! Compiles what a lookup needs of any number of lazy modules.
//!
//! A part may call a function of an older lazy module, whose part may call one of an older module
//! still. Such a chain can be longer than the stack is deep, so the work is kept in a list.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Members;
use crate::base::error::Result;
use crate::link::Startup;
use crate::modules::LoadedModule;
use crate::modules::imports::Binding;
use crate::modules::work::Work;

/// Definitions that are wanted of one lazy module.
pub(super) struct Request {
    /// Indices of the outline's nodes.
    pub roots: Vec<usize>,
    /// A part that is waiting for other modules before it can be linked.
    pub compiled: Option<CompiledPart>,
}

pub(super) struct CompiledPart {
    pub members: Members,
    pub objects: Vec<Vec<u8>>,
    pub work: Work,
}

impl Request {
    pub fn new(roots: impl IntoIterator<Item = usize>) -> Self {
        Self { roots: roots.into_iter().collect(), compiled: None }
    }
}

pub(in crate::modules) struct Pending {
    pub(super) module: Arc<LoadedModule>,
    pub(super) request: Request,
}

pub(super) enum Progress {
    /// The request is met. This is the start-up code of the part that was linked for it.
    Linked(Startup),
    BlockedOn(Vec<Pending>),
}

/// What lazy modules must compile before these imports have addresses: one request for each module.
pub(in crate::modules) fn uncompiled(bindings: &[Option<Binding>]) -> Vec<Pending> {
    let mut by_module = BTreeMap::new();
    for binding in bindings {
        if let Some(Binding::Export(module, export)) = binding
            && let Some(index) =
                module.lazy_code().and_then(|lazy| lazy.uncompiled_node(&module.exports()[*export].name))
        {
            let new = || Pending { module: Arc::clone(module), request: Request::new([]) };
            by_module.entry(module.number).or_insert_with(new).request.roots.push(index);
        }
    }
    by_module.into_values().collect()
}

/// Meets the requests, and those that they lead to.
pub(in crate::modules) fn compile_all(mut stack: Vec<Pending>) -> Result<()> {
    while let Some(Pending { module, request }) = stack.last_mut() {
        let progress =
            module.lazy_code().map(|lazy| lazy.advance(&module.engine, &module.name, module.number, request));
        match progress.transpose()? {
            Some(Progress::BlockedOn(more)) => stack.extend(more),
            _ => {
                module.lazy_code().inspect(|lazy| lazy.index_new_parts(module));
                stack.pop();
            }
        }
    }
    Ok(())
}

/// The address of each import, once none is [`uncompiled`].
pub(in crate::modules) fn addresses(bindings: &[Option<Binding>]) -> Result<Vec<Option<usize>>> {
    bindings.iter().map(|binding| binding.as_ref().map(Binding::address).transpose()).collect()
}
