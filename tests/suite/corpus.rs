//! The corpus through `orcjit run`. `tests/system/corpus.rs` has the ways that need more of the machine.

use crate::support::CURRENT_TEST;
use crate::support::corpus::{check_with_baseline, stored};

#[test]
fn unoptimised() {
    stored().iter().for_each(|program| program.check(&["-O0"]));
}

#[test]
fn optimised() {
    stored().iter().for_each(|program| program.check(&["-O2"]));
}

#[test]
fn lazily() {
    stored().iter().for_each(|program| program.check(&["--lazy"]));
}

#[test]
fn tiered() {
    CURRENT_TEST.set(Some("corpus::tiered"));
    stored().iter().for_each(|program| program.check_in_both_tiers());
}

/// These programs were chosen for their rare types, so much of them is left to LLVM.
#[test]
fn with_the_baseline_generator() {
    check_with_baseline(&stored(), 30);
}

#[test]
fn on_threads() {
    stored().iter().for_each(|program| program.check_in_shards());
}

#[test]
#[cfg(target_os = "linux")]
fn c_and_cpp_tiered() {
    CURRENT_TEST.set(Some("corpus::c_and_cpp_tiered"));
    crate::support::corpus::c_and_cpp().iter().for_each(|program| program.check_in_both_tiers());
}

#[test]
#[cfg(target_os = "linux")]
fn c_and_cpp_on_threads() {
    crate::support::corpus::c_and_cpp().iter().for_each(|program| program.check_in_shards());
}

#[test]
fn twice_with_a_cache() {
    stored().iter().for_each(|program| program.check_with_a_cache());
}

#[test]
fn as_bitcode() {
    for program in stored() {
        program.check_as_bitcode(&["-O0"]);
        program.check_as_bitcode(&["-O2"]);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn on_the_baseline_cpu() {
    for program in stored() {
        program.check(&["-O0", "--cpu", "x86-64"]);
        program.check(&["-O2", "--cpu", "x86-64"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn c_and_cpp_as_clang_compiles_them() {
    let programs = crate::support::corpus::c_and_cpp();
    programs.iter().for_each(|program| program.check(&["-O0"]));
    check_with_baseline(&programs, 80);
}

/// Each program is a runtime library, and another module inlines as much of its `main` as it gets.
#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn as_a_runtime_library() {
    use crate::support::{corpus, in_child, stdout};

    for (number, program) in stored().into_iter().chain(corpus::c_and_cpp()).enumerate() {
        let output = in_child(&number.to_string(), || {
            let jit = orcjit::Jit::new().unwrap();
            jit.add_inlinable(orcjit::Input::ir("program", program.ir())).unwrap();
            let takes_arguments = !program.ir().contains("@main()");
            let [types, values] = if takes_arguments { ["i32, ptr", "i32 1, ptr @argv"] } else { [""; 2] };
            let caller = format!(
                "@name = constant [2 x i8] c\"p\\00\"  @argv = global [2 x ptr] [ptr @name, ptr null]
                 declare i32 @main({types})
                 define i64 @run() {{ call i32 @main({values}) alwaysinline  ret i64 0 }}"
            );
            let caller = Box::leak(Box::new(jit.add_ir("caller", caller).unwrap()));
            println!("output:");
            crate::start(caller);
            crate::call(caller, "run");
        });
        if let Some(output) = output {
            assert_eq!(stdout(output).split_once("output:\n").unwrap().1, program.expected());
        }
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[ignore = "takes a minute, and needs a rustc whose LLVM is no newer than ours"]
fn all_of_rusts_standard_library() {
    let program = crate::support::corpus::Program::new(crate::support::fixture("corpus/rust/std/panic.rs"));
    program.check(&["-O0"]);
    program.check(&["-O2"]);
    program.check(&["--baseline"]);
}
