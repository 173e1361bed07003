//! A log's events as lines for a person. Everything in them may have come from a job.

pub use pinion_job::history::subject as call;

use crate::print::{self, paint};
use anstyle::{AnsiColor, Style};
use pinion_gate::text::escape_line;
use serde_json::Value;

const DIM: Style = Style::new().dimmed();

pub fn describe(entry: &Value) -> String {
    let seconds = entry["time"].as_u64().unwrap_or(0) / 1000;
    let time = paint(
        DIM,
        format_args!("{:02}:{:02}:{:02}Z", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60),
    );
    let field = |key: &str| text(&entry[key]);
    let line = match entry["event"].as_str() {
        Some("call") => {
            let mut line =
                format!("#{:<3} {} {}", field("call"), verdict(&field("verdict")), call(entry));
            if entry["reason"] != "in-plan" {
                line += &paint(DIM, format_args!("  [{}: {}]", field("reason"), field("rule")));
            }
            if let Some(source) = entry["seen_in"].as_u64() {
                line += &paint(
                    print::YELLOW,
                    format_args!("\n{:>22} first seen in the output of call {source}", ""),
                );
            }
            line
        }
        Some("result") => {
            let known = ["exit_code", "reason", "message", "rule", "denied_hosts", "ms"];
            paint(
                DIM,
                format_args!(
                    "#{:<3} {:<7} {}",
                    field("call"),
                    field("status"),
                    pairs(entry, |key| known.contains(&key))
                ),
            )
        }
        Some("signed") => {
            let (step, key) =
                (&entry["asked"]["step"], &entry["envelope"]["signatures"][0]["keyid"]);
            paint(DIM, format_args!("     signed  {} by {}", text(step), text(key)))
        }
        Some("runner") => {
            let known = ["url", "key", "host", "version", "files", "uploaded", "notes"];
            format!("     runner  {}", paint(DIM, pairs(entry, |key| known.contains(&key))))
        }
        _ => {
            let rest = pairs(entry, |key| !["v", "seq", "prev", "time", "event"].contains(&key));
            format!("     {:<7} {}", field("event"), paint(DIM, rest))
        }
    };
    format!("{time} {line}")
}

pub fn verdict(verdict: &str) -> String {
    let style = match verdict {
        "allow" => AnsiColor::Green.on_default(),
        "block" => print::RED.bold(),
        _ => print::YELLOW,
    };
    paint(style, format_args!("{verdict:<7}"))
}

fn pairs(entry: &Value, wanted: impl Fn(&str) -> bool) -> String {
    let fields = entry.as_object().into_iter().flatten().filter(|(key, _)| wanted(key));
    fields
        .map(|(key, value)| format!("{}={}", escape_line(key), text(value)))
        .collect::<Vec<_>>()
        .join(" ")
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => escape_line(text),
        other => escape_line(&other.to_string()),
    }
}
