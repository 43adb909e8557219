//! Finds where a module will not behave as the same code would in an executable.

use std::fmt;

use super::LoadedModule;
use super::members::PROFILE_RUNTIME;
use crate::base::message::Name;
use crate::base::platform::Os;
use crate::compile::Interface;
use crate::prepare::lto::TYPE_CHECKS;
use crate::sys;

/// A way in which a module differs from an executable, from
/// [`JitModule::warnings`](crate::JitModule::warnings). Its text names the cause and the way round.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    cause: String,
    help: &'static str,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  help: {}", Name(&self.cause), self.help)
    }
}

impl Warning {
    pub(super) fn executable_stack(input: &str) -> Self {
        Self {
            cause: format!(
                "{input} asks for an executable stack and does not get one, so a call through a pointer to a \
                 nested function will crash"
            ),
            help: "compile it with -ftrampoline-impl=heap, which GCC has since version 14",
        }
    }

    /// For an input that acts on the results of type tests, which all pass.
    pub(super) fn unenforced_type_checks(input: &str, interface: &Interface) -> Option<Self> {
        interface.imports.iter().any(|import| *import.name == *TYPE_CHECKS).then(|| Self {
            cause: format!("{input} checks control-flow integrity, but a JIT never has the whole program, so every check passes"),
            help: "link it ahead of time to enforce the checks, or compile it without -fsanitize=cfi",
        })
    }
}

pub(super) fn is_allocator(name: &[u8]) -> bool {
    const NAMES: &str = "malloc free calloc realloc reallocarray aligned_alloc memalign posix_memalign valloc pvalloc \
        malloc_usable_size";
    NAMES.split(' ').any(|known| known.as_bytes() == name)
}

/// Whether a name is one of the forms of the global `operator new` or `operator delete` that a program may
/// replace. The placement forms are inline functions.
pub(super) fn is_allocation_operator(name: &[u8]) -> bool {
    let is_placement = |rest: &[u8]| matches!(rest, b"Pv" | b"S_");
    let starts = [&b"_Znwm"[..], b"_Znam", b"_ZdlPv", b"_ZdaPv"];
    starts.iter().any(|start| name.strip_prefix(*start).is_some_and(|rest| !is_placement(rest)))
}

/// The variables that glibc lets a program define.
fn is_c_librarys_variable(name: &[u8]) -> bool {
    const NAMES: &str = "opterr optind optopt optarg error_print_progname error_one_per_line argp_program_version \
        argp_program_version_hook argp_program_bug_address argp_err_exit_status obstack_alloc_failed_handler \
        re_syntax_options";
    NAMES.split(' ').any(|known| known.as_bytes() == name)
}

impl LoadedModule {
    pub fn warnings(&self) -> Vec<Warning> {
        let (mut warnings, module, os) = (self.noted.to_vec(), &self.name, sys::HOST.os);
        let mut warn = |cause, help| warnings.push(Warning { cause, help });
        let defined = |test: fn(&[u8]) -> bool| {
            self.visible_names().find(|name| test(name)).map(String::from_utf8_lossy)
        };

        // Only ELF lets an executable replace any library's function. Mach-O does so for C++'s operators.
        if let (Some(name), Os::Linux) = (defined(is_allocator), os) {
            warn(
                format!(
                    "{module} defines `{name}`, but libraries keep the process's allocator, so memory from one \
                     cannot be freed by the other"
                ),
                "build the allocator as a shared library, and name it in LD_PRELOAD",
            );
        }
        if let (Some(_), Os::Linux | Os::Mac) = (defined(is_allocation_operator), os) {
            warn(
                format!(
                    "{module} replaces `operator new` or `operator delete`, but the C++ library keeps its own, and \
                     both allocate for types such as `std::string`"
                ),
                "make the replacements interchangeable with malloc and free, or preload them as a shared library",
            );
        }
        if let (Some(name), Os::Linux, None) =
            (defined(is_c_librarys_variable), os, &self.engine.libraries.program)
        {
            warn(
                format!("{module} defines `{name}`, but the C library keeps using its own"),
                "declare the variable `extern`, and assign to it",
            );
        }
        let has_counters =
            [&b"__llvm_prf_names"[..], b"__DATA,__llvm_prf_names"].map(|name| self.section(name));
        if has_counters.iter().any(Option::is_some) && self.export(PROFILE_RUNTIME).is_none() {
            warn(
                format!(
                    "{module} has profile counters and no profile runtime, so no profile will be written"
                ),
                "add clang's libclang_rt.profile archive to its inputs",
            );
        }

        for (path, library) in self.engine.namespace.libraries().into_iter().filter(|_| os == Os::Linux) {
            let (path, differs) = (path.display(), |name| library.find(name) != sys::find_in_process(name));
            if library.find_own(c"malloc").is_some() && differs(c"malloc") {
                warn(
                    format!(
                        "{path} defines `malloc`, but other libraries keep the process's allocator, so memory from \
                         one cannot be freed by the other"
                    ),
                    "name it in LD_PRELOAD instead of loading it",
                );
            }
            if library.find(c"_ZNSt3__14coutE").is_some() && differs(c"__cxa_throw") {
                warn(
                    format!(
                        "{path} brings in libc++, but exceptions are thrown by the libstdc++ that the process has \
                         already, and `std::exception_ptr` does not work between the two"
                    ),
                    "name libc++abi.so.1 and libc++.so.1 in LD_PRELOAD instead of loading them",
                );
            }
        }
        warnings
    }
}
