//! The command line.

use std::env;
use std::error::Error;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use orcjit::inkwell::OptimizationLevel;
use orcjit::program::Dependency;
use orcjit::{FpContract, Jit, JitBuilder};

/// Compiles and runs LLVM IR.
#[derive(Parser)]
#[command(name = "orcjit", version, args_override_self = true)]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Subcommand)]
pub enum Command {
    /// Link the files, run constructors, `main` and destructors, and exit with `main`'s status
    Run {
        /// Text, bitcode, objects or archives; `-` is standard input
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        /// The program's arguments
        #[arg(value_name = "ARGS", last = true)]
        arguments: Vec<OsString>,
    },
    /// Compile and link the files, and run nothing
    Check {
        /// Text, bitcode, objects or archives; `-` is standard input
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
    },
    /// Print the assembly, or write the object, that the JIT would make
    Emit {
        /// Text or bitcode; `-` is standard input
        file: PathBuf,
        /// Assembly, not an object
        #[arg(long, required_unless_present = "output")]
        asm: bool,
        /// Another platform to compile for, with its baseline CPU unless --cpu names one
        #[arg(long, value_name = "TRIPLE")]
        target: Option<String>,
        /// Where to write; `-` is standard output
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Show what the JIT compiles for on this machine
    Host {
        /// As JSON
        #[arg(long)]
        json: bool,
    },
    /// Try the failures that orcjit exists to end, and print a table for a bug report
    Selftest {
        /// One scenario, in this process
        #[arg(long, value_name = "NAME", hide = true)]
        only: Option<String>,
    },
}

#[derive(Args)]
#[command(next_help_heading = "JIT options")]
pub struct Options {
    /// The CPU to compile for, in place of the host's
    #[arg(long, global = true)]
    cpu: Option<String>,
    /// Features to turn on or off, such as +avx2,-fma
    #[arg(long, global = true, allow_hyphen_values = true, value_name = "LIST")]
    features: Option<String>,
    /// The optimisation level, 0 to 3
    #[arg(short = 'O', global = true, default_value_t = 2, value_name = "LEVEL", value_parser = clap::value_parser!(u8).range(0..=3))]
    level: u8,
    /// Let loops over exp, log, sin and their kin call vector routines; the last bits may change
    #[arg(long, global = true)]
    pub vector_math: bool,
    /// Whether multiplications and additions fuse
    #[arg(long, global = true, value_name = "MODE", default_value = "on")]
    fp_contract: Contraction,
    /// A library to take symbols from; may be repeated
    #[arg(long, global = true, value_name = "LIB")]
    load: Vec<PathBuf>,
    /// A library by its name, as a linker takes it; may be repeated
    #[arg(short = 'l', global = true, value_name = "NAME")]
    libraries: Vec<String>,
    /// A folder to look in for -l; may be repeated
    #[arg(short = 'L', global = true, value_name = "DIR")]
    library_dirs: Vec<PathBuf>,
    /// Compile only what `main` can reach
    #[arg(long, global = true)]
    lazy: bool,
    /// Start at once, and optimise hot functions in the background
    #[arg(long, global = true)]
    tiered: bool,
    /// Compile several times sooner, with orcjit's own code generator. Implies -O0, unless with --tiered
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    baseline: Option<bool>,
    /// With --tiered, the calls and loop iterations that make a small function hot [default: 1000]
    #[arg(long, global = true, value_name = "COUNT")]
    tier_threshold: Option<u32>,
    /// How many threads compile [default: one for each core]
    #[arg(short = 'j', long, global = true, value_name = "N")]
    threads: Option<usize>,
    /// Keep compiled objects in this folder
    #[arg(long, global = true, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Keep debug info, and show the code to gdb
    #[arg(short = 'g', long, global = true)]
    debug: bool,
    /// List functions for perf in /tmp/perf-PID.map
    #[arg(long, global = true)]
    perf: bool,
    /// Write the IR, assembly and object of what is compiled to this folder
    #[arg(long, global = true, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// After `run` or `check`, print times, size and counts to standard error, as one line of JSON
    #[arg(long, global = true)]
    pub stats: bool,
    /// Read and compile in a child process, so that a crash of LLVM is an error
    #[arg(long, global = true)]
    compile_process: bool,
    /// Fail a compile that takes longer; implies --compile-process
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// Fail a compile that takes more resident memory; implies --compile-process
    #[arg(long, global = true, value_name = "MIB")]
    memory_limit: Option<u32>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Contraction {
    /// Never
    Off,
    /// Where the IR allows it
    On,
    /// Wherever they can
    Fast,
}

fn seconds(text: &str) -> Result<Duration, Box<dyn Error + Send + Sync>> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl Options {
    pub fn dependencies(&self) -> Vec<Dependency> {
        // The loader would not look in the working directory for a bare name.
        let paths = self
            .load
            .iter()
            .map(|path| if path.is_file() { Path::new(".").join(path) } else { path.clone() });
        paths.map(Dependency::Path).chain(self.libraries.iter().cloned().map(Dependency::Named)).collect()
    }

    pub fn builder(&self) -> JitBuilder {
        use OptimizationLevel::{Aggressive, Default, Less, None};
        let mut builder = Jit::builder()
            .opt_level([None, Less, Default, Aggressive][usize::from(self.level)])
            .cpu(self.cpu.as_deref().unwrap_or_default())
            .features(self.features.as_deref().unwrap_or_default())
            .vector_math(self.vector_math)
            .fp_contract(match self.fp_contract {
                Contraction::Off => FpContract::Off,
                Contraction::On => FpContract::On,
                Contraction::Fast => FpContract::Fast,
            })
            .tiered(self.tiered)
            .threads(self.threads.unwrap_or(0))
            .lazy(self.lazy);
        if let Some(baseline) = self.baseline {
            builder = builder.baseline(baseline);
        }
        // What is not asked for here is left to the environment.
        if self.debug {
            builder = builder.debug_info(true);
        }
        if self.perf {
            builder = builder.perf_map(true);
        }
        if self.compile_process || self.time_limit.is_some() || self.memory_limit.is_some() {
            builder = builder.compile_process(env::current_exe().unwrap_or_else(|_| "orcjit".into()));
        }
        builder = self.tier_threshold.into_iter().fold(builder, JitBuilder::tier_threshold);
        builder = self.time_limit.into_iter().fold(builder, JitBuilder::time_limit);
        builder = self
            .memory_limit
            .map(|mib| u64::from(mib) << 20)
            .into_iter()
            .fold(builder, JitBuilder::memory_limit);
        builder = self.library_dirs.iter().fold(builder, JitBuilder::library_dir);
        builder = self.cache.iter().fold(builder, JitBuilder::cache_dir);
        self.dump.iter().fold(builder, JitBuilder::dump_dir)
    }
}
