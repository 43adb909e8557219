//! What a runtime library and a compile process cost. It ends by printing its tables for
//! `docs/performance.md`.

mod ours;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/peers.rs"]
mod peers;
mod record;
mod runtime_library;
#[allow(dead_code, reason = "the other benchmark uses the rest")]
mod workloads;

use orcjit::Jit;

use crate::ours::{orcjit_from_module, orcjit_from_text};
use crate::record::{Record, header};
use crate::workloads::Workload;

/// These are times by the clock, since the child's work and the waits for it are what is measured.
fn compile_process(record: &mut Record, workloads: &[Workload]) -> String {
    let columns = ["Workload", "From a module", "In a child", "Adds", "From text", "In a child", "Adds"];
    let mut table = header("A compile process, at level 2", &columns);
    let child = || Jit::builder().compile_process(std::env::current_exe().unwrap());
    for workload in workloads {
        let rows = ["module", "text"].map(|source| format!("process/{}/{source}", workload.name));
        let from_module = |builder| orcjit_from_module(builder, workload);
        let from_text = |builder| orcjit_from_text(builder, &workload.ir, vec![workload.entry.clone()]);
        record
            .compare(&rows[0], vec![("host", from_module(Jit::builder())), ("child", from_module(child()))]);
        record.compare(&rows[1], vec![("host", from_text(Jit::builder())), ("child", from_text(child()))]);
        if rows.iter().any(|row| !record.median(row, "host").is_nan()) {
            let cells = rows.map(|row| {
                let added = record.median(&row, "child") - record.median(&row, "host");
                format!("{} | {:.2} ms", record.cells(&row, "host", &["child"]), added * 1e3)
            });
            table += &format!("| {} | {} |\n", workload.name, cells.join(" | "));
        }
    }
    table
}

fn main() {
    orcjit::serve_compile_process();
    let mut record = Record::new();
    let mut workloads = vec![workloads::tiny()];
    workloads.extend(workloads::kernels());
    let tables = [runtime_library::tables(&mut record), compile_process(&mut record, &workloads)];
    println!("{}\nEach ratio is a median time over the nearest time to its left.", tables.concat());
}
