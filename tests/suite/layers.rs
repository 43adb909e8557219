//! The folders of `src` import each other in one direction only, as `docs/architecture.md` says.

use std::fs;
use std::path::{Path, PathBuf};

/// From the top down.
const LAYERS: [&str; 12] = [
    "api", "modules", "link", "place", "compile", "prepare", "read", "runtime", "target", "ffi", "sys",
    "base",
];

fn source_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { source_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// Each line of a layer that is not a comment or a test, with where it is.
fn code_of(layer: &str) -> Vec<(String, String)> {
    let files = source_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer));
    assert!(!files.is_empty(), "src/{layer} has no code");
    let lines = |file: &PathBuf| {
        let text = fs::read_to_string(file).unwrap();
        let text = text.split("\nmod tests {").next().unwrap();
        let code = text.lines().zip(1..).filter(|(line, _)| !line.trim_start().starts_with("//"));
        code.map(|(line, number)| (format!("{}:{number}", file.display()), line.to_owned()))
            .collect::<Vec<_>>()
    };
    let is_test =
        |file: &&PathBuf| file.iter().rev().take(2).any(|name| name.to_string_lossy().contains("tests"));
    files.iter().filter(|file| !is_test(file)).flat_map(lines).collect()
}

#[test]
fn each_folder_imports_only_from_those_below_it() {
    let mut upward = Vec::new();
    for (depth, layer) in LAYERS.iter().enumerate() {
        for (place, line) in code_of(layer) {
            let first_word =
                |path: &str| path.chars().take_while(|c| c.is_alphanumeric()).collect::<String>();
            let mut imported = line.split("crate::").skip(1).map(first_word);
            if imported.any(|folder| !LAYERS[depth..].contains(&&*folder)) {
                upward.push(format!("{place}: {line}"));
            }
        }
    }
    assert!(upward.is_empty(), "{}", upward.join("\n"));
}
