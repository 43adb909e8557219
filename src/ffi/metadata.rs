//! Handles to metadata, which the C API takes wrapped in values.

use std::ffi::CStr;
use std::ptr;

use super::bytes::borrowed;
use super::context::Module;
use super::llvm::core::*;
use super::llvm::prelude::LLVMValueRef;
use super::values::{Instruction, Value};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Metadata<'m> {
    Null,
    Text(&'m [u8]),
    Integer(u64),
    Node(MetadataNode<'m>),
    Other,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct MetadataNode<'m>(Value<'m>);

impl<'m> Metadata<'m> {
    /// What an argument of the type `metadata` holds.
    pub fn of(value: Value<'m>) -> Self {
        let (raw, mut size) = (value.raw(), 0);
        // SAFETY: the value is live, each call takes any value, and the context keeps the text.
        unsafe {
            if !LLVMIsAMDString(raw).is_null() {
                Self::Text(borrowed(LLVMGetMDString(raw, &mut size), size as usize))
            } else if !LLVMIsAMDNode(raw).is_null() && LLVMIsAValueAsMetadata(raw).is_null() {
                Self::Node(MetadataNode(value))
            } else {
                value.as_integer().map_or(Self::Other, Self::Integer)
            }
        }
    }

    fn list(count: u32, fill: impl FnOnce(*mut LLVMValueRef)) -> Vec<Self> {
        let mut raw = vec![ptr::null_mut(); count as usize];
        fill(raw.as_mut_ptr());
        raw.into_iter().map(|raw| Value::new(raw).map_or(Self::Null, Self::of)).collect()
    }

    /// The operands of a node, or none for other metadata. LLVM's C API gives a node that holds one
    /// constant as that constant.
    pub fn operands(self) -> Vec<Self> {
        let Self::Node(MetadataNode(node)) = self else { return Vec::new() };
        // SAFETY: the node is live, and the buffer has room for the count that it gives.
        unsafe {
            Self::list(LLVMGetMDNodeNumOperands(node.raw()), |out| LLVMGetMDNodeOperands(node.raw(), out))
        }
    }
}

/// A kind of attachment, such as `llvm.loop`.
#[derive(Clone, Copy)]
pub(crate) struct Attachment(u32);

impl Attachment {
    pub fn of<'m>(self, instruction: Instruction<'m>) -> Option<Metadata<'m>> {
        // SAFETY: the instruction is live.
        Value::new(unsafe { LLVMGetMetadata(instruction.raw(), self.0) }).map(Metadata::of)
    }
}

impl Module<'_> {
    pub(crate) fn attachment(&self, name: &str) -> Attachment {
        // SAFETY: the context is live, and the name comes with its length.
        Attachment(unsafe {
            LLVMGetMDKindIDInContext(self.context.raw, name.as_ptr().cast(), name.len() as u32)
        })
    }

    pub(crate) fn named_metadata(&self, name: &CStr) -> Vec<Metadata<'_>> {
        let name = name.as_ptr();
        // SAFETY: the module is live, and the buffer has room for the count that it gives.
        unsafe {
            let count = LLVMGetNamedMetadataNumOperands(self.raw, name);
            Metadata::list(count, |out| LLVMGetNamedMetadataOperands(self.raw, name, out))
        }
    }
}
