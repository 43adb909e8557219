//! Changes a module so that optimised code can take over from its quick code.

use super::bytes::Bytes;
use super::context::{Context, Module};
use super::llvm::prelude::{LLVMContextRef, LLVMModuleRef};
use crate::base::names;
use crate::sys::sync;

unsafe extern "C" {
    fn orcjit_shim_share_labels(module: LLVMModuleRef);
    fn orcjit_shim_promote_unlisted(module: LLVMModuleRef, marker: Bytes<'_>);
    fn orcjit_shim_instrument(module: LLVMModuleRef, names: *const Bytes<'_>, count: usize, table: Bytes<'_>);
    fn orcjit_shim_rename_optimized(module: LLVMModuleRef, suffix: Bytes<'_>);
    fn orcjit_shim_pause_between_passes(context: LLVMContextRef, pause: extern "C" fn());
}

impl Module<'_> {
    /// Makes the address of a label that may outlive a call mean the same in every copy of its function.
    pub fn share_labels(&mut self) {
        // SAFETY: the module is valid, and ours to change.
        unsafe { orcjit_shim_share_labels(self.raw) }
    }

    /// Promotes the local globals that [`instrument`](Self::instrument) cannot list by their address.
    pub fn promote_unlisted(&mut self, input: u32) {
        // SAFETY: the module is valid, and ours to change.
        unsafe { orcjit_shim_promote_unlisted(self.raw, Bytes::of(&names::promotion_marker(input))) }
    }

    /// Makes each function count its calls and loops, and jump to its optimised code once there is any.
    /// `nodes` are the names of the globals, in the order of the module's outline.
    pub fn instrument(&mut self, nodes: &[Box<[u8]>], input: u32) {
        let (nodes, table) = (Vec::from_iter(nodes.iter().map(Bytes::of)), names::tier_table(input));
        // SAFETY: the module is valid and ours to change, and the names come with their count.
        unsafe { orcjit_shim_instrument(self.raw, nodes.as_ptr(), nodes.len(), Bytes::of(&table)) }
    }

    /// Gives a part's functions names of their own, so that their addresses remain those of the quick code.
    pub fn rename_optimized(&mut self) {
        // SAFETY: the module is valid, and ours to change.
        unsafe { orcjit_shim_rename_optimized(self.raw, Bytes::of(names::OPTIMIZED)) }
    }
}

impl Context {
    /// On a background thread, has the work in this context make way for a `fork` or an `exit`.
    pub fn pause_if_in_background(&self) {
        extern "C" fn pause() {
            sync::make_way();
        }
        if sync::is_in_background() {
            // SAFETY: the context is live, and this is the only function that is ever passed.
            unsafe { orcjit_shim_pause_between_passes(self.raw, pause) }
        }
    }
}
