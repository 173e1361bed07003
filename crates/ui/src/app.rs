//! The panes under one bar of tabs and above one bar of keys, and the way of each key.

use crate::action::{Action, ApplyMode, ReviewAction};
use crate::dialog::{Dialog, Hint, Reaction};
use crate::draw::split::{Focus, below};
use crate::draw::style::{ACCENT, ALERT, BAD, BAR, BOLD, DIM, PLAIN};
use crate::draw::text::{self, Row, span};
use crate::help;
use crate::job_list::{Facts, JobList};
use crate::keys::Key;
use crate::panes::{Calls, Jobs, Pane, Review, Waiting};
use pinion_error::Error;
use pinion_store::Record;
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

const SMALLEST: (u16, u16) = (60, 16);

pub enum Start {
    Jobs,
    /// Only this job's review, which ends with its apply. `way` is then the only one on offer.
    Review {
        job: Box<Record>,
        way: Option<ApplyMode>,
        merge: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tab {
    Jobs,
    Calls,
    Waiting,
    Review,
}

const TABS: [Tab; 4] = [Tab::Jobs, Tab::Calls, Tab::Waiting, Tab::Review];

pub struct App {
    job_list: JobList,
    tab: Tab,
    jobs: Jobs,
    calls: Option<Calls>,
    waiting: Waiting,
    /// The last is the open one. The others are kept for their answers.
    reviews: Vec<Review>,
    is_one_review: bool,
    dialog: Option<Dialog>,
    /// What is being typed after `/`, and what was last searched for in a page.
    typed: Option<String>,
    searched: String,
    status: String,
    conclusion: Option<String>,
}

impl App {
    pub fn new(home: PathBuf, state: PathBuf, start: Start) -> Result<Self, Error> {
        let (tab, reviews) = match start {
            Start::Jobs => (Tab::Jobs, Vec::new()),
            Start::Review { job, way, merge } => {
                (Tab::Review, vec![Review::open(Facts::of(*job)?, way, merge)?])
            }
        };
        let (jobs, calls, waiting, dialog, typed, searched, status, conclusion) =
            Default::default();
        let (job_list, is_one_review) = (JobList::new(home, state), tab == Tab::Review);
        Ok(Self {
            job_list,
            tab,
            jobs,
            calls,
            waiting,
            reviews,
            is_one_review,
            dialog,
            typed,
            searched,
            status,
            conclusion,
        })
    }

    pub fn into_conclusion(self) -> Option<String> {
        self.conclusion
    }

    /// Says whether there is anything new to draw, and how soon to ask again.
    pub fn refresh(&mut self) -> (bool, Duration) {
        let version = self.job_list.version;
        let patience =
            self.job_list.refresh(if self.tab == Tab::Jobs { self.jobs.shown() } else { &[] });
        if self.tab != Tab::Jobs {
            self.jobs.refresh(&self.job_list);
        }
        let (pane, job_list) = self.pane();
        let has_news = pane.refresh(job_list);
        let patience = if pane.is_catching_up() { Duration::ZERO } else { patience };
        (has_news || version != self.job_list.version, patience)
    }

    pub fn press(&mut self, key: Key) -> Option<Action> {
        self.status.clear();
        let reaction = if let Some(dialog) = &mut self.dialog {
            let reaction = dialog.press(key)?;
            self.dialog = None;
            reaction
        } else if self.typed.is_some() {
            self.type_search(key)
        } else {
            let (pane, job_list) = self.pane();
            match pane.press(key, job_list) {
                Reaction::Ignored => self.press_anywhere(key),
                reaction => reaction,
            }
        };
        match reaction {
            Reaction::Ignored | Reaction::Handled => {}
            Reaction::Say(words) => self.status = words,
            Reaction::Ask(dialog) => self.dialog = Some(*dialog),
            Reaction::Do(action) => {
                self.status = "Working…".into();
                return Some(action);
            }
        }
        None
    }

    /// It breaks when the screen is to end.
    pub fn act(&mut self, action: Action) -> ControlFlow<()> {
        self.status.clear();
        let is_apply = matches!(action, Action::OnReview(ReviewAction::Apply(_)));
        let review = self.reviews.last_mut().filter(|_| self.tab == Tab::Review);
        let done = match (action, review) {
            (Action::OnJob(job, action), None) => action.carry_out(&job),
            // An undo gives the job its changes back.
            (Action::OnJob(job, action), Some(review)) => action
                .carry_out(&job)
                .and_then(|words| review.act(ReviewAction::Read).map(|_| words)),
            (Action::OnReview(action), Some(review)) => review.act(action),
            _ => return ControlFlow::Break(()),
        };
        self.job_list.look_again();
        match done {
            Ok(words) if is_apply && self.is_one_review => {
                self.conclusion = Some(words);
                return ControlFlow::Break(());
            }
            Ok(words) if words.contains('\n') => {
                self.dialog = Some(Dialog::new("Done", move |page| page.quote(&words)))
            }
            Ok(words) => self.status = words,
            Err(error) => self.dialog = Some(self.failure(error)),
        }
        ControlFlow::Continue(())
    }

    pub fn draw(&mut self, screen: &mut Buffer) {
        let area = screen.area;
        if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
            self.reviews.iter_mut().for_each(Review::hide);
            let words = format!("The screen needs {} by {}.", SMALLEST.0, SMALLEST.1);
            let question = self.dialog.as_mut().and_then(Dialog::show_brief);
            for (y, line) in question.into_iter().chain([words.as_str()]).enumerate() {
                text::put(screen, area, y, &[span(line, BOLD)]);
            }
            return;
        }
        let body = Rect { height: area.height - 3, ..below(area, 1) };
        let (pane, job_list) = self.pane();
        pane.draw(screen, body, job_list);
        let mut hints = pane.hints();
        hints.extend([("/", "search"), ("?", "help"), ("q", "quit")]);
        let last = usize::from(area.height) - 1;
        if let Some(dialog) = &mut self.dialog {
            dialog.draw(screen, Rect { height: body.height + 1, ..body });
            hints = dialog.hints();
        } else if let Some(typed) = &self.typed {
            text::put(
                screen,
                area,
                last - 1,
                &[span(" /", ACCENT), span(typed, PLAIN), span(" ", BAR)],
            );
            hints = vec![("Enter", "search"), ("Esc", "cancel")];
        } else {
            let status = text::fit(&format!(" {}", self.status), area.width.into());
            text::put(screen, area, last - 1, &[span(status.trim_end(), BOLD)]);
        }
        text::put(screen, area, 0, &self.tabs(area.width.into()));
        text::put(screen, area, last, &key_bar(&hints, area.width.into()));
    }

    fn pane(&mut self) -> (&mut dyn Pane, &JobList) {
        let pane: &mut dyn Pane = match (self.tab, &mut self.calls, self.reviews.last_mut()) {
            (Tab::Calls, Some(calls), _) => calls,
            (Tab::Review, _, Some(review)) => review,
            (Tab::Waiting, ..) => &mut self.waiting,
            _ => &mut self.jobs,
        };
        (pane, &self.job_list)
    }

    fn press_anywhere(&mut self, key: Key) -> Reaction {
        let (at, has_filter) = (self.tab as usize, !self.pane().0.split().filter.is_empty());
        match key {
            Key::Char('q') | Key::Interrupt => self.leave(),
            Key::Char('?') => help::dialog().into(),
            Key::Char('/') => self.typed.replace(String::new()).is_none().into(),
            Key::Escape if has_filter => self.search(String::new()),
            _ if self.is_one_review => Reaction::Ignored,
            Key::Char(digit @ '1'..='4') => self.open(TABS[digit as usize - '1' as usize]),
            Key::Tab => self.open(TABS[(at + 1) % TABS.len()]),
            Key::BackTab => self.open(TABS[(at + TABS.len() - 1) % TABS.len()]),
            Key::Enter if self.tab == Tab::Jobs => self.open(Tab::Calls),
            Key::Escape => self.open(Tab::Jobs),
            _ => Reaction::Ignored,
        }
    }

    fn leave(&self) -> Reaction {
        if !self.reviews.iter().any(Review::has_unapplied_answers) {
            return Action::Leave.into();
        }
        let dialog = Dialog::saying(
            "Quit?",
            "Your answers in the review were not applied, and are forgotten.",
        );
        let dialog = dialog.in_brief("Quit, and forget your answers? y/n");
        dialog.offering(("y", "quit"), Action::Leave).into()
    }

    fn open(&mut self, tab: Tab) -> Reaction {
        let facts = self.jobs.chosen(&self.job_list).and_then(|job| job.sound()).cloned();
        let opened = match (tab, facts) {
            (Tab::Jobs, _) => Ok(()),
            (Tab::Waiting, _) => {
                self.waiting.enter(&self.job_list);
                Ok(())
            }
            (_, None) => return Reaction::Say("Choose a sound job first.".into()),
            (Tab::Calls, Some(facts)) if self.calls.as_ref().is_some_and(|it| it.is_of(&facts)) => {
                Ok(())
            }
            (Tab::Calls, Some(facts)) => Calls::open(facts).map(|calls| self.calls = Some(calls)),
            (Tab::Review, Some(facts)) => self.open_review(facts),
        };
        match opened {
            Ok(()) => self.tab = tab,
            Err(error) => return self.failure(error).into(),
        }
        let (pane, job_list) = self.pane();
        pane.refresh(job_list);
        Reaction::Handled
    }

    /// One that has answers stays as it was read, until the person asks for more.
    fn open_review(&mut self, facts: Facts) -> Result<(), Error> {
        let kept = self.reviews.iter().position(|it| it.is_of(&facts) && it.has_answers());
        let review = match kept {
            Some(at) => self.reviews.remove(at),
            None => Review::open(facts, None, false)?,
        };
        self.reviews.retain(Review::has_answers);
        self.reviews.push(review);
        Ok(())
    }

    fn type_search(&mut self, key: Key) -> Reaction {
        match (key, self.typed.take()) {
            (Key::Enter, Some(typed)) => return self.search(typed),
            (Key::Escape | Key::Interrupt, _) | (_, None) => {}
            (_, Some(typed)) => key.edit(self.typed.insert(typed)),
        }
        Reaction::Handled
    }

    /// In a page, an empty search is the last one again.
    fn search(&mut self, typed: String) -> Reaction {
        let wanted = if typed.is_empty() { self.searched.clone() } else { typed.clone() };
        let (pane, job_list) = self.pane();
        if pane.split().focus == Focus::List {
            pane.split().filter = typed;
            pane.filter(job_list);
            return Reaction::Handled;
        }
        let found = pane.find(&wanted);
        let words = if found { String::new() } else { format!("Not found: {wanted}") };
        self.searched = wanted;
        Reaction::Say(words)
    }

    fn failure(&self, error: Error) -> Dialog {
        let dialog =
            Dialog::new(if error.is_refusal() { "Refused" } else { "Error" }, move |page| {
                let mut lines = error.cause().lines();
                page.field("Cause", lines.next().unwrap_or_default(), BAD);
                lines.for_each(|line| page.quote(line));
                page.field("Help", error.help().unwrap_or_default(), PLAIN);
            });
        match self.jobs.chosen(&self.job_list).and_then(|job| job.sound()) {
            Some(facts) => dialog.masking(&facts.detector),
            None => dialog,
        }
    }

    fn tabs(&self, width: usize) -> Row {
        let mut row = vec![span(" Pinion ", BOLD)];
        for (number, tab) in (1..).zip(TABS).filter(|_| !self.is_one_review) {
            row.push(span(" ", PLAIN));
            row.push(span(
                format!(" {number} {tab:?} "),
                if tab == self.tab { BAR.patch(BOLD) } else { PLAIN },
            ));
        }
        let waiting = self.job_list.requests().filter(|(_, request)| request.waits).count();
        let alert =
            if waiting == 0 { String::new() } else { format!("{waiting} waiting for you ") };
        row.push(span(" ".repeat(width.saturating_sub(text::width(&row) + alert.len())), PLAIN));
        row.push(span(alert, ALERT));
        row
    }
}

/// Where all do not fit, those before the last two give way.
fn key_bar(hints: &[Hint], width: usize) -> Row {
    let mut hints = hints.to_vec();
    loop {
        let spans = hints.iter().flat_map(|(key, does)| {
            [span(format!(" {key} "), BAR), span(format!(" {does} "), DIM)]
        });
        let row: Row = spans.collect();
        if text::width(&row) <= width + 1 || hints.len() < 3 {
            return row;
        }
        hints.remove(hints.len() - 3);
    }
}
