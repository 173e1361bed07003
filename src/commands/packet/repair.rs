//! Tries a candidate's repair. It is a stranger's code, so each case gets a cell that holds only
//! the system and the packet.

use pinion_error::Error;
use pinion_job::Attachment;
use pinion_local::{capture, cells};
use pinion_review::packet::Packet;
use pinion_sandbox::{Mount, Program, Spec};
use pinion_store::Level;
use serde::Serialize;
use std::path::Path;
use std::time::Duration;

const PACKET: &str = "/run/pinion/packet";
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Serialize)]
pub struct RepairOutcome {
    pub passed: bool,
    pub cases: Vec<Case>,
}

#[derive(Serialize)]
pub struct Case {
    pub case: String,
    pub passed: bool,
    pub reason: Option<String>,
}

/// If the control fails, the other cases would show nothing, and are not run.
pub fn try_repair(packet: &Packet, repair: &str) -> Result<RepairOutcome, Error> {
    let (check, files) = packet.repaired(repair)?;
    let mut cases = vec![try_case(&check.run, &check.control, &files)?];
    if cases.iter().all(|control| control.passed) {
        for case in &check.cases {
            cases.push(try_case(&check.run, case, &files)?);
        }
    }
    Ok(RepairOutcome { passed: cases.iter().all(|case| case.passed), cases })
}

fn try_case(run: &[String], case: &str, files: &[(&str, String)]) -> Result<Case, Error> {
    let starting = cells::begin(Level::Namespaces)?;
    let mut mounts = cells::system_mounts();
    // A home or a checkout can lie under /opt or /usr, and the repair's words are printed.
    let shown = |folder: &std::path::PathBuf| {
        mounts.iter().any(|it| folder != it.at() && folder.starts_with(it.at()))
    };
    let private = [std::env::home_dir(), std::env::current_dir().ok()].into_iter().flatten();
    let private: Vec<_> = private.filter_map(|it| it.canonicalize().ok()).filter(shown).collect();
    mounts.extend(private.into_iter().map(Mount::blank).chain([Mount::memory("/tmp")]));
    let file = |(path, text): &(&str, String)| {
        Mount::file(text.clone().into(), Path::new(PACKET).join(path))
    };
    mounts.extend(files.iter().map(file));
    let cell = cells::finish(starting, Spec { mounts, processes: Some(256), ..Spec::default() })?;

    let env = [("PATH", "/usr/local/bin:/usr/bin:/bin"), ("HOME", "/tmp"), ("LANG", "C.UTF-8")];
    let program = Program {
        args: run.iter().map(String::as_str).chain([case]).map(Into::into).collect(),
        env: env.map(|(name, value)| (name.into(), value.into())).into(),
        cwd: PACKET.into(),
    };
    let untried = |cause: &str| {
        Error::new(format!("the repair could not be tried on the case {case}: {}", cause.trim())).with_help("the packet's check runs with the system's own programs; the built-in ones need Python 3.10 or later")
    };
    let ran = capture(&cell, &program, PATIENCE, 1024, Attachment::default());
    let answer = ran.map_err(|error| untried(&error.to_string()))?.1;
    let reason = answer.stdout.unwrap_or_default().trim().to_owned();
    match answer.exit_code {
        Some(0) => Ok(Case { case: case.into(), passed: true, reason: None }),
        // A check that crashes exits 1 too, but gives no reason.
        Some(1) if !reason.is_empty() => {
            Ok(Case { case: case.into(), passed: false, reason: Some(reason) })
        }
        Some(code) => Err(untried(&format!("exit {code}\n{}", answer.stderr.unwrap_or_default()))),
        None => Err(untried("it timed out")),
    }
}
