//! Prepares a module to be split into parts.

use serde::{Deserialize, Serialize};

use super::bytes::{Bytes, borrowed};
use super::context::Module;
use super::llvm::prelude::LLVMModuleRef;
use super::reader::{ModuleView, write_bitcode};
use crate::base::names;

/// The properties of a global that decide which part it goes in. Mirrored in `shim/ir/partition.cpp`.
#[repr(C)]
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct GlobalTraits {
    pub instructions: u32,
    /// Whether another module defines the global. It may still have a body here, for inlining.
    pub is_import: bool,
    pub is_weak_import: bool,
    pub is_local: bool,
    pub is_hidden: bool,
    pub is_thread_local: bool,
    /// Whether the loader reads the global: a list of constructors, an ifunc, or data in a named section.
    pub is_loader_data: bool,
    /// Whether a copy of its definition is as good as the definition, for inlining and folding.
    pub has_fixed_content: bool,
    pub is_function: bool,
    /// Whether the module only calls the function, and never takes its address.
    pub is_only_called: bool,
    pub is_always_inline: bool,
    /// Whether the optimiser may drop the definition though it is not local, as with C++'s inline functions.
    pub is_discardable: bool,
    /// Whether the global must be in one object with all that it refers to, as an alias or a jump table must.
    pub is_tied: bool,
    /// Whether the variable holds the addresses of labels.
    pub holds_labels: bool,
    /// Whether the function's code is only right in one object with the rest of the module, as when its
    /// assembly defines a symbol.
    pub is_pinned: bool,
}

#[repr(C)]
struct RawGlobalNode<'a> {
    name: Bytes<'a>,
    references: *const u32,
    reference_count: u32,
    traits: GlobalTraits,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct GlobalNode {
    /// The name as the IR spells it, without the object format's prefix.
    pub name: Box<[u8]>,
    /// The indices of the globals that this one refers to.
    pub references: Box<[u32]>,
    pub traits: GlobalTraits,
}

const _: () = assert!(size_of::<RawGlobalNode>() == 48);

unsafe extern "C" {
    fn orcjit_shim_outline(
        module: LLVMModuleRef,
        marker: Bytes<'_>,
        has_quick_code: bool,
        nodes: *mut (),
        on_node: unsafe extern "C" fn(*mut (), &RawGlobalNode<'_>),
    ) -> bool;
    fn orcjit_shim_needs_comdats(module: LLVMModuleRef) -> bool;
    fn orcjit_shim_count_instructions(module: LLVMModuleRef) -> usize;
    fn orcjit_shim_drop_body(module: LLVMModuleRef, name: Bytes<'_>) -> bool;
}

impl ModuleView<'_> {
    pub(crate) fn instruction_count(self) -> usize {
        // SAFETY: the module is live, and need not be valid.
        unsafe { orcjit_shim_count_instructions(self.0.as_ptr()) }
    }
}

impl Module<'_> {
    /// Whether a valid module would clash with another copy of its COMDATs, once an outline has dropped them.
    pub fn needs_comdats(&self) -> bool {
        // SAFETY: the module is live.
        unsafe { orcjit_shim_needs_comdats(self.raw) }
    }

    /// Lists the globals of a valid module, and makes its local ones hidden, so that parts can share them.
    /// Also returns its bitcode. Returns `None`, and changes nothing, if it has a reference that cannot
    /// cross objects, such as another function's `blockaddress`, unless the module `has_quick_code`.
    pub fn outline(&mut self, input: u32, has_quick_code: bool) -> Option<(Vec<GlobalNode>, Vec<u8>)> {
        unsafe extern "C" fn push(nodes: *mut (), node: &RawGlobalNode<'_>) {
            // SAFETY: `nodes` is the vector below, and the node comes with its count of references.
            let (nodes, bytes) = unsafe {
                (
                    &mut *nodes.cast::<Vec<GlobalNode>>(),
                    borrowed(node.references.cast(), 4 * node.reference_count as usize),
                )
            };
            let references = bytes.as_chunks().0.iter().map(|&place| u32::from_ne_bytes(place)).collect();
            nodes.push(GlobalNode { name: node.name.get().into(), references, traits: node.traits });
        }
        let mut nodes: Vec<GlobalNode> = Vec::new();
        let marker = names::promotion_marker(input);
        // SAFETY: the module is ours to change, and `push` is only called during this call.
        unsafe {
            orcjit_shim_outline(self.raw, Bytes::of(&marker), has_quick_code, (&raw mut nodes).cast(), push)
        }
        .then_some(())?;
        // SAFETY: the module is still valid.
        Some((nodes, unsafe { write_bitcode(self.raw) }))
    }

    /// Replaces a function's body with `unreachable`. Returns false if there was nothing to replace.
    pub fn drop_body(&mut self, name: &str) -> bool {
        // SAFETY: the module is ours to change.
        unsafe { orcjit_shim_drop_body(self.raw, Bytes::of(name)) }
    }
}
