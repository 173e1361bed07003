//! One job's changes, to accept, skip or merge by file or by hunk.

mod applying;
mod file;
mod hunks;
mod reading;

use super::{Pane, wording};
use crate::action::{Action, ApplyMode, ReviewAction};
use crate::dialog::{Dialog, Hint, Reaction};
use crate::draw::page::Page;
use crate::draw::split::{Areas, Focus, Split, titled};
use crate::draw::style::{ALERT, BAD, BOLD, PLAIN};
use crate::draw::text::{matches, span};
use crate::job_list::{Facts, JobList};
use crate::keys::Key;
use file::{Answer, File};
use hunks::Hunks;
use pinion_error::Error;
use pinion_gate::text::plural;
use pinion_job::overview::State;
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use reading::Reading;

pub struct Review {
    reading: Reading,
    way: Option<ApplyMode>,
    split: Split,
    /// The places of the files that pass the filter.
    listed: Vec<usize>,
    hunks: Hunks,
    /// The file that `hunks` is about, once its page has been drawn.
    drawn: Option<usize>,
    /// An answer must never go to a file that is out of sight.
    is_in_sight: bool,
    /// No answer was given since the last apply.
    is_applied: bool,
}

impl Review {
    pub fn open(facts: Facts, way: Option<ApplyMode>, merge: bool) -> Result<Self, Error> {
        let mut reading = Reading::of(&facts.record, way.as_ref())?;
        reading.merge(|_| merge);
        let (split, listed, hunks, drawn, is_in_sight, is_applied) = Default::default();
        let mut review =
            Self { reading, way, split, listed, hunks, drawn, is_in_sight, is_applied };
        review.list();
        Ok(review)
    }

    pub fn is_of(&self, facts: &Facts) -> bool {
        self.reading.facts.is_same_job(facts)
    }

    /// Until it is next drawn.
    pub fn hide(&mut self) {
        self.is_in_sight = false;
    }

    pub fn has_answers(&self) -> bool {
        self.reading.files.iter().any(|file| !file.is_untouched())
    }

    pub fn has_unapplied_answers(&self) -> bool {
        !self.is_applied && self.has_answers()
    }

    /// Gives a sentence about what was done.
    pub fn act(&mut self, action: ReviewAction) -> Result<String, Error> {
        match action {
            ReviewAction::Replace(path) => {
                let files = self.reading.files.iter_mut();
                files
                    .filter(|file| file.path == path)
                    .for_each(|file| file.answer = Answer::Accept);
                self.split.forget_page();
                Ok(String::new())
            }
            ReviewAction::Read => {
                let mut reading = Reading::of(&self.reading.facts.record, self.way.as_ref())?;
                reading.keep_answers_of(&self.reading);
                self.reading = reading;
                self.list();
                Ok("Read again. Your answers stay for the files that are as they were.".into())
            }
            ReviewAction::Apply(way) => {
                let words = self.reading.apply(&way).map_err(|error| {
                    if self.reading.facts.record.reopen().is_err() {
                        return error;
                    }
                    if error.is_refusal() && self.reading.is_outdated(&way) {
                        return error.with_help("r reads the job and the project again");
                    }
                    let help = error.help().map(|help| format!("{help}. ")).unwrap_or_default();
                    error.with_help(help + "Here, r reads the job and the project again.")
                })?;
                // It has landed, even if what is left cannot be read.
                match Reading::of(&self.reading.facts.record, self.way.as_ref()) {
                    Ok(mut reading) => {
                        reading.keep_skips_of(&self.reading);
                        self.reading = reading;
                    }
                    Err(_) => self.reading.files.clear(),
                }
                self.is_applied = true;
                self.list();
                Ok(words)
            }
        }
    }

    fn list(&mut self) {
        let (files, wanted) = (&self.reading.files, &self.split.filter);
        let fits = |file: &File| {
            wanted.is_empty() || matches(&file.label, wanted) || file.class.as_str() == wanted
        };
        self.listed = (0..files.len()).filter(|&at| fits(&files[at])).collect();
        self.split.go_to(None);
        self.split.go_to((!self.listed.is_empty()).then_some(0));
        self.split.forget_page();
        self.drawn = None;
    }

    fn place(&self) -> Option<usize> {
        self.listed.get(self.split.cursor?).copied()
    }

    fn is_by_hunk(&self) -> bool {
        self.split.focus == Focus::Page && self.hunks.can_be_chosen()
    }

    fn answer(&mut self, at: usize, letter: char) -> Reaction {
        self.is_applied = false;
        let is_by_hunk = self.is_by_hunk() && !matches!(letter, 'a' | 'd');
        let file = &self.reading.files[at];
        let now = if is_by_hunk { file.hunk_lands(self.hunks.cursor) } else { file.lands() };
        let lands = matches!(letter, 'y' | 'a' | 'm') || letter == ' ' && now != Some(true);
        self.split.forget_page();
        match (is_by_hunk, lands) {
            (true, true) if self.hunks.overlaps_at(self.hunks.cursor) => {
                return Reaction::Say(
                    "This hunk overlaps your edit. Skip it, or sync the job.".into(),
                );
            }
            (true, _) => {
                self.reading.files[at].answer_hunk(&self.hunks.splices, self.hunks.cursor, lands)
            }
            (false, true) if letter == 'm' => return self.merge(at),
            (false, true) if !file.can_land() => {
                return Reaction::Say(
                    "This cannot land from here. For an ignored file, use `apply --accept`.".into(),
                );
            }
            (false, true) if file.is_conflict => return replacing(file).into(),
            (false, _) => {
                self.reading.files[at].answer = if lands { Answer::Accept } else { Answer::Skip }
            }
        }
        if letter != ' '
            && !(is_by_hunk && self.hunks.go_to(self.hunks.cursor + 1, &mut self.split.scroll))
        {
            let next = self.split.cursor.map(|at| at + 1).filter(|at| *at < self.listed.len());
            self.split.go_to(next.or(self.split.cursor));
        }
        Reaction::Handled
    }

    fn merge(&mut self, at: usize) -> Reaction {
        let paths: Vec<_> = self.reading.files[at].paths().cloned().collect();
        let awaits = |path| self.reading.changes.change(path).is_some_and(|it| it.awaits_merge());
        if !paths.iter().any(awaits) {
            return Reaction::Say(match self.reading.files[at].is_conflict {
                true => "The edits overlap. Enter chooses among its hunks, or sync the job.".into(),
                false => "There is nothing to merge in this file.".into(),
            });
        }
        self.reading.merge(|path| paths.contains(path));
        let file = &mut self.reading.files[at];
        file.answer = if file.is_held { Answer::None } else { Answer::Accept };
        Reaction::Say("It will be merged with your edit.".into())
    }

    fn offer_apply(&mut self) -> Reaction {
        let files = &self.reading.files;
        let open: Vec<_> = (0..files.len()).filter(|&at| files[at].lands().is_none()).collect();
        let Some(first) = open.first() else {
            return applying::dialog(&self.reading, self.way.as_ref()).into();
        };
        self.split.filter.clear();
        self.list();
        self.split.go_to(Some(*first));
        Reaction::Say(format!("Answer what is marked [?] first: {}.", plural(open.len(), "file")))
    }

    fn write_page(&mut self, areas: Areas) {
        let Reading { facts, files, changes, .. } = &self.reading;
        let mut page = Page::new(areas.page_width(), &facts.detector);
        if std::mem::replace(&mut self.drawn, self.split.cursor.map(|at| self.listed[at]))
            != self.drawn
        {
            self.hunks = Hunks::default();
        }
        match self.drawn.map(|at| self.hunks.write(&mut page, &files[at], changes)) {
            Some(Ok(())) => {}
            Some(Err(error)) => page.field("Error", error.cause(), BAD),
            None if facts.state == State::Applied => {
                page.say("The job is applied. u takes that back.", PLAIN)
            }
            None if files.is_empty() => page.say("The job has no changes.", PLAIN),
            None => page.say("No file matches. Esc lists them all.", PLAIN),
        }
        self.split.page = page;
    }
}

impl Pane for Review {
    fn split(&mut self) -> &mut Split {
        &mut self.split
    }

    fn refresh(&mut self, _: &JobList) -> bool {
        false
    }

    fn filter(&mut self, _: &JobList) {
        self.list();
    }

    fn press(&mut self, key: Key, _: &JobList) -> Reaction {
        match (key, self.place()) {
            (Key::Char(letter @ ('y' | 'n' | ' ' | 'a' | 'd' | 'm')), Some(at))
                if self.is_in_sight && self.drawn == Some(at) =>
            {
                self.answer(at, letter)
            }
            (Key::Char('A'), _) => self.offer_apply(),
            (Key::Char('r'), _) => Action::OnReview(ReviewAction::Read).into(),
            (Key::Char('u'), _) => wording::undo_dialog(&self.reading.facts.record).into(),
            _ if self.is_by_hunk() && self.hunks.press(key, &mut self.split.scroll) => {
                Reaction::Handled
            }
            _ => self.split.press(key, self.listed.len()).into(),
        }
    }

    fn hints(&self) -> Vec<Hint> {
        let is_conflict = self.place().is_some_and(|at| self.reading.files[at].is_conflict);
        let mut hints = match self.split.focus {
            _ if self.is_by_hunk() => {
                vec![("y", "accept hunk"), ("n", "skip hunk"), ("A", "apply"), ("Esc", "files")]
            }
            Focus::Page => vec![("y", "accept"), ("n", "skip"), ("A", "apply"), ("Esc", "files")],
            Focus::List => vec![("y", "accept"), ("n", "skip"), ("A", "apply"), ("Enter", "hunks")],
        };
        hints.splice(2..2, (is_conflict && !self.is_by_hunk()).then_some(("m", "merge")));
        hints
    }

    fn draw(&mut self, screen: &mut Buffer, area: Rect, _: &JobList) {
        self.is_in_sight = true;
        let areas = Areas::for_page(area, self.listed.len());
        let mut title = titled(&format!("Changes of {}", self.reading.facts.record.name()));
        title.extend(
            (self.reading.calls_since() > 0).then(|| span("it went on; r reads again ", ALERT)),
        );
        let row = |at: usize| self.reading.files[self.listed[at]].row(areas.row_width());
        self.split.draw_list(screen, areas, (title, self.listed.len()), row);
        if !self.split.has_page_for(areas) {
            self.write_page(areas);
        }
        self.split.draw_page(screen, areas, "Diff");
        if self.is_by_hunk() {
            self.hunks.stay_within(&self.split.scroll);
            self.hunks.draw_cursor(screen, areas.text(), &self.split.scroll);
        }
    }
}

fn replacing(file: &File) -> Dialog {
    let (label, action) = (file.label.clone(), ReviewAction::Replace(file.path.clone()));
    let dialog = Dialog::new("Replace your own edit?", move |page| {
        page.field("File", &label, BOLD);
        page.say("You changed it too. The job's version would land in place of yours.", PLAIN);
    });
    dialog.offering(("!", "replace mine"), Action::OnReview(action))
}
