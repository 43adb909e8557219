//! Shows on a terminal that a long compile is still going.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

const DELAY: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// Runs `compile`, with a spinner on standard error once it has taken a second.
///
/// The process may go on to run a program, so by the time this returns the line is erased and the thread
/// that drew it has ended. The cursor is never hidden, so Ctrl-C needs no handler to restore it.
pub fn while_compiling<T>(compile: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return compile();
    }
    let (compiling, finished) = mpsc::channel();
    let spinner = thread::Builder::new().name("progress".into()).spawn(move || spin_until(&finished));
    let result = compile();
    drop(compiling);
    // A spinner that could not start, or that failed, is no reason to fail the compile.
    if let Ok(spinner) = spinner {
        let _ = spinner.join();
    }
    result
}

/// Draws until the channel is closed.
fn spin_until(finished: &Receiver<()>) {
    let style =
        ProgressStyle::with_template("{spinner} Compiling ({elapsed})").expect("the template is valid");
    let spinner = ProgressBar::new_spinner().with_style(style.tick_chars(r"-\|/ "));
    let mut wait = DELAY;
    while finished.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
        spinner.tick();
        wait = TICK;
    }
    spinner.finish_and_clear();
}
