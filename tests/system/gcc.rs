//! ELF objects as GCC makes them.

#[path = "../objects/mod.rs"]
mod objects;

use std::fs;
use std::process::Command;

use orcjit::{Input, Jit};

use self::objects::{call_on_thread, check_c, check_cpp};
use crate::Test;
use crate::needs::Need;
use crate::support::modules::{call, refused};
use crate::support::{stdout, with_input};

const ARM: bool = cfg!(target_arch = "aarch64");
const GCC: &str = if ARM { "aarch64-linux-gnu-gcc" } else { "gcc" };
const GXX: &str = if ARM { "aarch64-linux-gnu-g++" } else { "g++" };

pub const TESTS: &[Test] = &[
    test!(each_thread_has_its_own_variables_in_every_model, Need::Program(GCC)),
    test!(objects_of_cpp_are_made_and_destroyed_once_for_each_thread, Need::Program(GXX)),
    test!(the_largest_common_thread_local_wins, Need::Program(GCC)),
    test!(an_object_for_lto_links_only_if_it_has_code, Need::Program(GCC)),
];

const OTHER_DIALECT: &str = if ARM { "-mtls-dialect=trad" } else { "-mtls-dialect=gnu2" };
const FLAGS: [&[&str]; 6] = [
    &["-O0", "-g"],
    &["-O2", "-g"],
    &["-O2", "-fno-plt", "-fdata-sections", "-ffunction-sections"],
    &["-O2", "-ftls-model=initial-exec"],
    &["-O0", OTHER_DIALECT],
    &["-O2", OTHER_DIALECT],
];

fn gcc(flags: &[&str], source: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let object = folder.path().join("object.o");
    stdout(with_input(Command::new(GCC).args(flags).arg("-o").arg(&object).arg("-"), source));
    fs::read(object).unwrap()
}

fn each_thread_has_its_own_variables_in_every_model() {
    FLAGS.iter().for_each(|flags| check_c(&gcc, flags));
}

fn objects_of_cpp_are_made_and_destroyed_once_for_each_thread() {
    FLAGS.iter().for_each(|flags| check_cpp(&gcc, flags));
}

fn the_largest_common_thread_local_wins() {
    let user = |size: usize| {
        let source = format!(
            "__asm__(\".tls_common cells, {size} * 8, 8\");  extern __thread long cells[];  __thread long after{size};
             long bump{size}(void) {{ return ++cells[0] + 10 * ++cells[{size} - 1] + 100 * after{size}++; }}"
        );
        gcc(&["-xc", "-O1", "-fPIC", "-c"], &source)
    };
    let objects = [user(2), user(3)];
    let module = Jit::new().unwrap().add_all(objects.iter().map(|it| Input::object("user", it))).unwrap();
    assert_eq!(
        [call(&module, "bump2"), call(&module, "bump3"), call_on_thread(&module, "bump3")],
        [11, 12, 11]
    );
}

fn an_object_for_lto_links_only_if_it_has_code() {
    let (jit, source) = (Jit::new().unwrap(), "long f(void) { return 5; }");
    refused(&jit, gcc(&["-xc", "-O2", "-fPIC", "-c", "-flto"], source), &["GCC's IR", "-ffat-lto-objects"]);
    let fat = gcc(&["-xc", "-O2", "-g", "-fPIC", "-c", "-flto", "-ffat-lto-objects"], source);
    assert_eq!(call(&jit.add_object("fat", fat).unwrap(), "f"), 5);
}
