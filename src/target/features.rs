//! Lists of features, as LLVM writes them: `+avx2,-avx512f`.

use serde::{Deserialize, Serialize};

/// A feature that is turned on or off. In a list, later ones override earlier ones.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Switch {
    pub name: String,
    pub on: bool,
}

impl Switch {
    pub fn new(name: &str, on: bool) -> Self {
        Self { name: name.to_owned(), on }
    }
}

/// A name with no sign is turned on. Spaces and empty entries are skipped.
pub(crate) fn parse(list: &str) -> Vec<Switch> {
    let entries = list.split(',').map(str::trim).filter(|entry| !entry.is_empty());
    entries
        .map(|entry| match entry.strip_prefix('-') {
            Some(name) => Switch::new(name, false),
            None => Switch::new(entry.strip_prefix('+').unwrap_or(entry), true),
        })
        .collect()
}

pub(crate) fn join<'a>(switches: impl IntoIterator<Item = &'a Switch>) -> String {
    let entries =
        switches.into_iter().map(|switch| format!("{}{}", if switch.on { '+' } else { '-' }, switch.name));
    entries.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loose_lists_are_normalised() {
        assert_eq!(join(&parse(" +avx2, -fma,,f16c,")), "+avx2,-fma,+f16c");
        assert_eq!(parse(""), []);
    }
}
