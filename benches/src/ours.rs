//! orcjit's ways from IR to a callable function. Building a module and freeing its code are not timed.

use orcjit::JitBuilder;
use orcjit::inkwell::context::Context;

use crate::peers::parse;
use crate::record::{Operation, timed};
use crate::workloads::Workload;

pub fn orcjit_from_module(builder: JitBuilder, workload: &Workload) -> Operation<'_> {
    let jit = builder.build().unwrap();
    Box::new(move || {
        let context = Context::create();
        let module = parse(&context, &workload.ir);
        timed(|| {
            jit.add_module(&module)
                .unwrap()
                .function_unchecked::<unsafe extern "C" fn()>(&workload.entry)
                .unwrap()
        })
        .0
    })
}

pub fn orcjit_from_text<'a>(builder: JitBuilder, ir: &'a str, names: Vec<String>) -> Operation<'a> {
    let jit = builder.build().unwrap();
    Box::new(move || {
        let look_up = |module: &orcjit::JitModule| {
            names.iter().for_each(|name| assert_ne!(module.address(name).unwrap(), 0))
        };
        timed(|| jit.add_ir("module", ir).inspect(look_up).unwrap()).0
    })
}
