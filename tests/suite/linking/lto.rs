//! IR that was made for link-time optimisation runs as it is.

use orcjit::Jit;
use orcjit::inkwell::context::Context;

use super::strategies::each_strategy;
use crate::call;
use crate::support::modules::refused;
use crate::support::peers;

const CHECKED: &str = r#"
    @table = internal constant [2 x ptr] [ptr @one, ptr @two], !type !1, !vcall_visibility !2
    @relative = internal constant [2 x i32] [
      i32 trunc (i64 sub (i64 ptrtoint (ptr @one to i64), i64 ptrtoint (ptr @relative to i64)) to i32),
      i32 trunc (i64 sub (i64 ptrtoint (ptr @two to i64), i64 ptrtoint (ptr @relative to i64)) to i32)]
    @object = global ptr @table
    @other = global ptr @relative
    declare { ptr, i1 } @llvm.type.checked.load(ptr, i32, metadata)
    declare { ptr, i1 } @llvm.type.checked.load.relative(ptr, i32, metadata)
    declare i1 @llvm.type.test(ptr, metadata)
    declare i1 @llvm.public.type.test(ptr, metadata)
    declare void @llvm.assume(i1)
    define internal i64 @one() { ret i64 1 }
    define internal i64 @two() { ret i64 2 }
    define internal i64 @call(i1 %test, { ptr, i1 } %pair) {
      %f = extractvalue { ptr, i1 } %pair, 0  %check = extractvalue { ptr, i1 } %pair, 1
      %r = call i64 %f()  %both = and i1 %test, %check  %s = select i1 %both, i64 %r, i64 -1  ret i64 %s
    }
    define i64 @plain() {
      %table = load volatile ptr, ptr @object
      %hint = call i1 @llvm.public.type.test(ptr %table, metadata !"A")  call void @llvm.assume(i1 %hint)
      %test = call i1 @llvm.type.test(ptr %table, metadata !"A")
      %pair = call { ptr, i1 } @llvm.type.checked.load(ptr %table, i32 8, metadata !"A")
      %r = call i64 @call(i1 %test, { ptr, i1 } %pair)  ret i64 %r
    }
    define i64 @offset() {
      %table = load volatile ptr, ptr @other
      %test = call i1 @llvm.public.type.test(ptr %table, metadata !"B")
      %pair = call { ptr, i1 } @llvm.type.checked.load.relative(ptr %table, i32 4, metadata !"B")
      %r = call i64 @call(i1 %test, { ptr, i1 } %pair)  ret i64 %r
    }
    !llvm.module.flags = !{!0}
    !0 = !{i32 1, !"Virtual Function Elim", i32 1}
    !1 = !{i64 0, !"A"}
    !2 = !{i64 2}"#;

#[test]
fn type_tests_pass_and_checked_loads_load() {
    each_strategy(CHECKED, |_, module| assert_eq!([call(module, "plain"), call(module, "offset")], [2, 2]));
}

#[test]
fn no_virtual_function_is_eliminated() {
    let (rest, _) = CHECKED.split_once("@relative = ").unwrap();
    let ir = format!(
        "{rest}@object = global ptr @table
         define internal i64 @one() {{ ret i64 1 }}
         define internal i64 @two() {{ ret i64 2 }}
         define i64 @f() {{ %table = load volatile ptr, ptr @object  %f = load ptr, ptr %table  %r = call i64 %f()  ret i64 %r }}
         {}",
        &CHECKED[CHECKED.find("!llvm.module.flags").unwrap()..]
    );
    each_strategy(ir, |_, module| assert_eq!(call(module, "f"), 1));
}

#[test]
#[cfg(target_os = "linux")]
fn the_code_generator_never_sees_a_checked_load() {
    use crate::support::{fails_in_child, passes_in_child};
    passes_in_child("ours", || {
        assert_eq!(call(&Jit::new().unwrap().add_ir("m", CHECKED).unwrap(), "plain"), 2)
    });
    fails_in_child("stock", &["LLVM ERROR", "SIG"], || {
        peers::Lljit::new(orcjit::inkwell::OptimizationLevel::None).add_ir(CHECKED, "plain").unwrap();
    });
}

/// One file with the modules' blocks, each followed by its own string table, as `llvm-cat -b` writes it.
fn joined(modules: &[&str]) -> Vec<u8> {
    let context = Context::create();
    let mut file = b"BC\xc0\xde".to_vec();
    for ir in modules {
        let buffer = peers::parse(&context, ir).write_bitcode_to_memory();
        let bytes = buffer.as_slice();
        let start = bytes.windows(4).position(|word| word == b"BC\xc0\xde").unwrap() + 4;
        let mut end = start;
        while bytes.get(end).is_some_and(|header| header & 3 == 1) {
            end += 8 + 4 * u32::from_le_bytes(bytes[end + 4..end + 8].try_into().unwrap()) as usize;
        }
        file.extend(&bytes[start..end]);
    }
    file
}

#[test]
fn all_modules_of_a_file_are_linked_into_one() {
    let file = joined(&[
        "declare i64 @second()  define internal i64 @own() { ret i64 1 }
         define i64 @first() { %a = call i64 @own()  %b = call i64 @second()  %r = add i64 %a, %b  ret i64 %r }",
        "@third = external global i64  define internal i64 @own() { ret i64 20 }
         define hidden i64 @second() { %a = call i64 @own()  %b = load i64, ptr @third  %r = add i64 %a, %b  ret i64 %r }",
        "@third = global i64 300  define linkonce_odr i64 @unused() { ret i64 4 }",
    ]);
    each_strategy(file, |_, module| assert_eq!([call(module, "first"), call(module, "unused")], [321, 4]));
}

#[test]
fn a_fault_in_a_later_module_is_an_error() {
    let (jit, first) = (Jit::new().unwrap(), "define i64 @f() { ret i64 1 }");
    refused(&jit, joined(&[first, first]), &["cannot be linked together", "'f'"]);
    refused(&jit, joined(&[first, "target triple = \"riscv64-linux-gnu\""]), &["riscv64"]);
    let broken = "define i64 @g() { %a = add i64 %b, 1  %b = add i64 1, 1  ret i64 %a }";
    refused(&jit, joined(&[first, broken]), &["does not dominate"]);
}

#[test]
#[cfg(target_os = "linux")]
fn clangs_output_for_lto_runs() {
    let source = r#"
        struct Shape { virtual long sides() { return 3; } virtual long corners() { return 0; } };
        namespace { struct Square : Shape { long corners() override { return 40; } }; }
        static long hundreds(long n) { return 100 * n; }
        extern "C" __attribute__((visibility("default"))) long f() {
            Square square;
            Shape *volatile shape = &square;
            long (*volatile function)(long) = hundreds;
            long (Shape::*volatile member)() = &Shape::corners;
            return shape->sides() + (shape->*member)() + function(5);
        }"#;
    for flags in [
        "-O2 -flto=thin -fwhole-program-vtables",
        "-O0 -g -flto=thin -fsanitize=cfi -fno-sanitize-ignorelist",
        "-O2 -flto=thin -fsanitize=cfi -fno-sanitize-ignorelist -fwhole-program-vtables",
        "-O2 -flto -fvirtual-function-elimination",
    ] {
        let flags =
            Vec::from_iter(["-xc++", "-c", "-fvisibility=hidden"].into_iter().chain(flags.split(' ')));
        each_strategy(crate::support::clang(&flags, source), |_, module| {
            assert_eq!(call(module, "f"), 543, "{flags:?}")
        });
    }
}
