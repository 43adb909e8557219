//! What a user can do about an error, in the terms of the interface that they called.
//!
//! Advice that is the same for everyone, such as a compiler's flag, is simply part of an error's reason.
//! A [`Remedy`] is for advice that names our own API, or that a higher layer may have to change.

use serde::{Deserialize, Serialize};

/// The interface through which a failed call was made.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub enum Caller {
    Rust,
    C,
    Python,
    CommandLine,
}

/// The help at the end of an error's message.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Remedy {
    DefineSymbols,
    LoadLibrary,
    RunConstructors,
    /// The user's own code writes x18.
    RecompileWithoutX18,
    /// The compiler-rt that orcjit embeds writes x18.
    RebuildBuiltinsWithoutX18,
    /// The text is from the LLVM release `theirs` or a later one, and we are linked to `ours`.
    MatchLlvm {
        theirs: u32,
        ours: u32,
    },
}

impl Caller {
    /// How this caller defines a name, loads a library, and runs constructors.
    pub(super) fn means(self) -> [&'static str; 3] {
        match self {
            Caller::Rust => ["`Jit::define`", "`Jit::load_library`", "`JitModule::run_constructors`"],
            Caller::C => [
                "`orcjit_jit_define_function`",
                "`orcjit_jit_load_library`",
                "`orcjit_module_run_constructors`",
            ],
            Caller::Python => ["`Jit.define`", "`Jit.load_library`", "`Module.run_constructors`"],
            Caller::CommandLine => ["another input file", "`--load`", "`orcjit run`"],
        }
    }
}

impl Remedy {
    pub(super) fn text(self, caller: Caller) -> String {
        let [define, load, start] = caller.means();
        match self {
            Self::MatchLlvm { theirs, ours } => format!(
                "this text is from a newer LLVM ({theirs} or later) than the LLVM {ours} that orcjit was built \
                 with: make it with LLVM {ours} or older, or build orcjit with the newer LLVM"
            ),
            Self::DefineSymbols => {
                format!("define what is missing with {define}, or load the library that has it with {load}")
            }
            Self::LoadLibrary => format!("load a library with {load}"),
            Self::RunConstructors => format!("run them first, with {start}"),
            Self::RecompileWithoutX18 => {
                "compile it with -ffixed-x18, and keep assembly off that register".into()
            }
            Self::RebuildBuiltinsWithoutX18 => {
                "build orcjit with ORCJIT_BUILTINS naming a compiler-rt that was compiled with -ffixed-x18"
                    .into()
            }
        }
    }
}
