//! The page's calls: all at a glance, the blocked ones, and the timeline.

use super::html::Html;
use super::{clock, plain};
use crate::log_text;
use pinion_error::Error;
use pinion_job::history::{History, OUTPUTS, Progress, Step};
use pinion_store::{Record, log};
use serde_json::Value;
use std::collections::HashMap;

/// Past this much timeline, calls are listed without their output.
const TIMELINE_BYTES: usize = 8 << 20;
/// On each side of a command, in the output where it first appeared.
const CONTEXT_BYTES: usize = 400;

/// The word for a verdict, and its style.
fn verdict(step: &Step) -> (&'static str, &'static str) {
    match (step.progress(), step.call["verdict"].as_str()) {
        (Progress::Blocked, _) => ("block", "tag block"),
        (Progress::Waiting, _) => ("ask", "tag ask"),
        (_, Some("ask")) => ("approved", "tag ask"),
        (_, Some("allow")) => ("allow", "tag allow"),
        (_, Some("dry-run")) => ("dry-run", "tag contain"),
        (_, Some("contain")) => ("contain", "tag contain"),
        _ => ("unknown", "tag"),
    }
}

fn brief(step: &Step) -> String {
    let line = log_text::call(&step.call);
    match line.char_indices().nth(240) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

pub fn link(page: &mut Html, number: u64) -> &mut Html {
    page.raw("<a href=\"#call-").text(number).raw("\">call ").text(number).raw("</a>")
}

pub fn strip(page: &mut Html, history: &History) {
    page.raw("<nav class=\"strip\" aria-label=\"Verdicts in order\">");
    for step in history.calls.values() {
        let (word, class) = verdict(step);
        page.raw("<a class=\"").raw(class).raw("\" href=\"#call-").text(step.number);
        page.raw("\" title=\"").raw(word).raw(": ").text(brief(step)).raw("\">");
        page.text(step.number).raw("</a>");
    }
    page.raw("</nav>\n");
}

pub fn blocked(page: &mut Html, job: &Record, history: &History) -> Result<(), Error> {
    page.raw("<h2 id=\"blocked\">Blocked</h2>\n");
    let (excerpts, empty) = (excerpts(job, history)?, page.size());
    for step in history.with_progress(Progress::Blocked) {
        let call = step.settled();
        link(page.raw("<article class=\"card bad\"><p>"), step.number).raw(" ");
        page.element("b", "block", plain(&call["reason"])).raw(" ");
        page.element("span", "dim", plain(&call["rule"])).raw("</p>");
        page.element("pre", "", log_text::call(&call));
        origin(page, history, step);
        if let Some([before, found, after]) = excerpts.get(&step.number) {
            page.raw("<pre>").text(before).element("mark", "", found).text(after).raw("</pre>");
        }
        page.raw("</article>\n");
    }
    let refused = |event: &&Value| event["event"] == "connection" && event["verdict"] == "block";
    for event in history.events.iter().filter(refused) {
        link(page.raw("<p class=\"card bad\">"), event["call"].as_u64().unwrap_or(0));
        let host = format!("{}:{}", plain(&event["host"]), plain(&event["port"]));
        page.raw(" was refused a connection to ").element("code", "", host).raw(" ");
        page.element("b", "block", plain(&event["reason"])).raw("</p>\n");
    }
    if page.size() == empty {
        page.element("p", "dim", "Nothing was blocked.");
    }
    Ok(())
}

fn origin(page: &mut Html, history: &History, step: &Step) {
    if let Some(source) = step.call["seen_in"].as_u64().and_then(|it| history.calls.get(&it)) {
        link(page.raw("<p>First seen in the output of "), source.number).raw(": ");
        page.element("code", "", brief(source)).raw("</p>");
    }
}

/// For each blocked call, its text with what stood around it. The history holds too little for that.
fn excerpts(job: &Record, history: &History) -> Result<HashMap<u64, [String; 3]>, Error> {
    let mut wanted: HashMap<u64, Vec<(u64, &str)>> = HashMap::new();
    for step in history.with_progress(Progress::Blocked) {
        let text = step.command().or(step.call["args"]["url"].as_str());
        if let Some((source, text)) = step.call["seen_in"].as_u64().zip(text) {
            wanted.entry(source).or_default().push((step.number, text.trim()));
        }
    }
    let mut found = HashMap::new();
    let entries = log::entries(job.dir())?.take_while(|_| !wanted.is_empty()).flatten();
    for result in entries.filter(|entry| entry["event"] == "result") {
        let here = result["call"].as_u64().and_then(|source| wanted.get(&source));
        for &(number, text) in here.into_iter().flatten() {
            let mut outputs = OUTPUTS.iter().filter_map(|key| result[key].as_str());
            let Some((before, after)) = outputs.find_map(|it| it.split_once(text)) else {
                continue;
            };
            let start = before.ceil_char_boundary(before.len().saturating_sub(CONTEXT_BYTES));
            let end = after.floor_char_boundary(CONTEXT_BYTES);
            let dots = |cut: bool| if cut { "…" } else { "" };
            let before = format!("{}{}", dots(start > 0), &before[start..]);
            let after = format!("{}{}", &after[..end], dots(end < after.len()));
            found.insert(number, [before, text.into(), after].map(|it| it.replace("\r\n", "\n")));
        }
    }
    Ok(found)
}

pub fn timeline(page: &mut Html, history: &History) {
    page.raw("<h2 id=\"timeline\">Timeline <small>UTC</small></h2>\n<ol class=\"timeline\">\n");
    let limit = page.size() + TIMELINE_BYTES;
    let mut events = history.events.iter().peekable();
    for step in history.calls.values() {
        let earlier = |event: &&Value| event["seq"].as_u64() < step.call["seq"].as_u64();
        while let Some(event) = events.next_if(earlier) {
            other(page, event);
        }
        let room = page.size() < limit;
        call(page, history, step, room);
    }
    events.for_each(|event| other(page, event));
    page.raw("</ol>\n");
}

fn time(entry: &Value) -> String {
    clock(entry["time"].as_u64().unwrap_or(0) / 1000)
}

fn call(page: &mut Html, history: &History, step: &Step, room: bool) {
    let ((word, class), call, result) = (verdict(step), step.settled(), &step.result);
    let end = match (step.progress(), result["status"].as_str(), result["exit_code"].as_i64()) {
        (Progress::Blocked, ..) => plain(&call["reason"]),
        (Progress::Waiting, ..) => "waits".into(),
        (_, None, _) => "no result".into(),
        (_, Some("ok"), Some(code)) => format!("exit {code}"),
        (_, Some(status), _) => status.into(),
    };
    page.raw("<li id=\"call-").text(step.number).raw("\"><details><summary class=\"row\">");
    page.element("time", "", time(&call)).element("span", class, word);
    page.raw("<code>").element("span", "dim", step.number).raw(" ").text(brief(step));
    page.raw("</code>").element("span", "dim", end).raw("</summary>");
    let by = if call["by"] == "person" { ", typed by the person" } else { "" };
    let took = result["ms"].as_u64().map(|ms| format!(", {ms} ms")).unwrap_or_default();
    page.element("p", "dim", format_args!("Rule: {}{by}{took}", plain(&call["rule"])));
    origin(page, history, step);
    if room {
        let args = call["args"].as_object().into_iter().flatten();
        let args = args.map(|(name, value)| (name.as_str(), value));
        let results = ["message", "denied_hosts", "would_change"].into_iter().chain(OUTPUTS);
        let results = results.map(|key| (if key == "text" { "output" } else { key }, &result[key]));
        for (name, value) in args.chain(results) {
            let text = plain(value).replace("\r\n", "\n");
            if !text.is_empty() {
                page.element("h4", "", name).element("pre", "", text);
            }
        }
    } else {
        page.element("p", "dim", "The page is full. `pinion log --json` has the rest.");
    }
    page.raw("</details></li>\n");
}

fn other(page: &mut Html, event: &Value) {
    let fields = event.as_object().into_iter().flatten();
    let shown = fields.filter(|(key, _)| !["v", "seq", "prev", "time", "event"].contains(&&***key));
    let pairs: Vec<_> = shown.map(|(key, value)| format!("{key}={}", plain(value))).collect();
    page.raw("<li class=\"row\">").element("time", "", time(event));
    page.element("span", "tag", plain(&event["event"]));
    page.element("code", "dim", pairs.join("  ")).raw("</li>\n");
}
