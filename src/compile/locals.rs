//! Remembers a module's internal names, so that a failed lookup of one can say why.

use serde::{Deserialize, Serialize};

/// The names with internal or private linkage. The optimiser removes most of them, so they are recorded
/// before it runs. Each takes four bytes, as a hash: a collision only costs a wrong line of help.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LocalNames(Box<[u32]>);

impl LocalNames {
    /// The hash is part of the cache's format.
    pub fn hash(name: &[u8]) -> u32 {
        let [a, b, c, d, ..] = *blake3::hash(name).as_bytes();
        u32::from_be_bytes([a, b, c, d])
    }

    pub fn hashes(&self) -> impl Iterator<Item = u32> {
        self.0.iter().copied()
    }

    pub fn contains(&self, hash: u32) -> bool {
        self.0.binary_search(&hash).is_ok()
    }
}

impl FromIterator<u32> for LocalNames {
    fn from_iter<I: IntoIterator<Item = u32>>(hashes: I) -> Self {
        let mut hashes = Vec::from_iter(hashes);
        hashes.sort_unstable();
        Self(hashes.into())
    }
}
