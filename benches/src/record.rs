//! Times operations under criterion, and keeps each one's time for the tables.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};

/// One timed operation, which sets itself up and cleans up after itself.
pub type Operation<'a> = Box<dyn FnMut() -> Duration + 'a>;

/// Dropping the result is not timed.
pub fn timed<R>(operation: impl FnOnce() -> R) -> (Duration, R) {
    let start = Instant::now();
    let result = operation();
    (start.elapsed(), result)
}

/// As [`timed`], in this thread's CPU time, which other work on the machine barely changes.
#[allow(dead_code, reason = "not every benchmark needs it")]
pub fn cpu_timed<R>(operation: impl FnOnce() -> R) -> (Duration, R) {
    let now = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` is writable.
        assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) }, 0);
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    let start = now();
    let result = operation();
    (now() - start, result)
}

pub fn header(title: &str, columns: &[&str]) -> String {
    format!("\n{title}\n\n| {} |\n|{}\n", columns.join(" | "), "---|".repeat(columns.len()))
}

fn median(mut times: Vec<Duration>) -> Option<Duration> {
    times.sort_unstable();
    times.get(times.len() / 2).copied()
}

pub struct Record {
    criterion: Criterion,
    times: HashMap<(String, &'static str), Vec<Duration>>,
}

impl Record {
    pub fn new() -> Self {
        let brief = Criterion::default()
            .warm_up_time(Duration::from_millis(20))
            .measurement_time(Duration::from_millis(100));
        Self {
            criterion: brief.sample_size(10).nresamples(1001).configure_from_args(),
            times: HashMap::new(),
        }
    }

    /// For times that the caller takes itself. It leaves the command line alone.
    #[allow(dead_code, reason = "not every benchmark needs it")]
    pub fn without_criterion() -> Self {
        Self { criterion: Criterion::default(), times: HashMap::new() }
    }

    /// Measures the contenders of one row. criterion runs one after the other, and this machine's
    /// speed may drift meanwhile, so the table's figures come from further rounds of taking turns.
    pub fn compare(&mut self, row: &str, mut contenders: Vec<(&'static str, Operation<'_>)>) {
        let mut group = self.criterion.benchmark_group(row);
        group.sampling_mode(SamplingMode::Flat);
        contenders.retain_mut(|(name, operation)| {
            let mut selected = false;
            group.bench_function(*name, |bencher| {
                selected = true;
                bencher.iter_custom(|count| (0..count).map(|_| operation()).sum());
            });
            selected
        });
        group.finish();
        self.take_turns(row, contenders);
    }

    /// As [`Self::compare`], without criterion.
    pub fn take_turns(&mut self, row: &str, mut contenders: Vec<(&'static str, Operation<'_>)>) {
        const LEAST_ROUNDS: usize = 11;
        const ROW: Duration = Duration::from_secs(2);
        const TURN: Duration = Duration::from_millis(4);
        if contenders.is_empty() {
            return;
        }
        let begun = Instant::now();
        let is_wanted = |&round: &usize| round < LEAST_ROUNDS || begun.elapsed() < ROW;
        for _ in (0..).take_while(is_wanted) {
            for (name, operation) in &mut contenders {
                let (mut turn, start) = (vec![operation()], Instant::now());
                while start.elapsed() + turn[0] < TURN {
                    turn.push(operation());
                }
                // One time for each turn, or the moments when the machine is fast would count for more.
                self.add(row, name, median(turn).unwrap_or_default());
            }
        }
    }

    pub fn add(&mut self, row: &str, contender: &'static str, time: Duration) {
        self.times.entry((row.to_owned(), contender)).or_default().push(time);
    }

    /// In seconds; NaN if it was filtered out.
    pub fn median(&self, row: &str, contender: &'static str) -> f64 {
        let times = self.times.get(&(row.to_owned(), contender)).cloned().unwrap_or_default();
        median(times).map_or(f64::NAN, |time| time.as_secs_f64())
    }

    /// A line of a table, from the arguments of [`Self::cells`]. Empty if all were filtered out.
    pub fn line(&self, title: &str, groups: &[(&str, &'static str, &[&'static str])]) -> String {
        if groups.iter().all(|&(row, ours, _)| self.median(row, ours).is_nan()) {
            return String::new();
        }
        let cells: Vec<_> = groups.iter().map(|&(row, ours, others)| self.cells(row, ours, others)).collect();
        format!("| {title} | {} |\n", cells.join(" | "))
    }

    /// A contender's time, and then how many times as long each of `others` took.
    pub fn cells(&self, row: &str, ours: &'static str, others: &[&'static str]) -> String {
        let time = self.median(row, ours);
        let shown = if time < 1e-6 {
            format!("{:.0} ns", time * 1e9)
        } else if time < 1e-3 {
            format!("{:.1} µs", time * 1e6)
        } else if time < 1.0 {
            format!("{:.2} ms", time * 1e3)
        } else {
            format!("{time:.2} s")
        };
        others.iter().fold(shown, |cells, other| format!("{cells} | {:.2}×", self.median(row, other) / time))
    }
}
