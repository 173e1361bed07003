//! Every project's jobs.

use super::Pane;
use crate::action::JobAction;
use crate::dialog::{Dialog, Hint, Reaction};
use crate::draw::page::Page;
use crate::draw::split::{Areas, Split, titled};
use crate::draw::style::{ALERT, BAD, BOLD, DIM, GOOD, PLAIN};
use crate::draw::text::{Row, fit, fit_end, matches, span};
use crate::job_list::{Facts, Job, JobList};
use crate::keys::Key;
use pinion_gate::text::plural;
use pinion_job::overview::{State, Work, age, project_name};
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use ratatui_core::style::Style;
use std::path::PathBuf;
use std::time::Duration;

/// The rule and the rows that describe the chosen job.
const PAGE_ROWS: u16 = 8;
const HEADINGS: [&str; 7] = ["JOB", "PROJECT", "CLIENT", "STATE", "CHANGES", "TASK", "LAST CALL"];

#[derive(Default)]
pub struct Jobs {
    split: Split,
    /// Places in the list, as it was at `version`.
    listed: Vec<usize>,
    version: u64,
    /// Unset until the first key: the cursor stays at the top while the list fills.
    chosen: Option<PathBuf>,
    shown: Vec<PathBuf>,
}

impl Jobs {
    pub fn chosen<'a>(&self, job_list: &'a JobList) -> Option<&'a Job> {
        job_list.jobs.get(*self.listed.get(self.split.cursor?)?)
    }

    /// The folders of the jobs that were last drawn.
    pub fn shown(&self) -> &[PathBuf] {
        &self.shown
    }
}

impl Pane for Jobs {
    fn split(&mut self) -> &mut Split {
        &mut self.split
    }

    fn refresh(&mut self, job_list: &JobList) -> bool {
        if std::mem::replace(&mut self.version, job_list.version) != job_list.version {
            self.filter(job_list);
        }
        false
    }

    fn filter(&mut self, job_list: &JobList) {
        let wanted = &self.split.filter;
        let fits = |job: &Job| {
            job.facts.is_some()
                && (wanted.is_empty() || cells(job).iter().any(|(text, _)| matches(text, wanted)))
        };
        self.listed = (0..job_list.jobs.len()).filter(|&at| fits(&job_list.jobs[at])).collect();
        let is_chosen = |&at: &usize| Some(&job_list.jobs[at].dir) == self.chosen.as_ref();
        let first = (!self.listed.is_empty()).then_some(0);
        self.split.go_to(self.listed.iter().position(is_chosen).or(first));
    }

    fn press(&mut self, key: Key, job_list: &JobList) -> Reaction {
        let has_moved = key != Key::Enter && self.split.press(key, self.listed.len());
        let job = self.chosen(job_list);
        self.chosen = job.map(|job| job.dir.clone());
        let Some(Facts { record, .. }) = job.and_then(Job::sound) else { return has_moved.into() };
        let (verb, words, action) = match key {
            Key::Char('s') => (
                "Sync",
                "It moves onto the project as it is now. Overlaps become conflict markers in the job.",
                JobAction::Sync,
            ),
            Key::Char('x') => ("Stop", "Its processes end, and its changes stay.", JobAction::Stop),
            Key::Char('u') => return super::wording::undo_dialog(record).into(),
            _ => return has_moved.into(),
        };
        let dialog = Dialog::saying(format!("{verb} job {}?", record.name()), words);
        dialog.offering(("y", "go ahead"), action.on(record)).into()
    }

    fn hints(&self) -> Vec<Hint> {
        vec![("Enter", "calls"), ("4", "review"), ("s", "sync"), ("x", "stop"), ("u", "undo")]
    }

    fn draw(&mut self, screen: &mut Buffer, area: Rect, job_list: &JobList) {
        let areas = Areas::stacked(area, area.height.saturating_sub(PAGE_ROWS));
        let widths = widths(areas.row_width());
        let headings = HEADINGS.iter().zip(widths).map(|(name, width)| fit(name, width) + " ");
        let title = titled(headings.collect::<String>().trim_end());
        let job = |at: usize| &job_list.jobs[self.listed[at]];
        self.split.draw_list(screen, areas, (title, self.listed.len()), |at| row(job(at), widths));
        self.shown = self.split.shown.clone().map(|at| job(at).dir.clone()).collect();

        let chosen = self.chosen(job_list);
        let detector =
            chosen.and_then(Job::sound).map(|it| it.detector.clone()).unwrap_or_default();
        let mut page = Page::new(areas.page_width(), &detector);
        match chosen {
            Some(job) => describe(&mut page, job),
            None if self.split.filter.is_empty() => {
                page.say("There are no jobs. Start one with `pinion wrap claude`.", PLAIN)
            }
            None => page.say("No job matches. Esc lists them all.", PLAIN),
        }
        self.split.page = page;
        self.split.draw_page(
            screen,
            areas,
            &chosen.map_or("Job".into(), |job| format!("Job {}", job.name())),
        );
    }
}

/// The task and the last call share what is left. A narrow screen has the last call only below.
fn widths(all: usize) -> [usize; 7] {
    let (name, project) = if all < 110 { (13, 10) } else { (16, 16) };
    let rest = all.saturating_sub(name + project + 8 + 9 + 10 + 6);
    let task = if rest < 40 { rest } else { rest / 2 };
    [name, project, 8, 9, 10, task, rest - task]
}

fn cells(job: &Job) -> [(String, Style); 7] {
    let facts = job.sound();
    let work = job.work.as_ref().and_then(|work| work.as_ref().ok()).copied().unwrap_or_default();
    let state = match (&job.facts, facts.map(|facts| facts.state)) {
        (Some(Err(_)), _) => ("damaged", BAD.patch(BOLD)),
        (_, None) => ("", PLAIN),
        _ if job.activity.waiting > 0 => ("waits", ALERT),
        _ if work.behind => ("behind", ALERT),
        (_, Some(State::Running)) => ("running", GOOD),
        (_, Some(State::Open)) => ("open", PLAIN),
        (_, Some(state)) => (state.as_str(), DIM),
    };
    let changes = if matches!(job.work, Some(Err(_))) { "?".into() } else { work.in_short() };
    let task = facts.iter().flat_map(|facts| facts.task.split_whitespace().take(100));
    [
        (job.name(), BOLD),
        (facts.map(|facts| project_name(&facts.record)).unwrap_or_default(), DIM),
        (job.activity.client.clone(), PLAIN),
        (state.0.into(), state.1),
        (changes, if work.held > 0 { ALERT } else { PLAIN }),
        (task.collect::<Vec<_>>().join(" "), PLAIN),
        (job.activity.last_call.as_ref().map(|call| call.text.clone()).unwrap_or_default(), DIM),
    ]
}

fn row(job: &Job, widths: [usize; 7]) -> Row {
    let columns = cells(job).into_iter().zip(widths).zip(HEADINGS);
    let cell = |(((text, style), width), heading): (((String, Style), usize), &str)| {
        span(
            if heading == "PROJECT" { fit_end(&text, width) } else { fit(&text, width) } + " ",
            style,
        )
    };
    columns.map(cell).collect()
}

fn describe(page: &mut Page, job: &Job) {
    if let Some(Err(error)) = &job.facts {
        page.field("Damaged", error.cause(), BAD);
        page.field("Help", error.help().unwrap_or_default(), PLAIN);
    }
    let Some(Facts { record, state, task, .. }) = job.sound() else { return };
    page.field("Project", &project_name(record), PLAIN);
    let last = job.activity.last_call.as_ref().map(|call| age(Duration::from_secs(call.time)));
    let last = last.map(|ago| format!(", last call {ago} ago")).unwrap_or_default();
    let made = age(record.created());
    page.field("State", &format!("{}, made {made} ago{last}", state.as_str()), PLAIN);
    if job.activity.waiting > 0 {
        page.field(
            "Waits",
            &format!("for your answer to {}; see Waiting", plural(job.activity.waiting, "request")),
            ALERT,
        );
    }
    match &job.work {
        Some(Ok(Work { behind: true, .. })) => {
            page.field("Behind", "your commits; s syncs it", ALERT)
        }
        Some(Err(error)) => page.field("Changes", error.cause(), BAD),
        _ => {}
    }
    if let Some(call) = &job.activity.last_call {
        page.field("Last", &format!("call {}: {}", call.call, call.text), PLAIN);
    }
    page.field("Task", task, PLAIN);
}
