//! Copies a job's view for another job, which shares its base.

use crate::error::Step;
use crate::mirror::{
    copy_attributes, copy_leaf, is_opaque, is_whiteout, make_opaque, new_file, whiteout,
};
use crate::notes::{Event, Notes};
use crate::record::{Record, Stamp, next_tick};
use crate::start::{MASK, stored_name};
use crate::table::Table;
use crate::workspace::{BASELINE, FOLLOWED, MANIFEST, NOTES, Workspace};
use pinion_error::{Context, Error};
use pinion_fs::{FOLDER, Visitor, is_folder, open_file, walk};
use pinion_gate::ProjectPath;
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{self, FileType, Mode, OFlags, Stat};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

impl Workspace {
    /// `to` is the new job's folder, beside this one's. Nothing may write to the view meanwhile.
    pub(crate) fn copy_to(&self, to: &Path) -> Result<(), Error> {
        let notes = self.notes()?;
        let copy_file = |name: &str| {
            let (from, to) = (self.job_dir.join(name), to.join(name));
            from.exists().then(|| std::fs::copy(from, &to)).transpose().context(Step("write", &to))
        };
        self.start.layers(&self.job_dir).try_for_each(|layer| layer.hold(to))?;
        let trees = self.trees();
        let masks = (0..trees.len()).map(|tree| self.job_dir.join(stored_name(tree, MASK)));
        let others = masks.chain([self.job_dir.join(FOLLOWED)]).filter(|it| it.exists());
        for folder in others.chain(trees.iter().skip(1).map(|tree| tree.written().into())) {
            copy_layer(&folder, to)?;
        }
        // What Pinion wrote is told from the job's work by its stamp, and a copy has another.
        let stamps = copy_layer(&self.content_root(), to)?;
        let renewed = |path: &ProjectPath, record: Record| {
            let (old, new) = stamps.get(path)?;
            (record.stamp == *old).then_some(Record { stamp: *new, ..record })
        };
        if let Some(manifest) = &self.manifest {
            let rows = manifest.rows().filter_map(|(path, record)| {
                let path = ProjectPath::new(path)?;
                let record = renewed(&path, record).unwrap_or(record);
                Some((path, record))
            });
            Table::create(&to.join(MANIFEST), &[], &rows.collect())?;
        }
        if copy_file(NOTES)?.is_some() {
            Notes::at(to.join(NOTES)).update(|update| {
                for (path, written) in &notes.written {
                    if let Some(record) = written.and_then(|record| renewed(path, record)) {
                        update.add(path, Event::Restored(Some(record)));
                    }
                }
                Ok(())
            })?;
        }
        if self.manifest.is_some() || !notes.written.is_empty() {
            next_tick();
        }
        [crate::first_release::NOTES, BASELINE]
            .into_iter()
            .try_for_each(|it| copy_file(it).map(drop))
    }
}

/// Copies `from` into the folder `into`. Gives each file's stamp and its copy's.
fn copy_layer(from: &Path, into: &Path) -> Result<BTreeMap<ProjectPath, (Stamp, Stamp)>, Error> {
    let copy = || {
        let (to, stat) = (into.join(from.file_name().unwrap_or_default()), fs::stat(from)?);
        fs::mkdir(&to, Mode::RWXU)?;
        let to = fs::open(&to, FOLDER, Mode::empty())?;
        let (folder, stamps, above) = Default::default();
        let mut copier = Copier { to, folder, stamps, above, next: stat };
        walk(from, &mut copier)?;
        copy_attributes(&copier.to, &stat).map(|()| copier.stamps)
    };
    copy().context(Step("copy", from))
}

struct Copier {
    to: OwnedFd,
    folder: ProjectPath,
    /// The status of the folder that is about to be entered, and of those that have been.
    next: Stat,
    above: Vec<Stat>,
    stamps: BTreeMap<ProjectPath, (Stamp, Stamp)>,
}

impl Visitor for Copier {
    fn entry(&mut self, folder: BorrowedFd, name: &[u8], stat: &Stat) -> io::Result<bool> {
        let to = self.to.as_fd();
        let copy = match FileType::from_raw_mode(stat.st_mode) {
            _ if is_whiteout(stat) => whiteout(to, name).map(|()| None)?,
            FileType::RegularFile => {
                // The time of access tells whether the job has read a file.
                let open = |flags| open_file(folder, name, OFlags::NOFOLLOW | flags);
                let (mut original, _) = open(OFlags::NOATIME).or_else(|_| open(OFlags::empty()))?;
                let mut copy = new_file(to, name)?;
                io::copy(&mut original, &mut copy)?;
                copy_attributes(&copy, stat)?;
                Some(fs::fstat(&copy)?)
            }
            _ => copy_leaf((folder, OsStr::from_bytes(name).as_ref()), stat, to, name)?,
        };
        let copied = self.folder.join(name).zip(copy);
        self.stamps.extend(copied.map(|(path, copy)| (path, (Stamp::of(stat), Stamp::of(&copy)))));
        self.next = *stat;
        Ok(is_folder(stat))
    }

    fn entered(&mut self, folder: BorrowedFd, name: &[u8]) -> io::Result<()> {
        self.folder = self.folder.join(name).ok_or(ErrorKind::InvalidFilename)?;
        self.above.push(self.next);
        fs::mkdirat(&self.to, name, Mode::RWXU)?;
        self.to = fs::openat(&self.to, name, FOLDER, Mode::empty())?;
        if is_opaque(folder)? { make_opaque(&self.to) } else { Ok(()) }
    }

    fn left(&mut self, _: BorrowedFd, _: &[u8]) -> io::Result<()> {
        self.folder = self.folder.parent().unwrap_or_default();
        let parent = fs::openat(&self.to, "..", FOLDER, Mode::empty())?;
        let done = std::mem::replace(&mut self.to, parent);
        self.above.pop().map_or(Ok(()), |stat| copy_attributes(done, &stat))
    }
}
