//! The state that a JIT's handles share, and the path from inputs to a loaded module.

use std::borrow::Cow;
use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::abi::HostClosure;
use crate::compile::{Artifact, Compiler};
use crate::error::{Error, Result};
use crate::input::{Input, Payload};
use crate::ir::interface::Contract;
use crate::lazy::{Deferred, Lazy};
use crate::link::{self, Definition, Image, Linked, Linker, Names, Scope};
use crate::loaded::{Code, Export, Loaded};
use crate::sync::Lock;
use crate::thunks;

pub(crate) struct Engine {
    pub compiler: Compiler,
    pub names: Names,
    pub linker: Linker,
    /// Whether modules are kept from seeing each other.
    pub isolated: bool,
    pub lazy: bool,
    pub modules_added: AtomicU64,
    pub modules_live: AtomicUsize,
}

/// By a symbol's name and the number of the object that defines it.
type Contracts = HashMap<(Box<[u8]>, usize), Contract>;

impl Engine {
    pub fn add<'a>(self: &Arc<Self>, inputs: impl IntoIterator<Item = Input<'a>>) -> Result<Arc<Loaded>> {
        let inputs = inputs.into_iter().map(Input::open).collect::<Result<Vec<_>>>()?;
        if self.lazy
            && let [(name, ir @ (Payload::Ir(_) | Payload::Module(_)))] = &inputs[..]
            && let Some((outline, entries)) = self.compiler.outline(name, ir)?
        {
            let mut scope = Scope::new(self);
            let Deferred { lazy, exports, startup } = Lazy::defer(self, name, outline, entries, &mut scope)?;
            return Ok(Loaded::new(
                self,
                name,
                exports,
                Code::Lazy(Box::new(Lock::new(lazy))),
                startup,
                scope,
            ));
        }

        let (mut compiled, mut contracts) = (Vec::new(), Contracts::new());
        for (number, (name, payload)) in inputs.iter().enumerate() {
            compiled.push(match payload {
                Payload::Object(bytes) => {
                    link::object::check(name, bytes, self.compiler.target())?;
                    Cow::Borrowed(&**bytes)
                }
                ir => {
                    let Artifact { code, entries, .. } = self.compiler.compile(name, ir)?;
                    contracts.extend(entries.into_iter().map(|entry| ((entry.name, number), entry.contract)));
                    Cow::Owned(code)
                }
            });
        }
        let objects: Vec<(&str, &[u8])> =
            inputs.iter().zip(&compiled).map(|((name, _), object)| (&**name, &**object)).collect();
        self.load(&objects, contracts)
    }

    /// Adds IR that we wrote.
    pub fn add_own(self: &Arc<Self>, name: &str, ir: &str) -> Result<Arc<Loaded>> {
        self.load(&[(name, &self.compiler.compile_own(ir)?)], Contracts::new())
    }

    fn load(self: &Arc<Self>, objects: &[(&str, &[u8])], mut contracts: Contracts) -> Result<Arc<Loaded>> {
        let name = objects.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" + ");
        let mut scope = Scope::new(self);
        let Linked { image, symbols, startup } = self.linker.link(&name, objects, &mut scope)?;
        let export = |link::Symbol { name, address, object, hidden, is_code }| {
            let key = (name, object);
            let contract = contracts.remove(&key);
            Export { name: key.0, address: address.into(), hidden, is_code, contract }
        };
        let exports = symbols.into_iter().map(export).collect();
        Ok(Loaded::new(self, &name, exports, Code::Linked(image), startup, scope))
    }

    /// Gives a closure an address that JIT'd code can call. It is no module: the engine owns it.
    pub fn define_closure<Arguments, C: HostClosure<Arguments>>(&self, name: &str, closure: C) -> Result<()> {
        let closure = Box::new(closure);
        let ir = thunks::call_closure(C::RESULT, C::PARAMETERS, C::entry(), &raw const *closure as usize);
        let (address, image) = self.link_thunk(name, &ir)?;
        let backing = Box::new((image, closure));
        self.names.define(name, Definition::Fixed { address: address.get(), _backing: Some(backing) })
    }

    /// Compiles and links one of [`thunks`], and gives its address and the image that holds it.
    pub fn link_thunk(&self, name: &str, ir: &str) -> Result<(NonZeroUsize, Image)> {
        let object = self.compiler.compile_own(ir)?;
        let Linked { image, symbols, .. } =
            self.linker.link(name, &[(name, &object)], &mut Scope::new(self))?;
        let address = symbols
            .iter()
            .find(|symbol| *symbol.name == *b"entry")
            .and_then(|entry| NonZeroUsize::new(entry.address))
            .ok_or_else(|| Error::link(name, "it has no address"))?;
        Ok((address, image))
    }
}
