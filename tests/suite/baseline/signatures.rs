//! Random signatures, called both ways between the two generators.

#[path = "../../../src/tests/signatures.rs"]
mod writer;

use orcjit::{Input, Jit};

use self::writer::{Convention, WORDS};
use super::registers::call_guarded;
use super::{add_baseline, baseline, quick, saved};
use crate::support::seeds::seeds;

const CONVENTION: Convention = match (cfg!(target_arch = "aarch64"), cfg!(windows), cfg!(target_os = "macos"))
{
    (true, _, true) => Convention::Apple,
    (true, _, false) => Convention::Aapcs,
    (false, true, _) => Convention::Windows,
    (false, false, _) => Convention::SystemV,
};

#[test]
fn callers_and_callees_agree() {
    let jit = baseline().build().unwrap();
    // Only LLVM's optimising selector relies on all that a convention promises.
    let peers = [Jit::builder().passes(""), quick()].map(|builder| builder.build_compiler().unwrap());
    for seed in seeds(5) {
        let modules = writer::modules(CONVENTION, seed, 25);
        let sides = [&modules.callees, &modules.callers];
        let objects = sides.map(|ir| peers[seed as usize % 2].object(Input::ir("peer", ir)).unwrap());
        let run = |is_baseline: [bool; 2]| {
            let data = jit.add_ir("data", &modules.data).unwrap();
            let [_callees, callers] = [0, 1].map(|side| match is_baseline[side] {
                true => add_baseline(&jit, sides[side]),
                false => jit.add_object("peer", &objects[side]).unwrap(),
            });
            let received = data.address("received").unwrap() as *mut [u64; WORDS];
            Vec::from_iter((0..modules.signatures.len()).map(|number| {
                call_guarded(&callers, &format!("call{number}"));
                // SAFETY: that is the variable's type, and no code is using it.
                unsafe { received.replace([0; WORDS]) }
            }))
        };
        let expected = run([false, false]);
        for is_baseline in [[true, false], [false, true], [true, true]] {
            for ((found, expected), signature) in
                run(is_baseline).iter().zip(&expected).zip(&modules.signatures)
            {
                let word = found.iter().zip(expected).position(|(found, expected)| found != expected);
                assert!(
                    word.is_none(),
                    "seed {seed}, baseline callee and caller {is_baseline:?}, word {word:?} of {signature}\n{}",
                    saved(&sides.map(String::as_str).join("\n; The callers\n"))
                );
            }
        }
    }
}
