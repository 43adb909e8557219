//! A module that the user has given away and vouches for, in a context that stays the user's.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;
use std::rc::Rc;

use super::context::{Context, Module};
use super::llvm::core::LLVMGetModuleContext;
use super::llvm::prelude::{LLVMContextRef, LLVMModuleRef};
use super::reader::{ModuleView, Verified};

unsafe extern "C" {
    fn orcjit_shim_save_context(context: LLVMContextRef) -> NonNull<c_void>;
    fn orcjit_shim_restore_context(context: LLVMContextRef, saved: NonNull<c_void>);
    fn orcjit_shim_dispose_module(module: LLVMModuleRef);
}

/// The user's context, with its own settings while ours are in their place.
pub(super) struct Loan {
    pub context: LLVMContextRef,
    saved: Cell<Option<NonNull<c_void>>>,
}

impl Loan {
    /// Gives the context its settings back, unless it has them.
    pub fn end(&self) {
        if let Some(saved) = self.saved.take() {
            // SAFETY: the context outlives its `UncheckedModule`, whose drop ends the loan at the latest.
            unsafe { orcjit_shim_restore_context(self.context, saved) }
        }
    }
}

/// It has no lifetime, because a destructor that had one would make every `Input` borrow until its drop.
pub(crate) struct UncheckedModule {
    /// `None` once a job has taken the module.
    raw: Cell<Option<LLVMModuleRef>>,
    loan: Rc<Loan>,
}

// Each cell is set in one step, so a panic cannot leave one half changed.
impl UnwindSafe for UncheckedModule {}
impl RefUnwindSafe for UncheckedModule {}

impl UncheckedModule {
    /// # Safety
    /// The module is valid, no execution engine owns it, and its context outlives the result.
    pub unsafe fn new(module: inkwell::module::Module<'_>) -> Self {
        let raw = ManuallyDrop::new(module).as_mut_ptr();
        // SAFETY: the module is live.
        let context = unsafe { LLVMGetModuleContext(raw) };
        Self { raw: Cell::new(Some(raw)), loan: Rc::new(Loan { context, saved: Cell::new(None) }) }
    }

    /// Shows the module to `read`. `None` if it has been taken.
    pub fn read<R>(&self, read: impl FnOnce(&Verified<'_>) -> R) -> Option<R> {
        // The cell is empty meanwhile, so that the module cannot be taken from under the view.
        let raw = self.raw.take()?;
        // SAFETY: we own the module, and the caller of `new` promised that it is valid. Neither we nor its
        // context can be on another thread.
        let result = read(&unsafe { ModuleView::of_raw(raw.cast())?.assume_valid() });
        self.raw.set(Some(raw));
        Some(result)
    }

    /// The module's own context, which collects errors as ours do until the result is dropped.
    ///
    /// # Safety
    /// The result is dropped, or leaked, before `self` is.
    pub unsafe fn borrow_context(&self) -> Context {
        self.loan.end();
        // SAFETY: the context outlives `self`, and so the result.
        unsafe {
            self.loan.saved.set(Some(orcjit_shim_save_context(self.loan.context)));
            Context::borrow(Rc::clone(&self.loan))
        }
    }

    /// Gives the module away, if `context` is its own and it has not been taken.
    pub fn take<'c>(&self, context: &'c Context) -> Option<Module<'c>> {
        (context.raw == self.loan.context).then(|| Some(Module::own(self.raw.take()?, context)))?
    }
}

impl Drop for UncheckedModule {
    fn drop(&mut self) {
        // A fatal error abandons the borrowed `Context`, which would have ended the loan.
        self.loan.end();
        if let Some(raw) = self.raw.take() {
            // SAFETY: we own the module, and its context is live.
            unsafe { orcjit_shim_dispose_module(raw) }
        }
    }
}
