//! What this process takes of the machine, as Linux reports it.

use std::fs;

pub fn maps() -> String {
    fs::read_to_string("/proc/self/maps").unwrap()
}

pub fn mappings() -> usize {
    maps().lines().count()
}

/// A size from `/proc/self/status`, such as `VmSize`, in bytes.
pub fn status(field: &str) -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
}

/// Leaves out the pages of files, which LLVM's code keeps faulting in.
pub fn resident() -> usize {
    status("RssAnon")
}
