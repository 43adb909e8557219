//! The symbols that we make up when a module's code is in several objects.
//!
//! A local global `name` is promoted to the hidden `_name.orcjit_INPUT_INDEX`. The two numbers keep it
//! apart from those of other inputs of the same link, and the underscore keeps Mach-O from taking a name
//! that starts with `L` or `l` for a label. A function's optimised code has [`OPTIMIZED`] after its name.

use std::borrow::Cow;

const MARK: &str = "orcjit_";

pub(crate) const OPTIMIZED: &str = ".orcjit_optimized";

/// What goes between a promoted global's own name and its index.
pub(crate) fn promotion_marker(input: u32) -> String {
    format!(".{MARK}{input}_")
}

/// The same, for a global that the baseline code generator's object shares with LLVM's. It may be promoted already.
pub(crate) fn remainder_marker(input: u32) -> String {
    promotion_marker(input) + "b"
}

/// The name of the table through which an input's quick code is swapped.
pub(crate) fn tier_table(input: u32) -> String {
    format!("tiers.{MARK}{input}")
}

/// The parts of `symbol` between dots, if one of them is ours.
fn marked_parts(symbol: &[u8]) -> Option<impl Iterator<Item = &[u8]>> {
    let parts = symbol.split(|&byte| byte == b'.');
    parts.clone().skip(1).any(|part| part.starts_with(MARK.as_bytes())).then_some(parts)
}

pub(crate) fn is_made_up(symbol: &[u8]) -> bool {
    marked_parts(symbol).is_some()
}

/// The name that a function would have had in a single object.
pub(crate) fn as_written(symbol: &[u8]) -> Cow<'_, [u8]> {
    let Some(parts) = marked_parts(symbol) else { return symbol.into() };
    let (ours, theirs): (Vec<_>, Vec<_>) =
        parts.enumerate().partition(|(index, part)| *index > 0 && part.starts_with(MARK.as_bytes()));
    let is_promoted = ours.iter().any(|(_, part)| part.get(MARK.len()).is_some_and(u8::is_ascii_digit));
    let name = Vec::from_iter(theirs.into_iter().map(|(_, part)| part)).join(&b'.');
    match name.strip_prefix(b"_").filter(|_| is_promoted) {
        Some([]) => symbol.into(),
        Some(own) => own.to_vec().into(),
        None => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_made_up_name_gives_back_the_written_one() {
        for (symbol, written) in [
            ("_f", "_f"),
            ("orcjit_f.1", "orcjit_f.1"),
            ("_f.orcjit_optimized", "_f"),
            ("__f.2.orcjit_0_17", "_f.2"),
            ("_f.orcjit_3_1.orcjit_optimized.resume", "f.resume"),
            ("_.orcjit_0_4", "_.orcjit_0_4"),
        ] {
            assert_eq!(as_written(symbol.as_bytes()), written.as_bytes(), "{symbol}");
        }
    }
}
