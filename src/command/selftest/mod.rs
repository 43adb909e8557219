//! `orcjit selftest`: the failures that orcjit exists to end, tried on this machine.

mod churn;
mod distance;
mod half;
mod space;
mod unwinding;
mod x18;

use std::env;
use std::process::Command;

use orcjit::JitBuilder;

use crate::command::options::Options;
use crate::command::{Outcome, host};

struct Scenario {
    name: &'static str,
    /// The scenario's name in version 0.1, which `--only` still accepts.
    alias: &'static str,
    about: &'static str,
    /// Runs the scenario, and returns a summary of what was checked.
    run: fn(JitBuilder) -> Outcome<String>,
}

const SCENARIOS: &[Scenario] = &[
    Scenario { name: "distance", alias: "F1", about: "gigabytes taken between compiles", run: distance::run },
    Scenario { name: "half", alias: "F2", about: "half and bfloat helpers", run: half::run },
    Scenario { name: "x18", alias: "F3", about: "an f16 layer, with x18 reserved", run: x18::run },
    Scenario {
        name: "unwinding",
        alias: "F4",
        about: "unwinding while modules come and go",
        run: |builder| unwinding::run(builder, 200),
    },
    Scenario {
        name: "threads",
        alias: "F5",
        about: "threads compile while another maps",
        run: |builder| churn::run(builder, 200),
    },
];

/// Runs each scenario in a child process, so that a crash is a row of the table.
pub fn run_all(options: &Options) -> Outcome<()> {
    crate::command::print(host::table(&options.builder().build()?.host()).as_bytes())?;
    crate::command::print(
        format!("\n| {:<9} | {:<36} | Result |\n|---|---|---|\n", "Name", "Scenario").as_bytes(),
    )?;
    let mut failures = 0;
    for Scenario { name, about, .. } in SCENARIOS {
        let result = match Command::new(env::current_exe()?)
            .args(env::args_os().skip(1))
            .args(["--only", name])
            .output()
        {
            Ok(child) if child.status.success() => Ok(String::from_utf8_lossy(&child.stdout).into_owned()),
            // An emulator may be unable to start another copy of this program, so the scenario runs here.
            Ok(child) if child.stderr.is_empty() && child.status.code() == Some(127) => {
                run_one(options, name)
            }
            Err(_) => run_one(options, name),
            Ok(child) => Err(format!("{} {}", child.status, String::from_utf8_lossy(&child.stderr)).into()),
        };
        failures += usize::from(result.is_err());
        let result =
            result.map_or_else(|error| format!("FAILED: {error}"), |checked| format!("ok: {checked}"));
        crate::command::print(
            format!("| {name:<9} | {about:<36} | {} |\n", result.trim().replace('\n', " ")).as_bytes(),
        )?;
    }
    if failures == 0 {
        Ok(())
    } else {
        Err(format!("{failures} of {} scenarios failed", SCENARIOS.len()).into())
    }
}

pub fn run_one(options: &Options, name: &str) -> Outcome<String> {
    let scenario = SCENARIOS.iter().find(|scenario| {
        [scenario.name, scenario.alias].iter().any(|known| known.eq_ignore_ascii_case(name))
    });
    (scenario.ok_or_else(|| format!("there is no scenario {name:?}"))?.run)(options.builder())
}
