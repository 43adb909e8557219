//! Tells when the threads that `exit` waits for are themselves waiting for `exit`.
//!
//! The C runtime holds one lock while it runs exit handlers, and `atexit` takes the same. LLVM calls that when
//! it first uses a function-local static, so a compile can stop there for good. Windows does not say what a
//! thread waits for, but it does say that a thread no longer runs.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::{CloseHandle, FILETIME};
use windows_sys::Win32::System::Threading::{
    GetCurrentThreadId, GetThreadTimes, OpenThread, THREAD_QUERY_INFORMATION,
};

/// Far longer than a thread that can run goes without a turn.
const PATIENCE: Duration = Duration::from_secs(1);

struct Watched {
    threads: Vec<u32>,
    /// Their time on a CPU, and when that last changed.
    progress: Option<(u64, Instant)>,
}

fn watched() -> MutexGuard<'static, Watched> {
    static WATCHED: Mutex<Watched> = Mutex::new(Watched { threads: Vec::new(), progress: None });
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn this_thread() -> u32 {
    // SAFETY: it has no preconditions.
    unsafe { GetCurrentThreadId() }
}

fn cpu_time(thread: u32) -> u64 {
    let [mut created, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the pointers are to locals. With a null handle, both later calls only fail.
    unsafe {
        let handle = OpenThread(THREAD_QUERY_INFORMATION, 0, thread);
        GetThreadTimes(handle, &mut created, &mut ended, &mut kernel, &mut user);
        CloseHandle(handle);
    }
    [kernel, user]
        .map(|time| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime))
        .iter()
        .sum()
}

/// The thread that makes one is watched until it drops it.
pub(crate) struct StallWatch(u32);

impl StallWatch {
    pub fn new() -> Self {
        watched().threads.push(this_thread());
        Self(this_thread())
    }

    /// Whether no other watched thread has run for a while. It is meant to be asked again and again.
    pub fn others_have_stalled() -> bool {
        let mut watched = watched();
        let others = watched.threads.iter().filter(|&&thread| thread != this_thread());
        let time = others.map(|&thread| cpu_time(thread)).sum();
        let (_, since) = watched.progress.filter(|&(last, _)| last == time).unwrap_or((time, Instant::now()));
        watched.progress = Some((time, since));
        since.elapsed() > PATIENCE
    }
}

impl Drop for StallWatch {
    fn drop(&mut self) {
        let threads = &mut watched().threads;
        if let Some(position) = threads.iter().position(|&thread| thread == self.0) {
            threads.swap_remove(position);
        }
    }
}
