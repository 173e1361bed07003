//! Writing the plan of a project that has none, with the person at the terminal.

use super::super::init;
use crate::jobs::JobArgs;
use crate::project::Project;
use crate::{plan_report, print};
use pinion_clients::Client;
use pinion_clients::wrap::require_installed;
use pinion_detect::Detected;
use pinion_error::Error;
use pinion_gate::PLAN_FILE;
use pinion_gate::plan::Unlisted;
use pinion_gate::text::escape_line;
use pinion_store::Record;
use std::io::{IsTerminal, Write, stderr, stdin};

/// A plan that the person has seen and agreed to.
pub struct AgreedPlan {
    shown: String,
    installs: bool,
}

/// `None` if there is a plan already, or nobody to ask.
pub fn ask(client: Client, project: &Project, args: &JobArgs) -> Result<Option<AgreedPlan>, Error> {
    if args.plan.plan.is_some()
        || project.has_plan()
        || !(stdin().is_terminal() && stderr().is_terminal())
    {
        return Ok(None);
    }
    // A job that goes on has its own.
    if args
        .job
        .as_ref()
        .map(|name| Record::open(&project.site(), name))
        .transpose()?
        .flatten()
        .is_some()
    {
        return Ok(None);
    }
    // A client that cannot start must not leave a plan behind.
    require_installed(client, &project.site())?;
    let Detected { text: shown, named, left_out } =
        init::detect(project, Unlisted::Contain, false)?;
    let root = escape_line(&project.root.to_string_lossy());
    print::note(format_args!(
        "{root} has no plan yet. This one lets any command run in the sandbox:\n"
    ));
    plan_report::numbered(&shown).iter().for_each(print::note);
    plan_report::reasons(&named, &left_out).iter().for_each(print::note);
    print::note(format_args!("\nIt will be written to {PLAN_FILE} and pinned; q quits instead."));
    loop {
        write!(
            stderr(),
            "May commands also install packages from your tools' registries? [y/n/q] "
        )?;
        let mut line = String::new();
        let has_ended = stdin().read_line(&mut line)? == 0;
        match line.trim().to_lowercase().as_str() {
            "y" | "yes" => return Ok(Some(AgreedPlan { shown, installs: true })),
            "n" | "no" => return Ok(Some(AgreedPlan { shown, installs: false })),
            word if has_ended || word.starts_with('q') => {
                return Err(Error::new("no plan was written")
                    .with_help("`pinion init --help` shows the other choices"));
            }
            _ => {}
        }
    }
}

impl AgreedPlan {
    pub fn write(self, project: &Project) -> Result<(), Error> {
        let mut text = self.shown.clone();
        if self.installs {
            text = init::detect(project, Unlisted::Contain, true)?.text;
            plan_report::differences(&self.shown, &text).iter().for_each(print::note);
        }
        let (name, _) = init::write_and_pin(project, &text)?;
        print::note(format_args!("Wrote and pinned {}.", escape_line(&name)));
        init::commit_hint(project).into_iter().for_each(print::note);
        Ok(())
    }
}
