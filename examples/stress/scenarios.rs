//! What a process that runs for months does to a JIT. Each scenario gives a cell of the table.

use std::panic;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use crate::engines::{self, Added, Engine, Kind, Outcome};
use crate::usage::{mappings, resident};
use crate::{churn, distance};

pub struct Run {
    pub kind: Kind,
    pub count: usize,
    pub progress: ProgressBar,
}

pub struct Scenario {
    /// `{}` stands for the count.
    pub about: &'static str,
    pub count: usize,
    pub run: fn(&Run) -> Outcome<String>,
}

pub const SCENARIOS: [Scenario; 8] = [
    Scenario { about: "{} linked modules, 16 GiB taken between compiles", count: 200, run: far },
    Scenario {
        about: "{} modules on 4 threads, beside one that maps gigabytes",
        count: 20_000,
        run: threads,
    },
    Scenario { about: "{} live modules with code, a constant and a variable", count: 100_000, run: live },
    Scenario { about: "A panic in the host, beside {} live modules", count: 20_000, run: host_panic },
    Scenario { about: "A panic in the host, beside {} live JITs", count: 1000, run: host_panic_beside_jits },
    Scenario { about: "Resident memory for each of {} tiny modules", count: 10_000, run: tiny },
    Scenario {
        about: "{} cycles of add, call and drop, a tenth failing to link",
        count: 100_000,
        run: cycles,
    },
    Scenario { about: "{} JITs, every other one with a thread-local", count: 10_000, run: jits },
];

/// An `ExecutionEngine` takes most of a MiB, so it is given no more live modules than this.
const MOST_ENGINES: usize = 2000;

impl Run {
    fn engine(&self) -> Outcome<Engine> {
        match self.kind {
            Kind::Orcjit => engines::orcjit(engines::builder()),
            Kind::ExecutionEngine => Ok(engines::execution_engines()),
            Kind::Lljit => Ok(engines::lljit()),
        }
    }

    fn steps(&self, count: usize) -> impl Iterator<Item = usize> {
        self.progress.set_length(count as u64);
        self.progress.wrap_iter(0..count)
    }

    /// Adds modules that stay. Gives them, the time of each add, and a note if there are fewer.
    fn fill(
        &self,
        engine: &mut Engine,
        ir: fn(&str) -> String,
    ) -> Outcome<(Vec<Added>, Vec<Duration>, String)> {
        let count =
            if self.kind == Kind::ExecutionEngine { self.count.min(MOST_ENGINES) } else { self.count };
        let (mut modules, mut times) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for number in self.steps(count) {
            let (name, start) = (format!("f{number}"), Instant::now());
            modules.push(engine(&ir(&name), &name).map_err(|_| format!("fails at module {number}"))?);
            times.push(start.elapsed());
        }
        Ok((modules, times, if count < self.count { format!(" (capped at {count})") } else { String::new() }))
    }
}

fn with_data(name: &str) -> String {
    format!(
        "@constant.{name} = constant i64 40  @variable.{name} = global i64 2
         define i64 @{name}() {{
           %a = load volatile i64, ptr @constant.{name}  %b = load i64, ptr @variable.{name}
           %sum = add i64 %a, %b  ret i64 %sum
         }}"
    )
}

fn check(module: &Added) -> Outcome<()> {
    // SAFETY: the function is loaded, has this type, and only computes.
    let result = unsafe { std::mem::transmute::<usize, extern "C" fn() -> i64>(module.address) }();
    if result == 42 { Ok(()) } else { Err(format!("computed {result}").into()) }
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort_unstable();
    times[times.len() / 2].as_secs_f64()
}

fn far(run: &Run) -> Outcome<String> {
    let mut engine = match run.kind {
        // A slab each, or they would all lie together.
        Kind::Orcjit => engines::orcjit(engines::builder().slab_size(1))?,
        Kind::ExecutionEngine => engines::linking_execution_engine(),
        Kind::Lljit => engines::lljit(),
    };
    let mut steps = run.steps(run.count);
    distance::chain(run.count as u64, |ir, name| {
        let number = steps.next().unwrap_or_default();
        Ok(engine(ir, name).map_err(|_| format!("fails at module {number}"))?.address)
    })?;
    Ok("right".into())
}

fn threads(run: &Run) -> Outcome<String> {
    if run.kind != Kind::Orcjit {
        return Ok("not run".into());
    }
    churn::run(engines::builder(), run.count as u64).map(|_| "right".into())
}

fn live(run: &Run) -> Outcome<String> {
    let (modules, times, note) = run.fill(&mut run.engine()?, with_data)?;
    modules.iter().try_for_each(check)?;
    let (mappings, end) = (mappings(), (times.len() / 4).min(1000));
    let growth = median(times[times.len() - end..].to_vec()) / median(times[..end].to_vec());
    let start = Instant::now();
    modules.into_iter().for_each(|module| (module.unload)());
    let dropping = start.elapsed().as_secs_f64() / times.iter().sum::<Duration>().as_secs_f64();
    Ok(format!("{mappings} mappings; last adds {growth:.2}× the first; dropping {dropping:.2}× adding{note}"))
}

/// The median time of a panic, over as many as fit in a quarter of a second.
fn panic_time() -> f64 {
    let (first, mut times) = (Instant::now(), Vec::new());
    while times.len() < 21 || first.elapsed() < Duration::from_millis(250) {
        let start = Instant::now();
        let _ = panic::catch_unwind(|| panic::resume_unwind(Box::new(())));
        times.push(start.elapsed());
    }
    median(times)
}

fn host_panic(run: &Run) -> Outcome<String> {
    let before = panic_time();
    let (_modules, _, note) = run.fill(&mut run.engine()?, with_data)?;
    Ok(format!("{:.1}× its cost with none{note}", panic_time() / before))
}

fn host_panic_beside_jits(run: &Run) -> Outcome<String> {
    let (before, mut jits) = (panic_time(), Vec::new());
    for _ in run.steps(run.count) {
        let mut engine = run.engine()?;
        jits.push((engine(&with_data("f"), "f")?, engine));
    }
    Ok(format!("{:.1}× its cost with none", panic_time() / before))
}

fn tiny(run: &Run) -> Outcome<String> {
    let ir: fn(&str) -> String =
        |name| format!("define i64 @{name}(i64 %a, i64 %b) {{ %c = add i64 %a, %b  ret i64 %c }}");
    let mut engine = run.engine()?;
    // The first compile sets up LLVM itself.
    engine(&ir("first"), "first")?;
    let before = resident();
    let (modules, _, note) = run.fill(&mut engine, ir)?;
    Ok(format!("{:.1} KiB{note}", (resident() - before) as f64 / 1024.0 / modules.len() as f64))
}

/// Runs `cycle`, and says how memory grew after the first tenth.
fn growth(run: &Run, mut cycle: impl FnMut(usize) -> Outcome<()>) -> Outcome<String> {
    let mut before = (0, 0);
    for number in run.steps(run.count) {
        if number == run.count / 10 {
            before = (resident() as i64, mappings() as i64);
        }
        cycle(number)?;
    }
    Ok(format!(
        "{:+} KiB, {:+} mappings",
        (resident() as i64 - before.0) / 1024,
        mappings() as i64 - before.1
    ))
}

fn cycles(run: &Run) -> Outcome<String> {
    let mut engine = run.engine()?;
    growth(run, |number| {
        let name = format!("f{number}");
        if number % 10 == 9 {
            let missing = format!(
                "declare i64 @missing{number}()  define i64 @{name}() {{ %r = call i64 @missing{number}()  ret i64 %r }}"
            );
            return engine(&missing, &name).map_or(Ok(()), |_| Err("links a missing symbol".into()));
        }
        let module = engine(&with_data(&name), &name)?;
        check(&module)?;
        (module.unload)();
        Ok(())
    })
}

fn jits(run: &Run) -> Outcome<String> {
    if run.kind != Kind::Orcjit {
        return Ok("not run".into());
    }
    let local = "@v = thread_local global i64 42  define i64 @f() { %r = load i64, ptr @v  ret i64 %r }";
    growth(run, |number| {
        let module = run.engine()?(&if number % 2 == 0 { local.into() } else { with_data("f") }, "f")?;
        check(&module)?;
        (module.unload)();
        Ok(())
    })
}
