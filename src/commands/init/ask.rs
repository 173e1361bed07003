//! Asking the installed package tools for their defaults, in a job on an empty folder.

use crate::print;
use crate::project::{self, Project};
use pinion_detect::Registries;
use pinion_error::{Context, Error};
use pinion_gate::plan::Unlisted;
use pinion_gate::{Call, Gate};
use pinion_job::{Attachment, Caller, Executor, Proposal};
use pinion_local::Session;
use pinion_store::{Level, NewJob, Site};
use std::cell::LazyCell;
use std::path::Path;

pub fn registries(project: &Project) -> Result<Registries, Error> {
    let name = pinion_fs::random_hex(6).context("name a scratch folder")?;
    // The state folder is known to hold an overlay's layers, which /tmp may not.
    let scratch = project.site().state.join(format!("init-{name}"));
    let job = LazyCell::new(|| {
        let job = start(project, &scratch);
        job.map_err(|error| print::warning(error.within("cannot ask the package tools"))).ok()
    });
    let ask = |line: &str| {
        let call = Proposal::Call(Call::shell(line));
        let answer = job.as_ref().and_then(|job| job.submit(call, Attachment::default()).stdout);
        answer.unwrap_or_default().trim().to_owned()
    };
    let found = pinion_detect::registries(&project.into(), &ask);
    drop(job);
    // It holds nothing of the person's.
    let _ = pinion_fs::remove_tree(&scratch);
    for kind in &found.missing {
        print::warning(
            Error::new(format!("found no https address of a registry of the kind {kind}"))
                .with_help(
                    "add a [[network.registry]] with its `kind` and `url`, then run `pinion pin`",
                ),
        );
    }
    for kind in &found.from_variable {
        let cause =
            format!("left out a registry of the kind {kind}: its address comes from a variable");
        print::warning(Error::new(cause).with_help(
            "add a [[network.registry]] with its `kind` and `url`, and any token as `token_env`",
        ));
    }
    Ok(found)
}

/// The job sees the toolchains that the project's would, and nothing of the project.
fn start(project: &Project, scratch: &Path) -> Result<Session, Error> {
    let text = pinion_detect::plan_text(&project.into(), Unlisted::Contain);
    let mut plan = project::parse("the detected plan", &text)?;
    plan.shell.command.clear();
    plan.stage = pinion_gate::plan::Stage::DryRun;
    let (root, state) = (scratch.join("empty"), scratch.join("state"));
    for folder in [&root, &state] {
        std::fs::create_dir_all(folder).context("make a scratch folder")?;
    }
    let plan_text = toml::to_string(&plan).map_err(|error| Error::failed("write a plan", error))?;
    let (caller, gate) = (Caller::of_this_process(&plan), Gate::new(plan, &root));
    let new = NewJob { plan_text, gate, level: Level::Namespaces, entrance: "init" };
    Session::start(&Site { root, home: project.home.clone(), state }, new, caller)
}
