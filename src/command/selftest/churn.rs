//! Four threads compile, call and drop, while another maps and unmaps gigabytes.

use std::error::Error;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use orcjit::{Jit, JitBuilder};

use super::space::{GIB, Taken};

const THREADS: u64 = 4;

fn cycle(jit: &Jit, number: u64) -> Result<(), String> {
    let ir = format!(
        "@table = constant [2 x i64] [i64 {number}, i64 1]
         @total = global i64 5
         declare i64 @shared(i64)
         define i64 @kernel(i64 %i) {{
           %p = getelementptr i64, ptr @table, i64 %i
           %x = load i64, ptr %p
           %y = call i64 @shared(i64 %x)
           %old = atomicrmw add ptr @total, i64 %y monotonic
           %sum = add i64 %old, %y
           ret i64 %sum
         }}"
    );
    let kernel = jit
        .add_ir("kernel", ir)
        .and_then(|module| module.function::<unsafe extern "C" fn(u64) -> u64>("kernel"));
    // SAFETY: the index is within the table.
    let result = unsafe { kernel.map_err(|error| error.to_string())?.call(0) };
    if result == 3 * number + 5 { Ok(()) } else { Err(format!("module {number} computed {result}")) }
}

pub fn run(builder: JitBuilder, modules: u64) -> Result<String, Box<dyn Error>> {
    // Small slabs come and go all the time, among the other thread's mappings.
    let (jit, done) = (builder.slab_size(16 << 10).build()?, AtomicBool::new(false));
    let _shared = jit.add_ir("shared", "define i64 @shared(i64 %x) { %y = mul i64 %x, 3  ret i64 %y }")?;
    thread::scope(|scope| {
        scope.spawn(|| {
            for size in [5, 3, 9].into_iter().cycle().take_while(|_| !done.load(Relaxed)) {
                let _taken = Taken::anywhere(size * GIB);
                thread::sleep(Duration::from_micros(500));
            }
        });
        let spawn = |first| {
            let jit = &jit;
            scope.spawn(move || {
                (first..modules).step_by(THREADS as usize).try_for_each(|number| cycle(jit, number))
            })
        };
        let threads: Vec<_> = (0..THREADS).map(spawn).collect();
        let results: Vec<_> = threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or(Err("a thread panicked".into())))
            .collect();
        done.store(true, Relaxed);
        results.into_iter().collect::<Result<(), String>>()
    })?;
    Ok(format!("{modules} modules on {THREADS} threads"))
}
