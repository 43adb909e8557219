//! How much the tests of the baseline code generator try.

use std::env;
use std::ops::Range;

use super::is_emulated;

/// The number in `ORCJIT_BASELINE_ROUNDS`. Each round is as much work as a plain native run, with new seeds.
pub fn rounds() -> Option<u64> {
    env::var("ORCJIT_BASELINE_ROUNDS").ok().map(|rounds| rounds.parse().unwrap())
}

/// `usual` seeds for each round. Under emulation, a plain run takes a fifth of them.
pub fn seeds(usual: u64) -> Range<u64> {
    0..rounds().map_or(if is_emulated() { usual.div_ceil(5) } else { usual }, |rounds| usual * rounds)
}
