//! The baseline generator beside a stock LLJIT at level 0. It ends by printing its tables for
//! `docs/performance.md`. Times are the thread's CPU time. Reading a module and freeing its code are not timed.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/peers.rs"]
mod peers;
#[allow(dead_code, reason = "the other benchmarks use the rest")]
#[path = "large/programs.rs"]
mod programs;
#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod record;
#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod running;
#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod workloads;

use std::cell::RefCell;
use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use orcjit::inkwell::OptimizationLevel;
use orcjit::inkwell::context::Context;
use orcjit::inkwell::module::Module;
use orcjit::{Input, Jit, JitBuilder, JitModule, Report};

use crate::peers::Lljit;
use crate::programs::{ENTRY, Program};
use crate::record::{Operation, Record, cpu_timed, header};
use crate::running::Buffers;
use crate::workloads::Workload;

struct Subject {
    name: String,
    bitcode: PathBuf,
    /// Set if it runs on buffers. Otherwise its entry is [`ENTRY`], which gives a checksum.
    kernel: Option<Workload>,
}

impl Subject {
    fn all(folder: &Path) -> Vec<Self> {
        let of = |workload: Workload| {
            let bitcode = folder.join(&workload.name);
            assert!(peers::parse(&Context::create(), &workload.ir).write_bitcode_to_path(&bitcode));
            Self {
                name: workload.name.clone(),
                bitcode,
                kernel: (workload.entry != ENTRY).then_some(workload),
            }
        };
        let cpp =
            workloads::unoptimized(&programs::root().join("benches/programs/cpp_interpreter.cpp"), ENTRY);
        let large = Program::build_all(1.0).map(|Program { name, path, .. }| Self {
            name: name.into(),
            bitcode: path,
            kernel: None,
        });
        workloads::frontends().chain([cpp]).map(of).chain(large).collect()
    }

    fn entry(&self) -> &str {
        self.kernel.as_ref().map_or(ENTRY, |kernel| &kernel.entry)
    }

    /// Gives `contender` the module anew for each operation, in a context of its own.
    fn with_module<'a>(&'a self, contender: impl Fn(Module<'_>) -> Duration + 'a) -> Operation<'a> {
        Box::new(move || {
            contender(Module::parse_bitcode_from_path(&self.bitcode, &Context::create()).unwrap())
        })
    }

    fn row(&self, measure: &str) -> String {
        format!("{}/{measure}", self.name)
    }
}

fn baseline() -> JitBuilder {
    Jit::builder().baseline(true)
}

/// Gives the report of each checked compile, and of each unchecked one.
fn compile(record: &mut Record, subject: &Subject) -> [Vec<Report>; 2] {
    let (jit, lljit) = (baseline().build().unwrap(), Lljit::new(OptimizationLevel::None));
    let [checked, unchecked] = [(); 2].map(|()| RefCell::new(Vec::new()));
    let add = |input: Input<'_>| {
        let module = jit.add_all([input]).unwrap();
        module.address(subject.entry()).unwrap();
        module
    };
    let note = |reports: &RefCell<Vec<Report>>, (time, module): (Duration, JitModule)| {
        reports.borrow_mut().push(module.report());
        time
    };
    let contenders = vec![
        ("checked", subject.with_module(|module| note(&checked, cpu_timed(|| add(Input::module(&module)))))),
        (
            "unchecked",
            subject.with_module(|module| {
                // SAFETY: the turn before has checked and compiled the same bitcode. Nothing else refers to the
                // module, and its context outlives the operation.
                note(&unchecked, cpu_timed(|| add(unsafe { Input::unchecked(module) })))
            }),
        ),
        (
            "LLJIT",
            subject.with_module(|module| {
                let (time, (_, tracker)) = cpu_timed(|| lljit.add(module, subject.entry()).unwrap());
                lljit.remove(tracker);
                time
            }),
        ),
    ];
    record.take_turns(&subject.row("compile"), contenders);
    [checked, unchecked].map(RefCell::into_inner)
}

fn run(record: &mut Record, subject: &Subject) {
    let (buffers, expected) = (Buffers::new(), RefCell::new(None));
    let contender = |builder: JitBuilder| -> Operation<'_> {
        if let Some(kernel) = &subject.kernel {
            // These kernels are long enough to be called once for each operation.
            let mut call = buffers.clone().jit(builder, kernel);
            return Box::new(move || cpu_timed(&mut call).0);
        }
        let module = builder.build().unwrap().add_all([Input::file(&subject.bitcode)]).unwrap();
        let (entry, expected) =
            (module.function::<unsafe extern "C" fn(i32) -> u64>(ENTRY).unwrap(), &expected);
        Box::new(move || {
            // SAFETY: the drivers take any positive number.
            let (time, checksum) = cpu_timed(|| unsafe { entry.call(1) });
            assert_eq!(checksum, *expected.borrow_mut().get_or_insert(checksum), "the results differ");
            time
        })
    };
    let level0 = Jit::builder().opt_level(OptimizationLevel::None);
    record.take_turns(
        &subject.row("run"),
        vec![("baseline", contender(baseline())), ("LLVM", contender(level0))],
    );
}

/// The median time of each phase, as cells of a table.
fn phases(record: &mut Record, row: &str, reports: &[Report]) -> String {
    for report in reports {
        record.add(row, "read", report.read);
        record.add(row, "prepare", report.prepare + report.optimize);
        record.add(row, "generate", report.generate);
        record.add(row, "link", report.link);
    }
    ["read", "prepare", "generate", "link"].map(|phase| record.cells(row, phase, &[])).join(" | ")
}

fn main() {
    let filter = env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let folder = tempfile::tempdir().unwrap();
    let mut subjects = Subject::all(folder.path());
    subjects.retain(|subject| format!("baseline/{}", subject.name.to_lowercase()).starts_with(&filter));
    assert!(!subjects.is_empty(), "no row's name starts with {filter}");

    let columns =
        ["Program", "Checked", "LLJIT", "`Input::unchecked`", "LLJIT", "Run", "Level 0", "Own functions"];
    let mut times = header("### The baseline generator against LLJIT", &columns);
    let mut parts =
        header("### Where the time goes", &["Program", "Input", "Read", "Prepare", "Generate", "Link"]);
    let (mut record, mut product) = (Record::without_criterion(), 1.0);
    for subject in &subjects {
        eprintln!("{}", subject.name);
        let reports = compile(&mut record, subject);
        run(&mut record, subject);
        let (name, [compile, run]) = (&subject.name, ["compile", "run"].map(|measure| subject.row(measure)));
        let Report { baseline_functions: own, llvm_functions: others, .. } = reports[0][0];
        times += &format!(
            "| {name} | {} | {} | {} | {own} of {} |\n",
            record.cells(&compile, "checked", &["LLJIT"]),
            record.cells(&compile, "unchecked", &["LLJIT"]),
            record.cells(&run, "baseline", &["LLVM"]),
            own + others
        );
        product *= record.median(&run, "LLVM") / record.median(&run, "baseline");
        for (input, reports) in ["Checked", "Unchecked"].into_iter().zip(&reports) {
            parts +=
                &format!("| {name} | {input} | {} |\n", phases(&mut record, &subject.row(input), reports));
        }
    }
    let mean = product.powf(1.0 / subjects.len() as f64);
    println!("{times}\nThe geometric mean of the ratios of run times is {mean:.2}×.\n{parts}");
    println!("Each ratio is a median time over the nearest time to its left.");
}
