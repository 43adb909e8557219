//! A frontend's non-integral address spaces stay in the data layout, however its IR arrives.

use std::fs;

use orcjit::inkwell::context::Context;
use orcjit::{Input, Jit, JitBuilder};

use crate::padding;
use crate::support::peers::parse;

/// A loop that copies references. LLVM makes it a `memcpy` unless they are non-integral.
const COPY: &str = "
    define void @copy(ptr noalias %to, ptr noalias %from, i64 %n) {
    entry: br label %loop
    loop:
      %i = phi i64 [0, %entry], [%next, %loop]
      %source = getelementptr ptr addrspace(1), ptr %from, i64 %i
      %destination = getelementptr ptr addrspace(1), ptr %to, i64 %i
      %reference = load ptr addrspace(1), ptr %source, align 8
      store ptr addrspace(1) %reference, ptr %destination, align 8
      %next = add nuw nsw i64 %i, 1  %more = icmp ult i64 %next, %n
      br i1 %more, label %loop, label %done
    done: ret void
    }";

fn with_layout(suffix: &str) -> String {
    let compiler = Jit::builder().build_compiler().unwrap();
    format!("target datalayout = \"{}{suffix}\"\n{COPY}", compiler.target().data_layout())
}

/// Gives `ir` to `check` as text, as bitcode and as a module.
fn in_every_form(ir: &str, check: impl Fn(&str, Input<'_>)) {
    let context = Context::create();
    let module = parse(&context, ir);
    check("text", Input::ir("m", ir));
    let folder = tempfile::tempdir().unwrap();
    let bitcode = folder.path().join("m.bc");
    assert!(module.write_bitcode_to_path(&bitcode));
    check("bitcode", Input::bytes("m", &fs::read(bitcode).unwrap()));
    check("module", Input::module(&module));
}

/// The optimised IR of all that was compiled in order to look `@copy` up.
fn optimised(builder: JitBuilder, input: Input<'_>) -> String {
    let folder = tempfile::tempdir().unwrap();
    builder.dump_dir(folder.path()).build().unwrap().add_all([input]).unwrap().address("copy").unwrap();
    let files = fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().path());
    files
        .filter(|path| path.extension().unwrap() == "ll")
        .map(|path| fs::read_to_string(path).unwrap())
        .collect()
}

#[test]
fn the_optimiser_sees_them_eagerly_and_lazily() {
    // An alias sends a module through bitcode, and many globals make lazy parts share an index.
    let extras = [String::new(), "@g = global i8 0  @a = alias i8, ptr @g".into(), padding(200)];
    for (suffix, is_marked) in [("-ni:1:7", true), ("", false)] {
        for (extra, lazy) in extras.iter().flat_map(|extra| [(extra, false), (extra, true)]) {
            in_every_form(&(with_layout(suffix) + extra), |form, input| {
                let ir = optimised(Jit::builder().lazy(lazy), input);
                let found = (ir.contains("-ni:1:7\""), ir.contains("llvm.memcpy"));
                assert_eq!(found, (is_marked, !is_marked), "{form}, lazy: {lazy}\n{ir}");
            });
        }
    }
}

#[test]
fn emitted_and_cached_code_respects_them() {
    let folder = tempfile::tempdir().unwrap();
    let compiler = Jit::builder().cache_dir(folder.path()).build_compiler().unwrap();
    let calls_memcpy = |code: &[u8]| code.windows(6).any(|name| name == b"memcpy");
    // The second round is served from the cache.
    for (suffix, is_marked) in [("", false), ("-ni:1", true)].repeat(2) {
        let ir = with_layout(suffix);
        in_every_form(&ir, |form, input| {
            assert_eq!(calls_memcpy(&compiler.object(input).unwrap()), !is_marked, "{form}")
        });
        in_every_form(&ir, |form, input| {
            assert_eq!(calls_memcpy(compiler.assembly(input).unwrap().as_bytes()), !is_marked, "{form}")
        });
    }
}

#[test]
fn they_outlast_a_layout_that_is_rewritten() {
    let ir = format!("target datalayout = \"e-ni:1-m:o-i64:64-ni:2\"\n{COPY}");
    let ir = optimised(Jit::builder(), Input::ir("m", &ir));
    assert!(ir.contains("-ni:1-ni:2\"") && !ir.contains("llvm.memcpy"), "{ir}");
}

#[test]
#[cfg(not(any(feature = "llvm19-1", feature = "llvm20-1", feature = "llvm21-1")))]
fn an_unstable_pointer_stays_unstable() {
    let ir = optimised(Jit::builder(), Input::ir("m", &with_layout("-pu1:64:64")));
    assert!(ir.contains("-pu1:64:64\"") && !ir.contains("llvm.memcpy"), "{ir}");
}

#[test]
fn a_malformed_list_is_an_error() {
    for suffix in ["-ni:0", "-ni:heap", "-ni:"] {
        let refusal = crate::message(Jit::new().unwrap().add_ir("m", with_layout(suffix)));
        assert!(refusal.contains("malformed data layout"), "{refusal}");
    }
}
