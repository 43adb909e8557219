//! Reads some of the definitions of a module that [`Module::outline`] has prepared for splitting.

use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::bytes::{Bytes, Sink, checked};
use super::context::{Context, Module};
use super::llvm::prelude::{LLVMContextRef, LLVMModuleRef};
use super::reader::{ModuleView, write_bitcode};

/// What a definition is to the part that it is in. Mirrored, like `Member`, in `shim/ir/excerpt.cpp`.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Role {
    Exported,
    /// No other part refers to the definition, so it becomes internal.
    Private,
    /// Another part has the definition, and this one gets an `available_externally` copy to inline.
    InlineOnly,
}

#[repr(C)]
pub(crate) struct Member<'a> {
    name: Bytes<'a>,
    role: Role,
}

const _: () = assert!(size_of::<Member>() == 24);

impl<'a> Member<'a> {
    pub fn new(name: &'a [u8], role: Role) -> Self {
        Self { name: Bytes::of(name), role }
    }
}

unsafe extern "C" {
    fn orcjit_shim_open(context: LLVMContextRef, bitcode: Bytes<'_>, failure: Sink<'_>) -> LLVMModuleRef;
    fn orcjit_shim_excerpt(
        module: LLVMModuleRef,
        members: *const Member<'_>,
        count: usize,
        failure: Sink<'_>,
    ) -> LLVMModuleRef;
    fn orcjit_shim_keep_only(
        module: LLVMModuleRef,
        members: *const Member<'_>,
        count: usize,
        failure: Sink<'_>,
    ) -> bool;
}

/// `make` gives a new module in `context`, or null and a reason.
fn module_or_reason<'c>(
    context: &'c Context,
    make: impl FnOnce(Sink<'_>) -> LLVMModuleRef,
) -> Result<Module<'c>, String> {
    let mut raw = ptr::null_mut();
    checked(|failure| {
        raw = make(failure);
        !raw.is_null()
    })?;
    Ok(Module::own(raw, context))
}

/// # Safety
/// `bitcode` outlives the module, which reads function bodies from it.
unsafe fn open<'c>(context: &'c Context, bitcode: &[u8]) -> Result<Module<'c>, String> {
    // SAFETY: the context is live, and the caller keeps the bitcode so.
    module_or_reason(context, |failure| unsafe { orcjit_shim_open(context.raw, Bytes::of(bitcode), failure) })
}

fn excerpt<'c>(whole: &Module<'c>, members: &[Member<'_>]) -> Result<Module<'c>, String> {
    // SAFETY: the module is live, and the members come with their count.
    module_or_reason(whole.context, |failure| unsafe {
        orcjit_shim_excerpt(whole.raw, members.as_ptr(), members.len(), failure)
    })
}

impl Module<'_> {
    /// Turns an outlined module into the part with `members`, which costs less than copying them out. It
    /// no longer reads from its bitcode afterwards.
    pub fn keep_only(&mut self, members: &[Member<'_>]) -> Result<(), String> {
        // SAFETY: the module is ours to change, and the members come with their count.
        checked(|failure| unsafe {
            orcjit_shim_keep_only(self.raw, members.as_ptr(), members.len(), failure)
        })
    }
}

/// A context of ours that nothing borrows, and that any thread may therefore take up.
pub(crate) struct IdleContext(Context);

// SAFETY: we own the context, so nothing points into it. It has no loan, its other `Rc` is never cloned, and
// LLVM does not tie a context to a thread.
unsafe impl Send for IdleContext {}

impl IdleContext {
    /// `None` if the context is the user's.
    pub fn new(context: Context) -> Option<Self> {
        (!context.is_borrowed()).then_some(Self(context))
    }

    pub fn into_inner(self) -> Context {
        self.0
    }
}

/// Reads `members` into a module of their own. This takes time in proportion to the number of globals in
/// `bitcode`, which a [`PartReader`] only spends once.
pub(crate) fn read_part<'c>(
    context: &'c Context,
    bitcode: &[u8],
    members: &[Member<'_>],
) -> Result<Module<'c>, String> {
    // SAFETY: the whole module is dropped, or lets go of the bitcode, before this returns.
    let mut whole = unsafe { open(context, bitcode) }?;
    // To let go of bitcode with debug info, LLVM would verify the module.
    if ModuleView::of(&whole).has_current_debug_info() {
        return excerpt(&whole, members);
    }
    whole.keep_only(members).map(|()| whole)
}

/// A module whose globals have been read once, for many parts. It grows by each part that it gives.
pub(crate) struct PartReader {
    /// The context owns this module, and deletes it when it is dropped.
    module: LLVMModuleRef,
    // The module reads from the bitcode, so the context is declared, and dropped, first.
    context: Context,
    _bitcode: Arc<ByteBuf>,
}

// SAFETY: nothing outside this struct points into the context or shares its `Rc`, and LLVM does not tie a
// context to a thread.
unsafe impl Send for PartReader {}

impl PartReader {
    pub fn new(bitcode: &Arc<ByteBuf>) -> Result<Self, String> {
        let context = Context::new();
        context.discard_value_names();
        // SAFETY: we hold the bitcode for longer than the context.
        let module = ManuallyDrop::new(unsafe { open(&context, bitcode) }?).raw;
        Ok(Self { module, context, _bitcode: Arc::clone(bitcode) })
    }

    /// Returns a part as bitcode. It is compiled in another context, so a fatal error there does not cost
    /// this one.
    pub fn part(&mut self, members: &[Member<'_>]) -> Result<Vec<u8>, String> {
        let whole = ManuallyDrop::new(Module::own(self.module, &self.context));
        let part = excerpt(&whole, members)?;
        // SAFETY: the part is live, and as valid as the module that it was cut from.
        Ok(unsafe { write_bitcode(part.raw) })
    }
}
