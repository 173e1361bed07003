//! Output that follows `NO_COLOR`, and is quiet on a closed pipe.
//!
//! [`out`] and [`note`] pass styles on, so the caller escapes whatever came from a job or a plan.

use anstyle::{AnsiColor, Style};
use pinion_gate::text::{escape_block, misleads};
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{Mutex, OnceLock};

pub const BOLD: Style = Style::new().bold();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

/// A line on standard output.
pub fn out(line: impl Display) {
    was_written(writeln!(anstream::stdout().lock(), "{line}"));
}

/// Why standard output lacks something, unless its reader has only left.
static LOST: OnceLock<io::Error> = OnceLock::new();

pub fn was_written(result: io::Result<()>) -> bool {
    let Err(error) = result else { return true };
    if error.kind() != io::ErrorKind::BrokenPipe {
        let _ = LOST.set(error);
    }
    false
}

pub fn lost_output() -> Option<&'static io::Error> {
    LOST.get()
}

/// A line of Pinion's own on standard error.
pub fn note(line: impl Display) {
    without_footer(|| drop(writeln!(anstream::stderr().lock(), "{line}")));
}

/// Whether a footer is on the screen, from the cursor down.
static HAS_FOOTER: Mutex<bool> = Mutex::new(false);
const CLEAR_BELOW: &str = "\x1b[J";

/// Shows plain lines below all other output, until the next note. Standard error must be a terminal.
pub fn footer(lines: &[String]) {
    let mut shown = pinion_fs::locked(&HAS_FOOTER);
    // Wrapping is off meanwhile, so that each line takes one row.
    let (text, rows) = (lines.join("\n"), lines.len());
    let text = format!("{CLEAR_BELOW}\x1b[?7l{text}\x1b[?7h\n\x1b[{rows}A");
    *shown = io::stderr().write_all(text.as_bytes()).is_ok();
}

/// Takes any footer off the screen for what `write` prints.
pub fn without_footer(write: impl FnOnce()) {
    let mut shown = pinion_fs::locked(&HAS_FOOTER);
    if std::mem::take(&mut *shown) {
        let _ = io::stderr().write_all(CLEAR_BELOW.as_bytes());
    }
    write();
}

/// One line of JSON on standard output.
pub fn json(value: &impl serde::Serialize) {
    try_json(value);
}

/// Like [`json`], and says whether anyone is still reading.
pub fn try_json(value: &impl serde::Serialize) -> bool {
    let line = serde_json::to_string(value).map(|text| escape_json(&text).into_owned() + "\n");
    line.is_ok_and(|line| was_written(io::stdout().lock().write_all(line.as_bytes())))
}

/// JSON leaves C1 controls and direction marks raw, and a terminal would obey them.
fn escape_json(text: &str) -> std::borrow::Cow<'_, str> {
    if !text.contains(misleads) {
        return text.into();
    }
    let escaped = |c: char| -> String {
        c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
    };
    text.chars().map(|c| if misleads(c) { escaped(c) } else { c.into() }).collect()
}

pub fn warning(message: impl Display) {
    note(format_args!(
        "{}: {}",
        paint(YELLOW.bold(), "warning"),
        escape_block(&message.to_string())
    ));
}

pub fn error(message: impl Display) {
    note(format_args!(
        "{}: {}",
        paint(RED.bold(), "error"),
        escape_block(message.to_string().trim_end())
    ));
}

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}
