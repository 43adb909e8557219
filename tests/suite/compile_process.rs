//! Compiling in a child process.

use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use orcjit::inkwell::context::Context;
use orcjit::{Error, Input, Jit, JitBuilder};

use crate::support::modules::huge_function;
use crate::support::{self, fails_in_child, orcjit, peers, scaled, text, with_input};
use crate::{call, constant, forward, message};

/// The command, in a form that this process can start.
fn program() -> PathBuf {
    let command = orcjit();
    #[cfg(unix)]
    if support::is_emulated() {
        static WRAPPER: std::sync::OnceLock<PathBuf> = std::sync::OnceLock::new();
        let write = || {
            let path =
                Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("emulated-{}", std::process::id()));
            script(&path, &format!("exec {command:?} \"$@\""));
            path
        };
        return WRAPPER.get_or_init(write).clone();
    }
    Path::new(command.get_program()).into()
}

/// Another process writes it: one that this forks meanwhile would keep it open, and so unrunnable.
#[cfg(unix)]
fn script(path: &Path, body: &str) {
    let mut write = std::process::Command::new("sh");
    support::stdout(with_input(
        write.args(["-c", r#"cat >"$0" && chmod +x "$0""#]).arg(path),
        format!("#!/bin/sh\n{body}\n"),
    ));
}

pub fn apart() -> JitBuilder {
    Jit::builder().compile_process(program())
}

#[test]
fn every_kind_of_input_gives_the_same_code_as_in_the_host() {
    let (ours, theirs) = (Jit::new().unwrap(), apart().build().unwrap());
    let (context, ir) = (
        Context::create(),
        constant("g", 7) + &forward("f", "h").replace("declare i64 @h()", &constant("h", 3)),
    );
    let module = peers::parse(&context, &ir);
    let bitcode = module.write_bitcode_to_memory();
    let inputs = || [Input::ir("m", &ir), Input::ir("m", bitcode.as_slice()), Input::module(&module)];
    for (first, second) in inputs().into_iter().zip(inputs()) {
        assert_eq!(ours.compiler().assembly(first).unwrap(), theirs.compiler().assembly(second).unwrap());
    }
    for jit in [theirs, apart().lazy(true).build().unwrap()] {
        let modules = inputs().map(|input| jit.add_all([input]).unwrap());
        for (name, expected) in [("f", 3), ("g", 7)] {
            assert_eq!(modules.each_ref().map(|module| call(module, name)), [expected; 3]);
        }
        assert!(matches!(modules[0].function::<unsafe extern "C" fn()>("f"), Err(Error::Signature { .. })));
    }
}

#[test]
fn errors_read_the_same_as_in_the_host() {
    let (ours, theirs) = (Jit::new().unwrap(), apart().build().unwrap());
    let handwritten = [
        "",
        "define i32 @f( {",
        "define i32 @f() { ret i32 %x\n%x = add i32 1, 1 }",
        "MZ",
        "target triple = \"mips\"",
    ];
    let files = support::fixtures("input/bad/refuse", "ll")
        .into_iter()
        .map(|path| std::fs::read_to_string(path).unwrap());
    for ir in handwritten.map(String::from).into_iter().chain(files.take(scaled(30))) {
        let [expected, found] = [&ours, &theirs]
            .map(|jit| jit.compiler().object(Input::ir("m", &ir)).map_err(|error| format!("{error:?}")));
        // The numbers of LLVM's nodes are addresses.
        let start = |error: String| error.split("0x").next().unwrap().to_owned();
        assert_eq!(expected.map_err(start), found.map_err(start));
    }
}

#[test]
fn a_crash_is_an_error_and_the_next_compile_gets_a_new_child() {
    // The pass aborts on any function, so a module with none compiles.
    const CRASH: &str = "function(trigger-crash-function)";
    let jit = apart().passes(CRASH).build().unwrap();
    for _ in 0..2 {
        let error = jit.add_ir("m", constant("f", 1)).unwrap_err();
        assert!(matches!(error, Error::Compile { .. }), "{error}");
        assert!(
            error.to_string().contains(if cfg!(unix) { "crashed: it ended with signal" } else { "crashed" }),
            "{error}"
        );
        jit.add_ir("data", "@g = global i8 1").unwrap().address("g").unwrap();
    }
    fails_in_child("in the host", &["SIGABRT", "SIGILL", "SIGTRAP", "exit code"], || {
        drop(Jit::builder().passes(CRASH).build().unwrap().add_ir("m", constant("f", 1)))
    });
}

#[test]
fn limits_end_a_compile_and_leave_the_jit_usable() {
    let ir = huge_function();
    let timed = apart().time_limit(Duration::from_secs(if support::is_emulated() { 10 } else { 2 }));
    let jit = timed.build().unwrap();
    assert!(message(jit.add_ir("huge", &ir)).contains("longer than the time limit"));
    assert_eq!(call(&jit.add_ir("m", constant("f", 1)).unwrap(), "f"), 1);

    let jit = apart().memory_limit(1 << 20).build().unwrap();
    assert!(message(jit.add_ir("huge", &ir)).contains("more than the memory limit of 1 MiB"));

    let refusal = message(Jit::builder().time_limit(Duration::from_secs(1)).build());
    assert!(refusal.contains("only a compile process can be stopped"), "{refusal}");
}

#[test]
fn threads_compile_at_once_and_share_a_cache() {
    let folder = tempfile::tempdir().unwrap();
    let jit = apart().cache_dir(folder.path()).build().unwrap();
    let all = |jit: &Jit, first: i64| {
        (first..first + 5)
            .for_each(|value| assert_eq!(call(&jit.add_ir("m", constant("f", value)).unwrap(), "f"), value))
    };
    thread::scope(|scope| {
        [0, 5, 10].map(|first| (&jit, first)).map(|(jit, first)| scope.spawn(move || all(jit, first))).len()
    });
    // A JIT that compiles for itself finds the same entries.
    all(&Jit::builder().cache_dir(folder.path()).build().unwrap(), 3);
    assert_eq!(folder.path().read_dir().unwrap().count(), 15);
}

#[test]
fn seeded_corruptions_all_end_in_success_or_an_error() {
    let count = std::env::var("ORCJIT_CORRUPTIONS").map_or(scaled(100), |count| count.parse().unwrap());
    let jit = apart().time_limit(Duration::from_secs(20)).memory_limit(2 << 30).build().unwrap();
    let (context, mut random) = (Context::create(), fastrand::Rng::with_seed(13));
    let ir = std::fs::read_to_string(support::fixture("corpus/neutral_llvmlite_typed.ll")).unwrap();
    let bitcode = peers::parse(&context, &ir).write_bitcode_to_memory();
    let (mut added, mut crashed) = (0, 0);
    for round in 0..count {
        let mut bytes = if round % 2 == 0 { bitcode.as_slice() } else { ir.as_bytes() }.to_vec();
        let at = random.usize(..bytes.len());
        bytes[at] ^= 1 << random.u8(..8);
        match jit.add_ir("corrupt", bytes) {
            Ok(_) => added += 1,
            Err(error) => crashed += usize::from(error.to_string().contains("crashed")),
        }
    }
    println!("of {count}: {added} added, {crashed} crashed the child");
    assert!(added < count);
    assert_eq!(call(&jit.add_ir("m", constant("f", 1)).unwrap(), "f"), 1);
}

#[test]
fn the_command_is_its_own_compile_process() {
    if support::is_emulated() {
        // The kernel cannot start the command by itself, and the error must say so.
        let output = with_input(orcjit().args(["check", "--compile-process", "-"]), constant("f", 1));
        return assert!(
            output.status.success() || text(&output.stderr).contains("cannot use compile process")
        );
    }
    let main = "define i32 @main() { ret i32 7 }";
    assert_eq!(with_input(orcjit().args(["run", "--compile-process", "-"]), main).status.code(), Some(7));
    let output = with_input(orcjit().args(["check", "--time-limit", "0.2", "-"]), huge_function());
    assert!(
        output.status.code() == Some(1) && text(&output.stderr).contains("time limit of 200ms"),
        "{output:?}"
    );
}

#[test]
fn a_program_that_is_not_there_is_refused() {
    let error = Jit::builder().compile_process("no/such/program").build().unwrap_err();
    assert!(matches!(error, Error::Option { option: "compile process", .. }), "{error}");
}

#[cfg(unix)]
mod unix {
    use std::fs;

    use super::*;
    use crate::support::fork::forked;
    use crate::support::{in_child, passes_in_child};

    /// A program that writes its process ID to the file `pid`, and becomes a compile process.
    fn reporting_program(folder: &Path) -> PathBuf {
        let path = folder.join("reporting");
        script(&path, &format!("echo $$ >{:?}\nexec {:?} \"$@\"", folder.join("pid"), program()));
        path
    }

    fn last_child(folder: &Path) -> i32 {
        fs::read_to_string(folder.join("pid")).unwrap().trim().parse().unwrap()
    }

    fn wait_for_end(pid: i32) {
        let state =
            || std::process::Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output();
        let is_running = || match fs::read_to_string(format!("/proc/{pid}/stat")) {
            Ok(stat) => !stat.contains(") Z "),
            Err(_) if cfg!(target_os = "linux") => false,
            Err(_) => text(&state().unwrap().stdout).trim().starts_with(|state| state != 'Z'),
        };
        let has_ended =
            (0..1200).any(|_| !is_running() || (thread::sleep(Duration::from_millis(50)), false).1);
        assert!(has_ended, "the compile process is still running");
    }

    #[test]
    fn another_version_or_program_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        for (body, expected) in [
            (
                "echo 'orcjit 0.0.1 with LLVM 3.4.0' >&0; read x",
                "it is orcjit 0.0.1 with LLVM 3.4.0, and must be orcjit",
            ),
            ("exit 2", "ended with exit status: 2 before it named its version"),
        ] {
            script(&folder.path().join("other"), body);
            let refusal = message(Jit::builder().compile_process(folder.path().join("other")).build());
            assert!(refusal.contains(expected), "{refusal}");
        }
    }

    #[test]
    fn one_child_is_kept_replaced_if_it_is_killed_and_ends_with_the_jit() {
        let folder = tempfile::tempdir().unwrap();
        let jit = Jit::builder().compile_process(reporting_program(folder.path())).build().unwrap();
        let (first, add) = (last_child(folder.path()), || drop(jit.add_ir("m", constant("f", 1)).unwrap()));
        add();
        jit.add_ir("m", "not IR").unwrap_err();
        add();
        assert_eq!(last_child(folder.path()), first);
        // SAFETY: the process is our child, which has not been waited for.
        unsafe { libc::kill(first, libc::SIGKILL) };
        wait_for_end(first);
        // Its other thread may take a moment longer to end.
        jit.add_ir("m", constant("f", 1)).map_or_else(|_| add(), drop);
        let second = last_child(folder.path());
        assert_ne!(second, first);
        drop(jit);
        wait_for_end(second);
    }

    #[test]
    fn a_forked_host_gets_a_child_of_its_own() {
        passes_in_child("orcjit", || {
            let folder = tempfile::tempdir().unwrap();
            let mut jit =
                Some(Jit::builder().compile_process(reporting_program(folder.path())).build().unwrap());
            let works = |jit: &Jit| call(&jit.add_ir("m", constant("f", 1)).unwrap(), "f") == 1;
            let first = last_child(folder.path());
            assert!(forked(|| works(&jit.take().unwrap())));
            let second = last_child(folder.path());
            assert!(second != first && works(&jit.unwrap()));
            assert_eq!(last_child(folder.path()), second, "the parent's child did not survive");
        });
    }

    #[test]
    fn a_child_in_the_middle_of_a_compile_does_not_outlive_its_host() {
        let output = in_child("killed", || {
            let folder = tempfile::tempdir().unwrap();
            let jit = Jit::builder().compile_process(reporting_program(folder.path())).build().unwrap();
            eprintln!("{}", last_child(folder.path()));
            let ir = huge_function();
            drop(folder);
            // SAFETY: the signal only ends this process, which is the test's own.
            unsafe { libc::alarm(2) };
            drop(jit.add_ir("huge", ir));
        });
        if let Some(output) = output {
            assert_eq!(std::os::unix::process::ExitStatusExt::signal(&output.status), Some(libc::SIGALRM));
            wait_for_end(text(&output.stderr).lines().find_map(|line| line.parse().ok()).unwrap());
        }
    }
}

#[test]
fn both_tiers_and_shards_are_compiled_there() {
    use crate::support::modules::{call_until_swapped, reporter, spread_out};

    let module = apart().tiered(true).build().unwrap().add_ir("m", reporter("f")).unwrap();
    call_until_swapped(&module, "f");
    let large = spread_out(&format!("\n{}{}", constant("f", 1), constant("g", 2)));
    let module = apart().threads(2).build().unwrap().add_ir("m", large).unwrap();
    assert_eq!([call(&module, "f"), call(&module, "g")], [1, 2]);
}
