//! How an [`Error`] reads. Names come from the input, so they are escaped before they reach a terminal.

use std::fmt::{self, Display, Formatter, Write};

use super::error::Error;
use super::hint::{Cause, Hint};
use super::remedy::Caller;

impl Display for Error {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.message_for(Caller::Rust).fmt(f)
    }
}

impl Error {
    /// The message, with help that names the means which `caller` has.
    #[doc(hidden)]
    pub fn message_for(&self, caller: Caller) -> impl Display {
        fmt::from_fn(move |f| {
            self.write_problem(f)?;
            if let Self::MissingSymbols { hints, .. } | Self::NotFound { hints, .. } = self {
                for Hint(cause) in hints {
                    f.write_str("\n  help: ")?;
                    self.write_cause(f, cause, caller)?;
                }
            }
            self.remedy().map_or(Ok(()), |remedy| write!(f, "\n  help: {}", remedy.text(caller)))
        })
    }

    fn write_cause(&self, f: &mut Formatter<'_>, cause: &Cause, caller: Caller) -> fmt::Result {
        let is_one_of_many = matches!(self, Self::MissingSymbols { symbols, .. } if symbols.len() > 1);
        let subject = |symbol| if is_one_of_many { format!("`{}`", Name(symbol)) } else { "it".into() };
        match cause {
            Cause::Misspelt { symbol, nearest } if is_one_of_many => {
                write!(f, "did you mean `{}` for `{}`?", Name(nearest), Name(symbol))
            }
            Cause::Misspelt { nearest, .. } => write!(f, "did you mean `{}`?", Name(nearest)),
            Cause::Internal { symbol, module } => {
                write!(f, "{} is internal to {}: give it external linkage", subject(symbol), Name(module))
            }
            Cause::Hidden { symbol, module } => {
                write!(f, "{} is hidden in {}: give it default visibility", subject(symbol), Name(module))
            }
            Cause::Isolated { symbol, module } => {
                write!(f, "{} is in {}, but this JIT's modules are isolated", subject(symbol), Name(module))
            }
            Cause::Empty => f.write_str(
                "the module was empty when it was added, and what is built into it later is not seen: \
                 add it once it is complete",
            ),
            Cause::AskedFor { library, failure: Some(failure) } => {
                write!(f, "the input asks for the library `{}`, but: {}", Name(library), Name(failure))
            }
            Cause::AskedFor { library, failure: None } => {
                write!(
                    f,
                    "the input asks for the library `{}`, which is only loaded on request",
                    Name(library)
                )
            }
            Cause::Sanitizer => f.write_str(
                "this needs a sanitizer's runtime: name the compiler's shared one in LD_PRELOAD, or in \
                 DYLD_INSERT_LIBRARIES on macOS",
            ),
            Cause::NotLoaded(library, os) => match (library.file_name(*os), caller.means()) {
                (Some(file), [_, load, _]) => {
                    write!(f, "this needs {}: load {file} with {load}", library.description())
                }
                (None, _) => write!(
                    f,
                    "this needs {}, libmvec, which only Linux has: compile without -fveclib",
                    library.description()
                ),
            },
        }
    }

    fn write_problem(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io { path, source } => write!(f, "cannot read {}: {source}", Name(&path.to_string_lossy())),
            Self::Format { module, reason, .. } => write!(f, "{} {}", Name(module), Lines(reason)),
            Self::Parse { module, line, column, message, source_line, .. } => {
                write!(
                    f,
                    "{}:{line}:{column}: {}\n{}",
                    Name(module),
                    Name(message),
                    Caret(source_line, *column)
                )
            }
            Self::Invalid { module, function, reason } => {
                write!(f, "{} is not valid IR{}: {}", Name(module), In(function), Lines(reason))
            }
            Self::WrongTarget { module, found, expected } => {
                write!(f, "{} is for {}, but the target is {}", Name(module), Name(found), Name(expected))
            }
            Self::Compile { module, function, reason } => {
                write!(
                    f,
                    "cannot compile {}{}: {}{}",
                    Name(module),
                    In(function),
                    Lines(reason),
                    advice(reason)
                )
            }
            Self::MissingSymbols { module, symbols, .. } => {
                write!(f, "{} uses {}, which nothing defines", Name(module), List(symbols))
            }
            Self::Link { module, reason, .. } => write!(f, "cannot link {}: {}", Name(module), Lines(reason)),
            Self::Memory { purpose, source } => write!(f, "cannot get {purpose}: {source}"),
            Self::NotFound { symbol, is_jit_wide: true, .. } => {
                write!(f, "nothing in the JIT, its libraries or the process defines `{}`", Name(symbol))
            }
            Self::NotFound { module, symbol, nearest, hints, .. } => {
                // A known cause is better than a guess.
                let nearest = if hints.is_empty() { nearest } else { &None };
                write!(f, "{} does not export `{}`{}", Name(module), Name(symbol), Nearest(nearest))
            }
            Self::Signature { symbol, defined, requested, called_in: Some(module) } => {
                let [symbol, defined, requested, module] = [symbol, defined, requested, &**module].map(Name);
                write!(f, "`{symbol}` is defined as `{defined}`, but is called as `{requested}` in {module}")
            }
            Self::Signature { symbol, defined, requested, called_in: None } => {
                write!(
                    f,
                    "`{}` is defined as `{}`, but was requested as `{requested}`",
                    Name(symbol),
                    Name(defined)
                )
            }
            Self::MissingFeatures { symbol, features } => {
                write!(f, "`{}` needs {}, which this CPU lacks", Name(symbol), List(features))
            }
            Self::ConstructorsPending { module } => {
                write!(
                    f,
                    "{}, or a module that it links to, has constructors or ifuncs that have not run",
                    Name(module)
                )
            }
            Self::Define { symbol, reason } => write!(f, "cannot define `{}`: {reason}", Name(symbol)),
            Self::Library { path, reason } => {
                write!(f, "cannot load {}: {}", Name(&path.to_string_lossy()), Name(reason))
            }
            Self::Option { option, value, reason, nearest } => {
                write!(f, "cannot use {option} `{}`: {}{}", Name(value), Name(reason), Nearest(nearest))
            }
            Self::Unavailable { reason } => Name(reason).fmt(f),
        }
    }
}

/// Names the likely cause of a failure of instruction selection, where LLVM only describes its own state.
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
pub(crate) struct Name<'a>(pub &'a str);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            if is_unsafe_to_print(c) { write!(f, "{}", c.escape_default()) } else { f.write_char(c) }
        })
    }
}

/// LLVM's text, cut to a readable size. It may quote the user's input, so lines after the first are
/// indented, which keeps them from passing for a message of their own.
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
