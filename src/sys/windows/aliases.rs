//! Names that a program gets from Microsoft's headers and import libraries, and no DLL exports.

use std::ffi::{CStr, CString};

use super::library::{find_in_c_runtime, find_in_process};

/// POSIX's names for what the C runtime exports with an underscore.
const UNDERSCORED: &str = "access cabs chdir chmod chsize close creat dup dup2 ecvt eof execl execle execlp \
    execv execve execvp fcloseall fcvt fdopen filelength fileno flushall gcvt getch getche getcwd getpid \
    getw hypotf isatty itoa j0 j1 jn kbhit lfind locking lsearch lseek ltoa memccpy memicmp mkdir mktemp \
    open putch putenv putw read rmdir setmode sopen spawnl spawnlp spawnv spawnvp strdup stricmp \
    strlwr strnicmp strrev strupr swab tell tempnam tzset ultoa umask unlink wcsdup wcsicmp wcslwr \
    wcsnicmp wcsrev wcsupr write y0 y1 yn";

/// The functions that the C runtime exports in a version for each width of `time_t`.
const TIMED: &str = "ctime difftime gmtime localtime mktime time";

pub(super) fn find(name: &CStr) -> Option<usize> {
    let name = name.to_str().ok()?;
    let is_among = |names: &str| names.split(' ').any(|known| known == name);
    let real = match name {
        "__std_init_once_begin_initialize" | "__std_init_once_begin_initialize_clr" => {
            return find_in_process(c"InitOnceBeginInitialize");
        }
        "__std_init_once_complete" | "__std_init_once_complete_clr" => {
            return find_in_process(c"InitOnceComplete");
        }
        "__std_init_once_link_alternate_names_and_abort" => "abort".into(),
        "_setjmp" | "_setjmpex" => format!("__intrinsic{name}"),
        // LLVM's optimiser writes this into IR that was made for another OS.
        "bcmp" => "memcmp".into(),
        _ if is_among(UNDERSCORED) => format!("_{name}"),
        _ if is_among(TIMED) => format!("_{name}64"),
        _ => return None,
    };
    find_in_c_runtime(&CString::new(real).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_alias_names_a_function_of_the_runtime() {
        for name in UNDERSCORED.split(' ').chain(TIMED.split(' ')) {
            assert!(find(&CString::new(name).unwrap()).is_some(), "{name}");
        }
        // `_setjmp` takes an argument more.
        assert_eq!(find(c"setjmp"), None);
    }
}
