//! Stands in for `stack.rs` on Windows on Arm, to which corosensei has no port.

use std::io;

use super::Failure;

pub(crate) enum Stack {}

impl Stack {
    pub fn new(_: usize) -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "on Windows on Arm, build for x86-64 instead"))
    }

    /// # Safety
    /// There is no stack to call this on.
    pub unsafe fn run<R>(&mut self, _: impl FnOnce() -> R) -> Result<R, Failure> {
        match *self {}
    }
}
