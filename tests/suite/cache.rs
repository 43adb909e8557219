//! Objects on disk.

use std::fs;
use std::path::{Path, PathBuf};

use orcjit::inkwell::OptimizationLevel;
use orcjit::{Error, Jit, JitBuilder};

use crate::{call, constant};

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn value(builder: JitBuilder, folder: &Path, value: i64) -> i64 {
    call(&builder.cache_dir(folder).build().unwrap().add_ir("m", constant("f", value)).unwrap(), "f")
}

/// Rewrites the only entry, as `docs/cache.md` describes it, to return `to` in place of `from`.
/// So a result of `to` proves a hit.
fn forge(folder: &Path, from: i64, to: i64) {
    let object =
        |value| Jit::new().unwrap().compiler().object(orcjit::Input::ir("m", &constant("f", value))).unwrap();
    let ([entry], from, to) = (<[_; 1]>::try_from(entries(folder)).unwrap(), object(from), object(to));
    let mut bytes = fs::read(&entry).unwrap();
    assert_eq!(bytes[84..84 + from.len()], from);
    bytes[84..84 + from.len()].copy_from_slice(&to);
    let checksum = blake3::hash(&bytes[76..]);
    bytes[44..76].copy_from_slice(checksum.as_bytes());
    fs::write(entry, bytes).unwrap();
}

#[test]
fn a_hit_comes_from_the_file_and_still_checks_signatures() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(value(Jit::builder(), folder.path(), 1), 1);
    forge(folder.path(), 1, 2);
    let module = Jit::builder()
        .cache_dir(folder.path())
        .build()
        .unwrap()
        .add_ir("another name", constant("f", 1))
        .unwrap();
    assert_eq!(call(&module, "f"), 2);
    assert!(matches!(module.function::<unsafe extern "C" fn() -> f64>("f"), Err(Error::Signature { .. })));
}

#[test]
fn nothing_that_shapes_code_shares_an_entry() {
    let folder = tempfile::tempdir().unwrap();
    let (cpu, feature) =
        if cfg!(target_arch = "x86_64") { ("x86-64", "+slow-lea") } else { ("generic", "+strict-align") };
    let builders = [
        Jit::builder(),
        Jit::builder().cpu(cpu),
        Jit::builder().cpu(cpu).features(feature),
        Jit::builder().opt_level(OptimizationLevel::Less),
        Jit::builder().passes(""),
        Jit::builder().passes("instcombine"),
        Jit::builder().debug_info(true),
        Jit::builder().lazy(true),
    ];
    for _ in 0..2 {
        for builder in &builders {
            assert_eq!([1, 2].map(|number| value(builder.clone(), folder.path(), number)), [1, 2]);
        }
        assert_eq!(entries(folder.path()).len(), 2 * builders.len());
    }
}

#[test]
fn a_damaged_or_foreign_entry_is_a_miss_and_is_repaired() {
    let folders = [0, 1].map(|number| {
        let folder = tempfile::tempdir().unwrap();
        value(Jit::builder(), folder.path(), number);
        folder
    });
    let [entry, other] = folders.each_ref().map(|folder| entries(folder.path()).remove(0));
    let whole = fs::read(&entry).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [&whole[..whole.len() - 1], &flipped, b"", &fs::read(other).unwrap()] {
        fs::write(&entry, damaged).unwrap();
        assert_eq!(value(Jit::builder(), folders[0].path(), 0), 0);
        assert_eq!(fs::read(&entry).unwrap(), whole);
    }
}

#[test]
fn a_folder_that_cannot_be_used_only_loses_the_caching() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(value(Jit::builder(), &file.path().join("below a file"), 3), 3);

    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("cleared");
    let jit = Jit::builder().cache_dir(&folder).build().unwrap();
    fs::remove_dir(&folder).unwrap();
    assert_eq!((call(&jit.add_ir("m", constant("f", 4)).unwrap(), "f"), entries(&folder).len()), (4, 1));
}

#[test]
fn the_size_is_bounded_and_only_our_files_are_evicted() {
    const LIMIT: u64 = 40 << 10;
    let folder = tempfile::tempdir().unwrap();
    let theirs = ["notes.orcjit", &"a".repeat(64)].map(|name| folder.path().join(name));
    let killed = folder.path().join(format!("{}.{}.orcjit", "a".repeat(64), "b".repeat(16)));
    for path in theirs.iter().chain([&killed]) {
        fs::File::create(path)
            .unwrap()
            .set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1 << 30))
            .unwrap();
    }
    let jit = Jit::builder().cache_dir(folder.path()).cache_size(LIMIT).build().unwrap();
    for number in 0..30 {
        drop(jit.add_ir("m", constant("f", number)).unwrap());
        assert!((1..=LIMIT as usize / 4096).contains(&(entries(folder.path()).len() - theirs.len())));
    }
    assert!(theirs.iter().all(|path| path.exists()) && !killed.exists());
}

#[test]
fn writers_can_share_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    let write =
        || (0..10).for_each(|number| assert_eq!(value(Jit::builder(), folder.path(), number), number));
    std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(write))));
    assert_eq!(entries(folder.path()).len(), 10);
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn mode(path: &Path) -> u32 {
        path.metadata().unwrap().permissions().mode() & 0o777
    }

    #[test]
    fn entries_are_private_and_others_are_not_trusted() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("cache");
        value(Jit::builder(), &folder, 1);
        assert_eq!((mode(&folder), mode(&entries(&folder)[0])), (0o700, 0o600));
        forge(&folder, 1, 2);
        fs::set_permissions(&entries(&folder)[0], fs::Permissions::from_mode(0o666)).unwrap();
        assert_eq!(value(Jit::builder(), &folder, 1), 1);

        let public = tempfile::tempdir().unwrap();
        fs::set_permissions(public.path(), fs::Permissions::from_mode(0o1777)).unwrap();
        value(Jit::builder(), public.path(), 1);
        assert!(
            matches!(&entries(public.path())[..], [own] if mode(own) == 0o700 && entries(own).len() == 1)
        );
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn assembly_that_reads_a_file_is_never_stale() {
        let folder = tempfile::tempdir().unwrap();
        let (jit, file) = (
            Jit::builder().cache_dir(folder.path().join("cache")).build().unwrap(),
            folder.path().join("value"),
        );
        let ir = format!(
            r#"module asm ".data; .globl value; value: .incbin \22{}\22; .text"
               @value = external global i64
               define i64 @f() {{ %r = load i64, ptr @value, align 1  ret i64 %r }}"#,
            file.display()
        );
        for number in [1i64, 2] {
            fs::write(&file, number.to_le_bytes()).unwrap();
            assert_eq!(call(&jit.add_ir("m", &ir).unwrap(), "f"), number);
        }
    }

    #[test]
    fn a_limit_on_file_size_only_loses_the_caching() {
        crate::support::passes_in_child("orcjit", || {
            let folder = tempfile::tempdir().unwrap();
            crate::support::restrict(libc::RLIMIT_FSIZE, 100);
            assert_eq!((value(Jit::builder(), folder.path(), 1), entries(folder.path()).len()), (1, 0));
        });
    }

    #[test]
    fn a_writer_that_is_killed_leaves_a_usable_cache() {
        const VARIABLE: &str = "ORCJIT_TEST_CACHE";
        // Large, so that the kill is likely to come during a write.
        let ir = |number| constant("f", number) + "@ballast = constant [4000000 x i8] zeroinitializer";
        let fill = |folder: &Path, count| {
            let jit = Jit::builder().cache_dir(folder).build().unwrap();
            (0..count)
                .for_each(|number| assert_eq!(call(&jit.add_ir("m", ir(number)).unwrap(), "f"), number));
        };
        if let Some(folder) = std::env::var_os(VARIABLE) {
            return fill(folder.as_ref(), 20);
        }
        let folder = tempfile::tempdir().unwrap();
        let mut writer = crate::support::command(std::env::current_exe().unwrap());
        writer
            .arg("a_writer_that_is_killed")
            .env(VARIABLE, folder.path())
            .stdout(std::process::Stdio::null());
        let mut writer = writer.spawn().unwrap();
        while entries(folder.path()).len() < 3 {
            assert!(writer.try_wait().unwrap().is_none() || entries(folder.path()).len() >= 3);
            std::thread::yield_now();
        }
        writer.kill().unwrap();
        writer.wait().unwrap();
        fill(folder.path(), 4);
    }
}
