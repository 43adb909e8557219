//! Keeps the cache's folder within its limit, and touches only our own files.

use std::fs;
use std::path::Path;

use super::{EXTENSION, HOUR};
use crate::sys::files;

/// How many bytes are written between two sweeps, which leave room for twice as many.
pub(super) fn interval(limit: u64) -> u64 {
    (limit / 16).max(1)
}

/// Files take whole blocks.
pub(super) fn on_disk(size: u64) -> u64 {
    size.next_multiple_of(4096)
}

#[derive(Debug, PartialEq)]
enum Kind {
    Entry,
    Unfinished,
}

fn classify(name: &str) -> Option<Kind> {
    let is_hex = |text: &str, length| {
        text.len() == length && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    match name.split('.').collect::<Vec<_>>()[..] {
        [key, EXTENSION] if is_hex(key, 64) => Some(Kind::Entry),
        [key, writer, EXTENSION] if is_hex(key, 64) && is_hex(writer, 16) => Some(Kind::Unfinished),
        _ => None,
    }
}

/// Removes the entries that were used longest ago, and what killed writers left.
pub(super) fn sweep(folder: &Path, limit: u64) {
    let mut entries = Vec::new();
    for file in fs::read_dir(folder).into_iter().flatten().flatten() {
        let Some(kind) = file.file_name().to_str().and_then(classify) else { continue };
        let Some(metadata) = file.metadata().ok().filter(files::is_ours) else { continue };
        let Ok(used) = metadata.modified() else { continue };
        if kind == Kind::Unfinished && used.elapsed().is_ok_and(|age| age > HOUR) {
            let _ = fs::remove_file(file.path());
        } else {
            entries.push((used, on_disk(metadata.len()), file.path()));
        }
    }
    entries.sort_unstable();
    let mut total: u64 = entries.iter().map(|(_, size, _)| size).sum();
    // The newest entry fits, or it would not have been written.
    entries.pop();
    for (_, size, path) in entries {
        if total <= limit.saturating_sub(2 * interval(limit)) {
            break;
        }
        let _ = fs::remove_file(path);
        total -= size;
    }
}
