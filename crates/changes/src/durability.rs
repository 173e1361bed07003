//! Making a stopped job survive a power cut, and knowing when a running one may not have.
//!
//! Nothing that a job writes is synced while it runs. For that time its folder has the link
//! `unsynced`, which names the boot and the mount. A link is stored with its inode, so it reaches
//! the disk before any later change does, and costs no sync. If it names another boot or mount,
//! whatever changed after it was made may have lost its content.

use crate::collect::is_removal;
use crate::node::Stamp;
use crate::stored::{self, List};
use pinion_error::{Context, Error};
use pinion_fs::{MAX_SYNCED_SINGLY, sync_each};
use pinion_gate::ProjectPath;
use pinion_view::{Source, Workspace, this_mount};
use rustix::fs::{CWD, FileType, Stat};
use rustix::time::ClockId;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const MARKER: &str = "unsynced";
/// The paths that a power cut may have damaged.
pub(crate) const SUSPECT: List = List { file: "suspect.json", marker: "has-suspect" };

/// Seconds and nanoseconds, by the clock that stamps files.
type Time = (i64, i64);

#[derive(Serialize, Deserialize)]
struct Listed(#[serde(with = "stored::path")] ProjectPath);

struct Marker {
    since: Time,
    /// Whether the kernel that held the unsynced data has lost it, for all we know.
    is_stale: bool,
}

impl Marker {
    fn read(job_dir: &Path) -> Result<Option<Self>, Error> {
        let link = job_dir.join(MARKER);
        let stat =
            pinion_fs::status(CWD, &link).context(format_args!("read {}", link.display()))?;
        let Some(stat) = stat else { return Ok(None) };
        let is_stale = match link.read_link() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            target => target.ok() != Some(this_mount(job_dir).into()),
        };
        // If the clock was set back, times say nothing about what came later.
        let (now, made) = (rustix::time::clock_gettime(ClockId::Realtime).tv_sec, modified(&stat));
        Ok(Some(Self { since: if now < made.0 { (0, 0) } else { made }, is_stale }))
    }
}

#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between architectures")]
fn changed(stat: &Stat) -> Time {
    (stat.st_ctime as i64, stat.st_ctime_nsec as i64)
}

fn modified(stat: &Stat) -> Time {
    let (seconds, nanoseconds) = Stamp::of(stat).mtime;
    (seconds, nanoseconds.into())
}

/// Whether the job was running at a power cut or crash, and [`sync_job`] has not dealt with it.
pub fn lost_unsynced_data(job_dir: &Path) -> Result<bool, Error> {
    Ok(Marker::read(job_dir)?.is_some_and(|marker| marker.is_stale))
}

/// To be called under the job's lock, before anything writes to its view.
pub fn mark_unsynced(job_dir: &Path) -> Result<(), Error> {
    match std::os::unix::fs::symlink(this_mount(job_dir), job_dir.join(MARKER)) {
        // The supervisor was killed, and what it left is still to be synced.
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        made => made.context("start the job"),
    }
}

/// For a job that has stopped and keeps no view.
pub fn unmark(job_dir: &Path) -> Result<(), Error> {
    match fs::remove_file(job_dir.join(MARKER)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.context("end the job"),
    }
}

/// Makes all that the job wrote survive a power cut. Its processes must have ended.
/// If it wrote nothing since it was marked, nothing is synced.
pub fn sync_job(workspace: &Workspace) -> Result<(), Error> {
    let job_dir = workspace.job_dir();
    let Some(Marker { since, is_stale }) = Marker::read(job_dir)? else { return Ok(()) };
    if is_stale {
        workspace.distrust_followed()?;
        let paths: Vec<_> = suspect_paths(workspace)?.into_iter().map(Listed).collect();
        SUSPECT.write(job_dir, &paths)?;
    }
    let written = written_since(workspace, since).context("read the job's changes")?;
    if written.is_empty() && !is_stale {
        return unmark(job_dir);
    }
    // An entry that its owner may not open can be synced only with all the rest.
    if written.len() > MAX_SYNCED_SINGLY || sync_each(&written).is_err() {
        File::open(job_dir)
            .and_then(|dir| Ok(rustix::fs::syncfs(dir)?))
            .context("save the job's changes")?;
    }
    workspace.sync().map_err(crate::Error::from)?;
    // Git stops at settings that hold zeros. The job may have put anything in their place.
    let settings = pinion_git::HOME_FILES.iter().map(|name| job_dir.join("home").join(name));
    let settings = settings.filter(|it| it.symlink_metadata().is_ok_and(|it| it.is_file()));
    let _ = sync_each(&settings.collect::<Vec<_>>());
    sync_records(job_dir)?;
    unmark(job_dir)?;
    pinion_fs::sync_folder(job_dir).context("save the job")
}

/// Syncs the job's own files, such as its plan and log, and the folders that lead to them.
pub fn sync_records(job_dir: &Path) -> Result<(), Error> {
    let sync = || {
        let names = pinion_fs::names(File::open(job_dir)?)?;
        let files = names.iter().filter(|name| name.kind.is_file());
        let files = files.map(|name| job_dir.join(std::ffi::OsStr::from_bytes(&name.bytes)));
        // The job, the project's jobs, all jobs, and the state folder.
        let folders = job_dir.ancestors().take(4).filter(|folder| File::open(folder).is_ok());
        sync_each(&files.chain(folders.map(PathBuf::from)).collect::<Vec<_>>())
    };
    sync().context("save the job")
}

/// The files and folders of the job's layers that changed, up to one more than are synced singly.
fn written_since(workspace: &Workspace, since: Time) -> io::Result<Vec<PathBuf>> {
    let mut written = Vec::new();
    for tree in workspace.trees() {
        let (Source::Overlay { upper: layer, .. } | Source::Copy { tree: layer }) = tree.source;
        // Mounting a layer may change its top's status, but not its list of names.
        let renamed = |top: Stat| modified(&top) >= since;
        written.extend(pinion_fs::status(CWD, &layer)?.is_some_and(renamed).then(|| layer.clone()));
        pinion_fs::walk_paths(&layer, |path, stat| {
            let kind = FileType::from_raw_mode(stat.st_mode);
            let has_room = written.len() <= MAX_SYNCED_SINGLY;
            if has_room && changed(stat) >= since && (kind.is_file() || kind.is_dir()) {
                written.push(layer.join(path));
            }
            Ok(has_room)
        })?;
    }
    Ok(written)
}

/// The paths that a power cut may have damaged, at any time in the job's life.
pub(crate) fn suspect_paths(workspace: &Workspace) -> Result<BTreeSet<ProjectPath>, Error> {
    let job_dir = workspace.job_dir();
    let listed: Vec<Listed> = SUSPECT.load(job_dir)?;
    let mut paths: BTreeSet<_> = listed.into_iter().map(|Listed(path)| path).collect();
    let Some(Marker { since, is_stale: true }) = Marker::read(job_dir)? else { return Ok(paths) };
    let mut written = Vec::new();
    let walked = pinion_fs::walk_paths(&workspace.content_root(), |path, stat| {
        let path = ProjectPath::new(path.as_os_str().as_bytes()).filter(|path| !path.in_git());
        let enter = path.is_some();
        written.extend(path.filter(|_| changed(stat) >= since && !pinion_fs::is_folder(stat)));
        Ok(enter)
    });
    walked.context("read the job's changes")?;
    if written.is_empty() {
        return Ok(paths);
    }
    paths.extend(written);
    // A deletion may be half of a move whose other half was lost.
    let touched = workspace.touched().map_err(crate::Error::from)?;
    paths.extend(touched.into_iter().filter(|it| is_removal(&it.what)).map(|it| it.path));
    Ok(paths)
}
