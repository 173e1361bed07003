//! The commands and hosts that want a person's answer.
//!
//! A key must not allow what it was not meant for. So only a key moves the cursor onto a request,
//! a request takes no answer until it has been on the screen for a moment, and a yes needs a second
//! key, in a dialog that shows all of it.

use super::{Pane, wording};
use crate::action::JobAction;
use crate::dialog::{Dialog, Hint, Reaction};
use crate::draw::page::Page;
use crate::draw::split::{Areas, Split, titled};
use crate::draw::style::{ALERT, BOLD, DIM, PLAIN};
use crate::draw::text::{Row, fit, matches, span};
use crate::job_list::{Facts, Job, JobList, Request};
use crate::keys::Key;
use pinion_job::Asked;
use pinion_job::approvals::hosts;
use pinion_job::history::{History, Step};
use pinion_job::overview::project_name;
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// Longer than it takes to notice that the screen has changed.
const SETTLING: Duration = Duration::from_millis(600);

#[derive(Default)]
pub struct Waiting {
    split: Split,
    /// New ones join at the end.
    entries: Vec<Entry>,
    version: u64,
    was_ready: bool,
}

struct Entry {
    dir: PathBuf,
    name: String,
    request: Request,
    first_drawn: Option<Instant>,
}

/// All that is said about a request.
struct Description {
    facts: Facts,
    step: Option<Step>,
    host: String,
    during: String,
    origin: String,
}

impl Entry {
    fn is(&self, job: &Job, request: &Request) -> bool {
        self.dir == job.dir
            && self.request.asked == request.asked
            && self.request.text == request.text
    }

    fn row(&self, width: usize) -> Row {
        let kind =
            if matches!(self.request.asked, Asked::Call(_)) { "command " } else { "host    " };
        let state =
            if self.request.waits { span("waits   ", ALERT) } else { span("refused ", DIM) };
        let text = fit(&self.request.text, width.saturating_sub(31));
        vec![state, span(fit(&self.name, 13) + " ", BOLD), span(kind, DIM), span(text, PLAIN)]
    }
}

impl Waiting {
    pub fn enter(&mut self, job_list: &JobList) {
        self.filter(job_list);
        self.entries.iter_mut().for_each(|entry| entry.first_drawn = None);
        let waits = self.entries.iter().position(|entry| entry.request.waits);
        self.split.go_to(waits.or((!self.entries.is_empty()).then_some(0)));
    }

    fn chosen(&self) -> Option<&Entry> {
        self.entries.get(self.split.cursor?)
    }

    fn is_ready(&self) -> bool {
        self.chosen().and_then(|entry| entry.first_drawn).is_some_and(|it| it.elapsed() >= SETTLING)
    }

    fn describe(&self, job_list: &JobList) -> Option<Description> {
        let entry = self.chosen()?;
        let job = job_list.job(&entry.dir)?;
        Description::of(job.sound()?, job.history.as_ref()?, &entry.request.asked)
    }
}

impl Pane for Waiting {
    fn split(&mut self) -> &mut Split {
        &mut self.split
    }

    fn refresh(&mut self, job_list: &JobList) -> bool {
        if self.version != job_list.version {
            self.filter(job_list);
        }
        let is_ready = self.is_ready();
        std::mem::replace(&mut self.was_ready, is_ready) != is_ready
    }

    fn filter(&mut self, job_list: &JobList) {
        self.version = job_list.version;
        let wanted = &self.split.filter;
        let fits = |(job, it): &(&Job, &Request)| {
            matches(&it.text, wanted) || matches(&job.name(), wanted)
        };
        let mut new: Vec<_> = job_list.requests().filter(fits).collect();
        let mut cursor = None;
        for (was_at, entry) in std::mem::take(&mut self.entries).into_iter().enumerate() {
            if let Some(at) = new.iter().position(|(job, request)| entry.is(job, request)) {
                cursor =
                    cursor.or((self.split.cursor == Some(was_at)).then_some(self.entries.len()));
                self.entries.push(Entry { request: new.remove(at).1.clone(), ..entry });
            }
        }
        self.entries.extend(new.into_iter().map(|(job, request)| Entry {
            dir: job.dir.clone(),
            name: job.name(),
            request: request.clone(),
            first_drawn: None,
        }));
        self.split.go_to(cursor);
    }

    fn press(&mut self, key: Key, job_list: &JobList) -> Reaction {
        let Key::Char(letter @ ('a' | 's' | 'r')) = key else {
            return self.split.press(key, self.entries.len()).into();
        };
        let described = self.describe(job_list).filter(|_| self.is_ready());
        let Some((entry, description)) = self.chosen().zip(described) else {
            return Reaction::Say(
                "Nothing was answered. Choose a request, and read it first.".into(),
            );
        };
        let (asked, job) = (entry.request.asked.clone(), description.facts.record.clone());
        let (title, hint, action) = match letter {
            'a' => ("Allow this for the rest of the job?", "allow", JobAction::Allow(asked)),
            's' => (
                "Allow this, and save it in the project's plan?",
                "allow and save",
                JobAction::AllowAndSave(asked),
            ),
            _ => return JobAction::Refuse(asked).on(&job).into(),
        };
        let detector = description.facts.detector.clone();
        let dialog = Dialog::new(title, move |page| description.write(page)).masking(&detector);
        dialog.offering(("y", hint), action.on(&job)).into()
    }

    fn hints(&self) -> Vec<Hint> {
        match self.is_ready() {
            true => vec![("a", "allow"), ("s", "save to the plan"), ("r", "refuse")],
            false => vec![("j k", "choose")],
        }
    }

    fn draw(&mut self, screen: &mut Buffer, area: Rect, job_list: &JobList) {
        let (areas, length) =
            (Areas::for_page(area, self.entries.len().max(5)), self.entries.len());
        let row = |at: usize| self.entries[at].row(areas.row_width());
        self.split.draw_list(screen, areas, (titled("Waiting"), length), row);
        for entry in &mut self.entries[self.split.shown.clone()] {
            entry.first_drawn.get_or_insert_with(Instant::now);
        }
        if !self.split.has_page_for(areas) || self.split.cursor.is_none() {
            let description = self.describe(job_list);
            let detector =
                description.as_ref().map(|it| it.facts.detector.clone()).unwrap_or_default();
            self.split.page = Page::new(areas.page_width(), &detector);
            match description {
                Some(description) => description.write(&mut self.split.page),
                None if length == 0 => self.split.page.say("Nothing waits for you.", PLAIN),
                None => self.split.page.say("Choose a request with j or k.", PLAIN),
            }
        }
        self.split.draw_page(screen, areas, "Request");
    }
}

impl Description {
    fn of(facts: &Facts, history: &History, asked: &Asked) -> Option<Self> {
        let (step, host, during, source) = match asked {
            Asked::Call(number) => {
                let step = history.step(*number)?;
                let source = step.call["seen_in"].as_u64();
                (Some(step), String::new(), None, source)
            }
            Asked::Host(host) => {
                let all = hosts::wanted(&facts.record, history).ok()?;
                let wanted = all.iter().find(|wanted| wanted.host == *host)?;
                (None, host.to_string(), wanted.first_call, hosts::seen_in(&facts.record, wanted))
            }
        };
        let during = during.map(|call| history.name_call(call)).unwrap_or_default();
        Some(Self {
            facts: facts.clone(),
            step,
            host,
            during,
            origin: wording::origin(history, source),
        })
    }

    fn write(&self, page: &mut Page) {
        let job = &self.facts.record;
        page.field("Job", &format!("{} in {}", job.name(), project_name(job)), PLAIN);
        self.step.iter().for_each(|step| wording::proposal(page, step));
        page.field("Host", &self.host, BOLD);
        page.field("During", &self.during, PLAIN);
        match self.origin.is_empty() {
            true => page.field("Origin", "not found in the job's earlier output", DIM),
            false => page.field("Origin", &self.origin, ALERT),
        }
        if self.step.is_none() {
            page.gap();
            page.say("Whatever the job can read, it can send to a host that you allow.", PLAIN);
        }
    }
}
