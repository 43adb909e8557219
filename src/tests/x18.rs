//! The check that refuses machine code that writes x18, on objects of all three formats.

use crate::base::error::Result;
use crate::link::x18::X18Check;
use crate::{Input, Jit};

const TRIPLES: [&str; 3] = ["aarch64-linux-gnu", "arm64-apple-macosx", "aarch64-pc-windows-msvc"];

fn check(triple: &str, reserve: bool, assembly: &str) -> Result<()> {
    let builder = Jit::builder().reserve_x18(reserve).features("+lse,+ls64,+mops");
    let compiler = builder.build_compiler_for(triple).unwrap();
    let ir = format!(
        "define void @first() {{ ret void }}
         define void @kernel() {{ call void asm sideeffect \"nop\\0A{assembly}\", \"\"()  ret void }}"
    );
    let object = compiler.object(Input::ir("k.ll", &ir)).unwrap();
    X18Check::new(compiler.target()).check("k.o", &object)
}

#[test]
fn every_way_to_write_x18_is_refused_by_name() {
    let writes = [
        "mov x18, x0",
        "add w18, w1, #1",
        "movk x18, #1",
        "ldp x17, x18, [sp]",
        "ldr x0, [x18], #8",
        "str q0, [x18, #16]!",
        "ld1 {v0.16b}, [x18], x2",
        "stxr w18, x0, [x1]",
        "cas x18, x0, [x1]",
        "casp x18, x19, x0, x1, [x2]",
        "ldadd x0, x18, [x1]",
        "fmov x18, d0",
        "mrs x18, tpidr_el0",
        "ld64b x12, [x0]",
        "cpyfp [x0]!, [x1]!, x18!",
    ];
    for (triple, write) in TRIPLES.iter().flat_map(|triple| writes.map(|write| (triple, write))) {
        let error = check(triple, true, write).expect_err(write).to_string();
        assert!(error.contains("`kernel`, at offset 0x4, writes x18"), "{triple}, {write}: {error}");
    }
    check(TRIPLES[0], false, writes[0]).unwrap();
}

#[test]
fn reads_and_lookalikes_pass() {
    let harmless = "ldr x0, [x18, #8]\\0Astp x18, x19, [sp]\\0Afmov d18, x18\\0Amov x0, #18\\0Acbz x18, .+4";
    for triple in TRIPLES {
        check(triple, true, harmless).unwrap();
    }
    // The word is `mov x18, x0`.
    check(TRIPLES[0], true, ".word 0xaa0003f2").unwrap();
    check(TRIPLES[1], true, ".data_region\\0A.long 0xaa0003f2\\0A.end_data_region").unwrap();
    assert!(check(TRIPLES[0], true, ".word 0\\0A.inst 0xaa0003f2").is_err());
}

#[test]
fn a_shadow_call_stack_passes_only_on_linux() {
    let push_and_pop = "str x30, [x18], #8\\0Aldr x30, [x18, #-8]!";
    check(TRIPLES[0], true, push_and_pop).unwrap();
    assert!(check(TRIPLES[1], true, push_and_pop).is_err());
}
