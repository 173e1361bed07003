//! The page's calls: all at a glance, the blocked ones, and the timeline.

use super::html::Html;
use super::{clock, plain};
use crate::log_text;
use pinion_job::history::{History, Item, OUTPUTS, Progress, Step};
use serde_json::Value;

/// Past this much timeline, calls are listed without their output.
const TIMELINE_BYTES: usize = 8 << 20;
/// On each side of a command, in the output where it first appeared.
const CONTEXT_BYTES: usize = 400;

/// The word for a verdict, and its style.
fn verdict(step: &Step) -> (&'static str, &'static str) {
    let class = match step.verdict() {
        "block" => "tag block",
        "ask" | "approved" => "tag ask",
        "allow" => "tag allow",
        "dry-run" | "contain" => "tag contain",
        _ => "tag",
    };
    (step.verdict(), class)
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
    for step in history.steps() {
        let (word, class) = verdict(&step);
        page.raw("<a class=\"").raw(class).raw("\" href=\"#call-").text(step.number);
        page.raw("\" title=\"").raw(word).raw(": ").text(brief(&step)).raw("\">");
        page.text(step.number).raw("</a>");
    }
    page.raw("</nav>\n");
}

pub fn blocked(page: &mut Html, history: &History) {
    page.raw("<h2 id=\"blocked\">Blocked</h2>\n");
    let empty = page.size();
    for step in history.with_progress(Progress::Blocked) {
        let call = step.settled();
        link(page.raw("<article class=\"card bad\"><p>"), step.number).raw(" ");
        page.element("b", "block", plain(&call["reason"])).raw(" ");
        page.element("span", "dim", plain(&call["rule"])).raw("</p>");
        page.element("pre", "", log_text::call(&call));
        origin(page, history, &step);
        if let Some([before, found, after]) = excerpt(history, &step) {
            page.raw("<pre>").text(before).element("mark", "", found).text(after).raw("</pre>");
        }
        page.raw("</article>\n");
    }
    let refused = |event: &Value| event["event"] == "connection" && event["verdict"] == "block";
    for event in history.events().filter(refused) {
        link(page.raw("<p class=\"card bad\">"), event["call"].as_u64().unwrap_or(0));
        let host = format!("{}:{}", plain(&event["host"]), plain(&event["port"]));
        page.raw(" was refused a connection to ").element("code", "", host).raw(" ");
        page.element("b", "block", plain(&event["reason"])).raw("</p>\n");
    }
    if page.size() == empty {
        page.element("p", "dim", "Nothing was blocked.");
    }
}

fn origin(page: &mut Html, history: &History, step: &Step) {
    if let Some(source) = step.call["seen_in"].as_u64().and_then(|it| history.step(it)) {
        link(page.raw("<p>First seen in the output of "), source.number).raw(": ");
        page.element("code", "", brief(&source)).raw("</p>");
    }
}

/// A blocked call's text, with what stood around it in the output where it first appeared.
fn excerpt(history: &History, step: &Step) -> Option<[String; 3]> {
    let text = step.command().or(step.call["args"]["url"].as_str())?.trim();
    let source = history.whole_step(step.call["seen_in"].as_u64()?)?;
    let mut outputs = OUTPUTS.iter().filter_map(|key| source.result[key].as_str());
    let (before, after) = outputs.find_map(|it| it.split_once(text))?;
    let start = before.ceil_char_boundary(before.len().saturating_sub(CONTEXT_BYTES));
    let end = after.floor_char_boundary(CONTEXT_BYTES);
    let dots = |cut: bool| if cut { "…" } else { "" };
    let before = format!("{}{}", dots(start > 0), &before[start..]);
    let after = format!("{}{}", &after[..end], dots(end < after.len()));
    Some([before, text.into(), after].map(|it| it.replace("\r\n", "\n")))
}

pub fn timeline(page: &mut Html, history: &History) {
    page.raw("<h2 id=\"timeline\">Timeline <small>UTC</small></h2>\n<ol class=\"timeline\">\n");
    let limit = page.size() + TIMELINE_BYTES;
    for item in history.items(|_| true) {
        let room = page.size() < limit;
        match item {
            Item::Step(step) => call(page, history, &step, room),
            Item::Event(event) => other(page, &event),
        }
    }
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
