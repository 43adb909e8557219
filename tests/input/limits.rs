//! Input past a limit is refused before it can use up the stack or memory, and input at one works.

use std::thread;

use orcjit::inkwell::context::Context;
use orcjit::inkwell::types::BasicType;

use crate::support::fails_in_child;
use crate::*;

/// On a 2 MiB stack and, on Linux, in 2 GiB of address space.
fn confined(scenario: impl FnOnce() + Send) {
    #[cfg(target_os = "linux")]
    if !support::is_emulated() {
        support::restrict(libc::RLIMIT_AS, 2 << 30);
    }
    thread::scope(|scope| {
        thread::Builder::new().stack_size(2 << 20).spawn_scoped(scope, scenario).unwrap().join().unwrap()
    });
}

fn nested(open: &str, inner: &str, close: &str, depth: usize) -> String {
    [open.repeat(depth), inner.into(), close.repeat(depth)].concat()
}

fn lines(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|index| line(index, index + 1) + "\n").collect()
}

fn arrays(depth: usize) -> String {
    format!("@g = global {} zeroinitializer", nested("[1 x ", "i8", "]", depth))
}

fn named_types(depth: usize) -> String {
    lines(depth, |this, next| format!("%t{this} = type {{ %t{next} }}"))
        + &format!("%t{depth} = type {{ i8 }}\n")
        + &function("", "%a = alloca %t0\ncall void %p(ptr %a)")
}

fn aliases(depth: usize) -> String {
    lines(depth, |this, next| format!("@a{this} = alias i8, ptr @a{next}"))
        + &format!("@a{depth} = global i8 1")
}

fn metadata(depth: usize) -> String {
    lines(depth, |this, next| format!("!{this} = !{{!{next}}}"))
        + &format!("!{depth} = !{{}}\n!list = !{{!0}}")
}

fn doubling(leaf: &str, depth: usize) -> String {
    lines(depth, |this, next| format!("%t{this} = type {{ %t{next}, %t{next} }}"))
        + &format!("%t{depth} = type {leaf}\n@g = global %t0 zeroinitializer")
}

#[test]
#[cfg_attr(windows, ignore = "under Wine, the process hangs after the overflow")]
fn stock_llvm_overflows_its_stack() {
    let symptoms = ["overflow", "SIGSEGV", "SIGBUS", "0xc00000fd", "exit code"];
    fails_in_child("stock", &symptoms, || confined(|| drop(parse(&Context::create(), &arrays(100_000)))));
}

#[test]
fn deep_text_is_refused() {
    passes_quietly(|| {
        confined(|| {
            let jit = Jit::new().unwrap();
            let offsets = nested("getelementptr (i8, ptr ", "@g", ", i64 1)", 100_000);
            let cases = [
                arrays(1_000_000),
                arrays(1025),
                format!("@g = global ptr {offsets}"),
                format!("@g = global ptr {}@g", "no_cfi ".repeat(100_000)),
                format!("!0 = {}", nested("!{", "", "}", 100_000)),
                named_types(20_000),
                aliases(20_000),
                metadata(110_000),
            ];
            cases.iter().for_each(|ir| refused(&jit, ir, &["nesting", "limit"]));
            refused(&jit, doubling("{}", 100), &["written out in full"]);
        });
    });
}

#[test]
fn nesting_at_the_limits_compiles() {
    passes_quietly(|| {
        confined(|| {
            let jit = Jit::new().unwrap();
            let in_text = format!("@s = constant [5000 x i8] c\"{0}\" ; {0}\n/* {0} */", "[".repeat(5000));
            for ir in [
                arrays(1024),
                named_types(1023),
                aliases(1024),
                metadata(99_998),
                doubling("{ i8 }", 16),
                in_text,
            ] {
                drop(jit.add_ir("deep", ir).unwrap());
            }
        });
    });
}

#[test]
fn deep_bitcode_and_modules_are_refused() {
    passes_quietly(|| {
        confined(|| {
            let (jit, context) = (Jit::new().unwrap(), Context::create());
            for ir in [arrays(1100), named_types(1100), aliases(1100)] {
                refused(&jit, bitcode(&parse(&context, &ir)), &["nesting"]);
            }
            let module = context.create_module("deep");
            let ty =
                (0..500_000).fold(context.i8_type().as_basic_type_enum(), |ty, _| ty.array_type(1).into());
            module.add_global(ty, None, "g");
            assert!(jit.add_module(&module).unwrap_err().to_string().contains("nesting of a type"));
        });
    });
}

#[test]
fn huge_values_and_globals_are_refused() {
    passes_quietly(|| {
        confined(|| {
            let square = |ty: &str, operation| {
                function(
                    "",
                    &format!("%v = load {ty}, ptr %p\n%r = {operation} {ty} %v, %v\nstore {ty} %r, ptr %p"),
                )
            };
            let cases = [
                ("width of an integer", square("i65537", "add")),
                ("multiplied", square("i8193", "mul")),
                ("multiplied", square("<2 x i16384>", "urem")),
                ("length of a vector", square("<1000000000 x i8>", "add")),
                ("length of a vector", "@g = global <4000000000 x i8> splat (i8 1)".into()),
                ("size of a vector", square("<16384 x i1024>", "add")),
                ("one value", function("", "store [65536 x i8] zeroinitializer, ptr %p")),
                ("one value", "define void @f([9999999999 x {}] %a) { ret void }".into()),
                ("alloca", function("", "%a = alloca i64, i64 -1")),
                ("global `g`", "@g = constant [1099511627776 x i8] zeroinitializer".into()),
                // Its size is 0 in 64 bits.
                ("global `g`", "@g = constant [4294967296 x [4294967296 x i8]] zeroinitializer".into()),
                (
                    "together",
                    lines(9, |index, _| format!("@g{index} = constant [200000000 x i8] zeroinitializer")),
                ),
                ("alignment", "@g = global i8 1, align 4294967296".into()),
                ("alignment", function("align 4294967296", "")),
            ];
            refused_for(ALL, &cases);
            let view = function(
                "",
                "%q = getelementptr [1099511627776 x i8], ptr %p, i64 0, i64 9\nstore i8 1, ptr %q",
            );
            accepted_for(&[X86], &[square("i1024", "mul"), square("<1024 x float>", "fmul"), view]);
        });
    });
}

/// ORC's own walk over these would take hours, so the process is given two minutes of CPU.
#[test]
fn thousands_of_functions_link() {
    passes_quietly(|| {
        #[cfg(unix)]
        support::restrict(libc::RLIMIT_CPU, 120);
        confined(|| {
            let count = support::scaled(20_000);
            let jit = Jit::builder().opt_level(OptimizationLevel::None).build().unwrap();
            let ir = lines(count, |this, next| format!("define i64 @f{this}() {{ ret i64 {next} }}"));
            let module = jit.add_ir("many", ir).unwrap();
            assert!((0..count).all(|index| call(&module, &format!("f{index}")) == index as i64 + 1));
        });
    });
}

#[test]
#[cfg(unix)]
fn a_huge_file_is_not_read() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(3 << 30).unwrap();
    let message = Jit::new().unwrap().add_file(file.path()).unwrap_err().to_string();
    assert!(message.contains("limit of 1073741824 bytes"), "{message}");
}
