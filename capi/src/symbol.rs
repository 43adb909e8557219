//! Definitions' names and places.

use std::ffi::{CString, c_char, c_void};
use std::ops::Range;
use std::ptr;

use crate::boundary::{free, handle, produce};
use crate::error::{Error, to_c};
use crate::jit::{self, Jit};
use crate::module::{self, Module};

/// A function or a variable in memory. It keeps its module loaded.
pub struct Symbol {
    name: CString,
    range: Range<usize>,
    module: Module,
}

impl From<orcjit::Symbol> for Symbol {
    fn from(symbol: orcjit::Symbol) -> Self {
        Self {
            name: to_c(symbol.name()),
            range: symbol.range(),
            module: Module::new(symbol.module().clone()),
        }
    }
}

/// A list of symbols, which it owns.
pub struct Symbols(Vec<Symbol>);

/// Finds the function, internal ones too, whose code holds `address`. If there is none, or `address` is
/// null, the call succeeds with a null `out`. For a return address, ask for the byte before it.
///
/// This takes a lock and allocates, so a signal handler should record addresses and name them later.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_symbol_at(
    jit: *const Jit,
    address: *const c_void,
    out: *mut *mut Symbol,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe {
        produce(out, || {
            let found = jit::borrow(jit)?.inner.symbol_at(address as usize);
            Ok(found.map_or(ptr::null_mut(), |symbol| handle(symbol.into())))
        })
    }
}

/// Lists the functions and variables that `orcjit_module_address` finds, sorted by name. A lazy module
/// compiles them all first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_module_symbols(module: *const Module, out: *mut *mut Symbols) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe {
        produce(out, || {
            let symbols = module::borrow(module)?.symbols()?;
            Ok(handle(Symbols(symbols.into_iter().map(Symbol::from).collect())))
        })
    }
}

/// How many symbols the list has. 0 for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_symbols_count(symbols: *const Symbols) -> usize {
    // SAFETY: the header's rules.
    unsafe { symbols.as_ref() }.map_or(0, |symbols| symbols.0.len())
}

/// A symbol, which lasts as long as the list and is freed with it. Null past the last one, and for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_symbols_get(symbols: *const Symbols, index: usize) -> *const Symbol {
    // SAFETY: the header's rules.
    unsafe { symbols.as_ref() }.and_then(|symbols| symbols.0.get(index)).map_or(ptr::null(), ptr::from_ref)
}

/// Frees a list and its symbols.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_symbols_free(symbols: *mut Symbols) {
    // SAFETY: the header's rules.
    unsafe { free(symbols) }
}

/// The name as the IR has it, not demangled. It lasts as long as the symbol. Null for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_symbol_name(symbol: *const Symbol) -> *const c_char {
    // SAFETY: the header's rules.
    unsafe { symbol.as_ref() }.map_or(ptr::null(), |symbol| symbol.name.as_ptr())
}

/// Where the symbol starts. Null for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_symbol_address(symbol: *const Symbol) -> *mut c_void {
    // SAFETY: the header's rules.
    unsafe { symbol.as_ref() }.map_or(ptr::null_mut(), |symbol| symbol.range.start as *mut c_void)
}

/// How many bytes the symbol takes. Mach-O and COFF do not record that, so there padding may be included,
/// and on Windows a variable's size is 0. 0 for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_symbol_size(symbol: *const Symbol) -> usize {
    // SAFETY: the header's rules.
    unsafe { symbol.as_ref() }.map_or(0, |symbol| symbol.range.len())
}

/// The module that defines the symbol. This handle lasts as long as the symbol, and is freed with it. Null
/// for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_symbol_module(symbol: *const Symbol) -> *const Module {
    // SAFETY: the header's rules.
    unsafe { symbol.as_ref() }.map_or(ptr::null(), |symbol| &raw const symbol.module)
}

/// Frees a symbol that came from `orcjit_jit_symbol_at`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_symbol_free(symbol: *mut Symbol) {
    // SAFETY: the header's rules.
    unsafe { free(symbol) }
}
