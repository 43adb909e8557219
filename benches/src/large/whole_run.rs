//! How soon each way of compiling a program gives its result, and how fast the code is after that.
//!
//! Compiling at level 2 is most of the cost, so all rows share those compiles.

use crate::programs::{Compiled, Program, SameResult, Way};
use crate::record::Record;

/// Records the measures `compile`, `whole run` and `warm` for the rows that are wanted.
pub fn measure(record: &mut Record, program: &Program, rounds: u32, wants: impl Fn(&str) -> bool) {
    let is_tiered = wants("tiered");
    let ways = [
        (Way::Tiered, is_tiered),
        (Way::Level0, is_tiered),
        (Way::Level2, is_tiered || wants("threads") || wants("lazy")),
        (Way::TwoThreads, wants("threads")),
        (Way::Lazy, wants("lazy")),
    ];
    let ways: Vec<Way> = ways.into_iter().filter_map(|(way, is_wanted)| is_wanted.then_some(way)).collect();
    let progress = program.progress("compiling and running", rounds as usize * ways.len());
    let (mut result, mut latest) = (SameResult::default(), Vec::new());
    for round in 0..rounds {
        latest.clear();
        for &way in &ways {
            progress.set_message(way.name());
            // Repeating this one would add a minute to a run of all the rows.
            if way == Way::Lazy && program.name == "SQLite" && is_tiered && round + 1 < rounds {
                progress.inc(1);
                continue;
            }
            let (compile, code) = program.compile(way);
            record.add(&program.row("compile"), way.name(), compile);
            if is_tiered && matches!(way, Way::Tiered | Way::Level0 | Way::Level2) {
                let run = result.check(way, code.run(program.whole_run));
                record.add(&program.row("whole run"), way.name(), compile + run);
                code.settle();
            }
            latest.push((way, code));
            progress.inc(1);
        }
    }
    drop(progress);
    warm(record, program, &latest);
}

/// The contenders take short turns, since differences of a few percent matter here.
fn warm(record: &mut Record, program: &Program, contenders: &[(Way, Compiled)]) {
    const ROUNDS: usize = 41;
    const UNITS: u32 = 2;
    let progress = program.progress("running warm code", ROUNDS);
    for (_, code) in contenders.iter().filter(|(way, _)| *way == Way::Tiered) {
        code.run(program.warm_up);
        code.settle();
    }
    let mut result = SameResult::default();
    for _ in 0..ROUNDS {
        for (way, code) in contenders {
            record.add(
                &program.row("warm"),
                way.name(),
                result.check(*way, code.run_undisturbed(UNITS)) / UNITS,
            );
        }
        progress.inc(1);
    }
}
