//! `--stats`: a module's report, as one line of JSON on standard error.

use std::io::{self, Write};
use std::process;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use orcjit::{JitModule, Report};
use serde_json::json;

/// The module that `run` reports on, and the process that it was added in.
static PROGRAM: Mutex<Option<(&JitModule, u32)>> = Mutex::new(None);

/// Has the report printed when the process exits. Exit handlers run last first, so this must be called
/// before a library is loaded or the program starts.
pub fn hook_exit() {
    extern "C" fn at_exit() {
        let program = PROGRAM.lock().unwrap_or_else(PoisonError::into_inner).take();
        // A child of the program's `fork` runs exit handlers too.
        if let Some((module, _)) = program.filter(|&(_, id)| id == process::id()) {
            orcjit::process::flush_standard_streams();
            // The program may have left a line unfinished.
            write(&format!("\n{}", line(module.report())));
        }
    }
    orcjit::process::on_exit(at_exit);
}

/// Names the module whose report [`hook_exit`] prints.
pub fn print_at_exit(module: &'static JitModule) {
    *PROGRAM.lock().unwrap_or_else(PoisonError::into_inner) = Some((module, process::id()));
}

pub fn print(module: &JitModule) {
    write(&line(module.report()));
}

fn write(text: &str) {
    // If standard error cannot be written, there is nowhere left to report that.
    let _ = io::stderr().write_all(text.as_bytes());
}

fn line(report: Report) -> String {
    let milliseconds = |time: Duration| time.as_micros() as f64 / 1000.0;
    let fallbacks = report.fallbacks().filter(|&(_, count)| count > 0);
    let json = json!({
        "read_ms": milliseconds(report.read),
        "prepare_ms": milliseconds(report.prepare),
        "optimize_ms": milliseconds(report.optimize),
        "generate_ms": milliseconds(report.generate),
        "link_ms": milliseconds(report.link),
        "size": report.size,
        "cached": report.cached,
        "llvm_functions": report.llvm_functions,
        "optimized_functions": report.optimized_functions,
        "baseline_functions": report.baseline_functions,
        "fallbacks": serde_json::Map::from_iter(fallbacks.map(|(reason, count)| (reason.into(), count.into()))),
    });
    format!("{json}\n")
}
