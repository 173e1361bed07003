//! What follows a moved folder although the job's copy of it never lands: ignored files, hidden
//! files and nested repositories. The project's own entries are renamed, and nothing is copied.

use crate::change::{Change, Class, Kind};
use crate::compare::Sides;
use crate::found::Gathered;
use crate::moves::Moves;
use crate::node::{Delta, Node, ancestors, is_folder, is_leaf, rebased};
use crate::selection::Selection;
use crate::sensitive;
use pinion_error::{Context, Error};
use pinion_gate::hidden::{Entry, Secrecy, secrecy};
use pinion_gate::subtree::within;
use pinion_gate::{Gate, ProjectPath};
use pinion_view::Workspace;
use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;

const FOLLOWS: &str = "follows its folder";
const FOLLOWS_AS_YOURS: &str = "your ignored copy follows its folder; accept it to get the job's";
const PLACE_TAKEN: &str = "cannot follow its folder, as the job put other content in its new place";
/// Bounds the search for the new place of folders that hold only ignored files.
const MAX_GUESSES: usize = 100_000;

pub(crate) struct Carrier<'a> {
    pub gate: &'a Gate,
    pub workspace: &'a Workspace,
    pub sides: &'a Sides<'a>,
    pub selection: &'a Selection,
}

/// What a removed folder still has in the project.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Leftover {
    Hidden,
    Git,
    Ignored,
    AddedByPerson,
}

impl Carrier<'_> {
    /// `moved` has the folders that are known to have moved.
    pub fn run(&self, gathered: &mut Gathered, mut moved: Moves) -> Result<(), Error> {
        let deltas = &gathered.found.deltas;
        self.add_folders_of_ignored_files(gathered, &mut moved)?;
        let mut leftovers = Vec::new();
        for (folder, _) in deltas.iter().filter(|(_, delta)| delta.removes_folder()) {
            let mut lineage = [folder.clone()].into_iter().chain(ancestors(folder));
            let Some((top, new_top)) = lineage.find_map(|it| moved.get_key_value(&it)) else {
                continue;
            };
            let Some(new_folder) = rebased(folder, top, new_top) else { continue };
            if !is_folder(&self.sides.new.unhashed(&new_folder)?) {
                continue;
            }
            for from in
                self.sides.old.children(folder)?.into_iter().filter(|it| !deltas.contains_key(it))
            {
                leftovers.extend(new_folder.join(from.name()).map(|to| (from, to, top)));
            }
        }
        let targets: BTreeSet<_> = gathered.found.moves.values().cloned().collect();
        for (from, to, top) in leftovers {
            let inside =
                targets.range(&to..).take_while(|it| it.as_bytes().starts_with(to.as_bytes()));
            let receives_a_move = inside.into_iter().any(|it| it.starts_with(&to));
            if self.carry(gathered, &from, &to, receives_a_move)? {
                gathered.found.follows.insert(from.clone(), top.clone());
                gathered.found.moves.insert(from, to);
            }
        }
        Ok(())
    }

    /// No file of such a folder is a change, so one of them is looked for in each new folder.
    fn add_folders_of_ignored_files(
        &self,
        gathered: &Gathered,
        moved: &mut Moves,
    ) -> Result<(), Error> {
        let deltas = &gathered.found.deltas;
        let made = deltas.iter().filter(|(_, it)| is_folder(&it.new) && !it.keeps_folder());
        let made: Vec<_> = made.map(|(path, _)| path).collect();
        let mut guesses = 0;
        for (folder, _) in deltas.iter().filter(|(_, delta)| delta.removes_folder()) {
            if made.is_empty()
                || guesses > MAX_GUESSES
                || ancestors(folder).any(|above| moved.contains_key(&above))
                || within(deltas, folder).any(|(_, delta)| is_leaf(&delta.old))
            {
                continue;
            }
            let Some((sample, node)) = self.first_file_in(folder)? else { continue };
            guesses += made.len();
            for new_folder in &made {
                if let Some(guess) = rebased(&sample, folder, new_folder)
                    && self.sides.new.node(&guess)?.as_ref() == Some(&node)
                {
                    moved.insert(folder.clone(), (*new_folder).clone());
                    break;
                }
            }
        }
        Ok(())
    }

    fn first_file_in(&self, folder: &ProjectPath) -> Result<Option<(ProjectPath, Node)>, Error> {
        let mut first = None;
        self.walk(folder, |path, stat| {
            let is_file = rustix::fs::FileType::from_raw_mode(stat.st_mode).is_file();
            if is_file && stat.st_size > 0 && !self.workspace.is_hidden(&path) {
                first.get_or_insert(path);
            }
            first.is_none()
        })?;
        let Some(path) = first else { return Ok(None) };
        Ok(self.sides.old.node(&path)?.map(|node| (path, node)))
    }

    /// Lists the leftover `from`, and tells whether it is carried to `to`.
    fn carry(
        &self,
        gathered: &mut Gathered,
        from: &ProjectPath,
        to: &ProjectPath,
        receives_a_move: bool,
    ) -> Result<bool, Error> {
        let entry =
            if is_folder(&self.sides.old.unhashed(from)?) { Entry::Folder } else { Entry::File };
        let leftover = match () {
            () if from.in_git() => Leftover::Git,
            () if self.workspace.is_hidden(from) => Leftover::Hidden,
            () if self.workspace.is_ignored(from, entry) => Leftover::Ignored,
            () => Leftover::AddedByPerson,
        };
        let objection = self.objection(from, to, entry, leftover)?;
        let is_named = self.selection.accepted().any(|path| path.starts_with(to));
        if leftover == Leftover::Ignored && objection.is_none() && is_named {
            return Ok(false);
        }
        let job_wrote_there = within(&gathered.found.deltas, to).next().is_some();
        if receives_a_move || job_wrote_there && leftover != Leftover::Ignored {
            let stays = Change::new(from, Kind::Deleted, Class::Unexpected, true, PLACE_TAKEN);
            gathered.listed.insert(from.clone(), stays);
            return Ok(false);
        }

        gathered.remove(from);
        gathered.remove(to);
        let plain = if leftover == Leftover::Ignored { FOLLOWS_AS_YOURS } else { FOLLOWS };
        let (class, why) = objection.unwrap_or((Class::Expected, plain));
        let carried = |other: &ProjectPath| Some(Node::Carried { other: other.clone() });
        for (change, delta) in [
            (
                Change::new(from, Kind::Deleted, Class::Expected, false, FOLLOWS),
                Delta { old: carried(to), new: None },
            ),
            (
                Change::new(to, Kind::Added, class, objection.is_some(), why),
                Delta { old: None, new: carried(from) },
            ),
        ] {
            gathered.found.deltas.insert(change.path.clone(), delta);
            gathered.listed.insert(change.path.clone(), change);
        }
        Ok(true)
    }

    /// Why a person has to agree first, with the class that this gives the new path.
    fn objection(
        &self,
        from: &ProjectPath,
        to: &ProjectPath,
        entry: Entry,
        leftover: Leftover,
    ) -> Result<Option<(Class, &'static str)>, Error> {
        let is_writable = |path| self.gate.plan().files.write.iter().any(|it| it.covers(path));
        let mut exposes = self.loses_protection(from, to, entry);
        if entry == Entry::Folder && leftover != Leftover::Git {
            self.walk(from, |path, stat| {
                let entry = if pinion_fs::is_folder(stat) { Entry::Folder } else { Entry::File };
                exposes |= rebased(&path, from, to)
                    .is_none_or(|new| self.loses_protection(&path, &new, entry));
                !exposes
            })?;
        }
        Ok(if exposes {
            Some((
                Class::Sensitive,
                "a hidden or protected path that would not be one in its new place",
            ))
        } else if let Some(why) = sensitive::by_path(to).filter(|_| !sensitive::is_sensitive(from))
        {
            Some((Class::Sensitive, why))
        } else if leftover == Leftover::Git && entry == Entry::File {
            Some((
                Class::Sensitive,
                "a submodule or worktree, which git would have to be told has moved",
            ))
        } else if leftover == Leftover::AddedByPerson {
            Some((Class::Unexpected, "you added it to a folder that the job moved"))
        } else {
            (!is_writable(from) || !is_writable(to))
                .then_some((Class::Unexpected, "outside files.write"))
        })
    }

    fn loses_protection(&self, from: &ProjectPath, to: &ProjectPath, entry: Entry) -> bool {
        let [before, after] = [from, to].map(|path| secrecy(&self.gate.plan().files, path, entry));
        // A settings file is searched for credentials only where git ignores it.
        let leaves_the_search = before == Secrecy::Open
            && after == Secrecy::Open
            && self.workspace.is_hidden(from)
            && !self.workspace.is_ignored(to, entry);
        before != Secrecy::Open && after != before && after != Secrecy::Hidden
            || leaves_the_search
            || self.gate.is_plan_file(from)
            || self.gate.is_plan_file(to)
    }

    /// Shows `see` the project's entries below `folder`, git's own aside, while it says to go on.
    fn walk(
        &self,
        folder: &ProjectPath,
        mut see: impl FnMut(ProjectPath, &rustix::fs::Stat) -> bool,
    ) -> Result<(), Error> {
        let walked =
            pinion_fs::walk_read_only(&self.gate.root().join(folder.as_path()), |below, stat| {
                let path = folder.join(below.as_os_str().as_bytes()).filter(|path| !path.in_git());
                Ok(path.is_some_and(|path| see(path, stat)))
            });
        walked.context(format_args!("read {folder}"))
    }
}
