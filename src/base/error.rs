//! What can go wrong. [`message`](super::message) has the wording.

use std::io;
use std::path::PathBuf;

use super::hint::{Hint, SupportLibrary};
use super::remedy::Remedy;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The [`Jit`](crate::Jit) is still usable afterwards.
///
/// The fields hold names as they were given. Messages escape their control characters.
///
/// ```
/// let error = orcjit::Jit::new()?.add_ir("m.ll", "@p = global ptr @nowhere  declare void @nowhere()").unwrap_err();
/// assert!(matches!(error, orcjit::Error::MissingSymbols { symbols, .. } if symbols == ["nowhere"]));
/// # Ok::<(), orcjit::Error>(())
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Error {
    /// The file at `path` could not be read.
    #[non_exhaustive]
    Io { path: PathBuf, source: io::Error },

    /// `module` is not IR, bitcode or an object that can be read.
    #[non_exhaustive]
    Format {
        module: String,
        reason: String,
        #[doc(hidden)]
        remedy: Option<Remedy>,
    },

    /// The text of `module` has a syntax error. `line` and `column` count from 1, and `column`
    /// counts the characters of `source_line`.
    #[non_exhaustive]
    Parse {
        module: String,
        line: u32,
        column: u32,
        message: String,
        source_line: String,
        #[doc(hidden)]
        remedy: Option<Remedy>,
    },

    /// LLVM's verifier refuses `module`, or its metadata is malformed.
    #[non_exhaustive]
    Invalid { module: String, function: Option<String>, reason: String },

    /// `module` was made for another architecture, object format or data layout.
    #[non_exhaustive]
    WrongTarget { module: String, found: String, expected: String },

    /// No code can be generated for `module` on this target, or its compile process crashed or went
    /// over a limit.
    #[non_exhaustive]
    Compile { module: String, function: Option<String>, reason: String },

    /// `module` uses `symbols` that nothing defines.
    #[non_exhaustive]
    MissingSymbols {
        module: String,
        symbols: Vec<String>,
        #[doc(hidden)]
        hints: Box<[Hint]>,
    },

    /// The code of `module` could not be linked.
    #[non_exhaustive]
    Link {
        module: String,
        reason: String,
        #[doc(hidden)]
        remedy: Option<Remedy>,
    },

    /// The OS refused the memory that `purpose` needs.
    #[non_exhaustive]
    Memory { purpose: String, source: io::Error },

    /// `module` exports no `symbol`. From [`Jit::address`](crate::Jit::address), `module` is "the JIT".
    #[non_exhaustive]
    NotFound {
        module: String,
        symbol: String,
        nearest: Option<String>,
        #[doc(hidden)]
        hints: Box<[Hint]>,
        #[doc(hidden)]
        is_jit_wide: bool,
    },

    /// `symbol` was `requested`, by a lookup or by a call in a module, with another type than it is
    /// `defined` with.
    #[non_exhaustive]
    Signature {
        symbol: String,
        defined: String,
        requested: String,
        #[doc(hidden)]
        called_in: Option<Box<str>>,
    },

    /// `symbol` cannot run without `features` that this CPU lacks.
    #[non_exhaustive]
    MissingFeatures { symbol: String, features: Vec<String> },

    /// `module`, or one that it links to, has constructors or ifuncs that have not run.
    #[non_exhaustive]
    ConstructorsPending { module: String },

    /// The host cannot define `symbol`.
    #[non_exhaustive]
    Define { symbol: String, reason: String },

    /// The shared library at `path` could not be loaded.
    #[non_exhaustive]
    Library { path: PathBuf, reason: String },

    /// An `option` has a `value` that cannot be used.
    #[non_exhaustive]
    Option { option: &'static str, value: String, reason: String, nearest: Option<String> },

    /// The state of the process rules the call out: it is exiting, or `fork` has left it without a
    /// thread whose work the call needs.
    #[non_exhaustive]
    Unavailable { reason: String },
}

impl Error {
    pub(crate) fn format(module: &str, reason: impl Into<String>) -> Self {
        Self::Format { module: module.to_owned(), reason: reason.into(), remedy: None }
    }

    pub(crate) fn link(module: &str, reason: impl Into<String>) -> Self {
        Self::Link { module: module.to_owned(), reason: reason.into(), remedy: None }
    }

    pub(crate) fn option(option: &'static str, value: &str, reason: impl Into<String>) -> Self {
        Self::Option { option, value: value.to_owned(), reason: reason.into(), nearest: None }
    }

    /// Sets the remedy of a `Format`, `Parse` or `Link` error. That of any other follows from its variant.
    pub(crate) fn with_remedy(mut self, new: Remedy) -> Self {
        if let Self::Format { remedy, .. } | Self::Parse { remedy, .. } | Self::Link { remedy, .. } =
            &mut self
        {
            *remedy = Some(new);
        }
        self
    }

    pub(crate) fn remedy(&self) -> Option<Remedy> {
        match self {
            Self::Format { remedy, .. } | Self::Parse { remedy, .. } | Self::Link { remedy, .. } => *remedy,
            // A hint has named the library to load already.
            Self::MissingSymbols { symbols, hints, .. }
                if !hints.is_empty()
                    && symbols.iter().all(|name| SupportLibrary::of_symbol(name).is_some()) =>
            {
                None
            }
            Self::MissingSymbols { .. } => Some(Remedy::DefineSymbols),
            Self::ConstructorsPending { .. } => Some(Remedy::RunConstructors),
            _ => None,
        }
    }
}

/// The candidate that is the fewest edits from `name`.
pub(crate) fn nearest<T: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    // Names are clipped because the edit distance takes quadratic time.
    let clip = |text: &str| text.chars().take(64).collect::<String>().to_lowercase();
    let name = clip(name);
    candidates.into_iter().min_by_key(|candidate| strsim::osa_distance(&name, &clip(candidate.as_ref())))
}
