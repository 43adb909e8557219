//! The content of an input.

use std::borrow::Cow;

use super::Source;
use super::sniff::is_object;
use crate::ffi::reader::ModuleView;
use crate::ffi::unchecked::UncheckedModule;

pub(crate) enum Payload<'a> {
    /// Text or bitcode.
    Ir(Cow<'a, [u8]>),
    Object(Cow<'a, [u8]>),
    /// A module in the user's own LLVM context.
    Module(ModuleView<'a>),
    Unchecked(UncheckedModule),
}

impl<'a> Payload<'a> {
    /// IR or an object, whichever `bytes` turn out to be.
    pub fn of(bytes: Cow<'a, [u8]>) -> Self {
        if is_object(&bytes) { Self::Object(bytes) } else { Self::Ir(bytes) }
    }

    /// The payload as a source of IR. If it is an object, reading it gives an error that says so.
    pub fn source(&self) -> Source<'_> {
        match self {
            Self::Ir(bytes) | Self::Object(bytes) => Source::Bytes(bytes),
            Self::Module(module) => Source::Module(*module),
            Self::Unchecked(module) => Source::Unchecked(module),
        }
    }
}
