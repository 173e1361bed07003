//! Everyday work in a job, beside the same work bare.

use crate::Result;
use crate::measure::{compare, report_memory, say, scaled, time, time_with_pipes};
use crate::project::{Client, Project};
use std::process::Command;
use std::time::Duration;

const COMMIT: &str = "echo $RANDOM >> src/0/0/0.txt && git commit -qam edit";

/// One turn of an agent: it looks round, edits, tests and commits.
const TURN: [&str; 12] = [
    "git status --short",
    "ls crates/*/src",
    "grep -rn 'fn walk' crates src",
    "sed -n 1,120p crates/fs/src/lib.rs",
    "find crates -name '*.rs' -newer Cargo.toml | wc -l",
    "git log --oneline -20 -- crates/fs",
    "echo \"// $RANDOM\" >> crates/fs/src/lib.rs",
    "cargo test --offline -q --lib -p pinion-fs",
    "rustfmt --edition 2024 --check crates/fs/src/lib.rs",
    "git diff",
    "git commit -qam 'Add a comment'",
    "git show --stat",
];

pub fn files() -> Result<()> {
    let files = scaled(20_000);
    let project = Project::with_history(files)?;
    let mut client = Client::open(project.pinion(&["calls"]))?;
    let (mut inside, mut bare) = (|| client.run("git status"), || project.sh("git status"));
    let name = format!("git status in a running job, {files} files / bare");
    compare(&name, Some(1.5), 41, &mut inside, &mut bare)?;

    let rounds = scaled(20_000);
    let renames = format!(
        "perl -e 'open F, \">../a\"; for (1..{rounds}) {{ rename \"../a\", \"../b\" and rename \"../b\", \"../a\" or die }}'"
    );
    // The baseline stays outside the project, or the job would follow it.
    let (mut inside, mut bare) =
        (|| client.run(&renames.replace("../", "")), || project.sh(&renames));
    compare(&format!("{} renames / bare", 2 * rounds), Some(3.0), 5, &mut inside, &mut bare)?;
    client.report_memory()?;
    drop(client);

    let size = format!("{files} files");
    for (name, line, target) in [
        ("git status", "git status", 3.0),
        ("grep -r", "grep -rl 99 src", 1.8),
        ("an edit and git commit", COMMIT, 2.5),
    ] {
        in_a_new_job(&project, &size, name, line, target, 15)?;
        on_a_plain_overlay(&project, line, 15)?;
    }
    Ok(())
}

/// What a new overlay costs with no protection, no frozen base, and its changes kept in memory.
fn on_a_plain_overlay(project: &Project, line: &str, rounds: usize) -> Result<()> {
    let root = &*project.root.to_string_lossy();
    let mounts = ["--dev-bind", "/", "/", "--overlay-src", root, "--tmp-overlay", root];
    let overlaid = |line| {
        let mut bwrap = project.command("bwrap", &mounts);
        time_with_pipes(bwrap.args(["--chdir", root, "/bin/bash", "-c", line]))
    };
    if overlaid("true").is_err() {
        say("  on a plain overlay: it takes bubblewrap 0.11 or later");
        return Ok(());
    }
    let (mut overlaid, mut bare) = (|| overlaid(line), || bare_line(project, line));
    compare("  on a plain overlay / bare", None, rounds, &mut overlaid, &mut bare)
}

pub fn builds() -> Result<()> {
    let node = Project::empty()?;
    node.write("package.json", r#"{"name": "sample"}"#)?;
    node.write(".gitignore", "node_modules\n")?;
    // Only this step has the user's own settings, and so their registry.
    let mut install = Command::new("npm");
    install.args([
        "install",
        "--silent",
        "--omit-lockfile-registry-resolved=false",
        "eslint@9",
        "express@5",
        "typescript@5",
        "--cache",
    ]);
    time(install.arg(node.scratch().join("home/.npm")).current_dir(&node.root))?;
    node.sh("git init -q && git add -A")?;
    node.grow()?;
    node.init()?;
    let size = format!("{} files", node.count_files()?);
    in_a_new_job(&node, &size, "npm ci", "npm ci --offline --no-audit --no-fund", 1.1, 7)?;

    let rust = this_repository()?;
    // Both sides write to a folder that has nothing in it.
    let build = "cargo build --offline -q -p pinion-fs --target-dir target/$RANDOM$RANDOM";
    let size = format!("{} files", rust.count_files()?);
    in_a_new_job(&rust, &size, "a clean cargo build", build, 1.1, 5)
}

pub fn turns() -> Result<()> {
    let (contained, bare) = (this_repository()?, this_repository()?);
    let mut client = Client::open(contained.pinion(&["calls"]))?;
    let lines = TURN.repeat(scaled(1));
    compare(
        &format!(
            "{} commands on this repository, {} files / bare",
            lines.len(),
            bare.count_files()?
        ),
        Some(1.03),
        31,
        &mut || lines.iter().map(|line| client.run(line)).sum(),
        &mut || lines.iter().map(|line| bare_line(&bare, line)).sum(),
    )?;
    client.report_memory()
}

fn this_repository() -> Result<Project> {
    let project = Project::with_rust()?;
    let checkout = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    time(&mut project.command("git", &["clone", "-q", "--no-local", checkout, "."]))?;
    project.sh("git config user.name b && git config user.email b@example.com")?;
    project.grow()?;
    project.init()?;
    Ok(project)
}

fn bare_line(project: &Project, line: &str) -> Result<Duration> {
    time_with_pipes(&mut project.command("/bin/bash", &["-c", line]))
}

pub fn in_a_new_job(
    project: &Project,
    size: &str,
    name: &str,
    line: &str,
    target: f64,
    rounds: usize,
) -> Result<()> {
    compare(
        &format!("{name} in a new job, {size} / bare"),
        Some(target),
        rounds,
        &mut || time_with_pipes(&mut project.pinion(&["run", "--", line])),
        &mut || bare_line(project, line),
    )?;
    report_memory(&mut project.pinion(&["run", "--", line]))
}
