//! The messages between a host and its compile process.
//!
//! The child starts with [`greeting`], as plain text. The host then sends one [`Setup`], and any number
//! of [`Request`]s, each of which gets one [`Reply`]. A message is a 64-bit length and a postcard.
//! Both ends are the same version of orcjit, so the format may change freely.

use std::io::{self, Read, Write};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::error::Error;
use crate::base::remedy::Remedy;
use crate::compile::{Artifact, Assumption, Options, Outlined, Output};
use crate::ffi;
use crate::ffi::excerpt::Role;
use crate::target::cpu::CpuChoice;

/// The argument with which the program is started.
pub(crate) const ARGUMENT: &str = "compile-process";

/// Names the versions that decide what code is generated, as a cache key does.
pub(super) fn greeting() -> String {
    let [major, minor, patch] = ffi::llvm_version();
    format!("orcjit {} with LLVM {major}.{minor}.{patch}\n", env!("CARGO_PKG_VERSION"))
}

/// What one compile may take.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub time: Option<Duration>,
    /// Bytes of the child's resident memory.
    pub memory: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Setup {
    pub triple: String,
    pub cpu: CpuChoice,
    pub limits: Limits,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Ir<'a, O> {
    #[serde(with = "serde_bytes")]
    pub bytes: &'a [u8],
    /// Whether this is bitcode that the host wrote from a valid module.
    pub is_copy: bool,
    /// Whether the user vouches for that module.
    pub is_unchecked: bool,
    /// A JIT only ever adds runtime libraries. These are the ones that this child has not been sent.
    pub new_libraries: Vec<O>,
    /// How many of all the libraries, oldest first, the module may inline.
    pub libraries: usize,
    pub refuted: Vec<Assumption>,
}

/// `O` is a reference to an outline when this is sent, and an outline when it is received.
#[derive(Serialize, Deserialize)]
pub(super) enum Task<'a, O> {
    Whole(#[serde(borrow)] Ir<'a, O>, Output),
    Outline(#[serde(borrow)] Ir<'a, O>),
    /// The outline is only sent if it is not that of the last part.
    Part(Option<O>, Vec<(usize, Role)>, Output),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Request<'a, O> {
    pub name: &'a str,
    pub options: Options,
    #[serde(borrow)]
    pub task: Task<'a, O>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Product {
    Code(Box<Artifact>),
    Outline(Box<Option<Outlined>>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reply {
    pub result: Result<Product, Refusal>,
    /// The child's state can no longer be trusted, or it is about to exit.
    pub is_last: bool,
}

/// The errors that a job can end in, without the module's name.
#[derive(Serialize, Deserialize)]
pub(super) enum Refusal {
    Format { reason: String, remedy: Option<Remedy> },
    Parse { line: u32, column: u32, message: String, source_line: String, remedy: Option<Remedy> },
    Invalid { function: Option<String>, reason: String },
    WrongTarget { found: String, expected: String },
    Compile { function: Option<String>, reason: String },
}

impl Refusal {
    pub fn because(reason: String) -> Self {
        Self::Compile { function: None, reason }
    }

    pub fn out_of_time(limit: Duration) -> Self {
        Self::because(format!("it took longer than the time limit of {limit:?}"))
    }

    pub fn into_error(self, module: &str) -> Error {
        let module = module.to_owned();
        match self {
            Self::Format { reason, remedy } => Error::Format { module, reason, remedy },
            Self::Parse { line, column, message, source_line, remedy } => {
                Error::Parse { module, line, column, message, source_line, remedy }
            }
            Self::Invalid { function, reason } => Error::Invalid { module, function, reason },
            Self::WrongTarget { found, expected } => Error::WrongTarget { module, found, expected },
            Self::Compile { function, reason } => Error::Compile { module, function, reason },
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Format { reason, remedy, .. } => Self::Format { reason, remedy },
            Error::Parse { line, column, message, source_line, remedy, .. } => {
                Self::Parse { line, column, message, source_line, remedy }
            }
            Error::Invalid { function, reason, .. } => Self::Invalid { function, reason },
            Error::WrongTarget { found, expected, .. } => Self::WrongTarget { found, expected },
            Error::Compile { function, reason, .. } => Self::Compile { function, reason },
            other => Self::because(other.to_string()),
        }
    }
}

const LENGTH: usize = size_of::<u64>();

pub(super) fn send(channel: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut bytes = postcard::to_extend(message, vec![0; LENGTH]).map_err(io::Error::other)?;
    let length = (bytes.len() - LENGTH) as u64;
    bytes[..LENGTH].copy_from_slice(&length.to_le_bytes());
    channel.write_all(&bytes)
}

/// The message may borrow from `buffer`.
pub(super) fn receive<'a, T: Deserialize<'a>>(
    channel: &mut impl Read,
    buffer: &'a mut Vec<u8>,
) -> io::Result<T> {
    let mut length = [0; LENGTH];
    channel.read_exact(&mut length)?;
    buffer.clear();
    // The buffer grows as bytes arrive, so a damaged child cannot make the host allocate its length.
    let length = u64::from_le_bytes(length);
    if (channel.take(length).read_to_end(buffer)? as u64) < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    postcard::from_bytes(buffer).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}
