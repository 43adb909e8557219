//! Cutting a module into parts.

use super::bytes::{Bytes, Sink, borrowed, text};
use super::context::{Context, Module};
use super::llvm::prelude::{LLVMContextRef, LLVMModuleRef};
use super::reader::write_bitcode;

/// What the shim says of a global. Mirrored, like `Role` and `Member`, in `shim/partition.cpp`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Traits {
    pub instructions: u32,
    /// Whether something else defines it. It may still have a body, for inlining.
    pub is_import: bool,
    pub is_weak_import: bool,
    pub is_local: bool,
    pub is_hidden: bool,
    pub is_thread_local: bool,
    /// Whether the loader reads it: a list of constructors, an ifunc, or data in a named section.
    pub is_loader_data: bool,
    /// Whether a copy of its definition is as good as the definition, for inlining and folding.
    pub has_fixed_content: bool,
}

#[repr(C)]
struct RawNode<'a> {
    name: Bytes<'a>,
    references: *const u32,
    reference_count: u32,
    traits: Traits,
}

pub(crate) struct Node {
    /// As the IR spells it.
    pub name: Box<[u8]>,
    /// Places in the list of nodes.
    pub references: Box<[u32]>,
    pub traits: Traits,
}

#[repr(u32)]
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Exported,
    /// No other part refers to it.
    Private,
    /// Defined elsewhere, and here only to be inlined.
    Borrowed,
}

#[repr(C)]
struct Member<'a> {
    name: Bytes<'a>,
    role: Role,
}

const _: () = assert!(size_of::<RawNode>() == 40 && size_of::<Member>() == 24);

unsafe extern "C" {
    fn orcjit_shim_outline(
        module: LLVMModuleRef,
        nodes: *mut (),
        on_node: unsafe extern "C" fn(*mut (), &RawNode<'_>),
    ) -> bool;
    fn orcjit_shim_drop_body(module: LLVMModuleRef, name: Bytes<'_>) -> bool;
    fn orcjit_shim_read_part(
        context: LLVMContextRef,
        bitcode: Bytes<'_>,
        members: *const Member<'_>,
        count: usize,
        failure: Sink<'_>,
    ) -> LLVMModuleRef;
}

impl Module<'_> {
    /// Lists the globals of a valid module, and makes its local ones hidden, so that parts can
    /// share them. Gives its bitcode too. `None` if it must stay in one piece.
    pub fn outline(&mut self) -> Option<(Vec<Node>, Vec<u8>)> {
        unsafe extern "C" fn push(nodes: *mut (), node: &RawNode<'_>) {
            // SAFETY: `nodes` is the vector below, and the node comes with its count of references.
            let (nodes, bytes) = unsafe {
                (
                    &mut *nodes.cast::<Vec<Node>>(),
                    borrowed(node.references.cast(), 4 * node.reference_count as usize),
                )
            };
            let references = bytes.as_chunks().0.iter().map(|&place| u32::from_ne_bytes(place)).collect();
            nodes.push(Node { name: node.name.get().into(), references, traits: node.traits });
        }
        let mut nodes: Vec<Node> = Vec::new();
        // SAFETY: the module is ours to change, and `push` is only called during this call.
        unsafe { orcjit_shim_outline(self.raw, (&raw mut nodes).cast(), push) }.then_some(())?;
        // SAFETY: the module is still valid.
        Some((nodes, unsafe { write_bitcode(self.raw) }))
    }

    /// Replaces a function's code with `unreachable`. False if that changed nothing.
    pub fn drop_body(&mut self, name: &str) -> bool {
        // SAFETY: the module is ours to change.
        unsafe { orcjit_shim_drop_body(self.raw, Bytes::of(name)) }
    }
}

/// Reads only some definitions of a module that has been outlined.
pub(crate) fn read_part<'c>(
    context: &'c Context,
    bitcode: &[u8],
    members: &[(&[u8], Role)],
) -> Result<Module<'c>, String> {
    let members: Vec<Member<'_>> =
        members.iter().map(|&(name, role)| Member { name: Bytes::of(name), role }).collect();
    let mut reason = Vec::new();
    // SAFETY: the context is live, and the members come with their count.
    let raw = unsafe {
        orcjit_shim_read_part(
            context.raw,
            Bytes::of(bitcode),
            members.as_ptr(),
            members.len(),
            Sink::append(&mut reason),
        )
    };
    if raw.is_null() { Err(text(&reason)) } else { Ok(Module { raw, context }) }
}
