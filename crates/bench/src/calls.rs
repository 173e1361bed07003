//! What a call costs in a job that is running.

use crate::Result;
use crate::measure::{compare, peak_megabytes, say};
use crate::project::{Client, Project};

pub fn warm() -> Result<()> {
    let project = Project::tracked(200)?;
    for (name, args) in [
        ("warm call / bash -c true", &["calls"][..]),
        ("warm call, shared job / bash -c true", &["calls", "--job", "a"]),
    ] {
        let mut client = Client::open(project.pinion(args))?;
        compare(name, Some(1.5), 1000, &mut || client.run("true"), &mut || project.sh("true"))?;
    }
    // Literal words need no shell. This line does.
    let mut client = Client::open(project.pinion(&["calls"]))?;
    compare(
        "warm call through bash / bash -c true",
        Some(1.5),
        1000,
        &mut || client.run("true;:"),
        &mut || project.sh("true"),
    )
}

pub fn long_job() -> Result<()> {
    let project = Project::tracked(200)?;
    let (mut old, mut young) =
        (Client::open(project.pinion(&["calls"]))?, Client::open(project.pinion(&["calls"]))?);
    for _ in 0..10_000 {
        old.run("true")?;
    }
    for _ in 0..10 {
        young.run("true")?;
    }
    compare(
        "calls from the 10,000th / from the 10th",
        Some(1.05),
        300,
        &mut || old.run("true"),
        &mut || young.run("true"),
    )?;
    say(&format!(
        "  resident: {:.1} MB / {:.1} MB",
        peak_megabytes(old.child.id())?,
        peak_megabytes(young.child.id())?
    ));
    Ok(())
}

pub fn flood() -> Result<()> {
    let project = Project::tracked(200)?;
    let mut client = Client::open(project.pinion(&["calls"]))?;
    let seconds = client.run("yes 'a line of output' | head -c 1000000000")?.as_secs_f64();
    say(&format!(
        "1 GB of output: {seconds:.1} s, {:.1} MB resident (target 30)",
        peak_megabytes(client.child.id())?
    ));
    Ok(())
}
