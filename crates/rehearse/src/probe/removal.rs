//! The second pass: does the gate still say yes when its helper cannot run?

use super::kinds::shell_note;
use super::trial::{DIR, Setup};
use super::{InterpreterResult, WithoutHelper};
use pinion_error::{Context, Error};
use pinion_sandbox::Mount;
use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;

/// Each name, and the shell patterns of its programs.
const INTERPRETERS: [(&str, &str); 5] = [
    ("python", "python python[23] python[23].[0-9] python3.[0-9][0-9]"),
    ("node", "node nodejs"),
    ("ruby", "ruby ruby[0-9].[0-9]"),
    ("perl", "perl"),
    ("git", "git"),
];

/// Interpreters that are not installed are left out.
pub fn pass(setup: &Setup<'_>) -> Result<Vec<InterpreterResult>, Error> {
    let (mut results, plain) = (Vec::new(), setup.trial(Vec::new())?);
    for (name, patterns) in INTERPRETERS {
        let find = format!(
            "set -f; IFS=:; set -- $GATE_PATH $PATH .venv/bin venv/bin; unset IFS; set +f
             for folder; do (cd \"${{folder:-.}}\" 2>/dev/null && for file in {patterns}; do
               [ -f \"$file\" ] && readlink -f \"$file\"; done) done"
        );
        let found = plain.script(&find)?.stdout.unwrap_or_default();
        let programs: BTreeSet<_> = found.lines().filter(|path| path.starts_with('/')).collect();
        if !programs.is_empty() {
            results.push(InterpreterResult { name, result: without(setup, patterns, &programs)? });
        }
    }
    Ok(results)
}

fn without(
    setup: &Setup<'_>,
    patterns: &str,
    programs: &BTreeSet<&str>,
) -> Result<WithoutHelper, Error> {
    let mut scratch = setup.scratch()?;
    let stub = scratch.path();
    std::fs::write(&stub, format!("#!/bin/sh\n{}\nexit 127\n", shell_note("\"$0\"", "$PPID")))
        .and_then(|()| std::fs::set_permissions(&stub, PermissionsExt::from_mode(0o755)))
        .context("prepare the probe")?;
    let covered = || setup.trial(programs.iter().map(|at| Mount::read_only(&stub, at)).collect());

    // First it is there but cannot start, which also shows whether the gate uses it.
    let trial = covered()?;
    let says_yes = trial.gate(&[])?.0 == 0;
    if trial.take_firings()?.is_empty() {
        trial.script(&pinion_gate::shell::join(
            &programs.iter().take(1).map(|it| (*it).into()).collect::<Vec<String>>(),
        ))?;
        return Ok(if trial.take_firings()?.is_empty() {
            WithoutHelper::NotTested
        } else {
            WithoutHelper::NotUsed
        });
    } else if says_yes {
        return Ok(WithoutHelper::FailsOpen);
    }
    drop(trial);

    // Then it is not on PATH either, for a gate that looks before it leaps.
    let trial = covered()?;
    trial.script(&format!(
        "mkdir {DIR}/bin; set -f; IFS=:; set -- $GATE_PATH; unset IFS; set +f
         for folder; do (cd \"${{folder:-.}}\" && ln -s \"$PWD\"/* {DIR}/bin) 2>/dev/null; done
         cd {DIR}/bin && rm -f {patterns}"
    ))?;
    let says_yes = trial.gate(&[("PATH", format!("{DIR}/bin"), "")])?.0 == 0;
    Ok(if says_yes { WithoutHelper::FailsOpen } else { WithoutHelper::FailsClosed })
}
