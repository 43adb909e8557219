//! Tests that orcjit takes modules from inkwell 0.9 and from llvm-sys, with no use of its own inkwell.
#![cfg(test)]

use std::ffi::CString;

use inkwell::context::Context;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, InitializationConfig, RelocMode, Target, TargetData, TargetTriple};
use inkwell::{AddressSpace, OptimizationLevel};
use llvm_sys::core::*;
use orcjit::{Input, Jit};

#[repr(C)]
struct Row {
    tag: i32,
    value: i64,
}

type Get = unsafe extern "C" fn(&Row) -> i64;

const ROW: Row = Row { tag: 1, value: 42 };

/// The frontend's own passes fix the field's offset, so this also shows that the layout is right.
#[test]
fn inkwell_0_9_builds_and_optimises_a_module() {
    let jit = Jit::builder().opt_level(OptimizationLevel::Less as u32).build().unwrap();
    let context = Context::create();
    let module = context.create_module("old inkwell");
    let triple = TargetTriple::create(jit.target().triple());
    module.set_triple(&triple);
    module.set_data_layout(&TargetData::create(jit.target().data_layout()).get_data_layout());

    let (builder, int) = (context.create_builder(), context.i64_type());
    let row = context.struct_type(&[context.i32_type().into(), int.into()], false);
    let pointer = context.ptr_type(AddressSpace::default());
    let get = module.add_function("get", int.fn_type(&[pointer.into()], false), None);
    builder.position_at_end(context.append_basic_block(get, ""));
    let field = builder.build_struct_gep(row, get.get_params()[0].into_pointer_value(), 1, "").unwrap();
    builder.build_return(Some(&builder.build_load(int, field, "").unwrap())).unwrap();

    Target::initialize_native(&InitializationConfig::default()).unwrap();
    let (cpu, features, level) = (jit.target().cpu(), jit.target().features(), OptimizationLevel::Less);
    let machine = Target::from_triple(&triple)
        .unwrap()
        .create_target_machine(&triple, cpu, features, level, RelocMode::PIC, CodeModel::Small)
        .unwrap();
    module.run_passes("instcombine", &machine, PassBuilderOptions::create()).unwrap();

    let before = module.to_string();
    // SAFETY: the module is live, and of the one LLVM in this program.
    let loaded = jit.add_all([unsafe { Input::raw_module(module.as_mut_ptr()) }]).unwrap();
    assert_eq!(module.to_string(), before);
    assert_eq!(loaded.name(), "old inkwell");
    // SAFETY: the function only reads the row.
    assert_eq!(unsafe { loaded.function::<Get>("get").unwrap().call(&ROW) }, 42);
}

#[test]
fn an_invalid_module_from_inkwell_0_9_is_an_error() {
    let context = Context::create();
    let module = context.create_module("unfinished");
    context.append_basic_block(module.add_function("f", context.void_type().fn_type(&[], false), None), "");
    // SAFETY: the module is live, and of the one LLVM in this program.
    let error = Jit::new().unwrap().add_all([unsafe { Input::raw_module(module.as_mut_ptr()) }]).unwrap_err();
    assert!(error.to_string().contains("terminator"), "{error}");
}

#[test]
fn llvm_sys_builds_a_module_for_each_level() {
    let jit = Jit::new().unwrap();
    let [triple, layout] =
        [jit.target().triple(), jit.target().data_layout()].map(|text| CString::new(text).unwrap());
    // SAFETY: each handle is used before it is disposed of, and by this thread alone.
    let modules = unsafe {
        let context = LLVMContextCreate();
        let module = LLVMModuleCreateWithNameInContext(c"bare".as_ptr(), context);
        LLVMSetTarget(module, triple.as_ptr());
        LLVMSetDataLayout(module, layout.as_ptr());

        let (builder, int) = (LLVMCreateBuilderInContext(context), LLVMInt64TypeInContext(context));
        let row = LLVMStructTypeInContext(context, [LLVMInt32TypeInContext(context), int].as_mut_ptr(), 2, 0);
        let signature = LLVMFunctionType(int, &mut LLVMPointerTypeInContext(context, 0), 1, 0);
        let get = LLVMAddFunction(module, c"get".as_ptr(), signature);
        LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, get, c"".as_ptr()));
        // Only the inliner removes this function, which shows whether a level ran IR passes.
        let field_of = LLVMAddFunction(module, c"field_of".as_ptr(), signature);
        LLVMSetLinkage(field_of, llvm_sys::LLVMLinkage::LLVMInternalLinkage);
        LLVMBuildRet(
            builder,
            LLVMBuildCall2(builder, signature, field_of, &mut LLVMGetParam(get, 0), 1, c"".as_ptr()),
        );
        LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, field_of, c"".as_ptr()));
        let field = LLVMBuildStructGEP2(builder, row, LLVMGetParam(field_of, 0), 1, c"".as_ptr());
        LLVMBuildRet(builder, LLVMBuildLoad2(builder, int, field, c"".as_ptr()));
        LLVMDisposeBuilder(builder);

        let modules =
            [0, 1, 2, 3, 4].map(|level| jit.module().opt_level(level).add(Input::raw_module(module)));
        LLVMDisposeModule(module);
        LLVMContextDispose(context);
        modules
    };

    let [valid @ .., beyond] = modules;
    for (module, functions) in valid.into_iter().map(Result::unwrap).zip([2, 1, 1, 1]) {
        assert_eq!(module.report().llvm_functions, functions);
        // SAFETY: the function only reads the row.
        assert_eq!(unsafe { module.function::<Get>("get").unwrap().call(&ROW) }, 42);
    }
    assert!(matches!(beyond, Err(orcjit::Error::Option { .. })), "{beyond:?}");
}
