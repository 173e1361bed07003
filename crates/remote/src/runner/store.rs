//! File content by digest, kept between jobs so that a second one uploads only what changed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

pub struct Store {
    dir: PathBuf,
    max_bytes: u64,
    /// An estimate, which `trim` corrects.
    bytes: AtomicU64,
}

impl Store {
    pub fn open(dir: PathBuf, max_bytes: u64) -> io::Result<Self> {
        fs::create_dir_all(&dir)?;
        Ok(Self { dir, max_bytes, bytes: AtomicU64::new(max_bytes.saturating_add(1)) })
    }

    /// Gives a job its own name for the content, which no trimming takes away.
    pub fn lend(&self, digest: &str, size: u64, to: &Path) -> bool {
        let path = self.dir.join(digest);
        let whole = File::open(&path).is_ok_and(|file| {
            file.metadata().is_ok_and(|it| it.len() == size)
                && file.set_modified(SystemTime::now()).is_ok()
        });
        if !whole {
            // A crash can leave a file short.
            let _ = fs::remove_file(&path);
        }
        whole && fs::hard_link(path, to).is_ok()
    }

    /// `from` has been checked against `digest`.
    pub fn keep(&self, digest: &str, size: u64, from: &Path) {
        if size < self.max_bytes && fs::hard_link(from, self.dir.join(digest)).is_ok() {
            self.bytes.fetch_add(size.max(4096), Ordering::Relaxed);
        }
    }

    /// Removes what was used longest ago, until the rest fits.
    pub fn trim(&self) {
        if self.bytes.load(Ordering::Relaxed) <= self.max_bytes {
            return;
        }
        let entries = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let mut all: Vec<_> = (entries.filter_map(|it| Some((it.metadata().ok()?, it.path()))))
            .map(|(found, path)| (found.modified().ok(), found.len().max(4096), path))
            .collect();
        all.sort_unstable();
        let mut bytes: u64 = all.iter().map(|it| it.1).sum();
        for (_, size, path) in all {
            if bytes > self.max_bytes && fs::remove_file(path).is_ok() {
                bytes -= size;
            }
        }
        self.bytes.store(bytes, Ordering::Relaxed);
    }
}
