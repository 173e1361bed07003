//! A job as one page, for the person who reviews it. It has no script, and loads nothing.

mod calls;
mod diff;
mod html;

use base64::prelude::{BASE64_STANDARD, Engine};
use html::Html;
use pinion_changes::{Changes, Class, Selection};
use pinion_error::Error;
use pinion_gate::plan::tidy;
use pinion_gate::secrets::Masker;
use pinion_gate::text::plural;
use pinion_job::StoredJob;
use pinion_job::history::{History, Progress};
use pinion_job::overview;
use pinion_store::{Record, log};
use serde_json::Value;
use sha2::{Digest, Sha256};
use std::io::{self, Write};

const STYLE: &str = include_str!("log_page/style.css");
/// Of each output. `log --json` has the rest.
const OUTPUT_BYTES: usize = 3000;

pub struct Page<'a> {
    job: &'a Record,
    history: History,
    changes: Result<Changes, Error>,
    /// Why it may not tell the whole story. It says so itself, too.
    pub flaws: Vec<String>,
}

pub fn uncompared(calls: u64) -> String {
    format!(
        "The log's chain and signatures hold, but masked text cannot be compared with what the runner signed. Calls with such text: {calls}."
    )
}

impl<'a> Page<'a> {
    pub fn read(job: &'a Record) -> Result<Self, Error> {
        let history = History::read(job, OUTPUT_BYTES)?;
        let changes = job.changes(&Selection::default());
        let mut flaws = Vec::new();
        let mut verdict = log::verify(job.dir())?.map(drop);
        if verdict.is_ok() && job.is_remote() {
            let signatures = pinion_remote::verify_log(job)?;
            flaws.extend(
                signatures.iter().filter(|it| it.masked > 0).map(|it| uncompared(it.masked)),
            );
            verdict = signatures.map(drop);
        }
        if let Err(flaw) = verdict {
            flaws.push(format!("The log is broken at line {}: {}.", flaw.line, flaw.what));
        }
        flaws.extend(
            changes.as_ref().err().map(|error| format!("The changes cannot be read: {error}")),
        );
        Ok(Self { job, history, changes, flaws })
    }

    /// The inner error is that of `out`.
    pub fn write(&self, out: Box<dyn Write>) -> Result<io::Result<()>, Error> {
        let Self { job, history, changes, flaws } = self;
        let (mut page, task) = (Html::new(out), overview::task(job)?);
        let style = BASE64_STANDARD.encode(Sha256::digest(STYLE));
        page.raw("<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n");
        page.raw("<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; ");
        page.raw("base-uri 'none'; form-action 'none'; style-src 'sha256-")
            .text(style)
            .raw("'\">\n");
        page.raw("<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n");
        page.raw("<title>Pinion job ").text(job.name()).raw("</title>\n");
        page.raw("<style>").raw(STYLE).raw("</style></head><body><main>\n");
        heading(&mut page, job, history, task);
        for flaw in flaws {
            page.element("p", "card bad", flaw);
        }
        outcome(&mut page, job, history);
        totals(&mut page, history, changes.as_ref().ok());
        changes.iter().for_each(|changes| diff::files(&mut page, changes));
        calls::strip(&mut page, history);
        calls::blocked(&mut page, history);
        if let Ok(changes) = changes {
            diff::section(&mut page, job, changes)?;
        }
        calls::timeline(&mut page, history);
        page.raw("<h2>Plan</h2><details><summary>As frozen when the job began</summary>");
        page.element("pre", "", plan(job)?).raw("</details>\n");
        if flaws.is_empty() {
            page.element("footer", "", "The log's hash chain was whole when this page was made.");
        }
        page.raw("</main></body></html>\n");
        Ok(page.finish())
    }
}

/// The log holds only the plan's hash, so nothing has masked its text yet.
fn plan(job: &Record) -> Result<String, Error> {
    let proxy = job.gate()?.plan().network.proxy.clone().unwrap_or_default();
    let login = proxy.split_once("//").and_then(|(_, rest)| rest.rsplit_once('@'));
    let masker = Masker::new(login.map(|(login, _)| login.as_bytes().to_vec()));
    Ok(masker.mask_str(&tidy(job.plan_text())).into())
}

fn last(history: &History, name: &str) -> Value {
    history.events().rfind(|event| event["event"] == name).unwrap_or_default()
}

fn heading(page: &mut Html, job: &Record, history: &History, task: Option<String>) {
    page.raw("<h1><small>Pinion job ");
    match task {
        Some(task) => page.text(job.name()).raw("</small> ").text(task),
        None => page.raw("</small>").text(job.name()),
    };
    page.raw("</h1>\n");
    let sandbox = last(history, "sandbox");
    page.raw("<dl>");
    for (name, value) in [
        ("Project", job.site().root.display().to_string()),
        ("Started", format!("{} by pinion {}", date(job.created().as_secs()), job.entrance())),
        ("Machine", plain(&sandbox["host"])),
        ("Sandbox", sandbox["level"].as_str().unwrap_or("none recorded").into()),
    ] {
        if !value.is_empty() {
            page.raw("<div>").element("dt", "", name).element("dd", "", value).raw("</div>");
        }
    }
    page.raw("</dl>\n");
}

fn outcome(page: &mut Html, job: &Record, history: &History) {
    let (agent, stop) = (last(history, "outcome"), last(history, "stop"));
    // A job can be continued after its agent has ended.
    let after = |event: &Value| event["seq"].as_u64() > agent["seq"].as_u64();
    let later =
        history.steps().rev().take_while(|step| !agent.is_null() && after(&step.call)).count();
    let (class, word, mut why) = match agent["outcome"].as_str() {
        _ if job.is_running() => ("card", "running", "The job had not ended yet.".into()),
        Some(word) => {
            let used =
                format!("Steps: {}. Tokens: {}.", plain(&agent["steps"]), plain(&agent["tokens"]));
            let class = if word == "done" { "card good" } else { "card bad" };
            (class, word, format!("{}\n{used}", plain(&agent["reason"])))
        }
        None if stop["reason"] == "finished" => ("card", "ended", "Its last client left.".into()),
        None if stop.is_null() => ("card", "no end recorded", String::new()),
        None => ("card bad", "stopped", plain(&stop["message"])),
    };
    if later > 0 {
        why += &format!("\nThe job took {} after that.", plural(later, "more call"));
    }
    if job.is_applied() {
        why += "\nIts changes were applied.";
    }
    page.open("section", class).raw("<strong>Outcome: ").text(word).raw("</strong>");
    page.element("p", "", why.trim()).raw("</section>\n");
}

fn totals(page: &mut Html, history: &History, changes: Option<&Changes>) {
    let unlisted =
        history.with_progress(Progress::Permitted).filter(|it| it.call["reason"] != "in-plan");
    let mut totals = vec![
        ("timeline", "calls", history.call_count(), ""),
        ("blocked", "blocked", history.with_progress(Progress::Blocked).count(), "block"),
        ("timeline", "unlisted, and ran", unlisted.count(), "contain"),
    ];
    if let Some(changes) = changes {
        let kept = changes.all().filter(|change| change.class != Class::Scratch);
        totals.push(("changes", "changes", kept.count(), ""));
        totals.push(("changes", "held", changes.all().filter(|it| it.held).count(), "contain"));
    }
    page.raw("<nav class=\"totals\">");
    for (target, what, number, class) in totals {
        page.raw("<a href=\"#").raw(target).raw("\">");
        page.element("b", if number > 0 { class } else { "" }, number).raw(what).raw("</a>");
    }
    page.raw("</nav>\n");
}

/// A value of the log as text, not yet escaped.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn clock(seconds: u64) -> String {
    format!("{:02}:{:02}:{:02}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60)
}

fn date(seconds: u64) -> String {
    let leap = |year: u64| year.is_multiple_of(if year.is_multiple_of(100) { 400 } else { 4 });
    let (mut year, mut month, mut day) = (1970, 1, seconds / 86_400);
    loop {
        let length = match month {
            2 => 28 + u64::from(leap(year)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        if day < length {
            return format!("{year}-{month:02}-{:02} {} UTC", day + 1, clock(seconds));
        }
        (year, month, day) = (year + month / 12, month % 12 + 1, day - length);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn dates_cross_leap_days_and_years() {
        assert_eq!(super::date(951_868_799), "2000-02-29 23:59:59 UTC");
        assert_eq!(super::date(1_735_689_600), "2025-01-01 00:00:00 UTC");
    }
}
