//! The programs that `scripts/large-programs` builds, and the ways to compile them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use orcjit::inkwell::OptimizationLevel;
use orcjit::{Function, Jit, JitBuilder, JitModule};

use crate::record::timed;

/// The function that each driver in `benches/programs` exports.
pub const ENTRY: &str = "workload";

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub struct Program {
    pub name: &'static str,
    pub path: PathBuf,
    /// What one unit of work is, in the plural.
    pub units: &'static str,
    /// Units of work in a whole run.
    pub whole_run: u32,
    /// Units of work before tiered code counts as warm.
    pub warm_up: u32,
    /// Units of work at the right of the plot, which is past where level 2 overtakes level 0.
    pub longest_run: u32,
    /// Whether the entry's argument is a number of units. If not, it is the size of one.
    repeats_itself: bool,
}

impl Program {
    pub fn build_all(work: f64) -> [Self; 2] {
        assert!(Command::new(root().join("scripts/large-programs")).status().unwrap().success());
        let scaled = |units: u32| (f64::from(units) * work).ceil().max(1.0) as u32;
        [
            Self {
                name: "Lua",
                path: root().join("target/programs/lua.bc"),
                units: "calls",
                whole_run: scaled(1000),
                warm_up: scaled(100),
                longest_run: scaled(2000),
                repeats_itself: true,
            },
            Self {
                name: "SQLite",
                path: root().join("target/programs/sqlite.bc"),
                units: "short runs",
                whole_run: scaled(1),
                warm_up: scaled(200),
                longest_run: scaled(3000),
                repeats_itself: false,
            },
        ]
    }

    /// The time from bitcode in memory, with no JIT yet, to a callable entry.
    pub fn compile(&self, way: Way) -> (Duration, Compiled) {
        let bitcode = fs::read(&self.path).unwrap();
        timed(|| {
            let module = way.builder().build().unwrap().add_ir(self.name, &bitcode).unwrap();
            Compiled { entry: module.function(ENTRY).unwrap(), module, repeats_itself: self.repeats_itself }
        })
    }

    /// The name under which a measure of this program is recorded.
    pub fn row(&self, measure: &str) -> String {
        format!("{}/{measure}", self.name)
    }

    pub fn progress(&self, task: &str, steps: usize) -> ProgressBar {
        ProgressBar::new(steps as u64)
            .with_style(ProgressStyle::with_template("{prefix} {bar:30} {pos}/{len} {msg}").unwrap())
            .with_prefix(format!("{}, {task}", self.name))
            .with_finish(ProgressFinish::AndClear)
    }
}

pub struct Compiled {
    pub module: JitModule,
    entry: Function<unsafe extern "C" fn(i32) -> u64>,
    repeats_itself: bool,
}

impl Compiled {
    /// The time that so many units of work take, and a checksum of their results.
    pub fn run(&self, units: u32) -> (Duration, u64) {
        let (calls, argument) = if self.repeats_itself { (1, units as i32) } else { (units, 1) };
        // SAFETY: the drivers take any positive number.
        timed(|| (0..calls).map(|_| unsafe { self.entry.call(argument) }).fold(0, u64::wrapping_add))
    }

    /// As [`Self::run`], but repeated until no function turns hot during it. Rarely called functions go on
    /// doing so for a long time, and the optimiser's thread would compete for cores and caches.
    pub fn run_undisturbed(&self, units: u32) -> (Duration, u64) {
        loop {
            let optimized = self.module.report().optimized_functions;
            let outcome = self.run(units);
            self.settle();
            if self.module.report().optimized_functions == optimized {
                return outcome;
            }
        }
    }

    /// Lets the optimiser finish, so that it takes no time from what is measured next.
    pub fn settle(&self) {
        self.module.wait_for_optimizer().unwrap();
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Level0,
    Level2,
    Tiered,
    TwoThreads,
    Lazy,
}

impl Way {
    pub fn name(self) -> &'static str {
        match self {
            Self::Level0 => "Level 0",
            Self::Level2 => "Level 2",
            Self::Tiered => "Tiered",
            Self::TwoThreads => "Two threads",
            Self::Lazy => "Lazy",
        }
    }

    fn builder(self) -> JitBuilder {
        match self {
            Self::Level0 => Jit::builder().opt_level(OptimizationLevel::None),
            Self::Level2 => Jit::builder(),
            Self::Tiered => Jit::builder().tiered(true),
            Self::TwoThreads => Jit::builder().threads(2),
            Self::Lazy => Jit::builder().lazy(true),
        }
    }
}

/// Holds all contenders to the first one's checksum.
#[derive(Default)]
pub struct SameResult(Option<u64>);

impl SameResult {
    pub fn check(&mut self, way: Way, (time, checksum): (Duration, u64)) -> Duration {
        assert_eq!(checksum, *self.0.get_or_insert(checksum), "{} gives another result", way.name());
        time
    }
}
