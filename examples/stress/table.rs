//! Runs each scenario on each JIT in a child process, and prints the table.

use std::env;
use std::process::{Command, ExitCode, Stdio};

use indicatif::{ProgressBar, ProgressStyle};

use crate::engines::{KINDS, Kind, Outcome};
use crate::scenarios::{Run, SCENARIOS};

/// A peer can take gigabytes, or minutes.
fn cap_resources() {
    let limit = libc::rlimit { rlim_cur: 6 << 30, rlim_max: 6 << 30 };
    // SAFETY: these only restrict this process.
    unsafe {
        libc::setrlimit(libc::RLIMIT_DATA, &limit);
        libc::alarm(600);
    }
}

fn child(scenario: usize, engine: usize, count: usize) -> Outcome<ExitCode> {
    cap_resources();
    let (kind, name) = KINDS[engine];
    let progress = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{prefix:24} {wide_bar} {pos}/{len}")?);
    progress.set_prefix(format!("{}/{} {name}", scenario + 1, SCENARIOS.len()));
    let outcome = (SCENARIOS[scenario].run)(&Run { kind, count, progress: progress.clone() });
    progress.finish_and_clear();
    print!("{}", outcome.as_ref().map_or_else(ToString::to_string, Clone::clone));
    Ok(if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn main() -> Outcome<ExitCode> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let divisor = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => 100,
        ["--full"] => 1,
        ["--child", scenario, engine, count] => {
            return child(scenario.parse()?, engine.parse()?, count.parse()?);
        }
        _ => return Err("usage: stress [--full]".into()),
    };
    let mut table =
        format!("| Scenario | {} |\n|---|---|---|---|\n", KINDS.map(|(_, name)| name).join(" | "));
    let mut status = ExitCode::SUCCESS;
    for (index, scenario) in SCENARIOS.iter().enumerate() {
        let count = (scenario.count / divisor).max(20);
        table += &format!("| {} |", scenario.about.replace("{}", &count.to_string()));
        for (engine, (kind, name)) in KINDS.into_iter().enumerate() {
            let mut child = Command::new(env::current_exe()?);
            child.arg("--child").args([index, engine, count].map(|number| number.to_string()));
            // The peers print a line for each failure, which would bury the table.
            let (bar, errors) = match kind {
                Kind::Orcjit => (ProgressBar::hidden(), Stdio::inherit()),
                _ => (
                    ProgressBar::new_spinner().with_message(format!(
                        "{}/{} {name}",
                        index + 1,
                        SCENARIOS.len()
                    )),
                    Stdio::null(),
                ),
            };
            bar.enable_steady_tick(std::time::Duration::from_millis(200));
            let output = child.stderr(errors).output()?;
            bar.finish_and_clear();
            let cell = if output.stdout.is_empty() {
                format!("ends with {}", output.status)
            } else {
                String::from_utf8(output.stdout)?
            };
            table += &format!(" {cell} |");
            if kind == Kind::Orcjit && !output.status.success() {
                status = ExitCode::FAILURE;
            }
        }
        table += "\n";
    }
    print!("{table}");
    Ok(status)
}
