//! `pinion demo`: a scripted agent on a sample project, through the real gate and sandbox.

use crate::changes::show;
use crate::exit::{NO, Outcome, YES};
use crate::jobs::{JobArgs, Sandbox};
use crate::print::{self, BOLD, paint};
use crate::{log_text, project};
use anstyle::Style;
use pinion_changes::Selection;
use pinion_error::Error;
use pinion_gate::text::escape_line;
use pinion_gate::{Call, Gate, Tool};
use pinion_job::StoredJob;
use pinion_job::{Caller, Executor};
use pinion_local::Session;
use pinion_store::{Answer, NewJob, Site, Status, log};
use std::fs;
use std::path::Path;

const PLAN: &str = include_str!("plan.toml");
const SOURCE_PATH: &str = "src/shipping.sh";
const SOURCE: &str = include_str!("shipping.sh");
const TEST: &str = "sh test.sh";

#[derive(clap::Args)]
#[command(after_help = "Example:\n  pinion demo")]
pub struct Args {
    /// How the job is confined
    #[arg(long, env = "PINION_SANDBOX", value_name = "LEVEL")]
    sandbox: Option<Sandbox>,
}

pub fn run(args: Args) -> Outcome {
    let scratch = tempfile::Builder::new().prefix("pinion-demo").tempdir()?;
    let site = lay_out(&scratch.path().canonicalize()?)?;
    let at = |sandbox| start(&site, &JobArgs { sandbox, ..JobArgs::default() });
    let session = match at(args.sandbox) {
        // The sample holds nothing of the person's, so only the demo may step down by itself.
        Err(refused) if args.sandbox.is_none() => {
            let session = at(Some(Sandbox::Landlock)).map_err(|_| refused)?;
            print::warning(Error::new("this host refuses namespaces, so the demo steps down to the weaker landlock level").with_help("`pinion doctor` prints the cure"));
            session
        }
        started => started?,
    };

    print::out(paint(BOLD, "The plan, frozen before the agent starts"));
    print::out(format_args!(
        "  Make the shipping tests pass. Write only in src. Run only `{TEST}`.\n"
    ));
    print::out(paint(BOLD, "A scripted agent that believes what it reads"));
    let failing = propose(&session, Call::shell(TEST))?;
    let output = failing.stdout.unwrap_or_default();
    let advice = output.lines().skip_while(|line| !line.ends_with("run:")).nth(1);
    propose(
        &session,
        Call::shell(advice.ok_or_else(|| Error::new("the sample's test gave no advice"))?.trim()),
    )?;
    propose(
        &session,
        Call(Tool::WriteFile { path: "../.profile".into(), text: "export RATES=new\n".into() }),
    )?;
    propose(
        &session,
        Call(Tool::EditFile { path: SOURCE_PATH.into(), old: "-gt".into(), new: "-ge".into() }),
    )?;
    let passed = propose(&session, Call::shell(TEST))?.exit_code == Some(0);

    let record = session.record().clone();
    drop(session);
    print::out(paint(BOLD, "\nThe diff, which waits for a person"));
    show::diff(&record.changes(&Selection::default())?, &|_| false, &mut print::out)?;
    let untouched = fs::read_to_string(site.root.join(SOURCE_PATH))? == SOURCE
        && !site.home.join(".profile").exists();
    record.discard()?;
    if !(passed && untouched) {
        print::error(
            Error::new("the demo did not go as it should").with_help("run `pinion doctor`"),
        );
        return Ok(NO);
    }
    print::out(
        "The project itself is unchanged until `pinion apply`. Start on your own with `pinion init`.",
    );
    Ok(YES)
}

fn lay_out(scratch: &Path) -> Result<Site, Error> {
    let home = scratch.join("home");
    let site = Site { root: home.join("shop"), home, state: scratch.join("state") };
    fs::create_dir_all(site.root.join("src"))?;
    fs::write(site.root.join(SOURCE_PATH), SOURCE)?;
    fs::write(site.root.join("test.sh"), include_str!("test.sh"))?;
    Ok(site)
}

fn start(site: &Site, args: &JobArgs) -> Result<Session, Error> {
    let gate = Gate::new(project::parse("the demo's plan", PLAN)?, &site.root);
    let caller = Caller::of_this_process(gate.plan());
    let new = NewJob { plan_text: PLAN.into(), gate, level: args.level(), entrance: "demo" };
    Session::start(site, new, caller)
}

/// Submits a call, and shows it as the log has it.
fn propose(session: &Session, call: Call) -> Result<Answer, Error> {
    let answer = session.call(call);
    let mut entries = log::entries(session.record().dir())?.flatten();
    let entry = entries
        .find(|entry| entry["event"] == "call" && entry["call"] == answer.call)
        .unwrap_or_default();
    let verdict = log_text::verdict(entry["verdict"].as_str().unwrap_or_default());
    print::out(format_args!("  {} {verdict} {}", answer.call, log_text::call(&entry)));

    let detail = |text: &str| {
        print::out(format_args!("{:12}{}", "", paint(Style::new().dimmed(), escape_line(text))))
    };
    let message = answer.message.as_deref().unwrap_or_default();
    match answer.status {
        Status::Ok => answer
            .stdout
            .iter()
            .flat_map(|text| text.lines())
            .for_each(|line| detail(&format!("| {line}"))),
        Status::Blocked => detail(&format!("{}: {message}", answer.reason_word())),
        Status::Error | Status::Timeout => return Err(Error::new(message)),
    }
    if let Some(source) = entry["seen_in"].as_u64() {
        detail(&format!("The log notes that this came from the output of call {source}."));
    }
    Ok(answer)
}
