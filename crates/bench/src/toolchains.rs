//! Warm test runs with real tools, under the plan that `init` writes.

use crate::Result;
use crate::measure::{compare, time};
use crate::project::{Client, Project};
use std::process::{Command, Stdio};
use std::time::Instant;

const TESTS: usize = 200;

pub fn all() -> Result<()> {
    let mut rust = Project::empty()?;
    let toolchain = Command::new("rustc").args(["--print", "sysroot"]).output()?.stdout;
    rust.path = format!("{}/bin:{}", String::from_utf8(toolchain)?.trim(), rust.path);
    rust.write("Cargo.toml", "[package]\nname = 'sample'\nversion = '0.1.0'\nedition = '2021'\n")?;
    rust.write(
        "src/lib.rs",
        &tests("#[test] fn sums_N() { assert!((0..100_000u64).sum::<u64>() > N); }\n"),
    )?;
    measure(&rust, "cargo test")?;

    let python = Project::empty()?;
    python.write("pytest.ini", "[pytest]\n")?;
    python.write(
        "tests/test_sums.py",
        &tests("def test_sums_N():\n    assert sum(range(100_000)) > N\n"),
    )?;
    measure(&python, "pytest -q")?;

    let node = Project::empty()?;
    node.write("package.json", r#"{"name": "sample", "scripts": {"test": "node test.js"}}"#)?;
    node.write("test.js", &tests("require('node:test')('sums N', () => require('assert')(Array(1e5).fill(1).length > N));\n"))?;
    measure(&node, "npm test")
}

fn tests(template: &str) -> String {
    (0..TESTS).map(|number| template.replace('N', &number.to_string())).collect()
}

fn measure(project: &Project, line: &str) -> Result<()> {
    project.sh(line)?;
    time(&mut project.pinion(&["init", "--unlisted", "contain"]))?;
    // An agent reads the output, so both sides write to a pipe.
    let read = |mut command: Command| {
        let started = Instant::now();
        let output = command.stdout(Stdio::piped()).stderr(Stdio::piped()).output()?;
        let failed = || format!("{command:?}: {}", output.status).into();
        output.status.success().then(|| started.elapsed()).ok_or_else(failed)
    };
    let mut inside = || read(project.pinion(&["run", "--", line]));
    let mut bare = || read(project.command("/bin/bash", &["-c", line]));
    compare(&format!("{line} in a new job / bare"), Some(1.1), 61, &mut inside, &mut bare)?;
    let mut client = Client::open(project.pinion(&["calls"]))?;
    compare(
        &format!("{line} in a running job / bare"),
        Some(1.1),
        61,
        &mut || client.run(line),
        &mut bare,
    )
}
