//! [`GlobalScope`] for macOS and Windows, where a library names the image that each of its imports comes from.
//! So its references are never the program's to take over.

use std::path::Path;

use super::Library;

#[derive(Default)]
pub(crate) struct GlobalScope {}

/// There are none.
pub(crate) struct Reference {
    pub symbol: Box<[u8]>,
    pub is_users: bool,
}

impl Reference {
    /// # Safety
    /// None is needed here, unlike on Linux.
    pub unsafe fn rebind(&self, _: usize) {}
}

impl GlobalScope {
    /// # Safety
    /// The library's constructors and destructors are safe to run.
    pub unsafe fn open(&self, path: &Path) -> Result<Library, String> {
        // SAFETY: the caller's promise.
        unsafe { Library::open_for_all(path) }
    }

    pub fn missing_symbol(_: &str) -> Option<Box<[u8]>> {
        None
    }

    pub fn promise(&self, _: &[u8]) -> bool {
        false
    }

    pub fn references(&self) -> Vec<Reference> {
        Vec::new()
    }

    pub fn publish(&self, _: &[(Box<[u8]>, usize)]) {}
}
