//! What it has taken to compile and link a module.

use crate::compile::{Artifact, Coverage, Timings};

#[derive(Clone, Copy, Default)]
pub(crate) struct Work {
    pub timings: Timings,
    /// How many objects were compiled, and how many came from the cache.
    pub compiles: u32,
    pub cache_hits: u32,
    pub functions: u32,
    pub coverage: Coverage,
    /// How many functions have had their quick code replaced.
    pub optimized: u32,
    /// Bytes of code and data in memory.
    pub size: usize,
}

impl Work {
    pub(super) fn add_compile(&mut self, artifact: &Artifact) {
        *if artifact.timings.is_some() { &mut self.compiles } else { &mut self.cache_hits } += 1;
        self.timings += artifact.timings.unwrap_or_default();
        self.functions += artifact.functions;
        self.coverage += artifact.coverage;
    }

    pub(super) fn add(&mut self, other: Self) {
        self.timings += other.timings;
        self.compiles += other.compiles;
        self.cache_hits += other.cache_hits;
        self.functions += other.functions;
        self.coverage += other.coverage;
        self.optimized += other.optimized;
        self.size += other.size;
    }

    /// Keeps only the time of code that has been thrown away.
    pub(super) fn forget_code(&mut self) {
        (self.functions, self.coverage) = Default::default();
    }
}
