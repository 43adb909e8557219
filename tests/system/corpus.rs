//! The corpus in the ways that need a real process, or a rustc whose IR this LLVM can read.

use orcjit::Jit;
use orcjit::inkwell::OptimizationLevel;
use orcjit::inkwell::context::Context;
use orcjit::inkwell::module::Linkage;

use crate::Test;
use crate::needs::NATIVE;
use crate::support::corpus::{self, Program};
use crate::support::modules::padding;
use crate::support::{in_child, peers, stdout};

pub const TESTS: &[Test] = &[
    test!(stored_ir_one_function_at_a_time, NATIVE),
    #[cfg(target_os = "linux")]
    test!(stored_ir_far_from_the_libraries, NATIVE, CC),
    #[cfg(target_os = "linux")]
    test!(c_and_cpp_in_every_way, NATIVE, CC),
    #[cfg(target_os = "linux")]
    test!(rust_in_every_way, NATIVE, CC, RUSTC),
];

#[cfg(target_os = "linux")]
const CC: crate::Need = crate::Need::Program("cc");

#[cfg(target_os = "linux")]
pub const RUSTC: crate::Need =
    crate::Need::Probe("rustc", "a rustc whose LLVM is no newer than ours", || {
        let Ok(version) = std::process::Command::new("rustc").arg("-vV").output() else { return false };
        let version = stdout(version);
        let major = version.split_once("LLVM version: ").unwrap().1.split('.').next().unwrap();
        major.parse::<u32>().unwrap() <= orcjit::inkwell::support::get_llvm_version().0
    });

/// Looks each function up on its own, in a lazy JIT, before the program runs.
fn one_function_at_a_time(programs: &[Program]) {
    for program in programs {
        let output = in_child(&program.path.to_string_lossy(), || {
            let context = Context::create();
            // With this many globals, the module's index is kept between parts.
            let ir = peers::parse(&context, &(program.ir().to_owned() + &padding(500)));
            let mut names = Vec::new();
            for function in ir.get_functions().filter(|function| function.count_basic_blocks() > 0) {
                if function.get_linkage() != Linkage::AvailableExternally {
                    function.set_linkage(Linkage::External);
                    names.push(function.get_name().to_string_lossy().into_owned());
                }
            }
            fastrand::Rng::with_seed(0).shuffle(&mut names);
            let jit = Jit::builder().lazy(true).opt_level(OptimizationLevel::None).build().unwrap();
            let module = jit.add_module(&ir).unwrap();
            names.iter().for_each(|name| assert_ne!(module.address(name).unwrap(), 0));
            // SAFETY: the corpus's programs are sound.
            assert_eq!(unsafe { module.run_main([&program.path]) }.unwrap(), 0);
        });
        // The child's harness prints first. There is no output in the child of another program.
        let printed = output.map(stdout);
        assert!(printed.is_none_or(|printed| printed.ends_with(&program.expected())), "{:?}", program.path);
    }
}

/// Runs each program in a process whose address space near the shared libraries is taken.
#[cfg(target_os = "linux")]
fn far_from_the_libraries(programs: &[Program]) {
    use crate::support::{fixture, orcjit};
    let folder = tempfile::tempdir().unwrap();
    let far = folder.path().join("far.so");
    let mut cc = std::process::Command::new("cc");
    stdout(cc.args(["-shared", "-fPIC", "-o"]).arg(&far).arg(fixture("corpus/far.c")).output().unwrap());
    programs.iter().for_each(|program| program.check_with(orcjit().env("LD_PRELOAD", &far).arg("run")));
}

#[cfg(target_os = "linux")]
fn in_every_way(programs: &[Program]) {
    // This comes first, since its children run the test again up to their own scenario.
    one_function_at_a_time(programs);
    far_from_the_libraries(programs);
    for program in programs {
        for option in ["-O0", "-O2", "--lazy"] {
            program.check(&[option]);
        }
        program.check_as_bitcode(&["-O0"]);
        program.check_as_bitcode(&["-O2"]);
        program.check_with_a_cache();
    }
}

fn stored_ir_one_function_at_a_time() {
    one_function_at_a_time(&corpus::stored());
}

#[cfg(target_os = "linux")]
fn stored_ir_far_from_the_libraries() {
    far_from_the_libraries(&corpus::stored());
}

#[cfg(target_os = "linux")]
fn c_and_cpp_in_every_way() {
    in_every_way(&corpus::c_and_cpp());
}

#[cfg(target_os = "linux")]
fn rust_in_every_way() {
    let programs = corpus::rust();
    in_every_way(&programs);
    corpus::check_with_baseline(&programs, 70);
}
