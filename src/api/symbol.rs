//! A definition's name and place.

use std::ops::Range;

use super::module::JitModule;

/// A function or a variable in memory, from [`Jit::symbol_at`](crate::Jit::symbol_at) or
/// [`JitModule::symbols`]. It keeps its module loaded.
///
/// ```
/// let jit = orcjit::Jit::new()?;
/// let module = jit.add_ir("f.ll", "define i32 @f() { ret i32 1 }")?;
/// let symbol = jit.symbol_at(module.address("f")? + 1).unwrap();
/// assert_eq!((symbol.name(), symbol.module().name()), ("f", "f.ll"));
/// assert_eq!(symbol.range(), symbol.address()..symbol.address() + symbol.size());
/// # Ok::<(), orcjit::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Symbol {
    name: String,
    range: Range<usize>,
    module: JitModule,
}

impl Symbol {
    pub(super) fn new(name: &[u8], range: Range<usize>, module: JitModule) -> Self {
        Self { name: String::from_utf8_lossy(name).into_owned(), range, module }
    }

    /// The name as the IR has it, not demangled.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where it starts.
    pub fn address(&self) -> usize {
        self.range.start
    }

    /// How many bytes it takes. Mach-O and COFF do not record that, so there padding may be included, and
    /// on Windows a variable's size is 0.
    pub fn size(&self) -> usize {
        self.range.len()
    }

    /// The addresses that it takes.
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// The module that defines it.
    pub fn module(&self) -> &JitModule {
        &self.module
    }
}
