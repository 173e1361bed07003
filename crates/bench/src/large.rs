//! Large projects and large changes.

use crate::Result;
use crate::measure::{compare, peak_megabytes, say, scaled, time};
use crate::project::{Client, Project};

const MANY: usize = 100_000;

pub fn projects() -> Result<()> {
    let (small, large, dependent) =
        (Project::tracked(200)?, Project::tracked(MANY)?, Project::tracked(200)?);
    dependent.fill("node_modules", MANY)?;
    // Files as new as the index would make git hash them again, and flatter us.
    large.sh("sleep 2; git status; sync")?;
    let start = |project: &Project| time(&mut project.pinion(&["run", "--", "true"]));
    compare(
        "job start, 100,000 tracked files / git status",
        Some(1.0),
        21,
        &mut || start(&large),
        &mut || large.sh("git status"),
    )?;
    compare(
        "job start beside node_modules / without",
        Some(2.0),
        200,
        &mut || start(&dependent),
        &mut || start(&small),
    )?;

    let change = "echo changed >> src/0/0/0.txt";
    let mut base = Client::open(small.pinion(&["calls"]))?;
    base.run(change)?;
    for (name, project) in [("100,000 tracked files", &large), ("beside node_modules", &dependent)]
    {
        let mut client = Client::open(project.pinion(&["calls"]))?;
        client.run(change)?;
        compare(
            &format!("warm call, {name} / small"),
            Some(3.0),
            300,
            &mut || client.run("true"),
            &mut || base.run("true"),
        )?;
        say(&format!("  resident: {:.1} MB (target 100)", peak_megabytes(client.child.id())?));
        let diff = |project: &Project| time(&mut project.pinion(&["diff"]));
        compare(
            &format!("diff of one change, {name} / small"),
            Some(3.0),
            100,
            &mut || diff(project),
            &mut || diff(&small),
        )?;
    }
    Ok(())
}

pub fn apply() -> Result<()> {
    let (source, project) = (Project::empty()?, Project::tracked(200)?);
    source.fill("new", scaled(10_000))?;
    project.fill("../../outside", scaled(10_000))?;
    let outside = project.scratch().join("outside");
    project.plan(&format!("version = 1\n[files]\nwrite = ['.']\noutside = [{outside:?}]\n[shell]\nunlisted = 'contain'\n"))?;
    // Each round fills a new folder: removing the last would make ext4 slow to hand out inodes.
    let (mut applied, mut copied) = (0, 0);
    let mut ours = || {
        applied += 1;
        let job = format!("job{applied}");
        time(&mut project.pinion(&[
            "run",
            "--job",
            &job,
            "--",
            &format!("cp -a {outside:?} {job}"),
        ]))?;
        time(&mut project.pinion(&["apply", "--job", &job]))
    };
    let mut baseline = || {
        copied += 1;
        source.sh(&format!("cp -a new copy{copied} && sync"))
    };
    compare("apply of new files / cp -a and sync", Some(3.0), 5, &mut ours, &mut baseline)
}
