//! IR that can leave its caller's thread, and outlive the call.

use std::borrow::Cow;

use super::Dispatcher;
use crate::base::error::Result;
use crate::read::Source;

/// A [`Source`] that is no module in the user's context.
pub(crate) struct IrBytes<'a> {
    bytes: Cow<'a, [u8]>,
    as_source: for<'b> fn(&'b [u8]) -> Source<'b>,
}

impl<'a> IrBytes<'a> {
    /// Writes a module as bitcode, and borrows any other source.
    pub fn new(compiler: &Dispatcher, name: &str, source: Source<'a>) -> Result<Self> {
        let bytes = match source.is_module() {
            true => compiler.workers.serialize(name, source)?.into(),
            false => source.bytes().into(),
        };
        let as_source: for<'b> fn(&'b [u8]) -> Source<'b> = match source {
            Source::Bytes(_) => |bytes| Source::Bytes(bytes),
            Source::Module(_) | Source::Copy(_) => |bytes| Source::Copy(bytes),
            Source::Unchecked(_) | Source::UncheckedCopy(_) => |bytes| Source::UncheckedCopy(bytes),
        };
        Ok(Self { bytes, as_source })
    }

    pub fn source(&self) -> Source<'_> {
        (self.as_source)(&self.bytes)
    }

    pub fn into_owned(self) -> IrBytes<'static> {
        IrBytes { bytes: self.bytes.into_owned().into(), as_source: self.as_source }
    }
}
