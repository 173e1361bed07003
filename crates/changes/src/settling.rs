//! What lands of a job's changes, given the person's answers.

use crate::change::{Change, Class, Kind};
use crate::changes::Changes;
use crate::classify;
use crate::error::Error;
use crate::found::{Found, Merge};
use crate::links::Landed;
use crate::node::Deltas;
use crate::selection::{self, Completed, Selection};
use pinion_gate::ProjectPath;
use pinion_gate::subtree::within;
use std::collections::BTreeMap;

const FULL_FOLDER: &str = "it replaces a folder that would still have files; move those away";
const NO_FOLDER: &str = "you have a file or link in the place of its folder; move that away";

impl Changes {
    /// The changes that still keep `apply` from landing anything.
    pub fn unsettled(&self, selection: &Selection) -> Result<Vec<Change>, Error> {
        let held = self.all().filter(|change| change.held && !selection.settles(&change.path));
        let mut unsettled: Vec<Change> = held.cloned().collect();
        if !unsettled.is_empty() || !self.all().any(|change| selection.skips(&change.path)) {
            return Ok(unsettled);
        }
        // Leaving one change out can turn a link that stayed inside into one that leaves.
        let deltas = self.landing(selection)?.deltas;
        let landed = Landed { root: self.gate.root(), project: &self.project, deltas: &deltas };
        for (path, delta) in deltas.iter().filter(|(path, _)| !selection.accepts(path)) {
            if let Some(why) = classify::link_fault(&self.gate, &landed, path, delta)?
                && let Some(change) = self.change(path).filter(|it| it.class != Class::Sensitive)
            {
                unsettled.push(Change {
                    class: Class::Sensitive,
                    held: true,
                    why,
                    ..change.clone()
                });
            }
        }
        Ok(unsettled)
    }

    /// Holds what could not be put in place even if all were accepted.
    pub(crate) fn hold_clashes(&mut self) {
        let mut all = Selection::default();
        all.accept(ProjectPath::root());
        // A project that cannot be read can still be compared, and `apply` meets the same error.
        let Ok(Completed { left_out, .. }) = self.landing(&all) else { return };
        let reason = |error: Error| {
            let Error::InTheWay { path, obstacle } = error else { return None };
            let why = if obstacle.starts_with(&path) { FULL_FOLDER } else { NO_FOLDER };
            Some((path, why))
        };
        let reasons: BTreeMap<_, _> = left_out.into_iter().filter_map(reason).collect();
        let Found { entries, folders, .. } = &mut self.found;
        for change in entries.iter_mut().chain(folders).filter(|it| !it.held) {
            if let Some(&why) = reasons.get(&change.path) {
                (change.held, change.why) = (true, why);
            }
        }
    }

    /// Refuses what could not be put in place, although all is settled.
    pub fn check_room(&self, selection: &Selection) -> Result<(), Error> {
        self.landing(selection)?.whole().map(drop)
    }

    /// Whether `change` is among what lands, once all is settled.
    pub fn lands(&self, change: &Change, selection: &Selection) -> bool {
        let Found { moves, follows, .. } = &self.found;
        let is_chosen = |path| self.change(path).is_some_and(|it| self.is_chosen(it, selection));
        let both_chosen = |(from, to)| is_chosen(from) && is_chosen(to);
        let carried = change.moved_from.as_ref().filter(|from| follows.contains_key(from));
        // A file leaves its old path only if it reaches its new one.
        let Some(pair) = moves.get_key_value(carried.unwrap_or(&change.path)) else {
            return self.is_chosen(change, selection);
        };
        // What follows a folder stays if all the folder's files do.
        let follows_something = |folder| {
            let mut files =
                within(moves, folder).filter(|(from, _)| !follows.contains_key(from)).peekable();
            files.peek().is_none() || files.any(both_chosen)
        };
        both_chosen(pair) && follows.get(pair.0).is_none_or(follows_something)
    }

    /// Why `change`, which does not land, is left out.
    pub fn why_dropped(&self, change: &Change, selection: &Selection) -> &'static str {
        match () {
            () if selection.skips(&change.path) => "skipped",
            () if self.is_chosen(change, selection) => "the rest of its move does not land",
            () => change.why,
        }
    }

    fn is_chosen(&self, change: &Change, selection: &Selection) -> bool {
        let path = &change.path;
        let wanted = selection.accepts(path) || !change.held && !selection.skips(path);
        wanted && self.can_land(change)
    }

    pub(crate) fn landing(&self, selection: &Selection) -> Result<Completed, Error> {
        let all = &self.found.deltas;
        let chosen = self.all().filter(|change| self.lands(change, selection));
        let mut chosen: Deltas =
            chosen.filter_map(|it| Some((it.path.clone(), all.get(&it.path)?.clone()))).collect();
        for change in self.entries().iter().filter(|it| it.merged_into.is_some()) {
            if let Some(Merge { target, delta, .. }) = self.found.merges.get(&change.path)
                && self.lands(change, selection)
            {
                // Where the job moved the file, its old path is still deleted.
                if change.kind != Kind::Deleted {
                    chosen.remove(&change.path);
                }
                chosen.insert(target.clone(), delta.clone());
            }
        }
        let implied = self.found.implied.iter().filter(|path| !selection.skips(path));
        selection::complete(&self.project, chosen, implied.cloned(), all)
    }
}
