//! What can go wrong, and how it reads.

use std::fmt::{self, Display, Formatter, Write};
use std::io;
use std::path::PathBuf;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The [`Jit`](crate::Jit) is still usable afterwards.
///
/// The fields hold names as they were given. Messages escape their control characters.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Error {
    /// The file at `path` could not be read.
    #[error("cannot read {}: {source}", Name(&path.to_string_lossy()))]
    #[non_exhaustive]
    Io { path: PathBuf, source: io::Error },

    /// `module` is not IR, bitcode or an object that can be read.
    #[error("{} {}", Name(module), Lines(reason))]
    #[non_exhaustive]
    Format { module: String, reason: String },

    /// The text of `module` has a syntax error. `line` and `column` count from 1, and `column`
    /// counts the characters of `source_line`.
    #[error("{}:{line}:{column}: {}\n{}", Name(module), Name(message), Caret(source_line, *column))]
    #[non_exhaustive]
    Parse { module: String, line: u32, column: u32, message: String, source_line: String },

    /// LLVM's verifier refuses `module`, or its metadata is malformed.
    #[error("{} is not valid IR{}: {}", Name(module), In(function), Lines(reason))]
    #[non_exhaustive]
    Invalid { module: String, function: Option<String>, reason: String },

    /// `module` was made for another architecture, object format or data layout.
    #[error("{} is for {}, but the target is {}", Name(module), Name(found), Name(expected))]
    #[non_exhaustive]
    WrongTarget { module: String, found: String, expected: String },

    /// `module` is valid, but no code can be generated for it on this target.
    #[error("cannot compile {}{}: {}{}", Name(module), In(function), Lines(reason), advice(reason))]
    #[non_exhaustive]
    Compile { module: String, function: Option<String>, reason: String },

    /// `module` uses `symbols` that nothing defines.
    #[error(
        "{} uses {}, which nothing defines\n  help: define what is missing with `Jit::define`, or load the library that has it",
        Name(module),
        List(symbols)
    )]
    #[non_exhaustive]
    MissingSymbols { module: String, symbols: Vec<String> },

    /// The code of `module` could not be linked.
    #[error("cannot link {}: {}", Name(module), Lines(reason))]
    #[non_exhaustive]
    Link { module: String, reason: String },

    /// The OS refused the memory that `purpose` needs.
    #[error("cannot get {purpose}: {source}")]
    #[non_exhaustive]
    Memory { purpose: String, source: io::Error },

    /// `module` exports no `symbol`.
    #[error("{} does not export `{}`{}", Name(module), Name(symbol), Nearest(nearest))]
    #[non_exhaustive]
    NotFound { module: String, symbol: String, nearest: Option<String> },

    /// `symbol` was `requested` with another type than it is `defined` with.
    #[error("`{}` is defined as `{}`, but was requested as `{requested}`", Name(symbol), Name(defined))]
    #[non_exhaustive]
    Signature { symbol: String, defined: String, requested: String },

    /// `symbol` cannot run without `features` that this CPU lacks.
    #[error("`{}` needs {}, which this CPU lacks", Name(symbol), List(features))]
    #[non_exhaustive]
    MissingFeatures { symbol: String, features: Vec<String> },

    /// `module`, or one that it links to, has constructors or ifuncs that have not run.
    #[error(
        "{}, or a module that it links to, has constructors or ifuncs that have not run\n  help: call `JitModule::run_constructors` first",
        Name(module)
    )]
    #[non_exhaustive]
    ConstructorsPending { module: String },

    /// The host cannot define `symbol`.
    #[error("cannot define `{}`: {reason}", Name(symbol))]
    #[non_exhaustive]
    Define { symbol: String, reason: String },

    /// The shared library at `path` could not be loaded.
    #[error("cannot load {}: {}", Name(&path.to_string_lossy()), Name(reason))]
    #[non_exhaustive]
    Library { path: PathBuf, reason: String },

    /// An `option` has a `value` that cannot be used.
    #[error("cannot use {option} `{}`: {}{}", Name(value), Name(reason), Nearest(nearest))]
    #[non_exhaustive]
    Option { option: &'static str, value: String, reason: String, nearest: Option<String> },

    /// The state of the process rules the call out: it is exiting, or `fork` has left it without a
    /// thread whose work the call needs.
    #[error("{}", Name(reason))]
    #[non_exhaustive]
    Unavailable { reason: String },
}

impl Error {
    pub(crate) fn format(module: &str, reason: impl Into<String>) -> Self {
        Self::Format { module: module.to_owned(), reason: reason.into() }
    }

    pub(crate) fn link(module: &str, reason: impl Into<String>) -> Self {
        Self::Link { module: module.to_owned(), reason: reason.into() }
    }

    pub(crate) fn option(option: &'static str, value: &str, reason: impl Into<String>) -> Self {
        Self::Option { option, value: value.to_owned(), reason: reason.into(), nearest: None }
    }
}

/// The candidate that is the fewest edits from `name`.
pub(crate) fn nearest<T: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    // The distance takes quadratic time.
    let clip = |text: &str| text.chars().take(64).collect::<String>().to_lowercase();
    let name = clip(name);
    candidates.into_iter().min_by_key(|candidate| strsim::osa_distance(&name, &clip(candidate.as_ref())))
}

/// LLVM's code generator speaks of its own workings, not of the cause.
fn advice(reason: &str) -> &'static str {
    let no_instruction = ["Cannot select", "Do not know how to", "unsupported library call", "no libcall"];
    if no_instruction.iter().any(|start| reason.starts_with(start)) {
        "\n  help: an intrinsic or a type there needs a feature that the function's CPU lacks, or another target"
    } else {
        ""
    }
}

/// Control characters, line separators, and the marks that reorder text.
fn is_unsafe_to_print(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A user's text, kept to one line.
struct Name<'a>(&'a str);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            if is_unsafe_to_print(c) { write!(f, "{}", c.escape_default()) } else { f.write_char(c) }
        })
    }
}

/// LLVM's text. It may quote the user's, so later lines are indented, and there is an end to it.
struct Lines<'a>(&'a str);

impl Display for Lines<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const MOST_LINES: usize = 12;
        const WIDEST: usize = 1000;
        let mut lines = self.0.lines().filter(|line| !line.trim().is_empty());
        for (index, line) in lines.by_ref().take(MOST_LINES).enumerate() {
            let (shown, rest) = line.split_at(line.floor_char_boundary(WIDEST));
            let indent = if index == 0 { "" } else { "\n  " };
            write!(
                f,
                "{indent}{}{}",
                Name(&shown.replace('\t', " ")),
                if rest.is_empty() { "" } else { "..." }
            )?;
        }
        lines.next().map_or(Ok(()), |_| f.write_str("\n  ..."))
    }
}

struct List<'a>(&'a [String]);

impl Display for List<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(index, name)| write!(f, "{}`{}`", if index == 0 { "" } else { ", " }, Name(name)))
    }
}

struct In<'a>(&'a Option<String>);

impl Display for In<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.as_ref().map_or(Ok(()), |function| write!(f, ", in function `{}`", Name(function)))
    }
}

struct Nearest<'a>(&'a Option<String>);

impl Display for Nearest<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.as_ref().map_or(Ok(()), |name| write!(f, "\n  help: did you mean `{}`?", Name(name)))
    }
}

/// The part of a line around a column, with a caret below the column.
struct Caret<'a>(&'a str, u32);

impl Display for Caret<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const REACH: usize = 100;
        let column = (self.1 as usize).saturating_sub(1);
        let skipped = column.saturating_sub(REACH);
        let blanked = |c| if is_unsafe_to_print(c) { ' ' } else { c };
        let shown: String = self.0.chars().skip(skipped).take(2 * REACH).map(blanked).collect();
        write!(f, "  {shown}\n  {:1$}^", "", column - skipped)
    }
}
