//! The folders of `src` import each other in one direction only, as `docs/architecture.md` says.

use std::fs;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

/// From the top down. Above them all are `src/command` and `src/tests`, which none may import.
const LAYERS: [&str; 12] = [
    "api", "modules", "link", "place", "compile", "prepare", "read", "runtime", "target", "ffi", "sys",
    "base",
];

fn source_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { source_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// Each line of `folder` that is not a comment, after its path from `src` and its number.
fn code_of(folder: &str) -> Vec<(String, String)> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = source_files(&src.join(folder));
    assert!(!files.is_empty(), "src/{folder} has no code");
    let lines = |file: &PathBuf| {
        let path = file.strip_prefix(&src).unwrap().to_string_lossy().replace(MAIN_SEPARATOR, "/");
        let text = fs::read_to_string(file).unwrap();
        let code = text.lines().zip(1..).filter(|(line, _)| !line.trim_start().starts_with("//"));
        code.map(|(line, number)| (format!("{path}:{number}"), line.to_owned())).collect::<Vec<_>>()
    };
    files.iter().flat_map(lines).collect()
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

/// The paths under `src` in which code may depend on the OS or the architecture that it is built for.
const PLATFORM_CODE: [&str; 7] = [
    "sys/",
    "runtime/os/",
    // Each test runs only where its subject can.
    "tests/",
    // The scenarios play a host, which has only the public API and so calls the OS by itself.
    "command/selftest/",
    // Whether `i128` implements the public trait `Abi` must be decided when compiling.
    "api/abi.rs:",
    // The dependency corosensei does not exist on Windows on Arm.
    "ffi/fatal.rs:",
    // On Windows, inkwell is built without the function that registers AArch64.
    "ffi/target.rs:",
];

#[test]
fn platform_cfgs_stay_in_their_folders() {
    const PREDICATES: [&str; 8] = [
        "unix",
        "windows",
        "target_os",
        "target_arch",
        "target_env",
        "target_family",
        "target_vendor",
        "target_feature",
    ];
    let (mut allowed, mut stray, mut open_parentheses) = (0, Vec::new(), 0);
    for (place, line) in code_of("") {
        let words: Vec<_> = line.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        // A condition can go on over several lines.
        if open_parentheses == 0 && !words.iter().any(|word| matches!(*word, "cfg" | "cfg_attr")) {
            continue;
        }
        open_parentheses =
            (open_parentheses + line.matches('(').count()).saturating_sub(line.matches(')').count());
        if words.iter().any(|word| PREDICATES.contains(word)) {
            match PLATFORM_CODE.iter().any(|path| place.starts_with(path)) {
                true => allowed += 1,
                false => stray.push(format!("{place}: {line}")),
            }
        }
    }
    assert!(allowed > 0, "the search finds no `cfg` even in `sys`");
    assert!(stray.is_empty(), "use `sys::HOST`, or move the code:\n{}", stray.join("\n"));
}
