//! What the JIT knows about a name that it did not find. [`message`](super::message) has the wording.

use super::platform::Os;

/// A line of help in an [`Error::MissingSymbols`](crate::Error) or an [`Error::NotFound`](crate::Error).
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hint(pub(crate) Cause);

/// Why a name may be missing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Misspelt {
        symbol: String,
        nearest: String,
    },
    /// `module` defines `symbol` with internal or private linkage.
    Internal {
        symbol: String,
        module: String,
    },
    /// `module` defines `symbol` with hidden visibility.
    Hidden {
        symbol: String,
        module: String,
    },
    /// `module` exports `symbol`, but the JIT isolates its modules.
    Isolated {
        symbol: String,
        module: String,
    },
    /// The module that was searched defines nothing at all.
    Empty,
    /// An input names a library that is not loaded, with the error if that was tried.
    AskedFor {
        library: String,
        failure: Option<String>,
    },
    /// Some of the names belong to a sanitizer.
    Sanitizer,
    /// Some of the names belong to a library that has not been loaded.
    NotLoaded(SupportLibrary, Os),
}

/// A library that compilers call without the program naming it, so that its names puzzle the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SupportLibrary {
    LlvmOpenMp,
    GnuOpenMp,
    VectorMath,
}

impl SupportLibrary {
    pub fn of_symbol(symbol: &str) -> Option<Self> {
        match symbol.as_bytes() {
            _ if symbol.starts_with("__kmpc_") || symbol.starts_with("omp_") => Some(Self::LlvmOpenMp),
            _ if symbol.starts_with("GOMP_") => Some(Self::GnuOpenMp),
            // The vector function ABI goes on with an ISA and a mask. C++'s guard variables start with
            // `_ZGV` too, but go on with a capital or a digit.
            [b'_', b'Z', b'G', b'V', b'a'..=b'z', b'N' | b'M', ..] => Some(Self::VectorMath),
            _ => None,
        }
    }

    pub(super) fn description(self) -> &'static str {
        match self {
            Self::LlvmOpenMp => "LLVM's OpenMP runtime",
            Self::GnuOpenMp => "GCC's OpenMP runtime",
            Self::VectorMath => "glibc's vector math library",
        }
    }

    /// The file to load, as a message names it. `None` if the OS does not have the library.
    pub(super) fn file_name(self, os: Os) -> Option<&'static str> {
        Some(match (self, os) {
            (Self::LlvmOpenMp, Os::Linux) => "libomp.so (libomp.so.5 on Debian and Ubuntu)",
            (Self::LlvmOpenMp, Os::Mac) => "libomp.dylib",
            (Self::LlvmOpenMp, Os::Windows) => "libomp.dll",
            (Self::GnuOpenMp, Os::Linux) => "libgomp.so.1",
            (Self::GnuOpenMp, Os::Mac) => "libgomp.1.dylib",
            (Self::GnuOpenMp, Os::Windows) => "libgomp-1.dll",
            (Self::VectorMath, Os::Linux) => "libmvec.so.1",
            (Self::VectorMath, _) => return None,
        })
    }
}
