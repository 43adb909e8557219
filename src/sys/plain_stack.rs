//! A large stack, on a system where untouched pages always cost nothing.

use std::io;

use corosensei::stack::DefaultStack;

pub(crate) struct StackMemory(DefaultStack);

impl StackMemory {
    pub fn new(size: usize) -> io::Result<Self> {
        DefaultStack::new(size).map(Self)
    }

    /// Returns the stack, all of which is always usable here.
    pub fn open(&mut self) -> io::Result<&mut DefaultStack> {
        Ok(&mut self.0)
    }

    pub fn close(&mut self) {}
}
