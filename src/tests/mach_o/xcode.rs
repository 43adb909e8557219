//! IR as Apple's clang and swiftc write it.

use super::{ARM, Mac};
use crate::{Input, Jit};

/// The function attributes of Apple's clang and swiftc, in several versions of Xcode.
fn xcode_attributes(arm: bool) -> Vec<String> {
    let common = r#"noinline ssp uwtable(sync) "no-trapping-math"="true" "stack-protector-buffer-size"="8""#;
    let arm_cpu = |cpu, features| {
        format!(
            r#""frame-pointer"="non-leaf" "probe-stack"="__chkstk_darwin" "target-cpu"="{cpu}"
               "target-features"="+aes,+crc,+fp-armv8,+fullfp16,+lse,+neon,+ras,+rcpc,+rdm,+sha2,{features},+zcm,+zcz""#
        )
    };
    let intel = r#""darwin-stkchk-strong-link" "frame-pointer"="all" "min-legal-vector-width"="0"
        "probe-stack"="___chkstk_darwin" "target-cpu"="penryn" "tune-cpu"="generic"
        "target-features"="+cmov,+cx16,+cx8,+fxsr,+mmx,+sahf,+sse,+sse2,+sse3,+sse4.1,+ssse3,+x87""#;
    let sets = if arm {
        vec![
            arm_cpu("apple-a12", "+crypto,+v8.3a"),
            arm_cpu("apple-m1", "+crypto,+dotprod,+fp16fml,+sha3,+sm4,+v8.5a"),
            arm_cpu(
                "apple-m1",
                "+altnzcv,+bti,+ccdp,+ccidx,+ccpp,+complxnum,+dit,+dotprod,+flagm,+fp16fml,+fptoint,+jsconv,\
                 +pauth,+perfmon,+predres,+sb,+sha3,+specrestrict,+ssbs,+v8.1a,+v8.2a,+v8.3a,+v8.4a,+v8.5a,+v8a",
            ),
        ]
    } else {
        vec![intel.to_owned()]
    };
    sets.iter().map(|set| format!("attributes #0 = {{ {common} {set} }}")).collect()
}

const XCODE_PROGRAMS: [(&str, &str); 2] = [
    (include_str!("../../../tests/macos/clang.ll"), "1 5 -14 2 0\n"),
    (include_str!("../../../tests/macos/swift.ll"), "42 9 40 3 512\n"),
];

#[test]
fn ir_from_xcode_runs() {
    let mac = Mac::new();
    for attributes in xcode_attributes(ARM) {
        for (program, expected) in XCODE_PROGRAMS {
            assert_eq!(
                mac.run(vec![mac.compile(&format!("{program}{attributes}"))]),
                expected,
                "{attributes}"
            );
        }
    }
}

#[test]
fn ir_from_xcode_probes_its_stack_inline_for_both_kinds_of_mac() {
    let (program, _) = XCODE_PROGRAMS[0];
    for (arm, triple, probe) in
        [(true, "arm64-apple-macosx15.0.0", "xzr, [sp]"), (false, "x86_64-apple-macosx15.0.0", "$0, (%rsp)")]
    {
        let compiler = Jit::builder().build_compiler_for(triple).unwrap();
        for attributes in xcode_attributes(arm) {
            let ir = format!("target triple = \"{triple}\"\n{program}{attributes}");
            let assembly = compiler.assembly(Input::ir("clang.ll", &ir)).unwrap();
            assert!(assembly.contains(probe) && !assembly.contains("chkstk"), "{assembly}");

            // The control: LLVM refuses a helper that we leave in place, or calls it.
            match compiler.assembly(Input::ir("clang.ll", &ir.replace("chkstk_darwin", "chkstk_other"))) {
                Ok(assembly) => assert!(!arm && assembly.contains("chkstk_other"), "{assembly}"),
                Err(error) => assert!(arm && error.to_string().contains("stack probing"), "{error}"),
            }
        }
    }
}
