//! One job's calls as they come, each with its output and what it changed.

use super::{Pane, wording};
use crate::action::JobAction;
use crate::dialog::{Dialog, Hint, Reaction};
use crate::draw::diff;
use crate::draw::page::Page;
use crate::draw::split::{Areas, Focus, Split, titled};
use crate::draw::style::{self, ALERT, BAD, BOLD, DIM, GOOD, PLAIN};
use crate::draw::text::{Row, fit, masked, matches, span};
use crate::job_list::{Facts, JobList};
use crate::keys::Key;
use pinion_error::Error;
use pinion_job::comparison::Comparison;
use pinion_job::control;
use pinion_job::history::{History, OUTPUTS, Progress, Step, subject};
use pinion_job::overview::age;
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use ratatui_core::style::Style;
use serde_json::Value;
use std::time::Duration;

/// How much of the log is read between two keys.
const LOG_BYTES: u64 = 4 << 20;
const MOST_FILES: usize = 50;
/// The tools that never change a file.
const READERS: [&str; 5] = ["read_file", "list_dir", "search", "fetch_url", "read_process"];

pub struct Calls {
    facts: Facts,
    history: History,
    is_catching_up: bool,
    split: Split,
    /// Under a filter, the places of the calls that match, and how many were tried.
    matching: Option<(Vec<usize>, usize)>,
    /// What the chosen call's command has printed, while it runs.
    live: Option<String>,
    /// The chosen call is still under way, so its page is not final.
    is_open_ended: bool,
    /// The page was at its end, so it follows new output.
    shows_end: bool,
}

impl Calls {
    pub fn open(facts: Facts) -> Result<Self, Error> {
        let history = History::open(&facts.record, 0)?;
        let (split, matching, live) = Default::default();
        Ok(Self {
            facts,
            history,
            is_catching_up: true,
            split,
            matching,
            live,
            is_open_ended: false,
            shows_end: true,
        })
    }

    pub fn is_of(&self, facts: &Facts) -> bool {
        self.facts.is_same_job(facts)
    }

    fn length(&self) -> usize {
        self.matching.as_ref().map_or(self.history.call_count(), |(places, _)| places.len())
    }

    fn step(&self, at: usize) -> Option<Step> {
        let place = self.matching.as_ref().map_or(Some(at), |(places, _)| places.get(at).copied());
        self.history.nth_step(place?)
    }

    fn chosen(&self) -> Option<Step> {
        self.step(self.split.cursor?)
    }

    fn match_new_calls(&mut self) {
        let Some((places, tried)) = &mut self.matching else { return };
        let fits = |step: Step| {
            matches(&format!("{} {}", step.verdict(), subject(&step.call)), &self.split.filter)
        };
        let new = std::mem::replace(tried, self.history.call_count())..*tried;
        places.extend(new.filter(|&at| self.history.nth_step(at).is_some_and(fits)));
    }

    fn watch(&mut self) -> bool {
        let step = self.chosen().filter(Step::may_be_running);
        let live = step.and_then(|step| control::watch(self.facts.record.dir(), step.number));
        std::mem::replace(&mut self.live, live) != self.live
    }

    fn row(&self, step: &Step, width: usize) -> Row {
        let ago = age(Duration::from_millis(step.call["time"].as_u64().unwrap_or(0)));
        let digits = self.history.call_count().to_string().len().max(2);
        let (end, end_style) = ending(step);
        let text = masked(&self.facts.detector, &subject(&step.call));
        vec![
            span(format!("{:>digits$} {ago:>3} ", step.number), DIM),
            span(fit(step.verdict(), 9), style::of_verdict(step.verdict())),
            span(
                fit(
                    text.strip_prefix("run_shell ").unwrap_or(&text),
                    width.saturating_sub(digits + 24),
                ),
                PLAIN,
            ),
            span(format!(" {}", fit(&end, 9)), end_style),
        ]
    }

    fn describe(&self, page: &mut Page, step: &Step) {
        let (call, result) = (step.settled(), &step.result);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        wording::proposal(page, step);
        page.field(
            "Verdict",
            &format!("{}: {}", step.verdict(), text(&call["rule"])),
            style::of_verdict(step.verdict()),
        );
        page.field("Origin", &wording::origin(&self.history, call["seen_in"].as_u64()), ALERT);
        page.field("Message", &text(&result["message"]), PLAIN);
        let hosts = result["denied_hosts"].as_array().into_iter().flatten().map(text);
        page.field("Refused", &hosts.collect::<Vec<_>>().join(", "), ALERT);
        if let Some(output) = &self.live {
            page.heading("Output so far");
            return page.quote(output);
        }
        // A background command's output is there twice.
        let outputs = OUTPUTS.iter().filter(|key| **key != "text" || result["stdout"].is_null());
        let outputs: Vec<_> =
            outputs.map(|key| text(&result[key])).filter(|it| !it.is_empty()).collect();
        if !outputs.is_empty() {
            page.heading("Output");
            outputs.iter().for_each(|output| page.quote(output));
        }
        let may_change =
            step.progress() == Progress::Permitted && !READERS.contains(&&*text(&call["tool"]));
        if may_change && let Err(error) = self.changes(page, step) {
            page.gap();
            page.field("Changes", error.cause(), DIM);
        }
    }

    fn changes(&self, page: &mut Page, step: &Step) -> Result<(), Error> {
        // What a client writes by itself is otherwise recorded only at its next call.
        if step.result.is_null() && step.command().is_none() {
            pinion_local::settle(&self.facts.record)?;
        }
        let comparison = Comparison::of_call(&self.facts.record, step.number)?;
        let mut differences = comparison.differences();
        for difference in differences.by_ref().take(MOST_FILES) {
            page.gap();
            page.field(difference.kind.as_str(), &difference.path.to_string(), BOLD);
            for hunk in diff::summary(page, &difference.detail) {
                diff::hunk(page, hunk, Row::new());
            }
        }
        if differences.next().is_some() {
            page.heading(&format!("`pinion diff --call {}` has more files.", step.number));
        }
        Ok(())
    }
}

impl Pane for Calls {
    fn split(&mut self) -> &mut Split {
        &mut self.split
    }

    fn refresh(&mut self, job_list: &JobList) -> bool {
        if let Some(now) = job_list.job(self.facts.record.dir()).and_then(|job| job.sound()) {
            self.facts.detector = now.detector.clone();
        }
        // The cursor follows new calls while it is on the last.
        let follows =
            self.split.focus == Focus::List && self.split.cursor == self.length().checked_sub(1);
        let before = self.history.bytes_read();
        let has_news = self.history.catch_up(&self.facts.record, LOG_BYTES).unwrap_or(false);
        self.is_catching_up = self.history.bytes_read() - before >= LOG_BYTES;
        self.match_new_calls();
        if follows {
            self.split.go_to(self.length().checked_sub(1));
        }
        let has_output = self.watch();
        if has_output || has_news && self.is_open_ended {
            self.split.forget_page();
        }
        has_news || has_output
    }

    fn is_catching_up(&self) -> bool {
        self.is_catching_up
    }

    fn filter(&mut self, _: &JobList) {
        self.matching = (!self.split.filter.is_empty()).then(Default::default);
        self.match_new_calls();
        self.split.go_to(self.length().checked_sub(1));
        self.split.forget_page();
    }

    fn press(&mut self, key: Key, _: &JobList) -> Reaction {
        let (Key::Char(letter @ ('r' | 'f')), Some(step)) = (key, self.chosen()) else {
            return self.split.press(key, self.length()).into();
        };
        let (job, before) = (self.facts.record.clone(), step.number);
        let (title, words) = match letter {
            'r' => {
                ("Rewind", "The job's files go back to before this call. That can be rewound too.")
            }
            _ => ("Fork", "A new job starts with the files as they were before this call."),
        };
        let dialog =
            Dialog::new(format!("{title} job {} at call {before}?", job.name()), move |page| {
                page.field("Call", &format!("{:.200}", subject(&step.call)), BOLD);
                page.say(words, PLAIN);
            });
        let dialog = dialog.masking(&self.facts.detector);
        match letter {
            'r' => dialog.offering(("y", "rewind"), JobAction::Rewind(before).on(&job)).into(),
            _ => dialog.asking_name(move |name| JobAction::Fork { name, before }.on(&job)).into(),
        }
    }

    fn hints(&self) -> Vec<Hint> {
        let focus =
            if self.split.focus == Focus::List { ("Enter", "scroll") } else { ("Esc", "back") };
        vec![focus, ("r", "rewind"), ("f", "fork"), ("G", "follow")]
    }

    fn draw(&mut self, screen: &mut Buffer, area: Rect, _: &JobList) {
        let (areas, length) = (Areas::for_page(area, self.length()), self.length());
        let title = titled(&format!("Calls of {}", self.facts.record.name()));
        let mut split = std::mem::take(&mut self.split);
        let row =
            |at| self.step(at).map(|step| self.row(&step, areas.row_width())).unwrap_or_default();
        split.draw_list(screen, areas, (title, length), row);
        self.split = split;

        let number = self.chosen().map(|step| step.number);
        if !self.split.has_page_for(areas) && !self.is_catching_up {
            let mut page = Page::new(areas.page_width(), &self.facts.detector);
            let step = number.and_then(|number| self.history.whole_step(number));
            match &step {
                Some(step) => self.describe(&mut page, step),
                None => page.say("There are no such calls yet.", PLAIN),
            }
            self.is_open_ended = step.is_none_or(|step| step.result.is_null());
            self.split.page = page;
            if self.live.is_some() && (self.split.focus == Focus::List || self.shows_end) {
                self.split.scroll.top = usize::MAX;
            }
        }
        self.split.draw_page(
            screen,
            areas,
            &number.map_or("Call".into(), |it| format!("Call {it}")),
        );
        self.shows_end = self.split.scroll.shows_end_of(&self.split.page);
    }
}

/// How a call ended, in a word or two.
fn ending(step: &Step) -> (String, Style) {
    match (step.result["status"].as_str(), step.result["exit_code"].as_i64()) {
        _ if step.progress() == Progress::Waiting => ("waits".into(), ALERT),
        (None, _) if step.may_be_running() => ("running".into(), GOOD),
        (Some("ok"), Some(code)) => (format!("exit {code}"), if code == 0 { DIM } else { BAD }),
        (None | Some("ok" | "blocked"), _) => (String::new(), PLAIN),
        (Some(status), _) => (status.into(), BAD),
    }
}
