//! From an inkwell module to a callable function at level 0, beside a stock LLJIT. Reading the module and
//! freeing its code are not timed.

use std::time::Duration;

use orcjit::inkwell::OptimizationLevel;
use orcjit::inkwell::context::Context;
use orcjit::inkwell::module::Module;
use orcjit::{Input, Jit};

use crate::peers::Lljit;
use crate::programs::{ENTRY, Program};
use crate::record::{Record, timed};

pub fn measure(record: &mut Record, program: &Program, rounds: u32) {
    let jit = Jit::builder().opt_level(OptimizationLevel::None).build().unwrap();
    let lljit = Lljit::new(OptimizationLevel::None);
    let add = |input: Input<'_>| {
        let module = jit.add_all([input]).unwrap();
        module.address(ENTRY).unwrap();
        module
    };
    let progress = program.progress("level 0", rounds as usize);
    let mut turn = |name, contender: &dyn Fn(Module<'_>) -> Duration| {
        let context = Context::create();
        let module = Module::parse_bitcode_from_path(&program.path, &context).unwrap();
        record.add(&program.row("level 0"), name, contender(module));
    };
    for _ in 0..rounds {
        turn("checked", &|module| timed(|| add(Input::module(&module))).0);
        // SAFETY: the turn before has checked and compiled the same bitcode. Nothing else refers to the
        // module, and its context outlives the turn.
        turn("unchecked", &|module| timed(|| add(unsafe { Input::unchecked(module) })).0);
        turn("LLJIT", &|module| {
            let (time, (_, tracker)) = timed(|| lljit.add(module, ENTRY).unwrap());
            lljit.remove(tracker);
            time
        });
        progress.inc(1);
    }
}
