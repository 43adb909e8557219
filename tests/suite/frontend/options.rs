//! Options for one module, its report, and modules that other code has built.

use std::ptr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use orcjit::inkwell::AddressSpace;
use orcjit::inkwell::context::Context;
use orcjit::inkwell::passes::PassBuilderOptions;
use orcjit::{Input, Jit};

use super::eager_and_lazy;
use crate::{call, constant, forward, message};

const WITH_HELPER: &str = "define internal i64 @helper() { ret i64 4 }
    define i64 @f() { %r = call i64 @helper()  ret i64 %r }";

#[test]
fn a_module_has_its_own_level_and_passes_and_shares_the_jits_names() {
    for jit in eager_and_lazy(Jit::builder()) {
        let builders = [
            jit.module(),
            jit.module().opt_level(0),
            jit.module().passes(""),
            jit.module().opt_level(0).passes("cgscc(inline),globaldce"),
        ];
        let compiled = builders.map(|builder| {
            let module = builder.add(Input::ir("m", WITH_HELPER)).unwrap();
            assert_eq!(call(&jit.add_ir("user", forward("g", "f")).unwrap(), "g"), 4);
            module.report().llvm_functions
        });
        assert_eq!(compiled, [1, 2, 2, 1]);
    }
}

#[test]
fn a_level_or_a_pipeline_that_does_not_exist_is_an_error() {
    let (jit, input) = (Jit::new().unwrap(), || Input::ir("m", WITH_HELPER));
    assert!(message(jit.module().opt_level(4).add(input())).contains("level `4`: the levels are 0 to 3"));
    assert!(message(Jit::builder().opt_level(-1).build()).contains("level `-1`"));
    assert!(message(Jit::builder().opt_level(1usize << 32).build()).contains("0 to 3"));
    assert!(message(jit.module().passes("no-such-pass").add(input())).contains("no-such-pass"));
    assert_eq!(call(&jit.module().opt_level(3u8).add(input()).unwrap(), "f"), 4);
}

#[test]
fn a_resolver_is_asked_first_once_for_each_name_and_may_use_the_jit() {
    extern "C" fn hosts() -> i64 {
        1
    }
    for jit in eager_and_lazy(Jit::builder()) {
        jit.define("hook", hosts as extern "C" fn() -> i64).unwrap();
        jit.define("other", hosts as extern "C" fn() -> i64).unwrap();
        let ir = forward("f", "hook") + &forward("g", "other");
        for value in [20, 30] {
            let made = Arc::new(Mutex::new(Vec::new()));
            let (inner, kept) = (jit.clone(), Arc::clone(&made));
            let resolver = move |name: &str| {
                let module = inner.add_ir(name, constant("made", value)).unwrap();
                let address = module.address("made").unwrap() as *const ();
                kept.lock().unwrap().push(module);
                (name == "hook").then_some(address)
            };
            let module = jit.module().resolver(resolver).add(Input::ir("m", &ir)).unwrap();
            assert_eq!([call(&module, "f"), call(&module, "g")], [value, 1]);
            let mut asked: Vec<_> =
                made.lock().unwrap().iter().map(|module| module.name().to_owned()).collect();
            asked.sort();
            assert_eq!(asked, ["hook", "other"]);
        }
        let null = jit.module().resolver(|_| Some(ptr::null())).add(Input::ir("m", &ir));
        assert!(message(null).contains("the resolver gave a null address"));
        assert!(
            std::panic::catch_unwind(|| jit
                .module()
                .resolver(|_| panic!("resolver"))
                .add(Input::ir("m", &ir)))
            .is_err()
        );
        assert_eq!(call(&jit.add_ir("m", &ir).unwrap(), "f"), 1);
    }
}

#[test]
fn a_report_tells_a_compile_from_a_cache_hit() {
    let folder = tempfile::tempdir().unwrap();
    for jit in eager_and_lazy(Jit::builder().opt_level(0).cache_dir(folder.path().join("cache"))) {
        let [first, second] = [(); 2].map(|()| {
            let module = jit.add_ir("m", WITH_HELPER).unwrap();
            call(&module, "f");
            module.report()
        });
        assert_eq!((first.cached, second.cached), (false, true));
        assert_eq!((first.llvm_functions, first.size), (2, second.size));
        assert_eq!((second.llvm_functions, second.generate), (2, Duration::ZERO));
        assert!(
            first.size > 0
                && ![first.read, first.generate, first.link, second.link].contains(&Duration::ZERO)
        );
    }
}

#[test]
fn ones_own_passes_use_the_right_offsets_in_a_prepared_module() {
    let (jit, context) = (Jit::new().unwrap(), Context::create());
    let offset_after_own_passes = |is_prepared: bool| {
        let (module, builder, int) =
            (context.create_module("m"), context.create_builder(), context.i64_type());
        if is_prepared {
            jit.prepare(&module);
        }
        let row = context.struct_type(&[context.i32_type().into(), int.into()], false);
        builder.position_at_end(
            context.append_basic_block(module.add_function("offset", int.fn_type(&[], false), None), ""),
        );
        let field = builder
            .build_struct_gep(row, context.ptr_type(AddressSpace::default()).const_null(), 1, "")
            .unwrap();
        builder.build_return(Some(&builder.build_ptr_to_int(field, int, "").unwrap())).unwrap();
        module
            .run_passes(
                "instcombine",
                &jit.compiler().target_machine().unwrap(),
                PassBuilderOptions::create(),
            )
            .unwrap();
        call(&jit.add_module(&module).unwrap(), "offset")
    };
    assert_eq!([true, false].map(offset_after_own_passes), [8, 4]);
}

#[test]
fn a_raw_module_is_copied_and_a_null_one_is_an_error() {
    let (jit, context) = (Jit::new().unwrap(), Context::create());
    let (module, builder, int) = (context.create_module("raw"), context.create_builder(), context.i64_type());
    builder.position_at_end(
        context.append_basic_block(module.add_function("f", int.fn_type(&[], false), None), ""),
    );
    builder.build_return(Some(&int.const_int(9, false))).unwrap();
    // SAFETY: one is a live module of our LLVM, and the other is null.
    let [added, null] =
        [module.as_mut_ptr(), ptr::null_mut()].map(|raw| jit.add_all([unsafe { Input::raw_module(raw) }]));
    drop(module);
    assert_eq!(call(&added.unwrap(), "f"), 9);
    assert!(message(null).contains("null pointer"));
}
