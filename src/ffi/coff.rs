//! The changes to a module that only Windows needs: to COMDATs, linker directives and initialisers.

use std::ffi::CString;
use std::marker::PhantomData;
use std::ptr::NonNull;

use super::context::Module;
use super::llvm::comdat::{LLVMGetComdat, LLVMGetOrInsertComdat, LLVMSetComdat};
use super::llvm::core::*;
use super::llvm::{LLVMComdat, LLVMVisibility};
use super::values::Global;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Comdat<'m>(Option<NonNull<LLVMComdat>>, PhantomData<&'m ()>);

impl Module<'_> {
    /// The COMDAT of this name, which is made if need be.
    pub fn comdat(&self, name: &[u8]) -> Comdat<'_> {
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: the module is live, and copies the C string.
        Comdat(NonNull::new(unsafe { LLVMGetOrInsertComdat(self.raw, name.as_ptr()) }), PhantomData)
    }

    /// The COMDAT that a function or variable is a member of. Aliases and ifuncs have none.
    pub fn comdat_of<'m>(&'m self, global: Global<'m>) -> Option<Comdat<'m>> {
        // SAFETY: the global is live, and is checked to be an object.
        let raw = unsafe { LLVMGetComdat(NonNull::new(LLVMIsAGlobalObject(global.raw()))?.as_ptr()) };
        Some(Comdat(Some(NonNull::new(raw)?), PhantomData))
    }

    /// Moves a member of a COMDAT to another.
    pub fn set_comdat<'m>(&'m self, member: Global<'m>, comdat: Comdat<'m>) {
        if let (Some(_), Some(comdat)) = (self.comdat_of(member), comdat.0) {
            // SAFETY: both are live, and a member is an object.
            unsafe { LLVMSetComdat(member.raw(), comdat.as_ptr()) }
        }
    }

    /// Does nothing unless `variable` is the definition of an `i64`.
    pub fn set_initial_value(&self, variable: Global<'_>, value: u64) {
        let ty = variable.value_type();
        // SAFETY: the global is live, and is checked to be a variable of the constant's type.
        unsafe {
            if !LLVMIsAGlobalVariable(variable.raw()).is_null()
                && !variable.is_declaration()
                && ty.integer_width() == 64
            {
                LLVMSetInitializer(variable.raw(), LLVMConstInt(ty.raw(), value, 0));
            }
        }
    }

    pub fn is_hidden(&self, global: Global<'_>) -> bool {
        // SAFETY: the global is live.
        unsafe { LLVMGetVisibility(global.raw()) == LLVMVisibility::LLVMHiddenVisibility }
    }

    pub fn add_linker_option(&self, option: &[u8]) {
        let context = self.context.raw;
        // SAFETY: the module and its context are live, and each pointer comes with its length.
        unsafe {
            let mut text = LLVMMDStringInContext2(context, option.as_ptr().cast(), option.len());
            let node = LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, &mut text, 1));
            LLVMAddNamedMetadataOperand(self.raw, c"llvm.linker.options".as_ptr(), node);
        }
    }
}
