//! IR that the verifier accepts and LLVM cannot compile.

use orcjit::inkwell::OptimizationLevel;
use orcjit::inkwell::context::Context;
use orcjit::inkwell::targets::{CodeModel, FileType, RelocMode, Target, TargetTriple};
use orcjit::{Error, Jit};

use crate::support::{self, fails_in_child};
use crate::*;

const SIGNALS: &[&str] = &["SIGSEGV", "SIGTRAP", "SIGABRT", "SIGILL", "SIGBUS", "0xc000", "exit code"];

/// No check finds this, so LLVM reports a fatal error.
const FATAL: &str = "call void @llvm.set.loop.iterations.i32(i32 1)";

fn compile_with_stock_llvm(ir: &str) {
    let triple = TargetTriple::create(Jit::new().unwrap().target().triple());
    let target = Target::from_triple(&triple).unwrap();
    let level = OptimizationLevel::None;
    let machine =
        target.create_target_machine(&triple, "", "", level, RelocMode::PIC, CodeModel::Small).unwrap();
    machine.write_to_memory_buffer(&parse(&Context::create(), ir), FileType::Object).unwrap();
}

fn invoking(personality: &str, pad: &str) -> String {
    let body = format!("invoke void %p() to label %ok unwind label %pad\npad:\n{pad}\nok:");
    format!("declare i32 @{personality}(...)\n")
        + &function(&format!("personality ptr @{personality}"), &body)
}

/// Stores what an instruction gives.
fn computing(ty: &str, instruction: &str) -> String {
    function("", &format!("%r = {instruction}\nstore volatile {ty} %r, ptr %p"))
}

#[test]
fn stock_llvm_ends_the_process() {
    fails_in_child("fatal", &["LLVM ERROR"], || compile_with_stock_llvm(&function("", FATAL)));
    fails_in_child("crash", SIGNALS, || {
        compile_with_stock_llvm(&computing("{i32, i32}", "va_arg ptr %p, {i32, i32}"))
    });
}

#[test]
fn fatal_errors_leave_the_jit_usable_on_every_thread() {
    passes_quietly(|| {
        let jit = Jit::new().unwrap();
        let before = jit.add_ir("before", GOOD).unwrap();
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| (0..4).for_each(|_| refused(&jit, function("", FATAL), &["Cannot select"])));
            }
        });
        assert_eq!(call(&before, "answer"), 42);
    });
}

#[test]
fn the_error_names_the_function() {
    let jit = Jit::new().unwrap();
    for body in ["call void @llvm.nvvm.barrier.sync(i32 0)", FATAL, r#"call void asm "nosuch", ""()"#] {
        let error = jit.add_ir("m", GOOD.to_owned() + &function("", body)).unwrap_err();
        assert!(matches!(&error, Error::Compile { function: Some(name), .. } if name == "f"), "{error}");
    }
}

#[test]
fn every_calling_convention_compiles_or_is_refused() {
    passes_quietly(|| {
        let many = ["i64 1, double 1.0"; 12].join(", ");
        for compiler in compilers(&[X86, MAC]) {
            for number in (0..=23).chain(64..=128).chain([1023]) {
                let definition = format!("define cc{number} i64 @f(ptr %p, i64 %a) {{ ret i64 %a }}");
                let outcomes = [definition, function("", &format!("call cc{number} void %p({many})"))]
                    .map(|ir| compiler.object(Input::ir("m", &ir)).is_ok());
                match number {
                    0 | 8 | 14..=18 => assert_eq!(outcomes, [true; 2], "{number}"),
                    19 | 66..=69 | 87..=91 | 1023 => assert_eq!(outcomes, [false; 2], "{number}"),
                    _ => {}
                }
            }
        }
        let calling = |arguments: &str| ("ghccc", function("", &format!("call ghccc void %p({arguments})")));
        refused_for(&[ARM], &[calling(&many), calling("ptr byval(i64) %p")]);
    });
}

#[test]
fn types_of_other_targets() {
    passes_quietly(|| {
        let copy = |ty| computing(ty, &format!("load volatile {ty}, ptr %p"));
        let cases = [
            ("spirv.Image", copy(r#"target("spirv.Image")"#)),
            ("mine", r#"define void @f(target("mine") %a) { ret void }"#.into()),
            ("ppc_fp128", copy("{ i8, [2 x ppc_fp128] }")),
            ("x86_amx", copy("x86_amx")),
            ("va_arg", computing("{i32, i32}", "va_arg ptr %p, {i32, i32}")),
            ("atomic", computing("<2 x fp128>", "load atomic <2 x fp128>, ptr %p seq_cst, align 32")),
            ("atomic", computing("<64 x i2>", "load atomic <64 x i2>, ptr %p seq_cst, align 8")),
        ];
        refused_for(ALL, &cases);
        let step = computing("ptr", "getelementptr <vscale x 4 x i32>, ptr %p, i64 1");
        refused_for(&[X86], &[("scalable", copy("<vscale x 4 x i32>")), ("scalable", step)]);
        let there_and_back = "%v = load <256 x i32>, ptr %p  %t = bitcast <256 x i32> %v to x86_amx
            %w = bitcast x86_amx %t to <256 x i32>  store <256 x i32> %w, ptr %p";
        refused_for(&[X86], &[("x86_amx", function("", there_and_back))]);
        refused_for(&[ARM], &[("x86_fp80", copy("x86_fp80"))]);
        let sve = r#"define <vscale x 4 x i32> @f(ptr %p) "target-features"="+sve" {
            %v = load <vscale x 4 x i32>, ptr %p  ret <vscale x 4 x i32> %v }"#;
        // An AArch64 host without SVE takes the feature away.
        if cfg!(target_arch = "x86_64") {
            accepted_for(&[ARM], &[sve]);
        }
    });
}

#[test]
fn intrinsics_that_cannot_be_lowered() {
    // LLVM 23's parser refuses some of these itself, in its own words.
    const TYPES: &str = if cfg!(feature = "llvm23-1") { "type" } else { "these types" };
    passes_quietly(|| {
        let cases = [
            (
                "no such intrinsic",
                "declare void @llvm.nosuch()".to_owned() + &function("", "call void @llvm.nosuch()"),
            ),
            ("another target", computing("i32", "call i32 @llvm.amdgcn.workitem.id.x()")),
            ("outside a coroutine", computing("i8", "call i8 @llvm.coro.suspend(token none, i1 0)")),
            (
                "outside a coroutine",
                function("presplitcoroutine", "%s = call i8 @llvm.coro.suspend(token none, i1 0)"),
            ),
            ("cannot lower", function("", "%t = call token @llvm.call.preallocated.setup(i32 0)")),
            (
                TYPES,
                computing("i32", "call i32 @llvm.vector.reduce.fmaximum.v2i32(<2 x i32> <i32 1, i32 2>)"),
            ),
            (TYPES, computing("i32", "call i32 @llvm.fptosi.sat.i32.v2f32(<2 x float> zeroinitializer)")),
            (
                TYPES,
                computing("float", "call float @llvm.powi.f32.v2i32(float 1.0, <2 x i32> zeroinitializer)"),
            ),
            ("no result", computing("i32", "call i32 @llvm.lifetime.end(i64 1, ptr %p)")),
            ("no result", computing("i32", "call i32 @llvm.dbg.value()")),
            ("takes metadata", function("", "call void @llvm.dbg.label(i32 1)")),
            ("register's name", computing("i64", "call i64 @llvm.read_register.i64(metadata !{})")),
            ("limit", computing("ptr", "call ptr @llvm.returnaddress(i32 2000000000)")),
            (
                "limit",
                function("", "call void @llvm.memset.inline.p0.i64(ptr %p, i8 1, i64 99999999999, i1 0)"),
            ),
        ];
        refused_for(ALL, &cases);
        refused_for(&[ARM], &[("another target", function("", "call void @llvm.x86.sse2.pause()"))]);
        refused_for(
            &[X86],
            &[("another target", computing("i32", "call i32 @llvm.aarch64.crc32b(i32 1, i32 2)"))],
        );
        accepted_for(ALL, &["declare i32 @llvm.amdgcn.workitem.id.x()"]);
    });
}

#[test]
fn pads_must_match_their_personality_and_target() {
    passes_quietly(|| {
        let landing = |ty| format!("%e = landingpad {ty} cleanup\ncall void %p()\nresume {ty} %e");
        let catch = |arguments| {
            format!(
                "%s = catchswitch within none [label %h] unwind to caller\nh:\n%c = catchpad within %s [{arguments}]\ncatchret from %c to label %ok"
            )
        };
        let any = catch("ptr null, i32 64, ptr null");
        let cases = [
            ("an exception is", invoking("__gxx_personality_v0", &landing("i32"))),
            ("does not work with", invoking("__CxxFrameHandler3", &landing("{ptr, i32}"))),
            ("another target", invoking("__gxx_wasm_personality_v0", &landing("{ptr, i32}"))),
            ("catchswitch", invoking("__gxx_personality_v0", &any)),
            ("not a function", function("personality ptr null", "")),
        ];
        refused_for(ALL, &cases);
        refused_for(&[X86, ARM, MAC], &[("Windows", invoking("__CxxFrameHandler3", &any))]);
        refused_for(&[WINDOWS], &[("catchpad", invoking("__CxxFrameHandler3", &catch("")))]);
        accepted_for(
            &[WINDOWS],
            &[invoking("__CxxFrameHandler3", &any), invoking("__C_specific_handler", &catch("ptr null"))],
        );
        accepted_for(ALL, &[invoking("mine", &landing("{ptr, i32}"))]);
    });
}

#[test]
fn malformed_globals_attributes_and_metadata() {
    passes_quietly(|| {
        let flag = |key, value| format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"{key}\", {value}}}");
        let cases = [
            ("priority", "@llvm.global_dtors = appending global [2 x {i32, ptr, ptr}] [{i32, ptr, ptr} undef, {i32, ptr, ptr} {i32 1, ptr null, ptr null}]".into()),
            ("appending", "@g = appending global [1 x i32] [i32 1]".into()),
            ("alias", "@g = alias i8, ptr inttoptr (i64 8 to ptr)".into()),
            ("part of a thread-local", "@t = thread_local global i64 1\n@g = thread_local alias i8, ptr getelementptr (i8, ptr @t, i64 1)".into()),
            ("__emutls_v.t", "@t = thread_local global i8 1\ndefine void @__emutls_v.t() { ret void }".into()),
            ("relocation", "@a = global i8 0\n@g = global <2 x ptr> getelementptr (i8, ptr @a, <2 x i64> <i64 1, i64 2>)".into()),
            ("stack-probe-size", function(r#""stack-probe-size"="0" "probe-stack"="inline-asm""#, "")),
            ("zero-call-used-regs", function(r#""zero-call-used-regs"="some""#, "")),
            ("patching", function(r#""patchable-function-entry"="4000000000""#, "")),
            ("garbage collector `nosuch`", function(r#"gc "nosuch""#, "")),
            ("safestack", function("safestack", "")),
            ("prefix", function("prefix [99999999999 x i8] zeroinitializer", "")),
            ("CodeView", flag("CodeView", r#"!"yes""#)),
            ("Objective-C", flag("Objective-C Image Info Section", "i32 1")),
            ("llvm.linker.options", "!llvm.linker.options = !{!0}\n!0 = !{i32 1}".into()),
            ("llvm.loop", function("", "br label %l\nl:\nbr i1 undef, label %l, label %e, !llvm.loop !0\ne:") + r#"!0 = distinct !{!0, !{!"llvm.loop.unroll.count"}}"#),
        ];
        refused_for(ALL, &cases);
        refused_for(&[X86, ARM], &[(".symtab", r#"@g = global i8 1, section ".symtab""#)]);
        refused_for(&[MAC], &[("section", r#"@g = global i8 1, section "nosegment""#)]);
        refused_for(&[MAC, WINDOWS], &[("erlang", function(r#"gc "erlang""#, ""))]);
        refused_for(&[WINDOWS], &[("8192", "@g = global i8 1, align 16384")]);
    });
}

#[test]
fn malformed_attachments() {
    let on_load =
        |kind, node| function("", &format!("%v = load volatile i32, ptr %p, !{kind} !0")) + "!0 = " + node;
    let on_function = |kind, node| function(&format!("!{kind} !0"), "") + "!0 = " + node;
    fails_in_child("stock", SIGNALS, || compile_with_stock_llvm(&on_function("func_sanitize", "!{}")));
    passes_quietly(|| {
        let cases = [
            ("`!range`", on_load("range", "!{null, null}")),
            ("`!noalias`", on_load("noalias", "!{!{null}}")),
            ("`!mmra`", on_load("mmra", "!{null}")),
            ("`!llvm.loop`", on_load("llvm.loop", "!{}")),
            ("`!memprof`", on_load("memprof", "!{i32 1}")),
            ("`!pcsections`", on_load("pcsections", r#"!{!"a", i32 1}"#)),
            ("in function `f`", on_function("func_sanitize", "!{}")),
            ("`!section_prefix`", r#"@g = global i8 1, !section_prefix !{!"a"}"#.into()),
        ];
        refused_for(&[X86, ARM], &cases);
        let fine = [
            on_load("tbaa.struct", "!{i64 0, i64 4, null}"),
            on_load("mine", "!{null}"),
            on_load("pcsections", r#"!{!"a", !{i32 1}}"#),
            on_function("func_sanitize", "!{i32 1, i32 2}"),
        ];
        accepted_for(&[X86, ARM], &fine);

        let (context, jit) = (Context::create(), Jit::new().unwrap());
        let module = parse(&context, &on_function("func_sanitize", "!{}"));
        refused(&jit, bitcode(&module), &["`!func_sanitize`"]);
        assert!(matches!(jit.add_module(&module), Err(Error::Invalid { .. })));
    });
}

#[test]
fn assembly_that_prints_or_never_ends() {
    passes_quietly(|| {
        let cases = [
            (".print", r#"a: .PRINT "hello""#),
            (".abort", ".abort"),
            ("limit", ".zero 1 << 40"),
            ("limit", ".set n, 0x100000\n.space n * (n + 1)"),
            ("limit", ".fill 99999999, 8, 1"),
            ("limit", ".p2align 31"),
            ("operators", &format!(".long {}1", "1+".repeat(200_000))),
            ("limit", ".rept 99999\n.rept 99999\nnop\n.endr\n.endr"),
            ("limit", ".rept 1000\n.skip 1000000\n.endr"),
            ("not a regular file", r#".incbin ".""#),
        ];
        let escape = |text: &str| text.replace('"', "\\22").replace('\n', "\\0A");
        let in_module = |text: &str| format!("module asm \"{}\"", escape(text));
        let inline =
            |text: &str| function("", &format!("call void asm sideeffect \"{}\", \"\"()", escape(text)));
        refused_for(&[X86, ARM], &cases.map(|(cause, text)| (cause, in_module(text))));
        refused_for(&[X86, MAC], &cases.map(|(cause, text)| (cause, inline(text))));
        let fine = [
            ".rept 100\nnop\n.endr\n.zero 4096\n.balign 64",
            r#".ascii "; .print" /* ; .zero 1 << 40 */"#,
            r#".warning "w""#,
        ];
        accepted_for(&[X86, ARM], &fine.map(in_module));
    });
}

#[test]
fn assembly_with_operands_that_do_not_fit() {
    let taking = |constraint, ty| {
        function(
            "",
            &format!("%v = load {ty}, ptr %p\ncall void asm sideeffect \"\", \"{constraint}\"({ty} %v)"),
        )
    };
    let either = computing("i32", r#"call i32 asm sideeffect "", "=rm"()"#);
    fails_in_child("stock", SIGNALS, || compile_with_stock_llvm(&either));
    passes_quietly(|| {
        let cases = [
            ("memory", either.clone()),
            ("cannot take", computing("i2", r#"call i2 asm "", "=r,0"(i128 1)"#)),
            ("cannot take", taking("r", "<65 x i129>")),
            ("cannot take", taking("{v0}", "<64 x double>")),
            ("cannot take", taking("x", "i24")),
            ("cannot take", computing("i24", r#"call i24 asm "", "=r,0"(i24 1)"#)),
            ("memory", computing("i64", r#"call i64 asm "", "=m"()"#)),
            (
                "struct or array",
                function("", r#"call void asm sideeffect "", "r"([2 x i64] [i64 1, i64 2])"#),
            ),
        ];
        refused_for(ALL, &cases);
        refused_for(&[X86], &[("flags", computing("x86_fp80", r#"call x86_fp80 asm "", "={flags}"()"#))]);
        refused_for(&[X86], &[("cannot take", taking("a", "x86_fp80"))]);
        let tied = computing("i32", r#"call i32 asm "", "=rm,0"(i32 1)"#);
        let flag = computing("i8", r#"call i8 asm "", "=r,0"(i1 1)"#);
        accepted_for(&[X86], &[flag, taking("r|m", "x86_fp80"), taking("imr", "x86_fp80")]);
        let ranked = computing("i32", r#"call i32 asm "", "=r|m"()"#);
        accepted_for(&[X86], &[tied, ranked, taking("f", "x86_fp80"), taking("x", "<4 x float>")]);
        if cfg!(feature = "llvm23-1") {
            refused_for(&[X86], &[("could not allocate", taking("r", "i24"))]);
        } else {
            accepted_for(&[X86], &[taking("r", "i24")]);
        }
        accepted_for(&[ARM], &[taking("w", "<4 x float>"), taking("{x0}", "ptr")]);
        refused_for(&[ARM], &[("'Y'", computing("i64", r#"call i64 asm "", "=Yz"()"#))]);
        accepted_for(
            ALL,
            &[computing(
                "{i64, i32}",
                r#"call {i64, i32} asm "", "=&r,=r,1,rm,*m,~{memory},~{cc}"(i32 1, i64 2, ptr elementtype(i8) %p)"#,
            )],
        );
    });
}

#[test]
fn an_invalid_module_with_debug_info_is_refused_in_every_form() {
    passes_quietly(|| {
        let invalid = function("", "%a = add i32 %b, 1\n%b = add i32 %a, 1");
        let context = Context::create();
        let module = parse(&context, &invalid);
        let version = context.i32_type().const_int(3, false);
        module.add_basic_value_flag(
            "Debug Info Version",
            orcjit::inkwell::module::FlagBehavior::Warning,
            version,
        );
        for debug_info in [false, true] {
            let jit = Jit::builder().debug_info(debug_info).build().unwrap();
            refused(&jit, module.print_to_string().to_bytes(), &["dominate", "`f`"]);
            refused(&jit, bitcode(&module), &["dominate", "`f`"]);
            assert!(matches!(jit.add_module(&module), Err(Error::Invalid { .. })));
        }
    });
}

#[test]
fn broken_debug_info_is_dropped() {
    passes_quietly(|| {
        let context = Context::create();
        let module = parse(&context, GOOD);
        module.add_global_metadata("llvm.dbg.cu", &context.metadata_node(&[])).unwrap();
        let version = context.i32_type().const_int(3, false);
        module.add_basic_value_flag(
            "Debug Info Version",
            orcjit::inkwell::module::FlagBehavior::Warning,
            version,
        );
        let jit = Jit::builder().debug_info(true).build().unwrap();
        let text = module.print_to_string();
        for added in
            [jit.add_ir("m", text.to_bytes()), jit.add_ir("m", bitcode(&module)), jit.add_module(&module)]
        {
            assert_eq!(call(&added.unwrap(), "answer"), 42);
        }
    });
}

#[test]
#[cfg_attr(not(all(target_arch = "x86_64", target_os = "linux")), ignore = "the files are for x86-64 Linux")]
fn the_files_that_stock_llvm_mishandles() {
    passes_quietly(|| {
        let jit = Jit::new().unwrap();
        for (folder, must_fail) in [("input/bad/refuse", true), ("input/bad/survive", false)] {
            for path in support::fixtures(folder, "ll") {
                assert!(jit.add_file(&path).is_err() || !must_fail, "{path:?}");
                assert_eq!(call(&jit.add_ir("good", GOOD).unwrap(), "answer"), 42);
            }
        }
    });
}
