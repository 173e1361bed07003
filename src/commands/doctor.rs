//! `pinion doctor`

use crate::exit::{NO, Outcome, YES};
use crate::jobs::{OBSERVER, Sandbox};
use crate::print::{self, BOLD, RED, paint};
use crate::project::{PlanArgs, Project, own_folder};
use pinion_gate::text::{escape_block, escape_line};
use pinion_local::doctor::{self, Check, Cure};
use pinion_store::Level;
use serde_json::json;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  pinion doctor --json")]
pub struct Args {
    /// The level that must work for exit code 0
    #[arg(long, env = "PINION_SANDBOX", value_name = "LEVEL", default_value = "namespaces")]
    sandbox: Sandbox,
    #[command(flatten)]
    plan: PlanArgs,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    let cluster = examine_cluster(&args.plan)?;
    let mut report = doctor::examine(&own_folder(None)?)?;
    let level = Level::from(args.sandbox);
    let ok = report.levels.contains(&level) && cluster.iter().all(|check| check.ok);
    report.checks.extend(cluster);
    if args.json {
        print::json(
            &json!({ "ok": ok, "level": level, "levels": report.levels, "checks": report.checks, "cgroup": report.cgroup }),
        );
    } else {
        report.checks.iter().for_each(show);
        print::out(format_args!("\n{}", limits(&report.cgroup)));
        print::out(format_args!("{}", paint(BOLD, verdict(&report.levels))));
    }
    Ok(if ok { YES } else { NO })
}

/// Nothing, unless there is a plan that counts and it names a cluster.
fn examine_cluster(args: &PlanArgs) -> Result<Vec<Check>, pinion_error::Error> {
    let found = Project::find(args).and_then(|project| Ok((project.plan(args)?, project.site())));
    let (plan, site) = match found {
        Err(_) if args.plan.is_none() => return Ok(Vec::new()),
        found => found?,
    };
    let cluster = plan.gate.plan().remote.as_ref().and_then(|remote| remote.kubernetes.as_ref());
    Ok(cluster
        .map(|it| pinion_remote::kubernetes::examine(it, &site, OBSERVER))
        .unwrap_or_default())
}

fn show(check: &Check) {
    let mark = if check.ok { "ok  ".into() } else { paint(RED.bold(), "FAIL") };
    // JSON keeps the first release's name for it.
    let name = if check.name == "warden" { "monitor" } else { check.name };
    print::out(format_args!("{mark}  {name:<10}  {}", escape_line(&check.detail)));
    if let Some(Cure { cause, fix }) = &check.cure {
        for line in escape_block(&format!("Most likely {cause}.\n{fix}")).lines() {
            print::out(format_args!("{:6}{line}", ""));
        }
    }
}

fn limits(enforced: &[&str]) -> String {
    match enforced {
        [] => {
            "No cgroup is delegated, so limits.memory_mb is watched and limits.cpus is off.".into()
        }
        _ => format!("A cgroup enforces these limits: {}.", enforced.join(", ")),
    }
}

fn verdict(levels: &[Level]) -> &'static str {
    match levels {
        [] => "No level works here, so Pinion will run no command.",
        [Level::Landlock] => {
            "Only the weaker level works: choose it with `--sandbox landlock` or PINION_SANDBOX=landlock."
        }
        [Level::Namespaces] => "The default level works. The landlock level does not.",
        _ => "Both levels work.",
    }
}
