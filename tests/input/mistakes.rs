//! Mistakes that frontends commonly make, and that LLVM's verifier does not survive.

use orcjit::inkwell::context::Context;
use orcjit::inkwell::module::Module;
use orcjit::inkwell::values::{BasicValue, FunctionValue, InstructionValue};

use crate::*;

const TWO_FUNCTIONS: &str = "
    @target = global ptr blockaddress(@f, %labelled)
    define i32 @f(i32 %x) {
    entry:
      %sum = add i32 %x, %x
      br label %last
    last:
      %merged = phi i32 [ %sum, %entry ], [ 0, %unreached ]
      ret i32 %merged
    unreached:
      br label %last
    labelled:
      ret i32 0
    }
    define i32 @g(i32 %y) {
      %product = mul i32 %y, %y
      ret i32 %product
    }";

fn first_instruction(function: FunctionValue<'_>) -> InstructionValue<'_> {
    function.get_first_basic_block().unwrap().get_first_instruction().unwrap()
}

fn detach_block(function: FunctionValue<'_>, index: usize) {
    function.get_basic_blocks()[index].remove_from_function().unwrap();
}

/// Gives `use_it` a module with a mistake. The context is leaked, since LLVM cannot free it either.
fn with_mistake(mistake: Mistake, use_it: impl FnOnce(&Module<'_>)) {
    let module = Box::leak(Box::new(parse(Box::leak(Box::new(Context::create())), TWO_FUNCTIONS)));
    mistake(module.get_function("f").unwrap(), module.get_function("g").unwrap());
    use_it(module);
}

type Mistake = for<'c> fn(FunctionValue<'c>, FunctionValue<'c>);

const DETACH_INSTRUCTION: Mistake = |_, g| first_instruction(g).remove_from_basic_block();

#[test]
fn an_operand_from_outside_its_function_is_refused() {
    let cases: [(&str, Mistake); 8] = [
        ("its `ret` uses an instruction that is in no function", DETACH_INSTRUCTION),
        ("its `phi` uses an instruction that is in no function", |f, _| detach_block(f, 0)),
        ("its `br` uses a block that is in no function", |f, _| detach_block(f, 1)),
        ("its `phi` uses a block that is in no function", |f, _| detach_block(f, 2)),
        ("`target` uses the address of a block", |f, _| detach_block(f, 3)),
        ("an argument of another function", |f, g| {
            first_instruction(g).set_operand(0, f.get_first_param().unwrap());
        }),
        ("an instruction of another function", |f, g| {
            let sum = orcjit::inkwell::values::IntValue::try_from(first_instruction(f)).unwrap();
            first_instruction(g).set_operand(0, sum.as_basic_value_enum());
        }),
        ("a block of another function", |f, g| {
            let builder = f.get_type().get_context().create_builder();
            builder.position_at_end(f.get_type().get_context().append_basic_block(g, "stray"));
            builder.build_unconditional_branch(f.get_basic_blocks()[3]).unwrap();
        }),
    ];
    passes_quietly(|| {
        let jit = Jit::new().unwrap();
        for (cause, mistake) in cases {
            with_mistake(mistake, |module| {
                let error = jit.add_module(module).expect_err(cause).to_string();
                assert!(error.contains(cause), "{cause}: {error}");
            });
        }
        with_mistake(|_, _| {}, |module| drop(jit.add_module(module).unwrap()));
    });
}

const CRASHES: &[&str] = &["SIGSEGV", "SIGABRT", "SIGBUS", "0xc000", "exit code"];

#[test]
fn control_the_verifier_crashes_on_a_detached_instruction() {
    support::fails_in_child("stock", CRASHES, || {
        with_mistake(DETACH_INSTRUCTION, |module| drop(module.verify()))
    });
}

/// A module with debug info, a call and an alias, each of which makes the verifier look a flag up.
fn with_flag(flag: &str) -> String {
    format!(
        r#"define void @g() !dbg !4 {{ ret void }}
        define void @f() !dbg !3 {{
          call void @g(), !dbg !5
          ret void
        }}
        @alias = alias void (), ptr @f
        @second = alias void (), ptr @alias
        !llvm.dbg.cu = !{{!1}}
        !llvm.module.flags = !{{!0}}
        !0 = !{{{flag}}}
        !1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2)
        !2 = !DIFile(filename: "a.c", directory: "/")
        !3 = distinct !DISubprogram(name: "f", type: !6, unit: !1, spFlags: DISPFlagDefinition)
        !4 = distinct !DISubprogram(name: "g", type: !6, unit: !1, spFlags: DISPFlagDefinition)
        !5 = !DILocation(line: 1, scope: !3)
        !6 = !DISubroutineType(types: !{{null}})"#
    )
}

#[test]
fn a_malformed_module_flag_is_refused_in_text() {
    let shapes = ["", r#"!"my compiler 1.0""#, r#"i32 1, !"key""#, "i32 1, i32 2, i32 3", "null, null, null"];
    let values = [
        r#"i32 1, !"key", null"#,
        r#"i32 3, !"key", !{null, i32 1}"#,
        r#"i32 5, !"CG Profile", i32 1"#,
        r#"i32 1, !"SemanticInterposition", !"yes""#,
        r#"i32 6, !"Linker Options", !"-lm""#,
    ];
    passes_quietly(|| {
        refused_for(ALL, &shapes.map(|flag| ("module flag 1 is not of the form", with_flag(flag))));
        refused_for(ALL, &values.map(|flag| ("has a value of the wrong kind", with_flag(flag))));
        accepted_for(ALL, &[with_flag(r#"i32 1, !"my compiler", !"1.0""#)]);
    });
}

fn with_short_flag(context: &Context) -> Module<'_> {
    let module = parse(context, GOOD);
    let flag = context.metadata_node(&[context.metadata_string("my compiler 1.0").into()]);
    module.add_global_metadata("llvm.module.flags", &flag).unwrap();
    module
}

#[test]
fn a_malformed_module_flag_is_refused_in_a_module_and_in_bitcode() {
    passes_quietly(|| {
        let (jit, context) = (Jit::new().unwrap(), Context::create());
        let module = with_short_flag(&context);
        let error = jit.add_module(&module).unwrap_err().to_string();
        assert!(error.contains("module flag 1 is not of the form"), "{error}");
        refused(&jit, bitcode(&module), &["module flag 1 is not of the form"]);
    });
}

/// LLVM 19 skips a malformed flag when it looks one up.
#[cfg(not(feature = "llvm19-1"))]
#[test]
fn control_llvm_crashes_on_a_short_module_flag() {
    support::fails_in_child("stock", CRASHES, || {
        let context = Context::create();
        assert!(with_short_flag(&context).get_flag("key").is_none());
    });
}
