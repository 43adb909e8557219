//! A direct copy must be what a round trip through bitcode gives. `tests/system/shortcuts.rs` checks that
//! on the corpus.

use super::super::bytes::take_message;
use super::super::llvm::core::LLVMPrintModuleToString;
use super::*;

const LAYOUT: &str = "e-i64:64-i128:128-n32:64-S128";

fn print(module: &Module<'_>) -> String {
    // SAFETY: the module is live, and LLVM returns a string for us to dispose of.
    let printed = unsafe { take_message(LLVMPrintModuleToString(module.raw)) };
    // Comments list predecessors in the order of their uses, which neither way keeps.
    printed
        .lines()
        .map(|line| line.split("; preds").next().unwrap().trim_end())
        .collect::<Vec<_>>()
        .join("\n")
}

/// Compares the two ways of copying `ir`, and returns false if the direct copy was declined.
fn check(ir: &[u8]) -> bool {
    let [home, direct, through_bitcode] = [(); 3].map(|()| Context::new());
    let original = read_text(&home, ir, LAYOUT).unwrap_or_else(|error| panic!("{}", error.message)).module;
    let before = print(&original);
    let verified = ModuleView::of(&original).verify().unwrap();
    let (copy, bitcode) = (verified.copy_into(&direct, LAYOUT), verified.to_bitcode());
    assert_eq!(print(&original), before);
    // Whatever the copy still shared with the original is now gone.
    drop(original);
    drop(home);
    let Some(Parsed { module: copy, .. }) = copy else { return false };
    assert!(ModuleView::of(&copy).verify().is_ok());
    through_bitcode.discard_value_names();
    let expected =
        read_bitcode(&through_bitcode, &bitcode, LAYOUT).and_then(|unfinished| unfinished.finish(false));
    assert_eq!(print(&copy), print(&expected.ok().unwrap().module));
    true
}

#[test]
fn the_common_part_of_ir_is_copied_exactly() {
    assert!(check(
        br#"
        %pair = type <{ i8, [2 x double] }>
        %opaque = type opaque
        @text = private unnamed_addr constant [3 x i8] c"hi\00", align 4, section "mine"
        @0 = internal thread_local(initialexec) global %pair <{ i8 1, [2 x double] [double 1.5, double undef] }>
        @table = weak hidden global { ptr, i64, <2 x ptr> } { ptr getelementptr inbounds inrange(-1, 2) (i8, ptr @text, i64 1), i64 ptrtoint (ptr @f to i64), <2 x ptr> <ptr null, ptr @0> }
        @elsewhere = external addrspace(1) global %opaque
        declare i32 @printf(ptr, ...)
        define signext i8 @f(ptr byval(%pair) align 8 %p, <4 x half> %v, i32 range(i32 0, 9) %n) noinline "frame-pointer"="all" align 64 {
        entry:
          %slot = alloca %pair, i32 %n, align 32
          %field = getelementptr inbounds %pair, ptr %slot, i64 0, i32 1
          %mixed = shufflevector <4 x half> %v, <4 x half> <half 1.0, half 2.0, half 0.0, half 4.0>, <2 x i32> <i32 7, i32 poison>
          %sum = fadd nnan <2 x half> %mixed, zeroinitializer
          store volatile <2 x half> %sum, ptr %field, align 1, !mine !0
          switch i32 %n, label %loop [ i32 1, label %exit  i32 7, label %never ]
        loop:
          %i = phi i128 [ 170141183460469231731687303715884105727, %entry ], [ %next, %loop ]
          %next = sub nsw i128 %i, 1
          %old = atomicrmw umax ptr %p, i32 %n syncscope("singlethread") acquire
          %swap = cmpxchg weak ptr %p, i32 %old, i32 0 seq_cst monotonic
          %done = extractvalue { i32, i1 } %swap, 1
          fence release
          br i1 %done, label %exit, label %loop, !llvm.loop !1
        never: unreachable
        exit:
          %printed = tail call fastcc i32 (ptr, ...) @printf(ptr nonnull @text, fp128 0xL1, ptr addrspace(1) @elsewhere) nounwind
          %result = trunc i32 %printed to i8
          ret i8 %result
        }
        !llvm.linker.options = !{}
        !llvm.module.flags = !{!3}
        !0 = !{!"text", null, ptr @f}
        !1 = distinct !{!1, !2}
        !2 = !{!"llvm.loop.unroll.count", i32 4}
        !3 = !{i32 1, !"wchar_size", i32 4}"#
    ));
}

#[test]
fn labels_exceptions_comdats_and_assembly_are_copied_exactly() {
    assert!(check(
        r#"
        $group = comdat largest
        @labels = linkonce_odr constant [2 x ptr] [ptr blockaddress(@f, %late), ptr blockaddress(@f, %early)], comdat($group)
        define linkonce_odr i32 @f(ptr %p) comdat($group) personality ptr @personality {
          indirectbr ptr blockaddress(@f, %early), [label %early]
        late:
          %loaded = load atomic volatile i32, ptr %address syncscope("singlethread") acquire, align 8, !range !0
          store atomic i32 %loaded, ptr %address release, align 4
          store ptr %address, ptr %address, align 2, !nontemporal !1
          %plain = load i32, ptr %address, align 1
          ret i32 %plain
        early:
          %address = invoke nonnull ptr asm sideeffect alignstack inteldialect unwind "nop", "=r,r"(ptr %p) to label %next unwind label %pad
        next:
          br label %late
        pad:
          %caught = landingpad { ptr, i32 } cleanup catch ptr @labels filter [1 x ptr] [ptr @f]
          resume { ptr, i32 } %caught
        }
        declare i32 @personality(...)
        !0 = !{i32 0, i32 9}
        !1 = !{i32 1}"#.as_bytes()
    ));
}

#[test]
fn the_rest_is_declined_and_leaves_the_original_alone() {
    let declined = [
        "!llvm.dbg.cu = !{!0}  !0 = !{}",
        "@g = global i8 0  @a = alias i8, ptr @g",
        r#"define void @f(i8 %x) { br label %b  b: %y = phi i8 [%x, %0], [%z, %b]  fence syncscope("mine") acquire  %z = add i8 %y, 1  br label %b }"#,
        "@g = global i8 0  define i64 @f(i64 %x) { %y = add i64 %x, add (i64 ptrtoint (ptr @g to i64), i64 1)  ret i64 %y }",
        "define ptr @e() { ret ptr blockaddress(@f, %b) }  define void @f() { br label %b  b: ret void }",
        r#"define void @f(ptr %p) { %a = alloca target("spirv.Image")  ret void }"#,
        "define void @f() { ret void, !mine !0 }  !0 = !{!1}  !1 = !{!0}",
        r#"declare float @llvm.experimental.constrained.sqrt.f32(float, metadata, metadata)
           define float @f(float %x) strictfp {
             %r = call float @llvm.experimental.constrained.sqrt.f32(float %x, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
             ret float %r }"#,
    ];
    for ir in declined {
        assert!(!check(ir.as_bytes()), "{ir}");
    }
}
