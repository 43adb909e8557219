//! Complex division gives what it does in a program that was built ahead of time.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use orcjit::Jit;

use crate::support::{self, clang, stdout};

/// Compiles `source` with clang, and links it in `folder` with the driver that links these tests.
pub fn link_natively(folder: &Path, flags: &[&str], source: &str, link_flags: &[&str]) -> PathBuf {
    let (object, output) = (folder.join("native.o"), folder.join("native"));
    fs::write(&object, clang(&[flags, &["-c", "-fPIC"]].concat(), source)).unwrap();
    let variable = format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_LINKER", env::consts::ARCH.to_uppercase());
    let mut linker = Command::new(env::var_os(variable).unwrap_or_else(|| "cc".into()));
    stdout(linker.arg(object).args(link_flags).arg("-o").arg(&output).output().unwrap());
    output
}

/// Divides all pairs of numbers whose parts are from the ends of each type's range.
const SOURCE: &str = r#"
    int printf(const char *, ...);
    int sprintf(char *, const char *, ...);
    #define DIVIDE(T, P) { \
        volatile T v[] = {__##P##_MAX__, __##P##_MAX__ / -1.5, 3, __##P##_MIN__ * 1.25, __##P##_DENORM_MIN__ * 5, 0}; \
        for (int n = 0; n < 6 * 6 * 6 * 6; n++) { \
            T _Complex q = __builtin_complex(v[n % 6], v[n / 6 % 6]) / __builtin_complex(v[n / 36 % 6], v[n / 216]); \
            end += sprintf(end, #T " %d: %La %La\n", n, (long double)__real__ q, (long double)__imag__ q); \
        } }
    const char *quotients(void) {
        static char text[1 << 20];
        char *end = text;
        DIVIDE(float, FLT) DIVIDE(double, DBL) DIVIDE(long double, LDBL)
        return text;
    }
    int main(void) { printf("%s", quotients()); }"#;

#[test]
fn quotients_of_extreme_values_are_those_of_a_native_build() {
    let folder = tempfile::tempdir().unwrap();
    let native =
        stdout(support::command(link_natively(folder.path(), &["-xc"], SOURCE, &[])).output().unwrap());
    let module = Jit::new().unwrap().add_ir("m", clang(&["-xc", "-c", "-emit-llvm"], SOURCE)).unwrap();
    let quotients =
        module.function::<unsafe extern "C" fn() -> *const std::ffi::c_char>("quotients").unwrap();
    // SAFETY: the function returns a C string in its module.
    let ours = unsafe { std::ffi::CStr::from_ptr(quotients.call()) }.to_str().unwrap();
    assert_eq!([ours.lines().count(), native.lines().count()], [3 * 6usize.pow(4); 2]);
    ours.lines().zip(native.lines()).for_each(|(ours, native)| assert_eq!(ours, native));
}
