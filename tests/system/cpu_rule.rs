//! IR that was built for a better CPU. No x86-64 CPU since 2015 has XOP or TBM.

use orcjit::{Error, Input, Jit, JitModule};

use crate::support::fails_in_child;
use crate::support::modules::{call, message, refused};
use crate::{Need, Test};

pub const TESTS: &[Test] = &[
    test!(the_jit_cannot_be_given_a_feature_that_the_host_lacks, NO_XOP),
    test!(portable_code_loses_the_features_that_the_host_lacks, NO_XOP),
    test!(code_that_needs_them_cannot_be_looked_up, NO_XOP),
    test!(a_constructor_that_needs_them_is_refused, NO_XOP),
    test!(dispatch_at_run_time_works, NO_XOP),
    test!(an_intrinsic_without_its_feature_is_refused, NO_XOP),
];

/// The CPU itself is asked, so that a fault in our own detection fails these tests.
const NO_XOP: Need = Need::Probe("no-xop", "a CPU without XOP", || {
    std::arch::x86_64::__cpuid(0x8000_0001).ecx & (1 << 11) == 0
});

const XOP: &str = r#"
@v = global <4 x float> zeroinitializer
define i64 @fast() noinline "target-features"="+xop" {
  %v = load <4 x float>, ptr @v
  %r = call <4 x float> @llvm.x86.xop.vfrcz.ps(<4 x float> %v)
  store <4 x float> %r, ptr @v
  ret i64 1
}
"#;

#[track_caller]
fn assert_needs_xop(module: &JitModule, name: &str) {
    let error = module.function::<unsafe extern "C" fn() -> i64>(name).unwrap_err();
    assert!(
        matches!(&error, Error::MissingFeatures { features, .. } if features.contains(&"xop".into())),
        "{error}"
    );
}

fn the_jit_cannot_be_given_a_feature_that_the_host_lacks() {
    let refusal = message(Jit::builder().features("+xop").build());
    assert!(refusal.contains("xop") && refusal.contains("lacks"), "{refusal}");
}

fn portable_code_loses_the_features_that_the_host_lacks() {
    let jit = Jit::new().unwrap();
    let ir = r#"
@v = global <2 x i64> <i64 21, i64 1>
define i64 @rotate() "target-cpu"="bdver2" {
  %v = load <2 x i64>, ptr @v
  %r = call <2 x i64> @llvm.fshl.v2i64(<2 x i64> %v, <2 x i64> %v, <2 x i64> <i64 1, i64 1>)
  store <2 x i64> %r, ptr @v
  call void @llvm.x86.sse2.pause()
  %t = call i64 @llvm.x86.rdtsc()
  %e = extractelement <2 x i64> %r, i32 0
  ret i64 %e
}"#;
    let as_asked =
        Jit::builder().cpu("bdver2").build_compiler().unwrap().assembly(Input::ir("m", ir)).unwrap();
    assert!(as_asked.contains("vprotq"), "{as_asked}");
    assert_eq!(call(&jit.add_ir("m", ir).unwrap(), "rotate"), 42);
}

fn code_that_needs_them_cannot_be_looked_up() {
    let jit = Jit::new().unwrap();
    let callers = r#"
@other_name = alias i64 (), ptr @fast
define i64 @direct() { %r = call i64 @fast()  ret i64 %r }
define i64 @by_alias() { %r = call i64 @other_name()  ret i64 %r }
define i64 @later() {
  br label %next
next:
  %r = call i64 @direct()
  ret i64 %r
}"#;
    let module = jit.add_ir("m", XOP.to_owned() + callers).unwrap();
    ["fast", "other_name", "direct", "by_alias", "later"]
        .into_iter()
        .for_each(|name| assert_needs_xop(&module, name));
    fails_in_child("unchecked", &["SIGILL", "0xc000001d", "exit code"], || {
        // SAFETY: none is claimed: this is the control, in a child.
        unsafe { std::mem::transmute::<usize, extern "C" fn() -> i64>(module.address("fast").unwrap())() };
    });
}

fn a_constructor_that_needs_them_is_refused() {
    let jit = Jit::new().unwrap();
    let list = "@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @fast, ptr null}]";
    refused(&jit, XOP.to_owned() + list, &["`fast`", "xop"]);
}

fn dispatch_at_run_time_works() {
    let jit = Jit::new().unwrap();
    let dispatch = r#"
@has_xop = global i1 false
define i64 @dispatch() {
  %has = load volatile i1, ptr @has_xop
  br i1 %has, label %yes, label %no
yes:
  %r = call i64 @fast()
  ret i64 %r
no:
  ret i64 42
}"#;
    assert_eq!(call(&jit.add_ir("m", XOP.to_owned() + dispatch).unwrap(), "dispatch"), 42);
}

fn an_intrinsic_without_its_feature_is_refused() {
    let jit = Jit::new().unwrap();
    refused(
        &jit,
        XOP.replace(r#""target-features"="+xop""#, ""),
        &["`fast`", "llvm.x86.xop.vfrcz.ps", "feature"],
    );
    refused(&jit, r#"define double @f(double %a) "target-features"="-sse2" { ret double %a }"#, &["sse2"]);
}
