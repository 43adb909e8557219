//! Each other JIT's way from a module to a callable function, as a competent user would set it up.
//! Building the module and freeing its code are not timed.

use cranelift_codegen::ir::{AbiParam, InstBuilder, types};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Linkage, Module, default_libcall_names};
use orcjit::inkwell::OptimizationLevel;
use orcjit::inkwell::context::Context;
use orcjit::inkwell::passes::PassBuilderOptions;

use crate::peers::{self, Lljit, parse};
use crate::record::{Operation, timed};
use crate::workloads::Workload;

/// One engine for each module, since that is the only way to free a module's code.
pub fn execution_engine(level: OptimizationLevel, workload: &Workload) -> Operation<'_> {
    peers::initialize();
    // MCJIT takes an unknown triple literally.
    let ir = workload.ir.replace("unknown-unknown-unknown", "");
    Box::new(move || {
        let context = Context::create();
        let module = parse(&context, &ir);
        let (time, _engine) = timed(|| {
            let engine = module.create_jit_execution_engine(level).unwrap();
            engine.get_function_address(&workload.entry).unwrap();
            engine
        });
        time
    })
}

/// One LLJIT and one target machine for all modules.
pub fn lljit<'a>(level: OptimizationLevel, passes: Option<&'a str>, workload: &'a Workload) -> Operation<'a> {
    let (jit, machine) = (Lljit::new(level), peers::host_machine(level));
    let (triple, layout) = (machine.get_triple(), machine.get_target_data().get_data_layout());
    Box::new(move || {
        let context = Context::create();
        let module = parse(&context, &workload.ir);
        module.set_triple(&triple);
        module.set_data_layout(&layout);
        let (time, (_, tracker)) = timed(|| {
            if let Some(passes) = passes {
                // As clang -O3 sets them.
                let options = PassBuilderOptions::create();
                options.set_loop_vectorization(true);
                options.set_loop_slp_vectorization(true);
                module.run_passes(passes, &machine, options).unwrap();
            }
            jit.add(module, &workload.entry).unwrap()
        });
        jit.remove(tracker);
        time
    })
}

/// The tiny workload only: Cranelift does not read LLVM IR.
pub fn cranelift_tiny() -> Operation<'static> {
    let mut scratch = FunctionBuilderContext::new();
    Box::new(move || {
        let mut module = JITModule::new(JITBuilder::new(default_libcall_names()).unwrap());
        let mut context = module.make_context();
        context.func.signature.params.extend([AbiParam::new(types::I64); 2]);
        context.func.signature.returns.push(AbiParam::new(types::I64));
        let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
        let block = builder.create_block();
        builder.append_block_params_for_function_params(block);
        builder.switch_to_block(block);
        builder.seal_block(block);
        let [a, b] = [0, 1].map(|index| builder.block_params(block)[index]);
        let sum = builder.ins().iadd(a, b);
        builder.ins().return_(&[sum]);
        builder.finalize();
        let (time, _) = timed(|| {
            let function = module.declare_function("f", Linkage::Export, &context.func.signature).unwrap();
            module.define_function(function, &mut context).unwrap();
            module.finalize_definitions().unwrap();
            module.get_finalized_function(function)
        });
        // SAFETY: nothing calls the function.
        unsafe { module.free_memory() };
        time
    })
}
