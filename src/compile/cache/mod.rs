//! Keeps compiled objects on disk. Whatever goes wrong in reading or writing one counts as a miss.

mod eviction;
mod format;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use blake3::Hasher;

use super::{Artifact, Options};
use crate::ffi;
use crate::sys::files;
use crate::target::Target;

pub(super) type CacheKey = blake3::Hash;

const EXTENSION: &str = "orcjit";
/// How exactly an entry's time of last use is kept, and how long a write may take.
const HOUR: Duration = Duration::from_secs(3600);

pub(crate) struct Cache {
    folder: PathBuf,
    limit: u64,
    /// A hasher that has been fed the versions and the target, which all keys share.
    seeded: Hasher,
    /// Bytes until the folder's size is next checked. It starts anywhere in the interval, so that
    /// many short processes check as often as a long one.
    until_sweep: AtomicU64,
}

fn feed(hasher: &mut Hasher, field: &[u8]) {
    hasher.update(&(field.len() as u64).to_le_bytes()).update(field);
}

fn random() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    // A forked child has its parent's seeds.
    RandomState::new().hash_one(std::process::id())
}

impl Cache {
    /// `None` if there can be no private folder at `path`.
    pub fn open(path: &Path, limit: u64, target: &Target) -> Option<Self> {
        let folder = files::private_folder(&std::path::absolute(path).ok()?)?;
        let versions = format!("{} {} {:?}", format::VERSION, env!("CARGO_PKG_VERSION"), ffi::llvm_version());
        let features = format!("{:?} {:?}", target.choice.enabled, target.choice.lacking);
        let mut seeded = Hasher::new();
        [&versions, target.triple(), target.cpu(), &features]
            .into_iter()
            .for_each(|field| feed(&mut seeded, field.as_bytes()));
        Some(Self {
            folder,
            limit,
            seeded,
            until_sweep: AtomicU64::new(random() % eviction::interval(limit)),
        })
    }

    /// The key of the object that `options` give for the IR that `input` identifies.
    pub(super) fn key(&self, options: &Options, input: &[&[u8]]) -> CacheKey {
        // Naming each field makes it a compile error to add one that the key does not cover.
        let Options {
            level,
            passes,
            debug_info,
            generator,
            company,
            share_weak,
            fp_contract,
            vector_routines,
            stage,
        } = options;
        let mut hasher = self.seeded.clone();
        feed(&mut hasher, format!("{level} {passes:?} {debug_info} {generator:?} {share_weak}").as_bytes());
        feed(&mut hasher, format!("{fp_contract:?} {vector_routines:?} {stage:?} {company:?}").as_bytes());
        input.iter().for_each(|field| feed(&mut hasher, field));
        hasher.finalize()
    }

    fn path(&self, key: &CacheKey) -> PathBuf {
        self.folder.join(format!("{key}.{EXTENSION}"))
    }

    pub(super) fn get(&self, key: &CacheKey) -> Option<Artifact> {
        let path = self.path(key);
        let (mut file, metadata) = files::open(&path, File::options().read(true)).ok()?;
        let mut bytes = vec![0; Some(metadata.len()).filter(|&size| size <= self.limit)? as usize];
        file.read_exact(&mut bytes).ok()?;
        if metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > HOUR)) {
            let _ = files::open(&path, File::options().write(true))
                .and_then(|(file, _)| file.set_modified(SystemTime::now()));
        }
        format::decode(key, &bytes)
    }

    pub(super) fn put(&self, key: &CacheKey, artifact: &Artifact) {
        let bytes = format::encode(key, artifact);
        let size = eviction::on_disk(bytes.len() as u64);
        if size > self.limit || artifact.reads_files {
            return;
        }
        // The checksum stands in for `fsync`: an entry that a power cut tore is a miss.
        let temporary = self.folder.join(format!("{key}.{:016x}.{EXTENSION}", random()));
        let write =
            || files::write_new(&temporary, &bytes).and_then(|()| fs::rename(&temporary, self.path(key)));
        let outcome = write().or_else(|error| match error.kind() {
            // The user may clear the cache by removing its folder.
            io::ErrorKind::NotFound => files::create_folder(&self.folder).and_then(|()| write()),
            _ => Err(error),
        });
        if outcome.is_err() {
            let _ = fs::remove_file(&temporary);
        }
        if self.until_sweep.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(size)).is_err() {
            self.until_sweep.store(eviction::interval(self.limit), Relaxed);
            eviction::sweep(&self.folder, self.limit);
        }
    }
}
