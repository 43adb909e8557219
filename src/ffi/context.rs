//! An LLVM context that we work in, and our modules in it.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_void};
use std::rc::Rc;
use std::{iter, mem};

use super::bytes::{Bytes, Sink, borrowed, checked, take_message, text};
use super::fatal::Failure;
use super::llvm::core::*;
use super::llvm::debuginfo::LLVMStripModuleDebugInfo;
use super::llvm::prelude::*;
use super::llvm::target::*;
use super::llvm::{LLVMDiagnosticSeverity, LLVMModuleFlagBehavior};
use super::survey::Contents;
use super::unchecked::Loan;
use super::values::{Function, Global, Type};

unsafe extern "C" {
    fn orcjit_shim_erase_flag(module: LLVMModuleRef, key: Bytes<'_>);
    fn orcjit_shim_has_global(module: LLVMModuleRef, name: Bytes<'_>) -> bool;
    safe fn orcjit_shim_check_layout(layout: Bytes<'_>, failure: Sink<'_>) -> bool;
}

enum Tenure {
    Owned,
    /// The context is the user's, with our settings.
    Lent(Rc<Loan>),
    /// The context is the user's, and stays as it is.
    Visited,
}

/// A context whose errors are collected, where LLVM would print them and exit.
pub(crate) struct Context {
    pub(super) raw: LLVMContextRef,
    /// LLVM holds a pointer to this. Moving a `Box` would invalidate that pointer, and moving an `Rc` does not.
    first_error: Rc<RefCell<Option<Failure>>>,
    tenure: Tenure,
    /// Whether copying or surveying a module leaves out its `!tbaa`. Clang puts that on most loads and
    /// stores, and each question about one of those is then a lookup in a table that fits no cache.
    pub discards_tbaa: bool,
    /// A module that has been [left](Module::leave_in_context) here. LLVM deletes it with the context.
    left: Cell<Option<(LLVMModuleRef, Option<Contents>)>>,
}

extern "C" fn record_first_error(info: LLVMDiagnosticInfoRef, first_error: *mut c_void) {
    // SAFETY: LLVM passes a live diagnostic, and the pointer that `Context::wrap` gave it.
    unsafe {
        if matches!(LLVMGetDiagInfoSeverity(info), LLVMDiagnosticSeverity::LLVMDSError) {
            let first_error = &*first_error.cast::<RefCell<Option<Failure>>>();
            let describe =
                || Failure::here(without_unknown_location(&take_message(LLVMGetDiagInfoDescription(info))));
            first_error.borrow_mut().get_or_insert_with(describe);
        }
    }
}

fn without_unknown_location(message: &str) -> String {
    let known =
        ["<unknown>:0:0: ", "<unknown>:0: "].into_iter().find_map(|place| message.strip_prefix(place));
    known.unwrap_or(message).to_owned()
}

impl Context {
    pub fn new() -> Self {
        // SAFETY: the context is new, and ours.
        unsafe { Self::wrap(LLVMContextCreate(), None) }
    }

    /// # Safety
    /// The loan has begun, and its context outlives the result.
    pub(super) unsafe fn borrow(loan: Rc<Loan>) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::wrap(loan.context, Some(loan)) }
    }

    /// # Safety
    /// `raw` is the context of `loan`, or else is ours to dispose of.
    unsafe fn wrap(raw: LLVMContextRef, loan: Option<Rc<Loan>>) -> Self {
        let first_error = Rc::new(RefCell::new(None));
        // SAFETY: the cell is dropped after the handler, and is only reached through shared references.
        unsafe {
            LLVMContextSetDiagnosticHandler(
                raw,
                Some(record_first_error),
                Rc::as_ptr(&first_error).cast_mut().cast(),
            );
        }
        Self {
            raw,
            first_error,
            tenure: loan.map_or(Tenure::Owned, Tenure::Lent),
            discards_tbaa: false,
            left: Cell::new(None),
        }
    }

    /// # Safety
    /// `raw` outlives the result, and no other thread uses it meanwhile.
    pub(super) unsafe fn visit(raw: LLVMContextRef) -> Self {
        Self {
            raw,
            first_error: Rc::default(),
            tenure: Tenure::Visited,
            discards_tbaa: false,
            left: Cell::new(None),
        }
    }

    /// Whether the context is the user's.
    pub fn is_borrowed(&self) -> bool {
        !matches!(self.tenure, Tenure::Owned)
    }

    /// Stops giving names to local values, which saves time. LLVM cannot parse text into such a context.
    pub fn discard_value_names(&self) {
        // SAFETY: the context is live.
        unsafe { LLVMContextSetDiscardValueNames(self.raw, 1) }
    }

    pub fn has_left_module(&self) -> bool {
        self.left.get().is_some()
    }

    pub fn take_left_module(&self) -> Option<Module<'_>> {
        let (raw, contents) = self.left.take()?;
        let module = Module::own(raw, self);
        module.contents.set(contents);
        Some(module)
    }

    pub fn take_error(&self) -> Option<Failure> {
        self.first_error.take()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        match &self.tenure {
            Tenure::Lent(loan) => loan.end(),
            Tenure::Visited => {}
            // SAFETY: we own the context, and its modules borrow us, so they are gone.
            Tenure::Owned => unsafe { LLVMContextDispose(self.raw) },
        }
    }
}

/// A module that we own. Handles to its values borrow it, so a method that can delete a value takes `&mut
/// self`, or is unsafe.
pub(crate) struct Module<'c> {
    pub(super) raw: LLVMModuleRef,
    pub context: &'c Context,
    /// Whether the user vouches for the module, so that it needs no checks.
    pub is_unchecked: bool,
    /// What the last survey found. Whatever can add other kinds of code must clear this.
    pub(super) contents: Cell<Option<Contents>>,
}

impl<'c> Module<'c> {
    /// Takes over `raw`, a module in `context`.
    pub(super) fn own(raw: LLVMModuleRef, context: &'c Context) -> Self {
        Self { raw, context, is_unchecked: false, contents: Cell::new(None) }
    }

    /// Ends the borrow of the context and keeps the module, so that the two can be stored together.
    pub fn leave_in_context(self) {
        self.context.left.set(Some((self.raw, self.contents.get())));
        mem::forget(self);
    }

    fn list(
        &self,
        first: unsafe extern "C" fn(LLVMModuleRef) -> LLVMValueRef,
        next: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef,
    ) -> impl Iterator<Item = Global<'_>> {
        // SAFETY: the callers below pair the `first` and `next` of one of the module's lists.
        unsafe {
            iter::successors(Global::new(first(self.raw)), move |global| Global::new(next(global.raw())))
        }
    }

    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        self.list(LLVMGetFirstFunction, LLVMGetNextFunction).filter_map(|global| global.as_function())
    }

    pub fn variables(&self) -> impl Iterator<Item = Global<'_>> {
        self.list(LLVMGetFirstGlobal, LLVMGetNextGlobal)
    }

    pub fn aliases(&self) -> impl Iterator<Item = Global<'_>> {
        self.list(LLVMGetFirstGlobalAlias, LLVMGetNextGlobalAlias)
    }

    pub fn ifuncs(&self) -> impl Iterator<Item = Global<'_>> {
        self.list(LLVMGetFirstGlobalIFunc, LLVMGetNextGlobalIFunc)
    }

    pub fn globals(&self) -> impl Iterator<Item = Global<'_>> {
        self.functions()
            .map(|function| *function)
            .chain(self.variables())
            .chain(self.aliases())
            .chain(self.ifuncs())
    }

    pub fn has_global(&self, name: &[u8]) -> bool {
        // SAFETY: the module is live.
        unsafe { orcjit_shim_has_global(self.raw, Bytes::of(name)) }
    }

    pub fn triple(&self) -> String {
        // SAFETY: the module is live, and owns the C string that is copied here.
        text(unsafe { CStr::from_ptr(LLVMGetTarget(self.raw)) }.to_bytes())
    }

    pub fn set_triple(&self, triple: &str) {
        let triple = CString::new(triple).unwrap_or_default();
        // SAFETY: the module is live, and copies the C string.
        unsafe { LLVMSetTarget(self.raw, triple.as_ptr()) }
    }

    pub fn data_layout(&self) -> String {
        // SAFETY: the module is live, and owns the C string that is copied here.
        text(unsafe { CStr::from_ptr(LLVMGetDataLayoutStr(self.raw)) }.to_bytes())
    }

    pub fn set_data_layout(&self, layout: &str) -> Result<(), String> {
        let layout = checked_layout(layout)?;
        // SAFETY: the module is live, and copies the layout, which parses.
        unsafe { LLVMSetDataLayout(self.raw, layout.as_ptr()) };
        Ok(())
    }

    pub fn print(&self) -> String {
        // SAFETY: the module is live, and LLVM returns a string for us to dispose of.
        unsafe { take_message(LLVMPrintModuleToString(self.raw)) }
    }

    pub fn assembly(&self) -> &[u8] {
        let mut size = 0;
        // SAFETY: the module is live, and owns the `size` bytes that it points to.
        unsafe { borrowed(LLVMGetModuleInlineAsm(self.raw, &mut size), size) }
    }

    pub fn has_assembly(&self) -> bool {
        !self.assembly().is_empty()
    }

    pub fn erase_flag(&self, key: &str) {
        // SAFETY: the module is live.
        unsafe { orcjit_shim_erase_flag(self.raw, Bytes::of(key)) }
    }

    pub fn set_flag(&self, key: &str, value: u32) {
        self.erase_flag(key);
        // SAFETY: the module and its context are live, and `key` comes with its length.
        unsafe {
            let value =
                LLVMValueAsMetadata(LLVMConstInt(LLVMInt32TypeInContext(self.context.raw), value.into(), 0));
            let behavior = LLVMModuleFlagBehavior::LLVMModuleFlagBehaviorOverride;
            LLVMAddModuleFlag(self.raw, behavior, key.as_ptr().cast(), key.len(), value);
        }
    }

    pub fn strip_debug_info(&mut self) {
        // SAFETY: the module is live, and no handle into it is.
        unsafe { LLVMStripModuleDebugInfo(self.raw) };
    }

    /// The bytes that a value takes in memory, or 0 if its type has no size. The type must not be scalable.
    pub fn size_of(&self, ty: Type<'_>) -> u64 {
        if !ty.is_sized() {
            return 0;
        }
        // SAFETY: the module and the type are live, and the type has a size.
        unsafe { LLVMABISizeOfType(LLVMGetModuleDataLayout(self.raw), ty.raw()) }
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        // SAFETY: we own the module.
        unsafe { LLVMDisposeModule(self.raw) }
    }
}

/// Checks that a data layout parses, since LLVM's C API ends the process on one that does not.
fn checked_layout(layout: &str) -> Result<CString, String> {
    checked(|failure| orcjit_shim_check_layout(Bytes::of(layout), failure))?;
    CString::new(layout).map_err(|error| error.to_string())
}

/// The parts of a data layout that decide where data lies in memory, without its preferred alignments.
#[derive(Debug, PartialEq)]
pub(crate) struct LayoutFacts {
    pub little_endian: bool,
    pub pointer_size: u32,
    /// The ABI alignment of each common type, by the type's name.
    pub alignments: [(&'static str, u32); 11],
}

impl LayoutFacts {
    pub fn of(context: &Context, layout: &str) -> Result<Self, String> {
        let layout = checked_layout(layout)?;
        let c = context.raw;
        // SAFETY: the layout parses, the context is live, and `data` is disposed of last.
        unsafe {
            let data = LLVMCreateTargetData(layout.as_ptr());
            let types = [
                ("ptr", LLVMPointerTypeInContext(c, 0)),
                ("i16", LLVMInt16TypeInContext(c)),
                ("i32", LLVMInt32TypeInContext(c)),
                ("i64", LLVMInt64TypeInContext(c)),
                ("half", LLVMHalfTypeInContext(c)),
                ("float", LLVMFloatTypeInContext(c)),
                ("double", LLVMDoubleTypeInContext(c)),
                ("fp128", LLVMFP128TypeInContext(c)),
                ("x86_fp80", LLVMX86FP80TypeInContext(c)),
                ("<4 x float>", LLVMVectorType(LLVMFloatTypeInContext(c), 4)),
                ("{}", LLVMStructTypeInContext(c, [].as_mut_ptr(), 0, 0)),
            ];
            let facts = Self {
                little_endian: matches!(LLVMByteOrder(data), LLVMByteOrdering::LLVMLittleEndian),
                pointer_size: LLVMPointerSize(data),
                alignments: types.map(|(name, ty)| (name, LLVMABIAlignmentOfType(data, ty))),
            };
            LLVMDisposeTargetData(data);
            Ok(facts)
        }
    }
}
