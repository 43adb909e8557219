//! Splits a module, so that its definitions can be compiled in parts.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::job::Options;
use super::worker::failed;
use crate::base::error::{Error, Result};
use crate::ffi::context::{Context, Module};
use crate::ffi::excerpt::{Member, PartReader, Role, read_part};
use crate::ffi::fatal::Failure;
use crate::ffi::partition::GlobalNode;
use crate::ffi::reader::read_bitcode;
use crate::prepare::interface::ExportedFunction;
use crate::prepare::{self, KnownAttributes};
use crate::read::{self, Source};
use crate::sys::sync::Lock;
use crate::target::Target;

/// A module that has been prepared and stored as bitcode, with the graph of its globals.
#[derive(Serialize, Deserialize)]
pub(crate) struct Outline {
    pub nodes: Vec<GlobalNode>,
    bitcode: Arc<ByteBuf>,
    /// The hash of the bitcode.
    pub(super) digest: [u8; 32],
    /// The target's, with the module's non-integral address spaces.
    data_layout: String,
    /// Why functions cannot be compiled, by their index in `nodes`.
    refused: HashMap<usize, Failure>,
    /// Kept between small parts, with how many more instructions it may grow by. A job takes it out
    /// while it reads, so a fatal error only leaks it.
    #[serde(skip)]
    reader: Lock<Option<(PartReader, usize)>>,
}

impl Outline {
    /// Gives the module's exported functions too. `None` if it must be compiled in one piece.
    pub(super) fn new(
        name: &str,
        source: Source<'_>,
        target: &Target,
        options: &Options,
        known: &mut KnownAttributes,
    ) -> Result<Option<(Self, Vec<ExportedFunction>)>> {
        let context = Context::new();
        let mut module = read::read(&context, name, source, target, options.debug_info)?;
        let (entries, refused) =
            prepare::for_splitting(&mut module, target, known).map_err(|failure| failed(name, failure))?;
        if !options.debug_info {
            // With this flag, LLVM's reader would verify the module again for each part.
            module.erase_flag("Debug Info Version");
        }
        if !prepare::can_be_split(&module) {
            return Ok(None);
        }
        let data_layout = module.data_layout();
        let Some((nodes, bitcode)) = module.outline() else { return Ok(None) };
        let (digest, reader) = (blake3::hash(&bitcode).into(), Lock::default());
        Ok(Some((
            Self { nodes, bitcode: Arc::new(bitcode.into()), digest, data_layout, refused, reader },
            entries,
        )))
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

    pub(super) fn read<'c>(self, context: &'c Context, name: &str, debug_info: bool) -> Result<Module<'c>> {
        context.discard_value_names();
        self.read_members(context, debug_info).map_err(|reason| Error::format(name, reason))
    }

    /// Reading a module's globals takes longer than compiling a small part of a large module. So
    /// they are kept, until the parts that have been read take about as much memory as they do.
    fn read_members<'c>(self, context: &'c Context, debug_info: bool) -> Result<Module<'c>, String> {
        const FEWEST_GLOBALS: usize = 100;
        const INSTRUCTIONS_FOR_A_GLOBAL: usize = 4;
        let Self { outline: Outline { nodes, bitcode, data_layout, reader: kept, .. }, members } = self;
        let named: Vec<_> =
            members.iter().map(|&(index, role)| Member::new(&nodes[index].name, role)).collect();
        let size: usize =
            members.iter().map(|&(index, _)| 1 + nodes[index].traits.instructions as usize).sum();
        let budget = INSTRUCTIONS_FOR_A_GLOBAL * nodes.len();
        // With debug info, each part would leave a copy of the compile unit in the kept reader.
        if nodes.len() < FEWEST_GLOBALS || size > budget || debug_info {
            return read_part(context, bitcode, &named);
        }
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
