//! Finds the export that a missing name may be a misspelling of.
//!
//! Hosts probe large modules for optional names, so a miss must not compare against every export.

use crate::base::error::nearest;

/// Longer names are not searched for misspellings, since the distance takes quadratic time.
const LONGEST: usize = 512;

/// `items` are sorted by their `name`.
pub(super) fn suggest<T>(items: &[T], name: impl Fn(&T) -> &[u8], missing: &[u8]) -> Option<String> {
    if missing.len() > LONGEST {
        return None;
    }
    let found = one_edit_away(items, &name, missing).map(|item| String::from_utf8_lossy(name(item)).into());
    found.or_else(|| close_neighbour(items, &name, missing))
}

/// Each name that is one edit from `name`, where what the edit adds is a letter, a digit, `_` or `.`.
/// There are about 130 for each byte, so a long name gets none.
pub(super) fn single_edits(name: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let positions = if name.len() <= 64 { name.len() + 1 } else { 0 };
    let splits = (0..positions).map(|at| name.split_at(at));
    let swapped = splits
        .clone()
        .filter_map(|(head, rest)| Some([head, rest.get(1..2)?, &rest[..1], &rest[2..]].concat()));
    let removed = splits.clone().filter_map(|(head, rest)| Some([head, rest.get(1..)?].concat()));
    let with_new_byte = splits.flat_map(|(head, rest)| {
        let bytes = (b'a'..=b'z').chain(b'A'..=b'Z').chain(b'0'..=b'9').chain(*b"_.");
        bytes.flat_map(move |byte| {
            [Some(rest), rest.get(1..)].into_iter().flatten().map(move |tail| [head, &[byte], tail].concat())
        })
    });
    swapped.chain(removed).chain(with_new_byte)
}

/// Walks down the sorted names as if they were a trie, and tries each edit at each byte on the way.
fn one_edit_away<'a, T>(mut items: &'a [T], name: impl Fn(&T) -> &[u8], missing: &[u8]) -> Option<&'a T> {
    for at in 0..=missing.len() {
        // All of `items` now start with the bytes before `at`.
        let with_rest = |parts: &[&[u8]]| {
            let rest = parts.concat();
            items.binary_search_by(|item| name(item)[at..].cmp(&rest)).ok().map(|index| &items[index])
        };
        let up_to = |byte: Option<&u8>| items.partition_point(|item| name(item).get(at) <= byte);
        let (rest, after) = (&missing[at..], missing.get(at + 1..).unwrap_or_default());
        let swapped = || with_rest(&[after.get(..1)?, &rest[..1], &after[1..]]);
        let next_byte = |byte: Option<&u8>| items.get(up_to(byte)).map(|item| name(item)[at]);
        let mut bytes_here = std::iter::successors(next_byte(None), |byte| next_byte(Some(byte)));
        let changed = || {
            bytes_here.find_map(|byte| with_rest(&[&[byte], after]).or_else(|| with_rest(&[&[byte], rest])))
        };
        if let Some(item) = swapped().or_else(|| with_rest(&[after])).or_else(changed) {
            return Some(item);
        }
        let first = items.partition_point(|item| name(item).get(at) < rest.first());
        items = &items[first..up_to(rest.first())];
        if items.is_empty() {
            break;
        }
    }
    None
}

/// The closest of the few names that sort next to `missing`, if that is close enough.
fn close_neighbour<T>(items: &[T], name: impl Fn(&T) -> &[u8], missing: &[u8]) -> Option<String> {
    const CANDIDATES: usize = 16;
    let position = items.partition_point(|item| name(item) < missing);
    let first = position.saturating_sub(CANDIDATES / 2).min(items.len().saturating_sub(CANDIDATES));
    let names = items[first..].iter().take(CANDIDATES).map(|item| String::from_utf8_lossy(name(item)));
    let missing = String::from_utf8_lossy(missing);
    let is_close = |other: &str| {
        other.len() <= LONGEST && strsim::osa_distance(&missing, other) <= 1 + missing.len().min(64) / 3
    };
    nearest(&missing, names).filter(|other| is_close(other)).map(Into::into)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    fn names(count: usize) -> Vec<String> {
        let mut random = fastrand::Rng::with_seed(13);
        let mut names: Vec<String> =
            (0..count).map(|_| (0..12).map(|_| random.char('a'..='f')).collect()).collect();
        names.sort();
        names
    }

    #[test]
    fn any_one_edit_is_found_among_many_names() {
        let names = names(5000);
        let wanted = &names[1234];
        for at in 0..12 {
            let (head, tail) = wanted.split_at(at);
            let mut typos = vec![
                format!("{head}{}", &tail[1..]),
                format!("{head}X{}", &tail[1..]),
                format!("{head}X{tail}"),
            ];
            typos.extend(tail.get(1..2).map(|second| format!("{head}{second}{}{}", &tail[..1], &tail[2..])));
            for typo in typos.into_iter().filter(|typo| typo != wanted) {
                assert_eq!(
                    suggest(&names, |name| name.as_bytes(), typo.as_bytes()).as_ref(),
                    Some(wanted),
                    "{typo}"
                );
                assert!(single_edits(typo.as_bytes()).any(|edited| edited == wanted.as_bytes()), "{typo}");
            }
        }
        assert_eq!(suggest(&names, |name| name.as_bytes(), b"something_else"), None);
        assert_eq!(suggest(&names, |name| name.as_bytes(), b""), None);
    }

    #[test]
    fn ten_times_the_names_take_less_than_twice_the_comparisons() {
        let [few, many] = [10_000, 100_000].map(|count| {
            let looks = Cell::new(0);
            let missing = b"abcdefXYZXYZ";
            suggest(&names(count), |name| (looks.set(looks.get() + 1), name.as_bytes()).1, missing);
            looks.get()
        });
        assert!(many < 2 * few, "{few} and {many}");
    }
}
