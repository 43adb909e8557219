//! Compiles a module in parts.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use super::{Compiler, failed, source};
use crate::error::{Error, Result};
use crate::ffi::context::{Context, Module};
use crate::ffi::excerpt::{Index, Member, Role, read_part};
use crate::ffi::fatal::Failure;
use crate::ffi::partition::Node;
use crate::ffi::reader::read_bitcode;
use crate::input::Payload;
use crate::ir::interface::{self, Entry};
use crate::ir::{adapt, check, cpu, read};

/// A module that has been checked, and of which nothing has been compiled.
pub(crate) struct Outline {
    pub nodes: Vec<Node>,
    bitcode: Arc<[u8]>,
    digest: blake3::Hash,
    /// The target's, with the module's non-integral address spaces.
    data_layout: String,
    /// Kept between small parts, with how many more instructions it may grow by.
    index: Cell<Option<(Index, usize)>>,
    /// Why functions cannot be compiled, by their place in `nodes`.
    refused: HashMap<usize, Failure>,
}

impl Compiler {
    /// `None` if the module must be compiled in one piece.
    pub(crate) fn outline(&self, name: &str, payload: &Payload<'_>) -> Result<Option<(Outline, Vec<Entry>)>> {
        const MOST_REFUSED: usize = 64;
        self.on_worker(name, |backend| {
            let context = Context::new();
            let mut module =
                read::read(&context, name, source(payload), self.target(), self.0.settings.debug_info)?;
            // A function that cannot be compiled only fails the lookups that reach it.
            let mut refused = HashMap::new();
            while let Err(failure) = check::check(&module, self.target()) {
                let function = failure
                    .function
                    .as_deref()
                    .filter(|function| refused.len() < MOST_REFUSED && module.drop_body(function));
                match function.and_then(|function| {
                    module.globals().position(|global| global.name() == function.as_bytes())
                }) {
                    Some(place) => refused.insert(place, failure),
                    None => return Err(failed(name, failure)),
                };
            }
            let unrunnable = cpu::assign(&module, self.target(), &mut backend.known_attributes)
                .map_err(|failure| failed(name, failure))?;
            let entries = interface::entries(&module, self.target().platform, &unrunnable);
            if !self.0.settings.debug_info {
                // With it, reading each part would verify it again.
                module.erase_flag("Debug Info Version");
            }
            let data_layout = module.data_layout();
            let Some((nodes, bitcode)) = module.outline() else { return Ok(None) };
            let (digest, index) = (blake3::hash(&bitcode), Cell::new(None));
            Ok(Some((
                Outline { nodes, bitcode: bitcode.into(), digest, data_layout, index, refused },
                entries,
            )))
        })
    }

    /// Compiles some of an outline's nodes to an object.
    pub(crate) fn compile_part(
        &self,
        name: &str,
        outline: &Outline,
        members: &[(usize, Role)],
    ) -> Result<Vec<u8>> {
        if let Some(Failure { reason, function }) =
            members.iter().find_map(|(place, _)| outline.refused.get(place))
        {
            return Err(failed(name, Failure { reason: reason.clone(), function: function.clone() }));
        }
        let listed: Vec<u8> = members
            .iter()
            .flat_map(|&(place, role)| [place as u64, role as u64])
            .flat_map(u64::to_le_bytes)
            .collect();
        let artifact = self.produce(name, &[b"part", outline.digest.as_bytes(), &listed], |output| {
            self.on_worker(name, |backend| {
                let (context, settings) = (Context::new(), &self.0.settings);
                context.discard_value_names();
                let mut part = self
                    .read_part(&context, outline, members)
                    .map_err(|reason| Error::format(name, reason))?;
                adapt::adapt(&part);
                self.generate(backend, name, &mut part, settings, output)
            })
        });
        Ok(artifact?.code)
    }

    /// Reading a module's globals takes longer than compiling a small part of a large module. So
    /// they are kept, until the parts that have been read take about as much memory as they do.
    fn read_part<'c>(
        &self,
        context: &'c Context,
        outline: &Outline,
        members: &[(usize, Role)],
    ) -> Result<Module<'c>, String> {
        const FEWEST_GLOBALS: usize = 100;
        const INSTRUCTIONS_FOR_A_GLOBAL: usize = 4;
        let Outline { nodes, bitcode, .. } = outline;
        let named: Vec<_> =
            members.iter().map(|&(place, role)| Member::new(&nodes[place].name, role)).collect();
        let size: usize =
            members.iter().map(|&(place, _)| 1 + nodes[place].traits.instructions as usize).sum();
        let budget = INSTRUCTIONS_FOR_A_GLOBAL * nodes.len();
        // Each part would leave a copy of the compile unit in the index.
        if nodes.len() < FEWEST_GLOBALS || size > budget || self.0.settings.debug_info {
            return read_part(context, bitcode, &named);
        }
        // A fatal error leaks it.
        let (mut index, left) = match outline.index.take() {
            Some(kept) => kept,
            None => (Index::new(bitcode)?, budget),
        };
        let part = index.part(&named)?;
        outline.index.set(left.checked_sub(size).map(|left| (index, left)));
        let parsed = read_bitcode(context, &part, &outline.data_layout).and_then(|read| read.finish(false));
        parsed.map(|parsed| parsed.module).map_err(|error| error.message)
    }
}
