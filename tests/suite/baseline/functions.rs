//! Random functions, which test what single operations cannot: liveness, spills, phis and frames.

use orcjit::inkwell::context::Context;
use orcjit::inkwell::passes::PassBuilderOptions;
use orcjit::{Jit, JitBuilder, JitModule};

use super::registers::{call_guarded, scramble};
use super::{add_baseline, baseline, quick, random, saved};
use crate::support::peers;
use crate::support::seeds::seeds;

extern "C" fn digest(bytes: *const u8, size: usize) -> u64 {
    // SAFETY: the programs pass a region that they have filled.
    let bytes = unsafe { std::slice::from_raw_parts(bytes, size) };
    bytes.iter().fold(0, |hash: u64, &byte| hash.wrapping_mul(257).wrapping_add(byte.into()))
}

fn jit(builder: JitBuilder) -> Jit {
    let jit = builder.build().unwrap();
    jit.define("scramble", scramble as extern "C" fn()).unwrap();
    jit.define("digest", digest as extern "C" fn(*const u8, usize) -> u64).unwrap();
    jit
}

/// A program's globals give each call new inputs.
fn results(module: JitModule) -> [i64; 6] {
    [(); 6].map(|()| call_guarded(&module, "entry"))
}

#[test]
fn random_programs_agree() {
    let (llvm, ours) = (jit(quick()), jit(baseline()));
    let machine = llvm.compiler().target_machine().unwrap();
    for seed in seeds(25) {
        let written = random::program(seed);
        let reference = llvm.add_ir("reference", &written);
        let expected = results(reference.unwrap_or_else(|error| panic!("{error}\n{}", saved(&written))));
        // A program keeps its variables in memory. These passes make phis of them, and long-lived values.
        let passes = ["mem2reg", "mem2reg,early-cse,simplifycfg"][seed as usize % 2];
        let context = Context::create();
        let promoted = peers::parse(&context, &written);
        promoted.run_passes(passes, &machine, PassBuilderOptions::create()).unwrap();
        for ir in [&written, &promoted.to_string()] {
            assert_eq!(results(add_baseline(&ours, ir)), expected, "seed {seed}: {}", saved(ir));
        }
    }
}

/// Branches, frames and tables that are too long for the short encodings.
#[test]
fn a_very_large_function_agrees() {
    let count = 1500;
    let load = |n| {
        format!(
            "%p{n} = getelementptr i64, ptr @cells, i64 {}  %v{n} = load volatile i64, ptr %p{n}\n",
            n % 5
        )
    };
    let fold = |n| format!("%m{n} = mul i64 %h{n}, 31  %h{} = xor i64 %m{n}, %v{n}\n", n + 1);
    let ir = format!(
        "@cells = global [5 x i64] [i64 1, i64 -2, i64 3, i64 4, i64 5]  declare void @scramble()
         define i64 @entry() {{
         start: %room = alloca [300000 x i8]  %last = getelementptr i8, ptr %room, i64 299992
           store volatile i64 9, ptr %room  store volatile i64 0, ptr %last  br label %loop
         loop: %h0 = phi i64 [7, %start], [%h{count}, %body]  %turn = load volatile i64, ptr %last
           %next = add i64 %turn, 1  store volatile i64 %next, ptr %last
           %ends = trunc i64 %turn to i1  br i1 %ends, label %end, label %body
         body: {} call void @scramble() {} store i64 %h{count}, ptr @cells  br label %loop
         end: %first = load volatile i64, ptr %room  %r = add i64 %h0, %first  ret i64 %r }}",
        String::from_iter((0..count).map(load)),
        String::from_iter((0..count).map(fold)),
    );
    let expected = results(jit(quick()).add_ir("reference", &ir).unwrap());
    assert_eq!(results(add_baseline(&jit(baseline()), &ir)), expected);
}
