//! The programs of `tests/corpus`. Each must print its `.expected` file, and exit with 0.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use orcjit::inkwell::context::Context;

use super::modules::spread_out;
use super::{clang, fixtures, in_child, is_child, is_emulated, orcjit, peers, stdout, text, with_input};

const X86_64_LINUX: bool = cfg!(all(target_os = "linux", target_arch = "x86_64"));

pub struct Program {
    /// IR, or source whose first line gives its compiler's flags.
    pub path: PathBuf,
    ir: OnceLock<String>,
}

fn programs(sets: &[(&str, &str)]) -> Vec<Program> {
    let paths = sets.iter().flat_map(|(folder, extension)| fixtures(folder, extension));
    paths.map(Program::new).collect()
}

/// The programs that are kept as IR. tinygrad's were written for x86-64 Linux.
pub fn stored() -> Vec<Program> {
    let all = [("corpus", "ll"), ("corpus/tinygrad", "ll")];
    programs(if X86_64_LINUX { &all } else { &all[..1] })
}

#[cfg(target_os = "linux")]
pub fn c_and_cpp() -> Vec<Program> {
    let all = [("corpus/c", "c"), ("corpus/c", "cpp"), ("corpus/c/x86-64", "c")];
    programs(if X86_64_LINUX { &all } else { &all[..2] })
}

#[cfg(target_os = "linux")]
pub fn rust() -> Vec<Program> {
    programs(&[("corpus/rust", "rs")])
}

impl Program {
    pub fn new(path: PathBuf) -> Self {
        Self { path, ir: OnceLock::new() }
    }

    /// The program as text IR. Source is compiled at the first call.
    pub fn ir(&self) -> &str {
        self.ir.get_or_init(|| {
            let source = fs::read_to_string(&self.path).unwrap();
            let flags = || source.lines().next().unwrap().strip_prefix("// FLAGS: ").unwrap().split(' ');
            let with_clang = |language| {
                text(&clang(
                    &Vec::from_iter([language, "-S", "-emit-llvm"].into_iter().chain(flags())),
                    &source,
                ))
            };
            match self.path.extension().unwrap().to_str().unwrap() {
                "c" => with_clang("-xc"),
                "cpp" => with_clang("-xc++"),
                "rs" => with_rustc(&self.path, flags()),
                _ => source.clone(),
            }
        })
    }

    pub fn expected(&self) -> String {
        text(&fs::read(self.path.with_extension("expected")).unwrap())
    }

    /// Runs the program with `orcjit run` and these options.
    #[track_caller]
    pub fn check(&self, options: &[&str]) {
        self.check_with(orcjit().arg("run").args(options));
    }

    /// Runs `command`, an `orcjit run` that still lacks its input.
    #[track_caller]
    pub fn check_with(&self, command: &mut Command) {
        self.check_input(command, self.ir().as_bytes());
    }

    #[track_caller]
    pub fn check_as_bitcode(&self, options: &[&str]) {
        let folder = tempfile::tempdir().unwrap();
        let bitcode = folder.path().join("program.bc");
        assert!(peers::parse(&Context::create(), self.ir()).write_bitcode_to_path(&bitcode));
        self.check_input(orcjit().arg("run").args(options), &fs::read(bitcode).unwrap());
    }

    /// Runs the program while its functions are being swapped. Most end before many are, so it is also run
    /// in a child of the test's, once all have been.
    #[track_caller]
    pub fn check_in_both_tiers(&self) {
        if !is_child() {
            self.check(&["--tiered", "--tier-threshold", "0"]);
        }
        let output = in_child(&self.path.to_string_lossy(), || {
            let jit = orcjit::Jit::builder().tiered(true).build().unwrap();
            let module = Box::leak(Box::new(jit.add_ir("program", self.ir()).unwrap()));
            module.optimize_all().unwrap();
            println!("output:");
            // SAFETY: the program is the test's own. On Windows, only C's `exit` runs its destructors.
            unsafe { libc::exit(module.run_main(["program"]).unwrap()) }
        });
        if let Some(output) = output {
            assert_eq!(stdout(output).split_once("output:\n").unwrap().1, self.expected(), "{:?}", self.path);
        }
    }

    #[track_caller]
    pub fn check_in_shards(&self) {
        self.check_input(orcjit().args(["run", "-j7"]), spread_out(self.ir()).as_bytes());
    }

    /// Runs the program twice with one cache, in which it must leave one entry.
    #[track_caller]
    pub fn check_with_a_cache(&self) {
        let folder = tempfile::tempdir().unwrap();
        for _ in 0..2 {
            self.check(&["--cache", folder.path().to_str().unwrap()]);
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1, "{:?}", self.path);
        }
    }

    #[track_caller]
    fn check_input(&self, command: &mut Command, input: &[u8]) {
        let output = with_input(command.arg("-"), input);
        assert!(
            output.status.success() && text(&output.stdout) == self.expected() && output.stderr.is_empty(),
            "{:?}: {command:?}: {output:?}",
            self.path
        );
    }
}

/// Runs the programs, of whose functions the baseline generator must compile at least `percent`.
pub fn check_with_baseline(programs: &[Program], percent: u64) {
    let ways: [&[&str]; 3] = [&[], &["--lazy"], &["--tiered", "--tier-threshold", "0"]];
    // Each new process costs seconds under emulation.
    for options in &ways[..if is_emulated() { 1 } else { 3 }] {
        let mut totals = [0; 2];
        for program in programs {
            let output = with_input(
                orcjit().args(["run", "--baseline", "--stats"]).args(*options).arg("-"),
                program.ir(),
            );
            let is_right = output.status.success() && text(&output.stdout) == program.expected();
            assert!(is_right, "{:?} with {options:?}: {output:?}", program.path);
            let stats: serde_json::Value = serde_json::from_slice(&output.stderr).unwrap();
            totals[0] += stats["baseline_functions"].as_u64().unwrap();
            totals[1] += stats["llvm_functions"].as_u64().unwrap();
        }
        let [ours, theirs] = totals;
        assert!(
            ours > 0 && (!options.is_empty() || 100 * ours >= percent * (ours + theirs)),
            "{options:?}: {totals:?}"
        );
    }
}

fn with_rustc<'a>(source: &Path, flags: impl Iterator<Item = &'a str>) -> String {
    let folder = tempfile::tempdir().unwrap();
    let mut rustc = Command::new("rustc");
    // LTO, which brings in the IR of Rust's own libraries, only runs on the way to a link.
    rustc.args(["--edition=2021", "--crate-name=program", "--emit=llvm-ir,link"]).args(flags);
    stdout(rustc.arg("--out-dir").arg(folder.path()).arg(source).output().unwrap());
    fs::read_to_string(folder.path().join("program.ll")).unwrap()
}
