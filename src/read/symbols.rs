//! The names that an object defines and needs, for choosing members of archives.
//!
//! A name here is as the source spells it. So a thread-local has one name whether it is native, emulated or
//! still IR, and an import from a DLL has the name of what it imports.

use std::iter;

use object::read::coff::{CoffFile, CoffHeader, Symbol};
use object::{File, Object, ObjectSymbol, SymbolIndex};

use crate::base::platform::{Os, Platform};
use crate::runtime::tls;

#[derive(Default)]
pub(crate) struct ObjectSymbols {
    pub defined: Vec<Box<[u8]>>,
    /// A weak reference is not among these, since it takes no member from an archive.
    pub needed: Vec<Box<[u8]>>,
}

/// The names that a symbol stands for. The default version `f@@V` of an ELF symbol is both `f` and `f@V`.
pub(super) fn index_names(platform: Platform, symbol: &[u8]) -> impl Iterator<Item = Box<[u8]>> {
    let name = platform.source_name(symbol);
    let name = name.strip_prefix(b"__imp_").filter(|_| platform.os == Os::Windows).unwrap_or(name);
    let name = name.strip_prefix(tls::PREFIX).unwrap_or(name);
    let version = name.windows(2).position(|pair| pair == b"@@").filter(|_| platform.os == Os::Linux);
    let versioned = version.map(|at| [&name[..at], &name[at + 1..]].concat().into());
    iter::once(name[..version.unwrap_or(name.len())].into()).chain(versioned)
}

/// COFF writes a weak reference as a name whose fallback is an absolute null.
fn is_weak_reference<'a, Header: CoffHeader>(
    file: &CoffFile<'a, &'a [u8], Header>,
    index: SymbolIndex,
) -> bool {
    let symbols = file.coff_symbol_table();
    let fallback = symbols.aux_weak_external(index).and_then(|aux| symbols.symbol(aux.default_symbol()));
    symbols.symbol(index).is_ok_and(Symbol::has_aux_weak_external)
        && fallback.is_ok_and(|fallback| fallback.section().is_none())
}

impl ObjectSymbols {
    /// What is not an object has no symbols.
    pub fn read(object: &[u8], platform: Platform) -> Self {
        let mut found = Self::default();
        let Ok(file) = File::parse(object) else { return found };
        for symbol in file.symbols().filter(|symbol| symbol.is_global()) {
            let is_weak_reference = match &file {
                File::Coff(file) => is_weak_reference(file, symbol.index()),
                File::CoffBig(file) => is_weak_reference(file, symbol.index()),
                _ => symbol.is_undefined() && symbol.is_weak(),
            };
            if let (Ok(name), false) = (symbol.name_bytes(), is_weak_reference) {
                // Mach-O writes a common symbol as an undefined one with a size for its value.
                let is_needed = symbol.is_undefined() && symbol.address() == 0;
                let list = if is_needed { &mut found.needed } else { &mut found.defined };
                list.extend(index_names(platform, name));
            }
        }
        found
    }
}
