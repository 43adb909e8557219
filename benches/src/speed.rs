//! orcjit beside its peers. It ends by printing its tables for `docs/performance.md`.

mod contenders;
mod ours;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/peers.rs"]
mod peers;
mod record;
mod running;
mod workloads;

use std::thread;

use orcjit::Jit;
use orcjit::inkwell::OptimizationLevel;

use crate::contenders::{cranelift_tiny, execution_engine, lljit};
use crate::ours::{orcjit_from_module, orcjit_from_text};
use crate::record::{Operation, Record, header, timed};
use crate::running::Buffers;
use crate::workloads::Workload;

fn without_passes(record: &mut Record, workloads: &[Workload]) -> String {
    let columns =
        ["Workload", "Level 0", "`ExecutionEngine`", "LLJIT", "Level 2", "`ExecutionEngine`", "LLJIT"];
    let mut table = header("From an inkwell module to a callable function, with no IR passes", &columns);
    for workload in workloads {
        let rows = [OptimizationLevel::None, OptimizationLevel::Default].map(|level| {
            let row = format!("{}/level {}", workload.name, level as u32);
            let mut contenders = vec![
                ("orcjit", orcjit_from_module(Jit::builder().opt_level(level).passes(""), workload)),
                ("ExecutionEngine", execution_engine(level, workload)),
                ("LLJIT", lljit(level, None, workload)),
            ];
            contenders.extend((row == "tiny/level 0").then(|| ("cranelift-jit", cranelift_tiny())));
            record.compare(&row, contenders);
            row
        });
        let groups = rows.each_ref().map(|row| (&**row, "orcjit", &["ExecutionEngine", "LLJIT"][..]));
        table += &record.line(&workload.name, &groups);
    }
    table += "\n";
    if !record.median("tiny/level 0", "cranelift-jit").is_nan() {
        table += &format!("cranelift-jit, on tiny: {}\n", record.cells("tiny/level 0", "cranelift-jit", &[]));
    }
    table
}

fn with_passes(record: &mut Record, kernels: &[Workload]) -> String {
    let columns = [
        "Kernel",
        "Compile",
        "`default<O3>` and LLJIT",
        "Run",
        "`clang -O3 -march=native`",
        "Cache hit",
        "A miss",
    ];
    let (mut table, buffers) = (header("With default options", &columns), Buffers::new());
    for kernel in kernels {
        let [compile, run, cache] =
            ["compile", "run", "cache"].map(|measure| format!("{}/{measure}", kernel.name));
        let peer = lljit(OptimizationLevel::Default, Some("default<O3>"), kernel);
        record
            .compare(&compile, vec![("orcjit", orcjit_from_module(Jit::builder(), kernel)), ("LLJIT", peer)]);
        record.compare(
            &run,
            vec![
                ("orcjit", buffers.clone().jit(Jit::builder(), kernel)),
                ("clang", buffers.clone().ahead_of_time(kernel)),
            ],
        );

        let folders = [0, 1].map(|_| tempfile::tempdir().unwrap());
        let [hit, mut fill] = folders.each_ref().map(|folder| {
            orcjit_from_text(Jit::builder().cache_dir(folder), &kernel.ir, vec![kernel.entry.clone()])
        });
        let miss = || {
            folders[1]
                .path()
                .read_dir()
                .unwrap()
                .for_each(|entry| std::fs::remove_file(entry.unwrap().path()).unwrap());
            fill()
        };
        record.compare(&cache, vec![("hit", hit), ("miss", Box::new(miss))]);
        table += &record.line(
            &kernel.name,
            &[(&compile, "orcjit", &["LLJIT"]), (&run, "orcjit", &["clang"]), (&cache, "hit", &["miss"])],
        );
    }
    table
}

/// Compiles one kernel 20 times in all.
fn on_threads(threads: usize, kernel: &Workload) -> Operation<'_> {
    let jit = Jit::new().unwrap();
    Box::new(move || {
        let compile = || (0..20 / threads).for_each(|_| drop(jit.add_ir("kernel", &kernel.ir).unwrap()));
        timed(|| thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(compile))))).0
    })
}

fn the_rest(record: &mut Record, kernel: &Workload) -> String {
    let (big, names) = (workloads::big(), || (0..10).map(|n| format!("f{}", n * 100)).collect());
    record.compare(
        "big",
        vec![
            ("lazy", orcjit_from_text(Jit::builder().lazy(true), &big, names())),
            ("eager", orcjit_from_text(Jit::builder(), &big, names())),
        ],
    );
    record.compare("threads", vec![("two", on_threads(2, kernel)), ("one", on_threads(1, kernel))]);
    header("Lazily, and on two threads", &["Measure", "Time", "The other way"])
        + &record.line("1,000 functions, 10 looked up: lazy, against eager", &[("big", "lazy", &["eager"])])
        + &record.line(
            &format!("20 compiles of {}: two threads, against one", kernel.name),
            &[("threads", "two", &["one"])],
        )
}

fn main() {
    let mut record = Record::new();
    let mut workloads = vec![workloads::tiny()];
    workloads.extend(workloads::kernels());
    let matmul = workloads.iter().find(|workload| workload.name == "matmul_f32").unwrap();
    let tables = [
        without_passes(&mut record, &workloads),
        with_passes(&mut record, &workloads[1..]),
        the_rest(&mut record, matmul),
    ];
    println!(
        "{}\nEach ratio is the other's median time over orcjit's: above 1, orcjit is faster.",
        tables.concat()
    );
}
