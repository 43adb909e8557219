//! macOS 11 and later, on Apple silicon and Intel.

mod cpu;
mod libunwind;
mod memory;
mod process;
mod soft_float;
mod thread_local;
mod unwind;

use std::ffi::CStr;

pub(super) use libc::__error as errno_location;

pub(crate) use cpu::{aarch64_features, ifunc_arguments};
pub(crate) use memory::Reservation;
pub(crate) use process::{environment, on_quick_exit, on_thread_exit};
pub(crate) use thread_local::ThreadLocalSymbol;
pub(crate) use unwind::{Registration, UnwindTables};

pub(crate) use super::unix::child::{ChildChannel, HostWatch, connect_to_host, exit_at_once, start_child};
pub(crate) use super::unix::keys;
pub(crate) use super::unix::library::Library;
pub(crate) use super::unix::mapping::page_size;
pub(crate) use super::unix::process::{
    SavedErrno, address_space_is_limited, after_thread_destructors, on_exit, on_fork,
};

/// `name` has no leading underscore. For a thread-local, gives what [`ThreadLocalSymbol`] takes.
pub(crate) fn find_in_process(name: &CStr) -> Option<usize> {
    soft_float::find(name.to_bytes()).or_else(|| super::unix::library::find_in_process(name))
}
