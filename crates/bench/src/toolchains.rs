//! Warm test runs with real tools, under the plan that `init` writes.

use crate::Result;
use crate::measure::{compare, scaled, time_with_pipes};
use crate::project::{Client, Project};
use crate::work::in_a_new_job;

const TESTS: usize = 200;
const ROUNDS: usize = 21;

pub fn all() -> Result<()> {
    let rust = Project::with_rust()?;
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
    (0..scaled(TESTS)).map(|number| template.replace('N', &number.to_string())).collect()
}

fn measure(project: &Project, line: &str) -> Result<()> {
    project.sh(line)?;
    project.init()?;
    let size = format!("{} tests", scaled(TESTS));
    in_a_new_job(project, &size, line, line, 1.1, ROUNDS)?;
    let mut bare = || time_with_pipes(&mut project.command("/bin/bash", &["-c", line]));
    let mut client = Client::open(project.pinion(&["calls"]))?;
    compare(
        &format!("{line} in a running job, {size} / bare"),
        Some(1.1),
        ROUNDS,
        &mut || client.run(line),
        &mut bare,
    )?;
    client.report_memory()
}
