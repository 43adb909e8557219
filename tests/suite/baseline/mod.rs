//! The baseline code generator against LLVM's. Both compile the same IR, and must agree in every result.

mod corners;
mod fallback;
mod frames;
mod functions;
mod operations;
mod pairs;
mod random;
mod registers;
mod signatures;

use orcjit::{Jit, JitBuilder, JitModule};

use crate::support::modules::quick;

fn baseline() -> JitBuilder {
    Jit::builder().baseline(true)
}

/// How many functions the baseline generator compiled, and how many it left to LLVM.
fn counts(module: &JitModule) -> (usize, usize) {
    let report = module.report();
    (report.baseline_functions, report.llvm_functions)
}

/// Adds IR of which nothing may be left to LLVM, since LLVM would always agree with itself.
#[track_caller]
fn add_baseline(jit: &Jit, ir: &str) -> JitModule {
    let module = jit.add_ir("baseline", ir).unwrap_or_else(|error| panic!("{error}\n{}", saved(ir)));
    assert_eq!(counts(&module), (ir.matches("define ").count(), 0), "{:?}\n{}", module.report(), saved(ir));
    module
}

/// Writes a failed test's IR to a file, and says where that is.
fn saved(ir: &str) -> String {
    let file = tempfile::Builder::new().prefix("baseline").suffix(".ll").tempfile().unwrap();
    let (_, path) = file.keep().unwrap();
    std::fs::write(&path, ir).unwrap();
    format!("the IR is in {}", path.display())
}
