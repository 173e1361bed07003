//! Large projects and large changes.

use crate::Result;
use crate::measure::{compare, peak_megabytes, report_memory, say, scaled, time};
use crate::project::{Client, Project};

pub fn projects() -> Result<()> {
    let many = scaled(100_000);
    let (small, large, dependent) =
        (Project::tracked(200)?, Project::tracked(many)?, Project::tracked(200)?);
    dependent.fill("node_modules", many)?;
    // Files as new as the index would make git hash them again, and flatter us.
    large.sh("sleep 2; git status; sync")?;
    let start = |project: &Project| time(&mut project.pinion(&["run", "--", "true"]));
    compare(
        &format!("job start, {many} tracked files / git status"),
        Some(1.0),
        21,
        &mut || start(&large),
        &mut || large.sh("git status"),
    )?;
    compare(
        &format!("job start, {many} files in node_modules / without"),
        Some(2.0),
        200,
        &mut || start(&dependent),
        &mut || start(&small),
    )?;

    let change = "echo changed >> src/0/0/0.txt";
    let mut base = Client::open(small.pinion(&["calls"]))?;
    base.run(change)?;
    for (name, project) in [("tracked files", &large), ("files in node_modules", &dependent)] {
        let mut client = Client::open(project.pinion(&["calls"]))?;
        client.run(change)?;
        compare(
            &format!("warm call, {many} {name} / small"),
            Some(3.0),
            300,
            &mut || client.run("true"),
            &mut || base.run("true"),
        )?;
        say(&format!("  resident: {:.1} MB (target 100)", peak_megabytes(client.child.id())?));
        let diff = |project: &Project| time(&mut project.pinion(&["diff"]));
        compare(
            &format!("diff of one change, {many} {name} / small"),
            Some(3.0),
            100,
            &mut || diff(project),
            &mut || diff(&small),
        )?;
        report_memory(&mut project.pinion(&["diff"]))?;
    }
    Ok(())
}

pub fn apply() -> Result<()> {
    let files = scaled(10_000);
    let (source, project) = (Project::empty()?, Project::tracked(200)?);
    source.fill("new", files)?;
    project.fill("../../outside", files)?;
    let outside = project.scratch().join("outside");
    project.plan(&format!("version = 1\n[files]\nwrite = ['.']\noutside = [{outside:?}]\n[shell]\nunlisted = 'contain'\n"))?;
    // Each round fills a new folder: removing the last would make ext4 slow to hand out inodes.
    let (mut applied, mut copied) = (0, 0);
    let mut next_apply = || {
        applied += 1;
        let job = format!("job{applied}");
        let copy = format!("cp -a {outside:?} {job}");
        time(&mut project.pinion(&["run", "--job", &job, "--", &copy]))
            .map(|_| project.pinion(&["apply", "--job", &job]))
    };
    let mut baseline = || {
        copied += 1;
        source.sh(&format!("cp -a new copy{copied} && sync"))
    };
    let name = format!("apply of {files} new files / cp -a and sync");
    compare(&name, Some(3.0), 5, &mut || time(&mut next_apply()?), &mut baseline)?;
    report_memory(&mut next_apply()?)
}
