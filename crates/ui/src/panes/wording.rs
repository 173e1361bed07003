//! The wording that several panes share.

use crate::action::JobAction;
use crate::dialog::Dialog;
use crate::draw::page::Page;
use crate::draw::style::{ALERT, BOLD, PLAIN};
use pinion_job::history::{History, Step, subject};
use pinion_store::Record;

/// Where the call's text was first seen, or nothing.
pub fn origin(history: &History, source: Option<u64>) -> String {
    source.map(|it| history.origin(it)).unwrap_or_default()
}

/// All of what was proposed.
pub fn proposal(page: &mut Page, step: &Step) {
    let Some(command) = step.command() else {
        return page.field("Call", &subject(&step.call), BOLD);
    };
    page.field("Command", command, BOLD);
    if step.is_easily_misread() {
        page.field("Size", &step.size(), ALERT);
    }
    page.field("Folder", step.call["args"]["cwd"].as_str().unwrap_or_default(), PLAIN);
}

pub fn undo_dialog(job: &Record) -> Dialog {
    let words = "The project goes back to how it was before the job's last apply.";
    Dialog::saying(format!("Undo job {}?", job.name()), words)
        .offering(("y", "undo"), JobAction::Undo.on(job))
}
