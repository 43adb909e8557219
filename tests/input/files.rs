//! Files as people save them, and files that are not IR.

use std::fs;

use orcjit::inkwell::context::Context;

use crate::*;

const SAMPLE: &str = "; caf\u{e9}\n@s = constant [3 x i8] c\"a\nb\"\ndefine i64 @\"r\u{e9}ponse \u{7b54}\"() {\n  ret i64 42\n}\n";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

fn wrapped(bitcode: &[u8]) -> Vec<u8> {
    let header = [0x0b17_c0de, 0, 20, bitcode.len() as u32, 0x0100_0007].map(u32::to_le_bytes);
    [header.as_flattened(), bitcode, &[0; 12]].concat()
}

#[test]
fn every_way_of_saving_gives_the_same_object() {
    let (jit, folder) = (Jit::new().unwrap(), tempfile::tempdir().unwrap());
    let clean = jit.compiler().object(Input::ir("clean", SAMPLE)).unwrap();
    let crlf = SAMPLE.replace('\n', "\r\n");
    let texts = [
        ("bom.ll", format!("\u{feff}{SAMPLE}").into_bytes()),
        ("CRLF.LL", crlf.clone().into_bytes()),
        ("power shell.bc", utf16(&crlf, u16::to_le_bytes)),
        ("\u{5927}.o", utf16(SAMPLE, u16::to_be_bytes)),
        ("no newline", SAMPLE.trim_end().into()),
    ];
    for (name, bytes) in texts {
        let path = folder.path().join(name);
        fs::write(&path, bytes).unwrap();
        assert!(jit.compiler().object(Input::file(&path)).unwrap() == clean, "{name}");
        assert_eq!(call(&jit.add_file(&path).unwrap(), "r\u{e9}ponse \u{7b54}"), 42);
    }
    let bitcode = bitcode(&parse(&Context::create(), GOOD));
    for bytes in [wrapped(&bitcode), [&bitcode[..], b"\n"].concat(), bitcode] {
        assert_eq!(call(&jit.add_ir("bitcode", bytes).unwrap(), "answer"), 42);
    }
}

#[test]
fn what_is_not_ir_is_named() {
    let jit = Jit::new().unwrap();
    let cases: [(&[u8], &str); 14] = [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \r\n", "is empty"),
        (b"// A test.\n#include <stdio.h>\nint main() {}", "C or C++ source"),
        (b"int main(void) { return 0; }", "C or C++ source"),
        (b"use std::io;\nstruct A;\nfn main() {}", "Rust source"),
        (b"\t.text\n\t.globl f\nf: ret", "assembly"),
        (b"module {\n  llvm.func @f()\n}", "MLIR"),
        (b"!<arch>\n", "static library"),
        (b"\x1f\x8b\x08\0", "compressed"),
        (b"\0asm\x01\0\0\0", "WebAssembly"),
        (b"d\0e\0f\0", "byte-order mark"),
        (b"\xff\xfed\0e", "UTF-16 that is truncated"),
        (b"\xff\xfeB\0C\0\x14\x25", "PowerShell"),
        (b"define void @f() {\n  ret", "truncated"),
    ];
    cases.into_iter().for_each(|(bytes, cause)| refused(&jit, bytes, &[cause]));
    let folder = tempfile::tempdir().unwrap();
    assert!(jit.add_file(folder.path()).unwrap_err().to_string().contains("is a directory"));
}

#[test]
fn input_for_another_platform_is_named() {
    let jit = Jit::new().unwrap();
    for compiler in
        compilers(ALL).iter().filter(|compiler| compiler.target().triple() != jit.target().triple())
    {
        refused(&jit, compiler.object(Input::ir("m", GOOD)).unwrap(), &["is for", jit.target().triple()]);
    }
    refused(&jit, r#"target triple = "riscv64-unknown-linux-gnu""#, &["riscv64"]);
    for (layout, cause) in [
        ("E", "big-endian"),
        ("e-p:32:32", "4-byte pointers"),
        ("e-i64:32", "i64 aligned to 4"),
        ("e-what", "malformed"),
    ] {
        refused(&jit, format!("target datalayout = \"{layout}\""), &[cause]);
    }
}

#[test]
fn every_truncation_is_refused() {
    passes_quietly(|| {
        let jit = Jit::new().unwrap();
        let bitcode = bitcode(&parse(&Context::create(), GOOD));
        let object = jit.compiler().object(Input::ir("m", GOOD)).unwrap();
        for whole in [&bitcode[..], &wrapped(&bitcode)[..bitcode.len() + 20], &object] {
            // Padding may follow the last part.
            for length in 4..whole.len() - 16 {
                let message = jit.add_all([Input::bytes("m", &whole[..length])]).unwrap_err().to_string();
                assert!(message.contains("truncated"), "{length} of {}: {message}", whole.len());
            }
        }
    });
}

#[test]
fn bitcode_from_a_newer_llvm_is_named() {
    let mut bitcode = bitcode(&parse(&Context::create(), GOOD));
    // The producer is in 6-bit characters, or 7-bit ones, at no byte boundary.
    let bit = |bytes: &[u8], at: usize| bytes[at / 8] >> (at % 8) & 1;
    let field = |bytes: &[u8], at, width| (0..width).map(|index| bit(bytes, at + index) << index).sum::<u8>();
    let found =
        [(6, [37, 37, 47, 38], 61), (7, *b"LLVM", b'9')].into_iter().find_map(|(width, name, nine)| {
            let start = (0..600)
                .find(|at| (0..4).all(|index| field(&bitcode, at + index * width, width) == name[index]))?;
            Some((start + 4 * width, width, nine))
        });
    let (major, width, nine) = found.unwrap();
    for (index, at) in (major..major + 2 * width).enumerate() {
        bitcode[at / 8] = bitcode[at / 8] & !(1 << (at % 8)) | (nine >> (index % width) & 1) << (at % 8);
    }
    refused(&Jit::new().unwrap(), bitcode, &["LLVM 99", "newer"]);
}

#[test]
fn text_from_llvm_14_runs() {
    let old = r#"
%pair = type { i64, i64 }
@table = constant { [2 x i64] } { [2 x i64] [i64 1, i64 30] }
declare extern_weak void @nobody_defines_this()

define { i64 } @part(i1 %c) {
entry:
  br i1 icmp ne (void ()* @nobody_defines_this, void ()* null), label %defined, label %end
defined:
  br label %end
end:
  %r = phi i64 [ 100, %defined ], [ add (i64 mul nuw (i64 zext (i1 icmp eq (void ()* @nobody_defines_this, void ()* null) to i64), i64 5), i64 2), %entry ]
  %s = insertvalue { i64 } undef, i64 %r, 0
  ret { i64 } %s
}

define i64 @answer() {
  %a = load i64, i64* getelementptr inbounds ({ [2 x i64] }, { [2 x i64] }* @table, i32 0, inrange i32 0, i32 1)
  %s = call { i64 } @part(i1 true)
  %b = extractvalue { i64 } %s, 0
  %c = add i64 %a, %b
  %d = add i64 %c, select (i1 icmp eq (void ()* @nobody_defines_this, void ()* null), i64 5, i64 6)
  ret i64 %d
}
"#;
    let jit = Jit::new().unwrap();
    assert_eq!(call(&jit.add_ir("old", old).unwrap(), "answer"), 42);
    refused(&jit, old.replace("ret i64 %d", "ret i64 %e"), &["bad:23:", "%e"]);
    refused(&jit, "@a = global i8 0\n@g = global i1 icmp eq (i8* @a, i8* null)", &["llvm-as"]);
}
