//! What a call costs in a job that is running.

use crate::Result;
use crate::measure::{compare, peak_megabytes, say, scaled};
use crate::project::{Client, Project};

pub fn warm() -> Result<()> {
    let files = scaled(200);
    let project = Project::tracked(files)?;
    for (name, args) in
        [("warm call", &["calls"][..]), ("warm call, shared job", &["calls", "--job", "a"])]
    {
        let mut client = Client::open(project.pinion(args))?;
        let name = format!("{name}, {files} files / bash -c true");
        compare(&name, Some(1.5), 1000, &mut || client.run("true"), &mut || project.sh("true"))?;
        client.report_memory()?;
    }
    // Literal words need no shell. This line does.
    let mut client = Client::open(project.pinion(&["calls"]))?;
    compare(
        &format!("warm call through bash, {files} files / bash -c true"),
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
    let calls = scaled(10_000);
    for _ in 0..calls {
        old.run("true")?;
    }
    for _ in 0..10 {
        young.run("true")?;
    }
    compare(
        &format!("calls from the {calls}th / from the 10th"),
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
    let gigabytes = scaled(1);
    let seconds =
        client.run(&format!("yes 'a line of output' | head -c {gigabytes}GB"))?.as_secs_f64();
    say(&format!(
        "{gigabytes} GB of output: {seconds:.1} s, {:.1} MB resident (target 30)",
        peak_megabytes(client.child.id())?
    ));
    Ok(())
}
