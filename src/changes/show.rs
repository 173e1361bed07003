//! Changes for a person to read. All that came from a job is escaped here.

use crate::print::{self, BOLD, RED, YELLOW, paint};
use anstyle::{AnsiColor, Style};
use pinion_changes::{Change, Changes, Class, Detail, Shown};
use pinion_error::Error;
use pinion_gate::text::escape_bytes;
use std::fmt::Write;
use std::io;

pub const LISTED: usize = 30;
const GREEN: Style = AnsiColor::Green.on_default();
const CYAN: Style = AnsiColor::Cyan.on_default();
const DIM: Style = Style::new().dimmed();

/// The whole diff, grouped by class. What most needs a look comes last, where the eye is.
pub fn diff(changes: &Changes) -> Result<(), Error> {
    use Class::*;
    for class in [Scratch, Expected, Unexpected, Deletion, Sensitive] {
        let mut group = changes.all().filter(|change| change.class == class).peekable();
        if group.peek().is_none() {
            continue;
        }
        let aside = if class == Scratch { " (dropped unless accepted)" } else { "" };
        print::out(format_args!("{}{aside}", paint(BOLD.underline(), class.as_str())));
        for change in group {
            print::out(entry(changes, change)?);
        }
        print::out("");
    }
    Ok(())
}

/// One change with its content.
pub fn entry(changes: &Changes, change: &Change) -> Result<String, Error> {
    let detail = changes.detail(change)?;
    Ok(line(change) + &detail.as_ref().map(body).unwrap_or_default())
}

/// `modified  src/a.py  held: outside files.write`
pub fn line(change: &Change) -> String {
    let remark = match change.remark() {
        None if change.conflict => paint(RED.bold(), "conflict: you changed it too"),
        None => String::new(),
        Some(why) if change.conflict => {
            paint(RED.bold(), format_args!("conflict: you changed it too; {why}"))
        }
        Some(why) if change.held => paint(YELLOW.bold(), format_args!("held: {why}")),
        Some(why) => paint(DIM, why),
    };
    let origin =
        change.moved_from.as_ref().map(|from| format!(" (from {from})")).unwrap_or_default();
    let line =
        format!("{:<8}  {}{origin}  {remark}", change.kind.as_str(), paint(BOLD, &change.path));
    line.trim_end().into()
}

/// Prints the first lines, and how many more there are.
pub fn list(lines: impl ExactSizeIterator<Item = String>) {
    let more = lines.len().saturating_sub(LISTED);
    lines.take(LISTED).for_each(print::out);
    if more > 0 {
        print::out(format_args!("and {more} more"));
    }
}

pub fn count(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

fn body(detail: &Detail) -> String {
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

/// One line without its line feed. Tabs stay.
pub fn printable(line: &[u8]) -> String {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.split(|&byte| byte == b'\t').map(escape_bytes).collect::<Vec<_>>().join("\t")
}

/// Passes whole lines on, made [`printable`].
pub struct Escaping<W> {
    out: W,
    line: Vec<u8>,
}

impl<W> Escaping<W> {
    pub fn new(out: W) -> Self {
        Self { out, line: Vec::new() }
    }
}

impl<W: io::Write> io::Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece);
            if piece.ends_with(b"\n") {
                writeln!(self.out, "{}", printable(&std::mem::take(&mut self.line)))?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
