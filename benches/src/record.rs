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

    /// Measures the contenders of one row. criterion runs one after the other, and this machine's
    /// speed may drift meanwhile, so the table's figures come from further rounds of taking turns.
    pub fn compare(&mut self, row: &str, mut contenders: Vec<(&'static str, Operation<'_>)>) {
        const ROUNDS: usize = 11;
        const TURN: Duration = Duration::from_millis(25);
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
        for _ in 0..ROUNDS {
            for (name, operation) in &mut contenders {
                let (times, start) = (self.times.entry((row.to_owned(), name)).or_default(), Instant::now());
                times.push(operation());
                while start.elapsed() < TURN {
                    times.push(operation());
                }
            }
        }
    }

    /// In seconds; NaN if it was filtered out.
    pub fn median(&self, row: &str, contender: &'static str) -> f64 {
        let mut times = self.times.get(&(row.to_owned(), contender)).cloned().unwrap_or_default();
        times.sort_unstable();
        times.get(times.len() / 2).map_or(f64::NAN, Duration::as_secs_f64)
    }

    /// A contender's time, and then how many times as long each of `others` took.
    pub fn cells(&self, row: &str, ours: &'static str, others: &[&'static str]) -> String {
        let time = self.median(row, ours);
        let shown = if time < 1e-6 {
            format!("{:.0} ns", time * 1e9)
        } else if time < 1e-3 {
            format!("{:.1} µs", time * 1e6)
        } else {
            format!("{:.2} ms", time * 1e3)
        };
        others.iter().fold(shown, |cells, other| format!("{cells} | {:.2}×", self.median(row, other) / time))
    }
}
