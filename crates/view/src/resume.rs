//! Gives a new base to a job that cannot go on with what it has: one of the first release, or one
//! whose base a power cut may have damaged.

use crate::create::{Host, make_mask, share_base, survey};
use crate::error::Step;
use crate::first_release;
use crate::mirror::Mirror;
use crate::notes::{Event, Kept, Notes, Version};
use crate::own::Found;
use crate::record::{Entries, Record};
use crate::start::{MASK, stored_name};
use crate::table::Table;
use crate::touched::Touch;
use crate::tree::{Layout, locate};
use crate::workspace::{BASELINE, CHECKPOINTS, CONTENT, FOLLOWED, NOTES, UNFINISHED, Workspace};
use pinion_error::{Context, Error};
use pinion_fs::{is_folder, locked, remove_tree, walk_paths};
use pinion_gate::{Gate, ProjectPath};
use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

impl Workspace {
    /// Opens a view for the job to go on in. Nothing may have it mounted.
    pub fn resume(gate: &Gate, job_dir: &Path, host: Host) -> Result<Self, Error> {
        let old = Self::open(gate, job_dir)?;
        if old.has_sound_base() {
            // A copy of the state folder may have lost the links.
            old.start.layers(job_dir).try_for_each(|layer| layer.hold(job_dir))?;
            return Ok(old);
        }
        old.refuse_if_moved()?;
        // They name versions of the old base.
        for stale in [CHECKPOINTS, CONTENT, UNFINISHED].map(|name| job_dir.join(name)) {
            remove_tree(&stale).context(Step("remove", &stale))?;
        }
        let (mut start, mut entries) = survey(gate, host, old.layout())?;
        // Neither what is ignored nor what is hidden may change under the job's work.
        (start.time, start.rules) = (old.start.time, old.start.rules.clone());
        start.outer.clone_from(&old.start.outer);
        let mut base = share_base(gate, job_dir, host, &start, &mut entries)?;
        if old.layout() == Layout::Copy {
            // A copy has its git folders already.
            let had = old.start.base.as_ref();
            base.git = had.and_then(|had| had.git.clone());
            had.inspect(|had| base.git_state = had.git_state.clone());
        }
        start.base = Some(base);

        Notes::create(&job_dir.join(NOTES), &old.carried_over(&entries)?)?;
        if old.layout() == Layout::Overlay {
            old.keep_pinned_head().context(Step("keep the commit of", job_dir))?;
            let masks = (0..=start.outer.len()).map(|tree| job_dir.join(stored_name(tree, MASK)));
            for mask in masks {
                remove_tree(&mask).context(Step("remove", &mask))?;
            }
            make_mask(gate, job_dir, &start)?;
        }
        Table::create(&job_dir.join(BASELINE), &start.write(), &entries)?;
        let holds = old.start.file_layers(job_dir).into_iter().map(|it| it.hold_in(job_dir));
        for stale in holds.chain([FOLLOWED, first_release::NOTES].map(|name| job_dir.join(name))) {
            let _ = remove_tree(&stale);
        }
        Self::open(gate, job_dir)
    }

    /// After a power cut the followed files may hold zeros, in the view and in the base. Those that
    /// the job has not touched are then followed again.
    pub fn distrust_followed(&self) -> Result<(), Error> {
        if self.start.base.is_none() {
            return Ok(());
        }
        locked(&self.notes).update(|update| {
            for (path, version) in update.notes.based.clone() {
                let (Some(mut record), Kept::Own(_)) = (version.record, version.kept) else {
                    continue;
                };
                if self.is_as_written(update.notes, &path) {
                    record.stamp.changed = 0;
                }
                update.add(
                    &path,
                    Event::Based(Version { record: Some(record), kept: Kept::Nowhere }),
                );
            }
            Ok(())
        })
    }

    /// The job's index would stand on another commit, and its next commit would take that back.
    fn refuse_if_moved(&self) -> Result<(), Error> {
        if self.layout() == Layout::Copy || self.moved_repos(&*self.notes()?).is_empty() {
            return Ok(());
        }
        let cause =
            "the job's base is gone or may be damaged, and the project is at another commit";
        Err(Error::new(cause).with_help("check that commit out again, or `pinion apply` the job"))
    }

    /// Notes for the paths at which the view keeps an older version than the new base has.
    fn carried_over(&self, entries: &Entries) -> Result<Vec<(ProjectPath, Event)>, Error> {
        let mut paths = BTreeSet::new();
        for touched in self.touched()? {
            if matches!(touched.what, Touch::Scratch { .. }) && !touched.path.in_git() {
                paths.extend(self.touched_below(&touched.path)?.into_iter().map(|it| it.path));
            }
            paths.insert(touched.path);
        }
        let notes = self.notes()?;
        paths.extend(notes.written.keys().cloned());
        if self.layout() == Layout::Copy {
            let known = self.baseline.below(&ProjectPath::root()).into_iter();
            paths.extend(known.chain(entries.iter().cloned()).map(|(path, _)| path));
        }
        // What a removed folder has gained since is not the job's to remove.
        let is_covered = |path: &ProjectPath| self.is_own(&notes, path) || self.is_covered(path);
        let known = entries.iter().map(|(path, _)| path);
        let gained: Vec<_> =
            known.filter(|path| self.version(&notes, path).record.is_none()).collect();
        paths.extend(gained.into_iter().filter(|path| is_covered(path)).cloned());

        let mut events = Vec::new();
        for path in paths.into_iter().filter(|path| !path.is_root() && !path.in_git()) {
            let at = entries.binary_search_by(|(other, _)| other.cmp(&path));
            let now = at.ok().map(|at| entries[at].1.stamp);
            let record = self.version(&notes, &path).record;
            let same = |then: Record| now.is_some_and(|now| then.stamp.same_entry(&now));
            if !record.map_or(now.is_none(), same) {
                events.push((path.clone(), Event::Based(Version { record, kept: Kept::Nowhere })));
            }
            if let Some(written) = notes.written.get(&path) {
                events.push((path.clone(), Event::Written(*written)));
            }
            let missed = notes.unconfirmed.contains(&path) && !self.is_as_written(&notes, &path);
            if missed || notes.overwrote.contains(&path) {
                events.push((path, Event::Overwrote));
            }
        }
        Ok(events)
    }

    pub(crate) fn is_covered(&self, path: &ProjectPath) -> bool {
        matches!(self.found(path), Ok(Found::Absent))
    }

    /// The first release kept a job at its commit by copies of `HEAD` and its branch in the mask.
    fn keep_pinned_head(&self) -> std::io::Result<()> {
        let trees = self.trees();
        let places = trees.iter().map(|tree| &*tree.at);
        let Some((number, top)) = self.repo().and_then(|it| locate(places, &it.common_dir)) else {
            return Ok(());
        };
        let mask = self.job_dir.join(stored_name(number, MASK));
        let Some(tree) = trees.get(number).filter(|_| mask.exists()) else { return Ok(()) };
        let mirror = Mirror { from: &mask, to: tree.written() };
        walk_paths(&mask, |path, stat| {
            let Some(path) = ProjectPath::new(path.as_os_str().as_bytes()) else {
                return Ok(false);
            };
            let is_pin = path.name() == b"HEAD" || path.parts().any(|part| part == b"refs");
            if is_pin
                && !is_folder(stat)
                && path.starts_with(&top)
                && mirror.status(&path)?.is_none()
            {
                mirror.copy(&path)?;
            }
            Ok(true)
        })
    }
}
