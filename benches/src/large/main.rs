//! Lua and SQLite as whole programs. It ends by printing its tables for `docs/performance.md`.
//!
//! One measurement here can take half a minute, and criterion would want ten, so this takes its own turns.

mod level0;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../../tests/support/peers.rs"]
mod peers;
mod plot;
mod programs;
#[allow(dead_code, reason = "the other benchmarks use the rest")]
#[path = "../record.rs"]
mod record;
mod tables;
mod whole_run;

use std::path::PathBuf;

use clap::Parser;

use crate::programs::Program;
use crate::record::Record;

#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Options {
    /// The start of the rows' names, which are large/{lua,sqlite}/{tiered,threads,lazy,level0}; or large/plot
    #[arg(default_value = "large/")]
    filter: String,
    /// How often to repeat what takes seconds [default: 3, or 1 for the plot]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    /// A factor for every amount of work
    #[arg(long, default_value_t = 1.0)]
    work: f64,
    /// Where large/plot writes
    #[arg(long, value_name = "FILE", default_value = "docs/total-time.svg")]
    output: PathBuf,
    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let options = Options::parse();
    let programs = Program::build_all(options.work);
    if options.filter == "large/plot" {
        let output = programs::root().join(&options.output);
        plot::measure_and_draw(&programs, options.rounds.unwrap_or(1), &output);
        println!("Wrote {}", options.output.display());
        return;
    }
    let (mut record, rounds) = (Record::without_criterion(), options.rounds.unwrap_or(3));
    for program in &programs {
        let wants =
            |row: &str| format!("large/{}/{row}", program.name.to_lowercase()).starts_with(&options.filter);
        whole_run::measure(&mut record, program, rounds, wants);
        if wants("level0") {
            level0::measure(&mut record, program, 2 * rounds - 1);
        }
    }
    let tables = tables::all(&record, &programs);
    assert!(!tables.is_empty(), "no row's name starts with {}", options.filter);
    println!("{tables}\nEach ratio is a median time over the nearest time to its left.");
}
