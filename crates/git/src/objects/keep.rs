//! Second names for the person's object files, so that `git gc` cannot take a job's commit away.
//! Git never changes these files, and a job gets them read-only.

use super::shown::Shown;
use pinion_fs::{FOLDER, Name, is_gone, names};
use rustix::fd::{AsFd, OwnedFd};
use rustix::fs::{AtFlags, Mode, linkat, mkdirat, open, openat};
use rustix::io::Errno;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Git takes a pack to be there once its `.idx` is, so that comes last.
const PACK_FILES: [&str; 5] = [".pack", ".promisor", ".mtimes", ".rev", ".idx"];
/// A folder that changed more recently may change again without a new time.
const SETTLED: Duration = Duration::from_secs(2);
const TRIES: usize = 5;

/// Where in `kept` the objects of the folder `source` are.
pub fn kept_folder(kept: &Path, source: &Path) -> PathBuf {
    kept.join(&pinion_fs::sha256(source.as_os_str().as_bytes())[..16])
}

/// Links what is new in the `shown` folders into `kept`. Says whether all of it could be linked,
/// which it cannot from another disk or another owner.
pub fn keep_objects(kept: &Path, shown: &[Shown]) -> bool {
    let pairs = shown.iter().map(|it| (&it.source, kept_folder(kept, &it.source)));
    let failures = pairs.filter(|(source, to)| to.is_dir() && keep(source, to).is_err());
    failures.count() == 0
}

fn keep(source: &Path, to: &Path) -> io::Result<()> {
    let (source, to) = (open(source, FOLDER, Mode::empty())?, open(to, FOLDER, Mode::empty())?);
    let mut outcome = Ok(());
    for _ in 0..TRIES {
        outcome = link_all(&source, &to);
        // What vanished has moved into a pack, which the next round finds.
        if !outcome.as_ref().is_err_and(is_gone) {
            break;
        }
    }
    outcome
}

fn link_all(source: &OwnedFd, to: &OwnedFd) -> io::Result<()> {
    let is_hex = |name: &[u8]| name.iter().all(u8::is_ascii_hexdigit);
    let folders = names(source)?.into_iter().filter(|name| name.kind.is_dir());
    let (packs, loose): (Vec<Name>, Vec<Name>) = folders.partition(|name| name.bytes == b"pack");
    // Loose objects first, since git packs them before it removes them.
    for folder in loose.iter().filter(|name| name.bytes.len() == 2 && is_hex(&name.bytes)) {
        link_folder(source, to, &folder.bytes, |name| is_hex(name).then_some(0))?;
    }
    let rank = |name: &[u8]| {
        let is_draft = name.starts_with(b".") || name.starts_with(b"tmp_");
        PACK_FILES.iter().position(|end| !is_draft && name.ends_with(end.as_bytes()))
    };
    packs.iter().try_for_each(|folder| link_folder(source, to, &folder.bytes, rank))
}

/// Links the files that have a `rank`, the lowest first. A finished folder takes its source's time.
fn link_folder(
    source: impl AsFd,
    to: impl AsFd,
    name: &[u8],
    rank: impl Fn(&[u8]) -> Option<usize>,
) -> io::Result<()> {
    let source = File::from(openat(source, name, FOLDER, Mode::empty())?);
    let made = |result| if result == Err(Errno::EXIST) { Ok(()) } else { result };
    made(mkdirat(&to, name, 0o755.into()))?;
    let to = File::from(openat(to, name, FOLDER, Mode::empty())?);
    let changed = source.metadata()?.modified()?;
    let is_settled = changed.elapsed().is_ok_and(|age| age > SETTLED);
    if is_settled && to.metadata()?.modified()? == changed {
        return Ok(());
    }
    let files = names(&source)?.into_iter().filter(|file| file.kind.is_file());
    let mut files: Vec<_> = files.filter_map(|it| Some((rank(&it.bytes)?, it.bytes))).collect();
    files.sort_unstable();
    for (_, file) in &files {
        made(linkat(&source, &file[..], &to, &file[..], AtFlags::empty()))?;
    }
    if is_settled { to.set_modified(changed) } else { Ok(()) }
}
