//! Changes for a person to read. All that came from a job is escaped here.

use super::escaping::printable;
use super::rows::{Row, Weight, rows};
use crate::print::{self, BOLD, RED, YELLOW, paint};
use anstyle::{AnsiColor, Style};
use pinion_changes::{Change, Changes, Class, Detail, Kind, Shown};
use pinion_error::Error;
use pinion_gate::text::{escape_bytes, plural};
use std::fmt::Write;

pub const LISTED: usize = 30;
const GREEN: Style = AnsiColor::Green.on_default();
const CYAN: Style = AnsiColor::Cyan.on_default();
const DIM: Style = Style::new().dimmed();

/// Whether a deleted file's content is shown.
pub type Unfold<'a> = &'a dyn Fn(&Change) -> bool;

/// The whole diff, grouped by class. What most needs a look comes last, where the eye is.
pub fn diff(changes: &Changes, unfold: Unfold, out: &mut dyn FnMut(String)) -> Result<(), Error> {
    use Class::*;
    let rows = rows(changes);
    for class in [Scratch, Expected, Unexpected, Deletion, Sensitive] {
        let mut group = rows.iter().filter(|row| row.class() == class).peekable();
        if group.peek().is_none() {
            continue;
        }
        let aside = if class == Scratch { " (dropped unless accepted)" } else { "" };
        out(format!("{}{aside}", paint(BOLD.underline(), class.as_str())));
        for row in group {
            let is_folded =
                row.is_plain_move || row.change.kind == Kind::Deleted && !unfold(row.change);
            let detail = if is_folded { None } else { changes.detail(row.change)? };
            out(heading(row) + &detail.as_ref().map(body).unwrap_or_default());
        }
        out(String::new());
    }
    Ok(())
}

/// One line a row, with the lines that it adds and removes, and then their sums.
pub fn stat(changes: &Changes, out: &mut dyn FnMut(String)) -> Result<(), Error> {
    let mut tally = Tally::default();
    for row in rows(changes) {
        let detail = if row.is_plain_move { None } else { changes.detail(row.change)? };
        out(format!("{}  {}", tally.count(detail.as_ref()), heading(&row)));
    }
    out(tally.sums());
    Ok(())
}

/// The lines that changes add and remove.
#[derive(Default)]
pub struct Tally {
    added: usize,
    removed: usize,
}

impl Tally {
    /// Adds one change, and gives its two columns. They are blank for what is not text.
    pub fn count(&mut self, detail: Option<&Detail>) -> String {
        let counts = match detail.map(|detail| &detail.content) {
            Some(Shown::Hunks(hunks)) => {
                let lines = hunks.iter().flat_map(|hunk| &hunk.lines);
                let [plus, minus] =
                    ['+', '-'].map(|sign| lines.clone().filter(|line| line.sign == sign).count());
                self.added += plus;
                self.removed += minus;
                (format!("+{plus}"), format!("-{minus}"))
            }
            _ => Default::default(),
        };
        let plus = paint(GREEN, format_args!("{:>6}", counts.0));
        format!("{plus} {}", paint(RED, format_args!("{:<6}", counts.1)))
    }

    pub fn sums(&self) -> String {
        format!("{} added, {} removed.", plural(self.added, "line"), self.removed)
    }
}

/// One change with its content.
pub fn entry(changes: &Changes, change: &Change) -> Result<String, Error> {
    let detail = changes.detail(change)?;
    Ok(line(change) + &detail.as_ref().map(body).unwrap_or_default())
}

/// `modified  src/a.py  held: outside files.write`
pub fn line(change: &Change) -> String {
    heading(&Row::of(change))
}

pub fn heading(row: &Row) -> String {
    let remarks = row.remarks().into_iter().map(|(weight, text)| match weight {
        Weight::Conflict => paint(RED.bold(), text),
        Weight::Held => paint(YELLOW.bold(), text),
        Weight::Aside => paint(DIM, text),
    });
    let start = format!("{:<8}  {}", row.kind(), paint(BOLD, row.paths()));
    let calls = (!row.change.calls.is_empty()).then(|| paint(DIM, calls(&row.change.calls)));
    [start].into_iter().chain(remarks).chain(calls).collect::<Vec<_>>().join("  ")
}

/// `calls 3, 7`. Of many, it names the last.
fn calls(calls: &[u64]) -> String {
    const NAMED: usize = 8;
    let (earlier, last) = calls.split_at(calls.len().saturating_sub(NAMED));
    let last: Vec<_> = last.iter().map(u64::to_string).collect();
    let more =
        if earlier.is_empty() { String::new() } else { format!(" and {} before", earlier.len()) };
    format!("call{} {}{more}", if calls.len() == 1 { "" } else { "s" }, last.join(", "))
}

/// Prints the first lines, and how many more there are.
pub fn list(lines: impl ExactSizeIterator<Item = String>) {
    let more = lines.len().saturating_sub(LISTED);
    lines.take(LISTED).for_each(print::out);
    if more > 0 {
        print::out(format_args!("and {more} more"));
    }
}

pub fn body(detail: &Detail) -> String {
    let mut out = String::new();
    let mut add = |style: Style, text: String| {
        // The indent keeps a file's text from passing for a line of ours.
        let _ = write!(out, "\n  {}", paint(style, text));
    };
    match detail.modes {
        (Some(old), Some(new)) if old != new => add(CYAN, format!("mode {old:03o} -> {new:03o}")),
        (None, Some(new)) if new != 0o644 && new != 0o664 => add(CYAN, format!("mode {new:03o}")),
        _ => {}
    }
    for (style, sign, target) in [(RED, '-', &detail.links.0), (GREEN, '+', &detail.links.1)] {
        if let Some(target) = target {
            add(style, format!("{sign}(a link to {})", escape_bytes(target)));
        }
    }
    match &detail.content {
        Shown::Folder => add(CYAN, "a folder".into()),
        Shown::Secret => add(CYAN, "not shown; see `pinion diff --patch --accept PATH`".into()),
        Shown::Sizes(old, new) => add(CYAN, format!("not shown as text: {old} -> {new} bytes")),
        Shown::Hunks(hunks) => {
            for hunk in hunks {
                add(CYAN, hunk.header.clone());
                for line in &hunk.lines {
                    let style = match line.sign {
                        '+' => GREEN,
                        '-' => RED,
                        _ => Style::new(),
                    };
                    add(style, format!("{}{}", line.sign, printable(&line.text)));
                    if !line.text.ends_with(b"\n") {
                        add(DIM, "\\ No newline at end of file".into());
                    }
                }
            }
        }
    }
    out
}
