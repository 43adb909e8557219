//! The state that a JIT's handles share, and the path from inputs to a loaded module.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::compile::{Artifact, Compiler};
use crate::error::Result;
use crate::ffi::machine::Output;
use crate::input::{Input, Payload};
use crate::link::{self, Linked, Linker, Names, Scope};
use crate::loaded::{Export, Loaded};

pub(crate) struct Engine {
    pub compiler: Compiler,
    pub names: Names,
    pub linker: Linker,
    /// Whether modules are kept from seeing each other.
    pub isolated: bool,
    pub modules_added: AtomicU64,
    pub modules_live: AtomicUsize,
}

impl Engine {
    pub fn add<'a>(self: &Arc<Self>, inputs: impl IntoIterator<Item = Input<'a>>) -> Result<Arc<Loaded>> {
        let mut objects = Vec::new();
        let mut contracts = HashMap::new();
        for input in inputs {
            let (name, payload) = input.open()?;
            let object = match payload {
                Payload::Object(bytes) => {
                    link::object::check(&name, &bytes, self.compiler.target())?;
                    bytes
                }
                ir => {
                    let Artifact { code, entries } = self.compiler.compile(&name, &ir, Output::Object)?;
                    for entry in entries {
                        contracts.entry((entry.name, objects.len())).or_insert(entry.contract);
                    }
                    Cow::Owned(code)
                }
            };
            objects.push((name, object));
        }
        let objects: Vec<(&str, &[u8])> = objects.iter().map(|(name, object)| (&**name, &**object)).collect();
        let name = objects.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" + ");

        let mut scope = Scope::new(self);
        let Linked { image, symbols, startup } = self.linker.link(&name, &objects, &mut scope)?;
        let export = |symbol: link::Symbol| {
            let key = (symbol.name, symbol.object);
            let contract = contracts.remove(&key);
            Export {
                name: key.0,
                address: symbol.address,
                hidden: symbol.hidden,
                is_code: symbol.is_code,
                contract,
            }
        };
        let exports = symbols.into_iter().map(export).collect();
        Ok(Loaded::new(self, name, exports, image, startup, scope))
    }
}
