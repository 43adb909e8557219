//! What generated code can refer to: the module's globals, and the few things that it adds.

use std::collections::HashMap;

use crate::ffi::decoded::{Binding, Global, Globals};

/// The index of a global, or past those, of an [`Extra`].
pub(super) type Symbol = u32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Extra {
    /// A function of the C library or of the builtins that the module does not name.
    Library(&'static str),
    /// A constant with a symbol's address. These are the object's own GOT, in every format.
    Pointer(Symbol),
}

pub(super) struct Symbols<'a> {
    pub globals: &'a Globals<'a>,
    extras: Vec<Extra>,
    known: HashMap<Extra, Symbol>,
    /// Whether a weak definition may give way to one that is far off.
    shares_weak: bool,
}

impl<'a> Symbols<'a> {
    pub fn new(globals: &'a Globals<'a>, shares_weak: bool) -> Self {
        Self { globals, extras: Vec::new(), known: HashMap::new(), shares_weak }
    }

    pub fn count(&self) -> usize {
        self.globals.len() + self.extras.len()
    }

    pub fn get(&self, symbol: Symbol) -> Result<&'a Global<'a>, Extra> {
        self.globals.get(symbol as usize).ok_or_else(|| self.extras[symbol as usize - self.globals.len()])
    }

    fn intern(&mut self, extra: Extra) -> Symbol {
        *self.known.entry(extra).or_insert_with(|| {
            self.extras.push(extra);
            (self.globals.len() + self.extras.len() - 1) as Symbol
        })
    }

    /// As in LLVM's code, the module's own global of this name takes the library's place.
    pub fn library(&mut self, name: &'static str) -> Symbol {
        self.globals.find(name.as_bytes()).unwrap_or_else(|| self.intern(Extra::Library(name)))
    }

    pub fn pointer_to(&mut self, symbol: Symbol) -> Symbol {
        self.intern(Extra::Pointer(symbol))
    }

    /// Whether a global is sure to be placed with the code, within reach of a relative address.
    pub fn is_near(&self, global: &Global<'_>) -> bool {
        !(global.is_import() || self.shares_weak && matches!(global.binding, Binding::Weak | Binding::Common))
    }
}
