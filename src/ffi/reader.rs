//! Reading, verifying and copying IR.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use super::bytes::{Bytes, Sink, borrowed, checked, text};
use super::context::{Context, Module};
use super::fatal::Failure;
use super::llvm::core::{
    LLVMGetDataLayoutStr, LLVMGetModuleContext, LLVMGetModuleIdentifier, LLVMGetModuleInlineAsm,
};
use super::llvm::prelude::*;

/// Mirrored in `shim/ir/reader.cpp`.
#[repr(C)]
struct ReadRequest<'a> {
    layout: Bytes<'a>,
    original_layout: Sink<'a>,
    message: Sink<'a>,
    source_line: Sink<'a>,
    line: u32,
    column: u32,
    index: u32,
    count: u32,
}

const _: () = assert!(size_of::<ReadRequest>() == 80);

type Reader = unsafe extern "C" fn(LLVMContextRef, Bytes<'_>, &mut ReadRequest<'_>) -> LLVMModuleRef;

unsafe extern "C" {
    fn orcjit_shim_read_text(
        context: LLVMContextRef,
        text: Bytes<'_>,
        reading: &mut ReadRequest<'_>,
    ) -> LLVMModuleRef;
    fn orcjit_shim_read_bitcode(
        context: LLVMContextRef,
        code: Bytes<'_>,
        reading: &mut ReadRequest<'_>,
    ) -> LLVMModuleRef;
    fn orcjit_shim_read_bodies(module: LLVMModuleRef, failure: Sink<'_>) -> bool;
    fn orcjit_shim_finish_bitcode(module: LLVMModuleRef, keep_debug_info: bool, failure: Sink<'_>) -> bool;
    safe fn orcjit_shim_bitcode_producer(code: Bytes<'_>, out: Sink<'_>);
    safe fn orcjit_shim_bitcode_has_assembly(code: Bytes<'_>) -> bool;
    fn orcjit_shim_has_debug_info(module: LLVMModuleRef) -> bool;
    fn orcjit_shim_has_current_debug_info(module: LLVMModuleRef) -> bool;
    fn orcjit_shim_check_module_flags(module: LLVMModuleRef, failure: Sink<'_>) -> bool;
    fn orcjit_shim_inspect(
        module: LLVMModuleRef,
        nesting: &mut Nesting,
        failure: Sink<'_>,
        culprit: Sink<'_>,
    ) -> bool;
    fn orcjit_shim_verify(
        module: LLVMModuleRef,
        broken_debug_info: &mut bool,
        failure: Sink<'_>,
        culprit: Sink<'_>,
    ) -> bool;
    fn orcjit_shim_copy(module: LLVMModuleRef, context: LLVMContextRef, discard_tbaa: bool) -> LLVMModuleRef;
    fn orcjit_shim_write_bitcode(module: LLVMModuleRef, out: Sink<'_>);
}

#[derive(Default)]
pub(crate) struct SyntaxError {
    pub message: String,
    /// The line, counted from 1, or 0 for an error in bitcode.
    pub line: u32,
    /// The column in bytes, counted from 0.
    pub column: u32,
    pub source_line: Vec<u8>,
}

/// A module that has been given our data layout, and the layout that it came with.
pub(crate) struct Parsed<'c> {
    pub module: Module<'c>,
    pub original_layout: String,
}

/// Reads the input's module at `index`, and tells how many modules it has.
fn read<'c>(
    reader: Reader,
    context: &'c Context,
    input: &[u8],
    layout: &str,
    index: u32,
) -> Result<(Parsed<'c>, u32), SyntaxError> {
    let (mut original_layout, mut message, mut source_line) = (Vec::new(), Vec::new(), Vec::new());
    let mut reading = ReadRequest {
        layout: Bytes::of(layout),
        original_layout: Sink::append(&mut original_layout),
        message: Sink::append(&mut message),
        source_line: Sink::append(&mut source_line),
        line: 0,
        column: 0,
        index,
        count: 1,
    };
    // SAFETY: the context is live. The readers are not safe on arbitrary bytes, so this also relies on the
    // input. Text has passed `read::text::check`, which refuses what is known to crash the parser. Bitcode
    // is trusted to be as a compiler wrote it: `read::sniff` catches truncation, but LLVM does not harden
    // its reader against other damage (https://github.com/llvm/llvm-project/issues/74556). That is a known
    // hole in our safe API, which `docs/input.md` states.
    let raw = unsafe { reader(context.raw, Bytes::of(input), &mut reading) };
    let ReadRequest { line, column, count, .. } = reading;
    if raw.is_null() {
        return Err(SyntaxError { message: text(&message), line, column, source_line });
    }
    Ok((Parsed { module: Module::own(raw, context), original_layout: text(&original_layout) }, count))
}

pub(crate) fn read_text<'c>(
    context: &'c Context,
    input: &[u8],
    layout: &str,
) -> Result<Parsed<'c>, SyntaxError> {
    Ok(read(orcjit_shim_read_text, context, input, layout, 0)?.0)
}

/// A module whose bitcode reader has yet to take its last step. That step recurses and may verify, so the
/// module's nesting is checked first.
pub(crate) struct Unfinished<'c, 'input>(Parsed<'c>, PhantomData<&'input [u8]>);

fn unreadable(message: String) -> SyntaxError {
    SyntaxError { message, ..SyntaxError::default() }
}

/// Reads bitcode that holds one module.
pub(crate) fn read_bitcode<'c, 'input>(
    context: &'c Context,
    input: &'input [u8],
    layout: &str,
) -> Result<Unfinished<'c, 'input>, SyntaxError> {
    Ok(read_bitcode_module(context, input, layout, 0)?.0)
}

/// Reads the module at `index`, and tells how many modules the bitcode holds.
pub(crate) fn read_bitcode_module<'c, 'input>(
    context: &'c Context,
    input: &'input [u8],
    layout: &str,
    index: u32,
) -> Result<(Unfinished<'c, 'input>, u32), SyntaxError> {
    let (parsed, count) = read(orcjit_shim_read_bitcode, context, input, layout, index)?;
    // SAFETY: the module is live, and so is `input`, which it reads from.
    checked(|failure| unsafe { orcjit_shim_read_bodies(parsed.module.raw, failure) }).map_err(unreadable)?;
    Ok((Unfinished(parsed, PhantomData), count))
}

impl<'c> Unfinished<'c, '_> {
    pub fn view(&self) -> ModuleView<'_> {
        ModuleView::of(&self.0.module)
    }

    /// Takes the reader's last step. Broken debug info is dropped even if `keep_debug_info` is set.
    pub fn finish(self, keep_debug_info: bool) -> Result<Parsed<'c>, SyntaxError> {
        // SAFETY: the module is live, and so is its input, which it lets go of in this call.
        checked(|failure| unsafe { orcjit_shim_finish_bitcode(self.0.module.raw, keep_debug_info, failure) })
            .map_err(unreadable)?;
        Ok(self.0)
    }
}

/// The bitcode's producer string, such as `LLVM22.1.8`, or an empty one if it has none.
pub(crate) fn bitcode_producer(input: &[u8]) -> String {
    let mut producer = Vec::new();
    orcjit_shim_bitcode_producer(Bytes::of(input), Sink::append(&mut producer));
    text(&producer)
}

/// Whether the bitcode's header has module assembly.
pub(crate) fn bitcode_has_assembly(input: &[u8]) -> bool {
    orcjit_shim_bitcode_has_assembly(Bytes::of(input))
}

/// Mirrored in `shim/ir/nesting.h`.
#[repr(C)]
#[derive(Default)]
pub(crate) struct Extent {
    pub depth: u32,
    /// How many nodes there would be if none were shared.
    pub parts: u32,
}

/// The largest extents in a module. An alias counts as a constant that holds its target.
#[repr(C)]
#[derive(Default)]
pub(crate) struct Nesting {
    pub types: Extent,
    pub constants: Extent,
    pub metadata: Extent,
}

const _: () = assert!(size_of::<Nesting>() == 24);

/// A borrowed module, which may be in the user's context. Its IR is left as it is, but LLVM fills caches in
/// the context even while it only reads, so a view must stay on its thread.
#[derive(Clone, Copy)]
pub struct ModuleView<'a>(pub(super) NonNull<super::llvm::LLVMModule>, PhantomData<&'a ()>);

/// A module that the verifier accepted, or that the user vouches for.
pub(crate) struct Verified<'a> {
    pub view: ModuleView<'a>,
    pub broken_debug_info: bool,
}

fn blame(reason: String, function: &[u8]) -> Failure {
    Failure { reason, function: (!function.is_empty()).then(|| text(function)) }
}

impl<'a> ModuleView<'a> {
    pub(crate) fn of_inkwell(module: &'a inkwell::module::Module<'_>) -> Self {
        Self(NonNull::new(module.as_mut_ptr()).expect("inkwell's modules are not null"), PhantomData)
    }

    /// # Safety
    /// `raw` is null, or a module that lives for `'a`, and whose context no other thread uses meanwhile.
    pub(crate) unsafe fn of_raw(raw: *mut ()) -> Option<Self> {
        Some(Self(NonNull::new(raw.cast())?, PhantomData))
    }

    pub(crate) fn of(module: &'a Module<'_>) -> Self {
        Self(NonNull::new(module.raw).expect("our modules are not null"), PhantomData)
    }

    pub(crate) fn name(self) -> String {
        let mut size = 0;
        // SAFETY: the module is live, and owns the `size` bytes that are copied here.
        text(unsafe { borrowed(LLVMGetModuleIdentifier(self.0.as_ptr(), &mut size), size) })
    }

    pub(crate) fn check_module_flags(self) -> Result<(), Failure> {
        // SAFETY: the module is live for `'a`, and need not be valid.
        checked(|failure| unsafe { orcjit_shim_check_module_flags(self.0.as_ptr(), failure) })
            .map_err(|reason| Failure { reason, function: None })
    }

    /// Measures the module's nesting. Fails if an attachment is malformed, or if an operand is detached or
    /// belongs to another function or module.
    pub(crate) fn inspect(self) -> Result<Nesting, Failure> {
        let (mut nesting, mut culprit) = (Nesting::default(), Vec::new());
        // SAFETY: the module is live for `'a`, and need not be valid.
        checked(|failure| unsafe {
            orcjit_shim_inspect(self.0.as_ptr(), &mut nesting, failure, Sink::append(&mut culprit))
        })
        .map_err(|reason| blame(reason, &culprit))?;
        Ok(nesting)
    }

    pub(crate) fn has_assembly(self) -> bool {
        let mut size = 0;
        // SAFETY: the module is live for `'a`.
        unsafe { LLVMGetModuleInlineAsm(self.0.as_ptr(), &mut size) };
        size != 0
    }

    /// Whether the module has a compile unit, or a function or variable with debug info.
    pub(crate) fn has_debug_info(self) -> bool {
        // SAFETY: the module is live for `'a`.
        unsafe { orcjit_shim_has_debug_info(self.0.as_ptr()) }
    }

    /// Whether the module says that its debug info is in the format that this LLVM takes.
    pub(crate) fn has_current_debug_info(self) -> bool {
        // SAFETY: the module is live for `'a`.
        unsafe { orcjit_shim_has_current_debug_info(self.0.as_ptr()) }
    }

    /// # Safety
    /// The verifier would accept the module and its debug info.
    pub(super) unsafe fn assume_valid(self) -> Verified<'a> {
        Verified { view: self, broken_debug_info: false }
    }

    pub(crate) fn verify(self) -> Result<Verified<'a>, Failure> {
        let (mut broken_debug_info, mut culprit) = (false, Vec::new());
        // SAFETY: the module is live for `'a`.
        let outcome = checked(|failure| unsafe {
            orcjit_shim_verify(self.0.as_ptr(), &mut broken_debug_info, failure, Sink::append(&mut culprit))
        });
        outcome.map_err(|reason| blame(reason, &culprit))?;
        Ok(Verified { view: self, broken_debug_info })
    }
}

impl Verified<'_> {
    /// Copies the module into `context` without going through bitcode. Returns `None` if it has something
    /// that only bitcode can carry over, or that only the bitcode reader drops.
    ///
    /// This writes to the source's context. Most instructions are cloned there, which adds the clone to the
    /// use lists of its operands and to the context's table of metadata attachments. All of that is undone
    /// before this returns, so the IR is as it was. The only fatal error that can come in between is a
    /// failed allocation. It leaks clones that still use the source's values, so the source is then only
    /// fit to be dropped.
    pub fn copy_into<'c>(&self, context: &'c Context, layout: &str) -> Option<Parsed<'c>> {
        if self.broken_debug_info {
            return None;
        }
        let source = self.view.0.as_ptr();
        // SAFETY: the module is live and valid. No other thread can be in its context, since a view is not
        // `Send`, and neither our contexts nor inkwell's are `Sync`.
        let raw =
            NonNull::new(unsafe { orcjit_shim_copy(source, context.raw, context.discards_tbaa) })?.as_ptr();
        let module = Module::own(raw, context);
        module.set_data_layout(layout).ok()?;
        // SAFETY: the source is live, and owns the C string that is copied here.
        let original_layout = text(unsafe { CStr::from_ptr(LLVMGetDataLayoutStr(source)) }.to_bytes());
        Some(Parsed { module, original_layout })
    }

    pub fn to_bitcode(&self) -> Vec<u8> {
        // SAFETY: the module is live and valid.
        unsafe { write_bitcode(self.view.0.as_ptr()) }
    }

    /// Lends the module to `look` as if it were one of ours. Its context collects no errors.
    pub fn show<R>(&self, look: impl FnOnce(&Module<'_>) -> R) -> R {
        let raw = self.view.0.as_ptr();
        // SAFETY: the module is live, and so is its context, which outlives this call.
        let context = unsafe { Context::visit(LLVMGetModuleContext(raw)) };
        look(&ManuallyDrop::new(Module::own(raw, &context)))
    }
}

/// # Safety
/// The module is live and valid.
pub(super) unsafe fn write_bitcode(module: LLVMModuleRef) -> Vec<u8> {
    let mut bitcode = Vec::new();
    // SAFETY: the caller's promise.
    unsafe { orcjit_shim_write_bitcode(module, Sink::append(&mut bitcode)) };
    bitcode
}

#[cfg(test)]
mod tests;
