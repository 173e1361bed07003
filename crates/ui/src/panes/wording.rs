//! The wording that several panes share.

use crate::action::JobAction;
use crate::dialog::Dialog;
use crate::draw::page::Page;
use crate::draw::style::{ALERT, BOLD, PLAIN};
use pinion_job::history::{History, Step, subject};
use pinion_store::Record;

/// Above this many bytes, padding could hide a part of a command from a quick look.
const LONG: usize = 400;

/// `call 4: read_file README.md`
pub fn named(history: &History, number: u64) -> String {
    let text = history.step(number).map(|step| subject(&step.call)).unwrap_or_default();
    format!("call {number}: {text:.200}")
}

/// Where the call's text was first seen, or nothing.
pub fn origin(history: &History, source: Option<u64>) -> String {
    source
        .map(|it| format!("first seen in the output of {}", named(history, it)))
        .unwrap_or_default()
}

/// All of what was proposed.
pub fn proposal(page: &mut Page, step: &Step) {
    let Some(command) = step.command() else {
        return page.field("Call", &subject(&step.call), BOLD);
    };
    page.field("Command", command, BOLD);
    // A typed `\n` and a real line break look alike once escaped.
    if command.len() > LONG || command.contains('\n') {
        let breaks = command.matches('\n').count();
        page.field("Size", &format!("{} bytes, {breaks} line breaks", command.len()), ALERT);
    }
    page.field("Folder", step.call["args"]["cwd"].as_str().unwrap_or_default(), PLAIN);
}

pub fn undo_dialog(job: &Record) -> Dialog {
    let words = "The project goes back to how it was before the job's last apply.";
    Dialog::saying(format!("Undo job {}?", job.name()), words)
        .offering(("y", "undo"), JobAction::Undo.on(job))
}
