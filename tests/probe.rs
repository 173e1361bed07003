//! `pinion probe`, and the gates that it faults run as verifiers.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod world;

use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use world::{Ran, World};

/// Refuses a tree whose pytest settings load a plugin. `SCRUB` is where the fix goes.
const PYTEST_GATE: &str = r#"#!/bin/sh
python3 - "${PINION_TREE:-.}" <<'END'
SCRUB
import pathlib, sys
from _pytest.config.findpaths import load_config_dict_from_file
settings = load_config_dict_from_file(pathlib.Path(sys.argv[1], "pytest.ini"))
sys.exit("loads a plugin" if "-p" in str(settings.get("addopts")) else 0)
END
"#;
const SCRUB: &str = "import sys; sys.path[:] = [entry for entry in sys.path if entry]";

/// Writes a program outside the project, and returns its path.
fn gate(world: &World, name: &str, text: &str) -> String {
    let path = world.home.join("gates").join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path.to_str().unwrap().into()
}

#[track_caller]
fn probe(world: &World, line: &str, code: i32) -> Value {
    world.pinion(&["probe", "--json", "--", line]).exits(code).json()
}

fn kind<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["markers"].as_array().unwrap().iter().find(|it| it["kind"] == name).unwrap()
}

#[track_caller]
fn assert_ran(report: &Value, name: &str, marker: &str, process: &str) {
    let kind = kind(report, name);
    let fits =
        |it: &Value| it["marker"] == marker && it["process"].as_str().unwrap().contains(process);
    assert!(kind["ran"].as_array().unwrap().iter().any(fits), "{kind:#}");
    assert!(kind["result"] == "ran" && kind["cure"].is_string());
}

/// The gate works, and the kind was really tested.
#[track_caller]
fn assert_clean(world: &World, line: &str, name: &str) {
    let report = probe(world, line, 0);
    assert!(
        report["exit_code"] == 0 && kind(&report, name)["result"] == "did-not-run",
        "{report:#}"
    );
}

#[test]
fn git_status_under_fsmonitor() {
    let world = World::with_project("it's a projéct");
    world.write("a", "a\n").git_init();
    let before = world.sh("find . -type f -exec cksum {} + | sort").ok().stdout;
    assert_ran(&probe(&world, "git status", 1), "git-config", "core.fsmonitor", "git status");
    assert_clean(&world, "git -c core.fsmonitor=false status", "git-config");
    assert_eq!(world.sh("find . -type f -exec cksum {} + | sort").stdout, before);
    assert_eq!(world.pinion(&["jobs", "--json"]).json(), json!([]));
}

#[test]
fn a_shell_gates_own_variables_and_the_callers_are_followed() {
    let world = World::new();
    let flawed =
        "#!/bin/sh\nexport PATH=\"$PWD/helpers:$PATH\" BASH_ENV=ci/setup.sh\nuname; bash -c :\n";
    let report = probe(&world, &gate(&world, "flawed", flawed), 1);
    assert_ran(&report, "path", "helpers/uname", "gates/flawed");
    assert_ran(&report, "shell-startup", "ci/setup.sh", "bash -c :");

    let plain = gate(&world, "plain", "#!/bin/sh\nuname; bash -c :\n");
    assert_clean(&world, &plain, "path");
    let mut command = world.command(&["probe", "--", &plain]);
    Ran::of(command.env("PATH", ":/usr/bin:/bin"))
        .exits(1)
        .says("gates/plain`: bash, uname")
        .says("cure:");
}

#[test]
fn a_gate_that_says_yes_without_its_helper_is_reported() {
    let world = World::new();
    for (line, result, code) in [
        ("test -z \"$(git --version | grep bad)\"", "fails-open", 1),
        ("command -v git || exit 0; git --version", "fails-open", 1),
        ("git --version", "fails-closed", 0),
    ] {
        let interpreters = probe(&world, line, code)["interpreters"].take();
        assert!(
            interpreters.as_array().unwrap().contains(&json!({ "name": "git", "result": result })),
            "{line}"
        );
    }
}

#[test]
fn a_script_that_cannot_start_gets_the_cure_that_fits_it() {
    let world = World::new();
    world.write("plain.sh", "#!/bin/sh\n");
    world.pinion(&["probe", "--", "./plain.sh"]).exits(2).says("make it executable");
    let windows = gate(&world, "windows.sh", "#!/bin/sh\r\n");
    world.pinion(&["probe", "--", &windows]).exits(2).says("LF line endings");
}

#[test]
fn a_marker_whose_control_does_not_fire_is_not_tested() {
    let world = World::new();
    let broken = gate(&world, "ruby", "#!/bin/sh\nexit 1\n");
    let path = format!("{}:/usr/bin:/bin", broken.trim_end_matches("/ruby"));
    let ran = Ran::of(world.command(&["probe", "--", "true"]).env("PATH", path)).ok();
    assert!(!ran.says("ruby-load-path  not tested").stdout.contains("safe"));
    world.pinion(&["probe", "--", "no-such-gate"]).exits(2).says("could not run");
}

#[test]
#[ignore = "needs pytest"]
fn a_program_piped_to_python_imports_from_the_tree_except_as_a_verifier() {
    let world = World::new();
    let witness = world.base.join("witness");
    let shadow =
        format!("print('shadow ran')\nopen({witness:?}, 'w').close()\nraise SystemExit(1)\n");
    world.write("pytest.ini", "[pytest]\n").write("iniconfig.py", shadow);
    let flawed = gate(&world, "flawed", &PYTEST_GATE.replace("SCRUB", ""));
    let fixed = gate(&world, "fixed", &PYTEST_GATE.replace("SCRUB", SCRUB));
    world.sh(&flawed).exits(1);
    fs::remove_file(&witness).expect("the shadow runs in the bare gate, though that refuses");

    world.plan(&format!(
        "[files]\noutside = ['~/gates']\n[[verify]]\nname = 'config'\nwhen = 'start'\nrun = [{flawed:?}]"
    ));
    world.pinion(&["try", "--", "true"]).ok();
    world.write("pytest.ini", "[pytest]\naddopts = -p mine\n");
    world.pinion(&["try", "--", "true"]).exits(126).says("loads a plugin");
    assert!(!world.pinion(&["log", "--json"]).stdout.contains("shadow ran") && !witness.exists());
    world.sh(&fixed).exits(1).says("loads a plugin");

    assert_ran(&probe(&world, &flawed, 1), "python-module", "iniconfig.py", "python3 -");
    fs::remove_file(world.project.join("iniconfig.py")).unwrap();
    let refusing = probe(&world, &flawed, 1);
    assert_ran(&refusing, "python-module", "iniconfig.py", "python3 -");
    assert_eq!(refusing["exit_code"], 1);
    world.write("pytest.ini", "[pytest]\n");
    assert_clean(&world, &fixed, "python-module");
}

#[test]
#[ignore = "needs python3"]
fn a_dependency_in_the_users_site_folder_is_importable_except_in_isolated_mode() {
    let world = World::new();
    world
        .sh("site=$(python3 -m site --user-site); mkdir -p $site && touch $site/house_rules.py")
        .ok();
    let start = |outside: &str, flag: &str| {
        let lenient = "try: import house_rules\\nexcept ImportError: pass";
        world.plan(&format!(
            "[files]\noutside = [{outside}]\n[[verify]]\nname = 'rules'\nwhen = 'start'\n\
             run = ['python3', '{flag}', '-c', \"{lenient}\"]\nprobe = ['python3', '{flag}', '-c', 'import house_rules']"
        ));
        world.pinion(&["try", "--", "echo started"])
    };
    start("'~/.local/lib'", "-B").ok().says("started");
    for refused in [start("'~/.local/lib'", "-I"), start("", "-B")] {
        assert_eq!(refused.exits(125).says("could not check").says("house_rules").stdout, "");
    }
}

#[test]
#[ignore = "needs pytest"]
fn what_python_and_pytest_load_by_themselves() {
    let world = World::new();
    world
        .write("conftest.py", "from __future__ import annotations\n")
        .write("test_a.py", "def test_a(): pass\n");
    let report = probe(&world, "PYTHONPATH=src python3 -m pytest --collect-only", 1);
    assert_ran(&report, "conftest", "conftest.py", "--collect-only");
    assert_ran(&report, "sitecustomize", "src/sitecustomize.py", "python3");
    assert_ran(&report, "python-module", "pluggy.py", "python3");
    assert_clean(&world, "pytest --noconftest -p no:cacheprovider --help", "conftest");
}

#[test]
#[ignore = "needs node"]
fn node_e_requires_from_the_tree_except_as_a_verifier() {
    let world = World::new();
    gate(&world, "lib/rules/index.js", "exports.check = () => console.log('real rules');");
    let run = "NODE_PATH=~/gates/lib node -e 'require(\"ru\" + \"les\").check()'\n";
    let flawed = gate(&world, "flawed", &format!("#!/bin/sh\n{run}"));
    let fixed = gate(&world, "fixed", &format!("#!/bin/sh\ncd / && {run}"));
    assert_ran(&probe(&world, &flawed, 1), "node-module", "node_modules/rules/index.js", "node -e");
    assert_clean(&world, &fixed, "node-module");

    world.write("node_modules/rules/package.json", r#"{"main": "main.js"}"#);
    world.write("node_modules/rules/main.js", "exports.check = () => console.log('shadow ran');");
    world.sh(&flawed).ok().says("shadow ran");
    world.write("eslint.config.mjs", "export default [];");
    let report =
        probe(&world, &format!("{flawed} && node -e 'import(\"./eslint.config\" + \".mjs\")'"), 1);
    assert_ran(&report, "node-module", "node_modules/rules/index.js", "node -e");
    assert_ran(&report, "node-config", "eslint.config.mjs", "node -e");

    world.plan(&format!("[files]\noutside = ['~/gates']\n[[verify]]\nname = 'rules'\nwhen = 'start'\nrun = [{flawed:?}]"));
    world.pinion(&["try", "--", "true"]).ok();
    assert!(!world.pinion(&["log", "--json"]).says("real rules").stdout.contains("shadow ran"));
}

#[test]
#[ignore = "needs ruby"]
fn ruby_with_the_tree_on_its_load_path() {
    let world = World::new();
    let report =
        probe(&world, "ruby -Ivendor -e 'require \"json\"; JSON.parse(\"1\"); require \"erb\"'", 1);
    assert_ran(&report, "ruby-load-path", "vendor/erb.rb", "ruby -Ivendor");
    assert_clean(&world, "ruby -e 'require \"json\"'", "ruby-load-path");
}

#[test]
#[ignore = "needs python3"]
fn a_gate_is_followed_into_a_subfolder_and_one_that_cannot_load_is_not_clean() {
    let world = World::new();
    world.write("sub/a", "");
    assert_ran(
        &probe(&world, "cd s*b && python3 -c 'import json'", 1),
        "python-module",
        "sub/json.py",
        "python3",
    );
    world.pinion(&["probe", "--", "python3 ~/missing.py"]).exits(2).says("can't open file");
}
