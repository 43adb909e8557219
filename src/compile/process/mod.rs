//! Runs jobs in child processes, so that a crash of LLVM, or a compile that takes too much, ends only
//! the child. This file is the host's side.

mod child;
mod protocol;

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::{self, Path, PathBuf};
use std::process::{self, Child, Command};
use std::time::{Duration, Instant};

pub(crate) use self::child::serve;
pub(crate) use self::protocol::{ARGUMENT, Limits};
use self::protocol::{Ir, Product, Refusal, Reply, Request, Setup, Task};
use super::{Artifact, Inlining, Job, JobInput, Outline, Outlined, Output};
use crate::base::error::{Error, Result};
use crate::read::{Source, limits};
use crate::sys::sync::{self, Lock};
use crate::sys::{self, ChildChannel};
use crate::target::Target;

/// How long a child may take to start. It only runs out for a program that is not a compile process.
const PATIENCE_AT_START: Duration = Duration::from_secs(20);
/// A child enforces the time limit itself. The host gives up on one that is stopped this much later.
const PATIENCE_PAST_LIMIT: Duration = Duration::from_millis(750);

struct CompileProcess {
    child: Child,
    channel: BufReader<ChildChannel>,
    /// The process that started it. A forked child inherits the connection, and must leave it alone.
    host: u32,
    /// The digest of the outline that it has been sent last.
    outline: Option<[u8; 32]>,
    /// How many runtime libraries it has been sent.
    libraries: usize,
}

impl CompileProcess {
    fn is_running(&mut self) -> bool {
        self.host == process::id() && matches!(self.child.try_wait(), Ok(None))
    }

    /// The IR of a job that is about to be sent to this process.
    fn ir<'a>(
        &mut self,
        name: &str,
        source: Source<'a>,
        inlining: Inlining<'a>,
    ) -> Result<Ir<'a, &'a Outline>> {
        let (bytes, is_copy) = match source {
            Source::Bytes(bytes) => {
                let too_large = |reason| Error::format(name, format!("is too large: {reason}"));
                limits::INPUT.check(bytes.len() as u64).map_err(too_large)?;
                (bytes, false)
            }
            Source::Copy(bytes) | Source::UncheckedCopy(bytes) => (bytes, true),
            Source::Module(_) | Source::Unchecked(_) => {
                unreachable!("the dispatcher writes the user's module as bitcode first")
            }
        };
        let Inlining { libraries, refuted } = inlining;
        let new_libraries: Vec<_> =
            libraries.iter().skip(self.libraries).map(|library| &*library.outline).collect();
        self.libraries += new_libraries.len();
        let is_unchecked = source.is_unchecked();
        Ok(Ir {
            bytes,
            is_copy,
            is_unchecked,
            new_libraries,
            libraries: libraries.len(),
            refuted: refuted.to_vec(),
        })
    }

    /// Ends a process whose connection has failed, and says what became of it.
    fn describe_end(mut self) -> String {
        // The connection closes a moment before the exit status is there.
        let start = Instant::now();
        sync::wait_until(|| !self.is_running() || start.elapsed() > Duration::from_secs(2));
        match self.child.try_wait() {
            Ok(Some(status)) => format!("ended with {status}"),
            Ok(None) => "stopped answering".into(),
            // The host ignores `SIGCHLD`, or has collected the status itself.
            Err(_) => "ended".into(),
        }
    }
}

impl Drop for CompileProcess {
    fn drop(&mut self) {
        if self.is_running() && self.child.kill().is_ok() {
            let _ = self.child.wait();
        }
    }
}

/// The compile processes of one JIT. There are as many as there have ever been jobs at once.
pub(crate) struct ProcessPool {
    program: PathBuf,
    setup: Setup,
    idle: Lock<Vec<CompileProcess>>,
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}

impl ProcessPool {
    /// Starts the first child, so that a wrong program is refused at once.
    pub fn new(program: &Path, limits: Limits, target: &Target) -> Result<Self> {
        // A bare name is searched for. Any other must outlast a change of the working directory.
        let is_bare = program.parent().is_none_or(|folder| folder.as_os_str().is_empty());
        let program = path::absolute(program).ok().filter(|_| !is_bare).unwrap_or_else(|| program.to_owned());
        let setup = Setup { triple: target.triple().to_owned(), cpu: target.choice.clone(), limits };
        let pool = Self { program, setup, idle: Lock::default() };
        let first = pool.start()?;
        pool.idle.lock().push(first);
        Ok(pool)
    }

    fn start(&self) -> Result<CompileProcess> {
        let refuse =
            |reason: String| Error::option("compile process", &self.program.to_string_lossy(), reason);
        sync::assert_nothing_held();
        let (child, channel) = sys::start_child(Command::new(&self.program).arg(ARGUMENT))
            .map_err(|error| refuse(error.to_string()))?;
        let mut process = CompileProcess {
            child,
            channel: BufReader::new(channel),
            host: process::id(),
            outline: None,
            libraries: 0,
        };
        let (expected, mut greeting) = (protocol::greeting(), Vec::new());
        process.channel.get_mut().set_timeout(Some(PATIENCE_AT_START));
        let outcome = process.channel.by_ref().take(200).read_until(b'\n', &mut greeting);
        if greeting != expected.as_bytes() {
            let found = match outcome {
                Ok(1..) => format!("it is {}", String::from_utf8_lossy(&greeting).trim_end()),
                Err(error) if is_timeout(&error) => "it does not answer".into(),
                _ => format!("it {} before it named its version", process.describe_end()),
            };
            return Err(refuse(format!("{found}, and must be {}", expected.trim_end())));
        }
        protocol::send(process.channel.get_mut(), &self.setup).map_err(|error| refuse(error.to_string()))?;
        let limit = self.setup.limits.time;
        process.channel.get_mut().set_timeout(limit.map(|limit| limit.saturating_add(PATIENCE_PAST_LIMIT)));
        Ok(process)
    }

    fn take(&self) -> Result<CompileProcess> {
        loop {
            let Some(mut process) = ({ self.idle.lock().pop() }) else { return self.start() };
            if process.is_running() {
                return Ok(process);
            }
        }
    }

    fn run(&self, mut process: CompileProcess, request: &Request<'_, &Outline>) -> Result<Product> {
        let mut buffer = Vec::new();
        let reply = protocol::send(process.channel.get_mut(), request)
            .and_then(|()| protocol::receive::<Reply>(&mut process.channel, &mut buffer));
        let result = match (reply, self.setup.limits.time) {
            (Ok(Reply { result, is_last: true }), _) => result,
            (Ok(Reply { result, .. }), _) => {
                self.idle.lock().push(process);
                result
            }
            (Err(error), Some(limit)) if is_timeout(&error) => Err(Refusal::out_of_time(limit)),
            (Err(_), _) => {
                Err(Refusal::because(format!("the compile process crashed: it {}", process.describe_end())))
            }
        };
        result.map_err(|refusal| refusal.into_error(request.name))
    }

    pub(super) fn compile(&self, Job { name, input, options }: Job<'_>, output: Output) -> Result<Artifact> {
        let mut process = self.take()?;
        let task = match input {
            JobInput::Whole(source, inlining) => Task::Whole(process.ir(name, source, inlining)?, output),
            JobInput::Part(part) => {
                let is_new = process.outline.replace(part.outline.digest) != Some(part.outline.digest);
                Task::Part(is_new.then_some(part.outline), part.members.to_vec(), output)
            }
        };
        match self.run(process, &Request { name, options: options.clone(), task })? {
            Product::Code(artifact) => Ok(*artifact),
            Product::Outline(_) => Err(wrong_reply(name)),
        }
    }

    pub(super) fn outline(&self, Job { name, input, options }: Job<'_>) -> Result<Option<Outlined>> {
        let JobInput::Whole(source, inlining) = input else { return Ok(None) };
        let mut process = self.take()?;
        let task = Task::Outline(process.ir(name, source, inlining)?);
        match self.run(process, &Request { name, options: options.clone(), task })? {
            Product::Outline(outline) => Ok(*outline),
            Product::Code(_) => Err(wrong_reply(name)),
        }
    }
}

fn wrong_reply(name: &str) -> Error {
    Refusal::because("the compile process answered another question".into()).into_error(name)
}
