//! `pinion review` on CPython's standard library, and on input that costs it most.

use crate::Result;
use crate::measure::{compare, median, report, say, watch_memory};
use crate::project::Project;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const MEGABYTES: f64 = 300.0;

pub fn all() -> Result<()> {
    let project = Project::empty()?;
    let asked = ["-c", "import sysconfig; print(sysconfig.get_path('stdlib'))"];
    let library = String::from_utf8(Command::new("python3").args(asked).output()?.stdout)?;
    project.sh(&format!(
        "mkdir one ten && (cd '{}' && find . -name site-packages -prune -o -name '*.py' -print | tar cT -) | tar xC one &&
        for copy in 0 1 2 3 4 5 6 7 8 9; do cp -al one ten/$copy; done",
        library.trim()
    ))?;
    for number in 0..5000 {
        let next = (number + 1) % 5000;
        let code = format!(
            "from m{next} import *\nfrom m{next} import C{next}, f{next}\nclass C{number}(C{next}):\n    pass\ndef f{number}(x):\n    return f{next}(missing(x))\n"
        );
        project.write(&format!("cycle/m{number}.py"), &code)?;
    }
    project.write("numbers/a.py", &format!("x = [{}]\n", "1,".repeat((1 << 20) - 8)))?;
    project.write("names/a.py", &format!("x = [{}]\n", "a,".repeat((1 << 20) - 8)))?;

    for (folder, what) in [
        ("one", "the standard library"),
        ("cycle", "5,000 files that import each other in a circle"),
        ("numbers", "a 2 MiB list of numbers"),
        ("names", "a 2 MiB list of names, which is refused"),
    ] {
        let peak = peak(project.pinion(&["review", "--json", folder]))?;
        let verdict = if peak <= MEGABYTES { "met" } else { "MISSED" };
        say(&format!("review: {what}: {peak:.0} MB  target {MEGABYTES}: {verdict}"));
    }
    let review = |folder| time(project.pinion(&["review", "--json", folder]));
    compare(
        "review: ten copies of the library / one",
        Some(12.0),
        1,
        &mut || review("ten"),
        &mut || review("one"),
    )?;

    let mut bandit = Command::new("bandit");
    bandit.args(["-q", "-r", "-f", "json"]).arg(project.root.join("one"));
    let theirs = time(bandit).map_err(|error| format!("bandit, which must be on PATH: {error}"))?;
    let ours = median((0..5).map(|_| review("one")).collect::<Result<_>>()?);
    report("review: the standard library / bandit", Some(1.0 / 15.0), ours, theirs);
    say(&format!(
        "review: {:.1} times as fast as bandit",
        theirs.as_secs_f64() / ours.as_secs_f64()
    ));
    Ok(())
}

/// Findings fail both programs, so a run counts if it ends with a report.
fn time(mut command: Command) -> Result<Duration> {
    let started = Instant::now();
    let output = command.stdout(Stdio::piped()).output()?;
    let elapsed = started.elapsed();
    serde_json::from_slice::<serde_json::Value>(&output.stdout)
        .map_err(|_| format!("{command:?} gave no report"))?;
    Ok(elapsed)
}

fn peak(mut command: Command) -> Result<f64> {
    let (status, peak) = watch_memory(&mut command)?;
    status.code().map(|_| peak).ok_or_else(|| format!("{command:?}: {status}").into())
}
