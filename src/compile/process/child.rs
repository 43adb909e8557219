//! The compile process's side: it runs the host's jobs, one at a time, until the host goes.

use std::io::{self, BufReader, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::protocol::{self, Ir, Limits, Product, Refusal, Reply, Request, Setup, Task};
use crate::base::error::{Error, Result};
use crate::compile::worker::WorkerPool;
use crate::compile::{InlineLibrary, Inlining, Job, JobInput, Outline, Part};
use crate::ffi;
use crate::read::{self, Source};
use crate::sys::{self, HostWatch};
use crate::target::Target;

/// What the compiling thread shares with the watchdog. A compile process never forks, so a plain mutex
/// will do for it.
struct Shared {
    replies: Box<dyn Write + Send>,
    /// When the job that is under way began.
    job_start: Option<Instant>,
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

fn exceeded(limits: Limits, job_start: Instant) -> Option<Refusal> {
    let resident = || memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem as u64);
    let over_memory = |limit: u64| {
        Refusal::because(format!("it took more than the memory limit of {} MiB", limit.div_ceil(1 << 20)))
    };
    let over_time = limits.time.filter(|&limit| job_start.elapsed() > limit).map(Refusal::out_of_time);
    over_time.or_else(|| limits.memory.filter(|&limit| resident() > limit).map(over_memory))
}

/// Ends the process when a job goes over a limit or the host has gone, since LLVM cannot be interrupted.
fn watchdog(shared: &Mutex<Shared>, limits: Limits, host: &HostWatch) -> ! {
    let has_limits = limits.time.is_some() || limits.memory.is_some();
    while !host.is_gone() {
        thread::sleep(Duration::from_millis(if has_limits { 20 } else { 200 }));
        let mut shared = lock(shared);
        if let Some(refusal) = shared.job_start.and_then(|start| exceeded(limits, start)) {
            let _ = protocol::send(&mut shared.replies, &Reply { result: Err(refusal), is_last: true });
            sys::exit_at_once();
        }
    }
    sys::exit_at_once()
}

struct Server {
    target: Target,
    workers: WorkerPool,
    /// The outline of the last part that was compiled.
    outline: Option<Outline>,
    libraries: Vec<Arc<InlineLibrary>>,
}

impl Ir<'_, Outline> {
    fn input<'a>(&'a mut self, libraries: &'a mut Vec<Arc<InlineLibrary>>) -> JobInput<'a> {
        libraries
            .extend(self.new_libraries.drain(..).map(|outline| Arc::new(InlineLibrary::new(outline.into()))));
        let source = match (self.is_copy, self.is_unchecked) {
            (true, true) => Source::UncheckedCopy(self.bytes),
            (true, false) => Source::Copy(self.bytes),
            (false, _) => Source::Bytes(self.bytes),
        };
        JobInput::Whole(source, Inlining { libraries: &libraries[..self.libraries], refuted: &self.refuted })
    }
}

impl Server {
    fn run(&mut self, Request { name, options, task }: Request<'_, Outline>) -> Result<Product> {
        let Self { target, workers, outline, libraries } = self;
        let compile = |input: JobInput<'_>, output| {
            workers.compile(target, Job { name, input, options: &options }, output).map(Box::new)
        };
        match task {
            Task::Whole(mut ir, output) => compile(ir.input(libraries), output).map(Product::Code),
            Task::Outline(mut ir) => workers
                .outline(target, Job { name, input: ir.input(libraries), options: &options })
                .map(|outline| Product::Outline(Box::new(outline))),
            Task::Part(sent, members, output) => {
                *outline = sent.or(outline.take());
                let outline = outline.as_ref().ok_or_else(|| Error::format(name, "was never sent"))?;
                compile(JobInput::Part(Part::new(name, outline, &members)?), output).map(Product::Code)
            }
        }
    }

    fn answer(&mut self, request: Request<'_, Outline>) -> Reply {
        let reads_bitcode =
            matches!(&request.task, Task::Whole(ir, _) | Task::Outline(ir) if read::is_bitcode(ir.bytes));
        let result = self.run(request);
        // Corrupted bitcode can damage the heap without a crash, and a fatal error leaks a worker.
        let is_last = result.is_err() && (reads_bitcode || self.workers.is_empty());
        Reply { result: result.map_err(Refusal::from), is_last }
    }
}

/// Serves the host that started this process. It returns only if that fails to set it up.
pub(crate) fn serve() -> io::Result<std::convert::Infallible> {
    let (requests, mut replies, host) = sys::connect_to_host()?;
    replies.write_all(protocol::greeting().as_bytes())?;
    let (mut requests, mut buffer) = (BufReader::new(requests), Vec::new());
    let Setup { triple, cpu, limits } = protocol::receive(&mut requests, &mut buffer)?;
    let target = Target::with_cpu(&triple, cpu).map_err(io::Error::other)?;
    ffi::fatal::contain_failed_new();

    let shared = Arc::new(Mutex::new(Shared { replies: Box::new(replies), job_start: None }));
    let watched = Arc::clone(&shared);
    thread::Builder::new().spawn(move || watchdog(&watched, limits, &host))?;
    let mut server = Server { target, workers: WorkerPool::default(), outline: None, libraries: Vec::new() };
    while let Ok(request) = protocol::receive(&mut requests, &mut buffer) {
        lock(&shared).job_start = Some(Instant::now());
        let reply = server.answer(request);
        let mut shared = lock(&shared);
        shared.job_start = None;
        if protocol::send(&mut shared.replies, &reply).is_err() || reply.is_last {
            break;
        }
    }
    sys::exit_at_once()
}
