//! `init --installs` where there is a plan already.
//!
//! The rest of that file may be anyone's, so only `pinion pin`, which shows it, approves the result.

use super::{Args, ask};
use crate::exit::{Outcome, YES};
use crate::project::{self, PlanArgs, Project};
use crate::{plan_report, print};
use pinion_error::Error;
use pinion_gate::PLAN_FILE;
use pinion_gate::text::escape_line;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

pub(super) fn add_to_plan(project: &Project, args: &Args) -> Outcome {
    let registries = ask::registries(project)?;
    let source = project.source(&PlanArgs::default())?;
    let (name, old) = (&source.name, &source.text);
    let plan = project::parse(name, old)?;
    let more = fitted_to(old, &registries.text_beyond(&plan.network.registry));
    let (new, changed) = (format!("{old}{more}"), !more.is_empty());
    if changed {
        // A `network` or a `registry` that is written inline takes no further table.
        project::parse(name, &new).map_err(|error| {
            let error = error.within("the plan would not be valid with the registries appended");
            error.with_help("add them yourself, then run `pinion pin`")
        })?;
        append(&project.root.join(PLAN_FILE), &more).map_err(|error| {
            Error::new(format!("cannot write {name}: {error}")).with_help("make it writable")
        })?;
    }
    let pinned = project.site().pinned().unwrap_or_default().as_ref() == Some(&new);
    if args.json {
        print::json(
            &serde_json::json!({ "plan": name, "pinned": pinned, "text": new, "changed": changed }),
        );
        return Ok(YES);
    }
    if changed {
        plan_report::differences(old, &new).iter().for_each(print::out);
        print::out(format_args!("\nAdded these to {}.", escape_line(name)));
    } else {
        print::out(format_args!("Found no registry that {} lacks.", escape_line(name)));
    }
    if plan.shell.unlisted != args.unlisted {
        let mode = serde_json::json!(plan.shell.unlisted);
        print::out(format_args!("shell.unlisted stays {mode}; to change that, edit the file."));
    }
    if !pinned {
        print::out("The plan is not pinned: read and approve it with `pinion pin`.");
    }
    Ok(YES)
}

/// `more`, starting on a line of its own and with the line endings of `text`.
fn fitted_to(text: &str, more: &str) -> String {
    let start = if more.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    let more = format!("{start}{more}");
    if text.contains("\r\n") { more.replace('\n', "\r\n") } else { more }
}

/// A write that fails is taken back.
fn append(path: &Path, text: &str) -> io::Result<()> {
    let mut file = File::options().append(true).open(path)?;
    let length = file.metadata()?.len();
    file.write_all(text.as_bytes()).inspect_err(|_| drop(file.set_len(length)))
}
