//! Splits a module, so that its definitions can be compiled in parts.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::job::{Options, Stage};
use super::worker::failed;
use crate::base::error::{Error, Result};
use crate::base::platform::Platform;
use crate::ffi::context::{Context, Module};
use crate::ffi::excerpt::{IdleContext, Member, PartReader, Role, read_part};
use crate::ffi::partition::GlobalNode;
use crate::ffi::reader::read_bitcode;
use crate::prepare::{self, Refusals};
use crate::runtime::tls;
use crate::sys::sync::{LlvmGuard, Lock};

/// A module that has been prepared and stored as bitcode, with the graph of its globals.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Outline {
    pub nodes: Vec<GlobalNode>,
    /// The weak definitions that may give way to those of other modules, by their index in `nodes`.
    pub shareable: Vec<usize>,
    /// The sections that the IR puts variables in by name.
    pub sections: BTreeSet<Box<[u8]>>,
    bitcode: Arc<ByteBuf>,
    /// The hash of the bitcode.
    pub(super) digest: [u8; 32],
    /// The target's, with the module's non-integral address spaces.
    data_layout: String,
    /// Why functions cannot be compiled, by their index in `nodes`.
    refused: Refusals,
    /// Kept between small parts, with how many more instructions it may grow by. A job takes it out
    /// while it reads, so a fatal error only leaks it.
    #[serde(skip)]
    reader: Lock<Option<(PartReader, usize)>>,
    /// A large module is kept as it is for a while. A program's first part is most of it, and can then be
    /// compiled without being read back.
    #[serde(skip)]
    whole: Lock<Option<IdleContext>>,
}

/// A module of fewer instructions is read back in a few milliseconds, and is not worth a context's memory.
const FEWEST_INSTRUCTIONS_KEPT: usize = 5000;

fn total_size<'a>(nodes: impl IntoIterator<Item = &'a GlobalNode>) -> usize {
    nodes.into_iter().map(|node| 1 + node.traits.instructions as usize).sum()
}

/// The name that a node has in an object, without any prefix of the object format's.
pub(crate) fn symbol_of(platform: Platform, node: &GlobalNode) -> Box<[u8]> {
    let prefix = if node.traits.is_thread_local { tls::PREFIX } else { &[] };
    [prefix, platform.source_name_of_ir(&node.name)].concat().into()
}

impl Outline {
    /// Takes a module that has been prepared for splitting. `None` if it must be compiled in one piece.
    pub(super) fn new(mut module: Module<'_>, refused: Refusals, options: &Options) -> Option<Self> {
        if !options.debug_info {
            // With this flag, LLVM's reader would verify the module again for each part.
            module.erase_flag("Debug Info Version");
        }
        let has_quick_code = matches!(options.stage, Stage::Optimized { .. });
        if has_quick_code {
            // The quick code has had both done to it.
            prepare::bypass_thread_local_aliases(&mut module);
            module.share_labels();
        } else if !prepare::can_be_split(&module) {
            return None;
        }
        // Shards may be linked with other inputs. A lazy module has only one.
        if matches!(options.stage, Stage::Sharded { .. }) && module.needs_comdats() {
            return None;
        }
        let data_layout = module.data_layout();
        let shareable =
            (0..).zip(module.globals()).filter(|(_, global)| options.share_weak && global.is_shareable());
        let shareable = shareable.map(|(index, _)| index).collect();
        let sections =
            module.variables().map(|variable| variable.section()).filter(|section| !section.is_empty());
        let sections = sections.map(Into::into).collect();
        let (nodes, bitcode) = module.outline(options.stage.input(), has_quick_code)?;
        if total_size(&nodes) >= FEWEST_INSTRUCTIONS_KEPT && !has_quick_code {
            module.leave_in_context();
        }
        let (digest, reader) = (blake3::hash(&bitcode).into(), Lock::default());
        Some(Self {
            nodes,
            shareable,
            sections,
            bitcode: Arc::new(bitcode.into()),
            digest,
            data_layout,
            refused,
            reader,
            whole: Lock::default(),
        })
    }

    /// Keeps the module that this was made from, if it is large, until a part takes it or it is released.
    pub(super) fn keeping(mut self, context: Context) -> Self {
        *self.whole.get_mut() = context.has_left_module().then(|| IdleContext::new(context)).flatten();
        self
    }

    /// Frees the module that this was made from. Later parts are read from the bitcode.
    pub fn release_whole(&self) {
        let whole = self.whole.lock().take();
        if whole.is_some() {
            let _llvm = LlvmGuard::enter();
            drop(whole);
        }
    }

    /// Makes every definition one that can be looked up, as a body that is inlined elsewhere needs.
    pub fn export_all(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.traits.is_local = false);
    }

    /// How many instructions a kept reader may give before it is dropped. `None` if none is worth keeping.
    fn reader_budget(&self, debug_info: bool) -> Option<usize> {
        const FEWEST_GLOBALS: usize = 100;
        const INSTRUCTIONS_FOR_A_GLOBAL: usize = 4;
        // With debug info, each part would leave a copy of the compile unit in the kept reader.
        (self.nodes.len() >= FEWEST_GLOBALS && !debug_info)
            .then(|| INSTRUCTIONS_FOR_A_GLOBAL * self.nodes.len())
    }

    /// Reads the module's globals now, so that the first part costs no more than later ones.
    pub(super) fn open_reader(&self, name: &str, debug_info: bool) -> Result<()> {
        self.release_whole();
        if let Some(budget) = self.reader_budget(debug_info) {
            let reader = PartReader::new(&self.bitcode).map_err(|reason| Error::format(name, reason))?;
            let _displaced = self.reader.lock().replace((reader, budget));
        }
        Ok(())
    }

    pub(super) fn can_compile(&self, index: usize) -> bool {
        !self.refused.contains_key(&index)
    }
}

/// Some of an outline's nodes, by their index, each with the role that it has in this part.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub(super) outline: &'a Outline,
    pub(super) members: &'a [(usize, Role)],
}

impl<'a> Part<'a> {
    /// Fails if one of the members is a function that cannot be compiled.
    pub fn new(name: &str, outline: &'a Outline, members: &'a [(usize, Role)]) -> Result<Self> {
        match members.iter().find_map(|(index, _)| outline.refused.get(index)) {
            Some(failure) => Err(failed(name, failure.clone())),
            None => Ok(Self { outline, members }),
        }
    }

    /// Bytes that tell this part from any other, of any module.
    pub(super) fn identity(self) -> Vec<u8> {
        let members = self.members.iter().flat_map(|&(index, role)| [index as u64, role as u64]);
        self.outline.digest.iter().copied().chain(members.flat_map(u64::to_le_bytes)).collect()
    }

    /// The context with the whole module, if that is still kept and this part defines over half of it.
    /// Of parts that are compiled at once only one can, so the code does not depend on which starts first.
    pub(super) fn take_context(self) -> Option<Context> {
        self.outline.whole.lock().as_ref()?;
        let defined = self.members.iter().filter(|(_, role)| *role != Role::InlineOnly);
        let is_most = 2 * total_size(defined.map(|&(index, _)| &self.outline.nodes[index]))
            > total_size(&self.outline.nodes);
        is_most.then(|| self.outline.whole.lock().take())?.map(IdleContext::into_inner)
    }

    /// Lets a shard's code reach the other shards' definitions directly, since they are placed together.
    pub(super) fn assume_linked_together(self, module: &Module<'_>) {
        let Outline { nodes, shareable, .. } = self.outline;
        let defined = nodes
            .iter()
            .enumerate()
            .filter(|(index, node)| !node.traits.is_import && shareable.binary_search(index).is_err());
        let defined: HashSet<&[u8]> = defined.map(|(_, node)| &*node.name).collect();
        for sibling in module.globals().filter(|global| global.is_import() && defined.contains(global.name()))
        {
            sibling.set_dll_import(false);
            sibling.set_dso_local(true);
        }
    }

    pub(super) fn read<'c>(self, context: &'c Context, name: &str, debug_info: bool) -> Result<Module<'c>> {
        context.discard_value_names();
        self.read_members(context, debug_info).map_err(|reason| Error::format(name, reason))
    }

    /// Reading a module's globals takes longer than compiling a small part of a large module. So
    /// they are kept, until the parts that have been read take about as much memory as they do.
    fn read_members<'c>(self, context: &'c Context, debug_info: bool) -> Result<Module<'c>, String> {
        let Self { outline: Outline { nodes, bitcode, data_layout, reader: kept, .. }, members } = self;
        let named: Vec<_> =
            members.iter().map(|&(index, role)| Member::new(&nodes[index].name, role)).collect();
        if let Some(mut whole) = context.take_left_module() {
            return whole.keep_only(&named).map(|()| whole);
        }
        let size = total_size(members.iter().map(|&(index, _)| &nodes[index]));
        let Some(budget) = self.outline.reader_budget(debug_info).filter(|&budget| size <= budget) else {
            return read_part(context, bitcode, &named);
        };
        let taken = kept.lock().take();
        let (mut reader, left) = match taken {
            Some(taken) => taken,
            None => (PartReader::new(bitcode)?, budget),
        };
        let part = reader.part(&named)?;
        let reusable = left.checked_sub(size).map(|left| (reader, left));
        let _displaced = std::mem::replace(&mut *kept.lock(), reusable);
        let parsed = read_bitcode(context, &part, data_layout).and_then(|read| read.finish(false));
        parsed.map(|parsed| parsed.module).map_err(|error| error.message)
    }
}
