//! A name that a module defines and that can be looked up.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::imports::{Binding, DATA};
use crate::base::error::Result;
use crate::link::DefinedSymbol;
use crate::prepare::interface::Contract;

pub(crate) struct Export {
    pub name: Box<[u8]>,
    /// 0 in a lazy module, until it is first looked up.
    address: AtomicUsize,
    size: AtomicUsize,
    /// The user may look it up, but other modules do not see it.
    pub hidden: bool,
    pub is_code: bool,
    /// How it must be called. Data has none, nor has what comes from an object or from assembly.
    pub contract: Option<Contract>,
}

impl Export {
    pub(super) fn linked(symbol: DefinedSymbol, contract: Option<Contract>) -> Self {
        let DefinedSymbol { name, address, size, hidden, is_code, .. } = symbol;
        Self { name, address: address.into(), size: size.into(), hidden, is_code, contract }
    }

    pub(super) fn uncompiled(name: Box<[u8]>, hidden: bool, contract: Option<Contract>) -> Self {
        Self { name, address: 0.into(), size: 0.into(), hidden, is_code: contract.is_some(), contract }
    }

    /// A weak definition that gave way to `binding`. `own` is the contract that it had itself.
    pub(super) fn shared(name: Box<[u8]>, binding: &Binding, own: Option<Contract>) -> Result<Self> {
        let address = binding.address()?.into();
        let (size, is_code, contract) = match binding {
            Binding::Export(module, index) => {
                let theirs = &module.exports()[*index];
                (theirs.size.load(Relaxed), theirs.is_code, theirs.contract.clone().or(own))
            }
            Binding::Address(..) => (0, own.is_some(), own),
        };
        Ok(Self { name, address, size: size.into(), hidden: false, is_code, contract })
    }

    /// `None` until a lazy module has compiled it.
    pub(super) fn known_range(&self) -> Option<Range<usize>> {
        let address = self.address.load(Acquire);
        (address != 0).then(|| address..address.saturating_add(self.size.load(Relaxed)))
    }

    pub(super) fn set_range(&self, range: Range<usize>) {
        self.size.store(range.len(), Relaxed);
        self.address.store(range.start, Release);
    }

    /// What a call of this is checked against: its signature, or [`DATA`]. `None` for code of unknown type.
    pub(super) fn callee_type(&self) -> Option<&str> {
        self.contract.as_ref().map(|contract| &*contract.signature).or((!self.is_code).then_some(DATA))
    }
}
