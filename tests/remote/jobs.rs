//! A remote job is a job: the same calls, diff, apply, conflicts and log.

use crate::runner::Runner;
use crate::world::{Ran, World, call, eventually, shell};
use crate::{Calls, OPEN, client, events, run};
use serde_json::{Value, json};

/// The same calls in a local job and a remote one, whose diffs are returned.
fn both(world: &World, calls: &[Value]) -> [Value; 2] {
    let local = world.calls("local", calls);
    let mut remote = Calls::start(world, "remote");
    for (call, local) in calls.iter().zip(local) {
        let answer = remote.ask(call);
        for key in ["status", "reason", "exit_code", "text", "call", "would_change"] {
            assert_eq!(answer[key], local[key], "{key} of {call}: {answer}");
        }
    }
    drop(remote);
    ["local", "remote"].map(|job| {
        let mut diff = world.pinion(&["diff", "--job", job, "--json"]).json();
        diff["job"].take();
        diff
    })
}

#[test]
#[ignore = "needs pytest"]
fn the_pytest_fix_gives_the_same_diff_as_locally() {
    let runner = Runner::start(&[]);
    let world = runner.project("files.write = ['billing.py']\nshell.allow = ['pytest -q']");
    world.write("billing.py", "def total(a, b):\n    return a - b\n");
    world.write(
        "test_billing.py",
        "from billing import total\ndef test_total():\n    assert total(2, 1) == 3\n",
    );
    world.write(".gitignore", "__pycache__/\n.pytest_cache/\n").git_init();
    let fix =
        call("edit_file", json!({ "path": "billing.py", "old": "a - b", "new": "sum([a, b])" }));
    let [local, remote] = both(&world, &[shell("pytest -q"), fix, shell("pytest -q")]);
    assert_eq!(local, remote);
    let codes: Vec<_> =
        events(&world, "remote", "result").iter().map(|it| it["exit_code"].as_i64()).collect();
    assert_eq!(codes, [Some(1), None, Some(0)]);
    world.pinion(&["apply", "--job", "remote"]).ok();
    world.sh("pytest -q").ok();
}

#[test]
fn every_kind_of_change_gives_the_same_diff_as_locally() {
    let runner = Runner::start(&[]);
    let world = runner
        .project(&format!("{OPEN}\nshell.command = [{{ run = 'touch src/dry', dry_run = true }}]"));
    for path in ["src/a", "src/é 100%41", "src/old/x", "src/old/y", "swap", "dir/f", "kept/tracked"]
    {
        world.write(path, "one\n");
    }
    world.write(".gitignore", "build/\nkept/\n*.log\n").write("mine.log", "mine").git_init();
    world.sh("git add -f kept && ln -s src/a link").ok();
    let root = world.project.display();
    let [local, remote] = both(
        &world,
        &[
            call(
                "edit_file",
                json!({ "path": format!("{root}/src/a"), "old": "one", "new": "two" }),
            ),
            call("read_file", json!({ "path": "link" })),
            call("write_file", json!({ "path": "elsewhere", "text": "" })),
            shell(&format!("cd '{root}/src' && chmod +x é* && echo 1 > $'\\xff' && echo 1 > temp")),
            shell(
                "echo 2 > src/temp; rm -r src/old swap dir; mkdir swap empty; echo 1 > swap/f; ln -s /tmp dir",
            ),
            shell(
                "rm src/temp; mkdir src/old build; echo 1 > src/old/y; echo 1 > build/out; echo 2 > kept/tracked",
            ),
            shell(
                "seq 800000 > src/big; mkdir src/ro; echo 1 > src/ro/f; chmod 0 src/ro/f; chmod 500 src/ro; exit 3",
            ),
            shell("touch src/dry"),
        ],
    );
    assert_eq!(local, remote);
    assert!(local["changes"].as_array().unwrap().len() > 10, "{local}");
    assert_eq!(world.read("src/a"), "one\n");
    world.pinion(&["log", "--job", "remote", "--verify"]).ok().says("valid signatures");
}

#[test]
fn a_named_job_is_continued_remotely_and_never_locally() {
    let runner = Runner::start(&[]);
    let world = runner.project(OPEN);
    world.write("src/a", "a").write("src/b", "b").write("c", "c").write(".gitignore", "build/");
    run(&world, "j", "echo 1 > src/a; rm c; mkdir build; echo built > build/out").ok();
    world.write("src/b", "edited");
    let second = run(&world, "j", "cat src/a src/b build/out; ls c || pwd").ok();
    assert_eq!(second.stdout, format!("1\neditedbuilt\n{}\n", world.project.display()));
    run(&world, "other", "true").ok();
    let uploaded: Vec<_> =
        ["j", "other"].iter().flat_map(|job| events(&world, job, "runner")).collect();
    assert_eq!(uploaded.iter().map(|it| &it["uploaded"]).collect::<Vec<_>>(), [4, 3, 0]);

    world.pinion(&["run", "--job", "j", "--", "touch src/local"]).exits(125).says("add --remote");
    world.pinion(&["run", "--job", "here", "--", "true"]).ok();
    run(&world, "here", "true").exits(125).says("leave out --remote");
    world.pinion(&["apply", "--job", "j", "--accept", "c"]).ok();
    assert_eq!(world.read("src/a"), "1\n");
    assert!(!world.exists("c") && !world.exists("src/local") && !world.exists("build"));
}

#[test]
fn a_save_that_the_runner_never_saw_is_a_conflict() {
    let runner = Runner::start(&[]);
    let world = runner.project(&format!("{OPEN}\nfiles.follow = false"));
    world.write("src/a", "old\n");
    let mut calls = Calls::start(&world, "j");
    calls.ask(&shell("true"));
    world.write("src/a", "the person's\n");
    calls.ask(&shell("true"));
    // A second process joins the same job.
    run(&world, "j", "echo job >> src/a").ok();
    assert_eq!(calls.ask(&shell("cat src/a"))["stdout"], "old\njob\n");
    drop(calls);
    run(&world, "j", "true").ok();
    assert_eq!(
        world.pinion(&["diff", "--job", "j", "--json"]).json()["changes"][0]["conflict"],
        true
    );
    world.pinion(&["apply", "--job", "j"]).exits(1);
    assert_eq!(world.read("src/a"), "the person's\n");
}

#[test]
fn kill_reaches_the_runner_and_the_changes_stay() {
    let runner = Runner::start(&[]);
    let world = runner.project(OPEN);
    let mut calls = Calls::start(&world, "j");
    calls.send(&shell("echo begun > mark; sleep 600"));
    eventually("the command runs", || runner.files("mark") == "begun\n");
    world.pinion(&["kill", "--job", "j"]).ok().says("Stopped");
    assert_eq!(calls.answer()["reason"], "killed");
    assert_eq!(calls.ask(&shell("true"))["reason"], "killed");
    eventually("the job ends", || runner.reports("ended") == 1);
    assert_eq!(runner.files("mark"), "");
    world.pinion(&["diff", "--job", "j"]).says("mark");
}

#[test]
fn start_verifiers_run_here_before_anything_is_sent() {
    let runner = Runner::start(&[]);
    let check = "verify = [{ name = 'v', when = 'start', run = ['/bin/sh', '-c', 'test -e \"$PINION_TREE/ok\"'] }]";
    let world = runner.project(&format!("{OPEN}\n{check}"));
    assert_ne!(Ran::of(&mut client(&world, &["run", "--remote", "--", "true"])).code, 0);
    assert_eq!(runner.reports("began"), 0);
    world.write("ok", "");
    Ran::of(&mut client(&world, &["run", "--remote", "--", "true"])).ok();
}

#[test]
fn apply_verifiers_judge_what_lands_at_either_level() {
    let runner = Runner::start(&[]);
    let check = "verify = [{ name = 'judge', when = 'apply', run = ['grep', 'good', '$PINION_TREE/src/a'] }]";
    for level in ["namespaces", "landlock"] {
        let world = runner.project(&format!("{OPEN}\n{check}"));
        world.write("src/a", "old\n");
        for (word, code, landed) in [("bad", 1, "old\n"), ("good", 0, "good\n")] {
            let line = format!("echo {word} >src/a");
            let args = ["run", "--remote", "--sandbox", level, "--job", "j", "--", &line];
            Ran::of(&mut client(&world, &args)).ok();
            world.pinion(&["apply", "--job", "j"]).exits(code);
            assert_eq!(world.read("src/a"), landed, "{level}");
        }
    }
}

#[test]
fn a_forged_log_fails_verification_even_with_its_chain_mended() {
    let runner = Runner::start(&[]);
    let world = runner.project(&format!("{OPEN}\nlimits.output_bytes = 32000"));
    let long = call("write_file", json!({ "path": "src/long", "text": "é".repeat(100_000) }));
    let mut calls = Calls::start(&world, "j");
    assert_eq!(calls.ask(&long)["status"], "ok");
    calls.ask(&shell("echo $((6 * 7)); exit 1"));
    drop((calls, runner));
    let verify = || world.pinion(&["log", "--job", "j", "--verify", "--json"]);
    assert_eq!(verify().ok().json()["signatures"], 4);

    let dir = std::path::PathBuf::from(
        world.pinion(&["jobs", "--json"]).json()[0]["dir"].as_str().unwrap(),
    );
    let original = std::fs::read_to_string(dir.join("log.jsonl")).unwrap();
    let forge = |from: &str, to: &str| {
        assert!(original.contains(from), "{from}");
        let (mut text, mut hash, mut lines) = (String::new(), String::new(), 0);
        for line in original.replace(from, to).lines() {
            let mut entry: Value = serde_json::from_str(line).unwrap();
            lines += 1;
            entry["prev"] = hash.into();
            hash = pinion_fs::sha256(entry.to_string().as_bytes());
            text += &format!("{entry}\n");
        }
        let head = json!({ "lines": lines, "calls": 0, "running_ms": 0, "bytes": text.len(), "hash": hash });
        std::fs::write(dir.join("log.jsonl"), text).unwrap();
        std::fs::write(dir.join("log.head"), head.to_string()).unwrap();
        verify()
    };
    forge("42", "42").ok();
    forge(r#""exit_code":1"#, r#""exit_code":0"#).exits(1).says("not the one that was signed");
    forge(r#"\"exit_code\":1"#, r#"\"exit_code\":0"#).exits(1).says("not those that were signed");
    forge(r#""command":"echo"#, r#""command":"true"#).exits(1).says("logged call");
    forge(r#"\"stdout\":\"42"#, r#"\"stdout\":\"[masked]"#).exits(2);
    forge(r#""event":"signed""#, r#""event":"note""#).exits(1).says("no signature");
}

#[test]
fn the_agents_done_when_runs_on_the_runner() {
    let runner = Runner::start(&[]);
    let world = runner.project(&format!(
        "{OPEN}\nshell.allow = ['test -e src/fix']\nagent.done_when = ['test -e src/fix']"
    ));
    let outcome = |path: &str| {
        let script = format!("{}\n", call("write_file", json!({ "path": path, "text": "" })));
        let mut agent = client(&world, &["agent", "--remote", "--script", "-", "--json"]);
        Ran::fed(&mut agent, script.as_bytes()).json()["outcome"].take()
    };
    assert_eq!([outcome("src/other"), outcome("src/fix")], ["failed", "done"]);
    assert_eq!(runner.reports("began"), 2);
    // The runner never sees this rule.
    world.git_init().write(".git/info/exclude", "fix\n");
    assert_eq!(outcome("src/fix"), "failed");
}

#[test]
fn secrets_are_masked_and_held_as_locally_and_the_log_is_not_called_broken() {
    let runner = Runner::start(&[]);
    let world = runner.project(&format!("{OPEN}\nfiles.reveal = ['.env.test']"));
    world.write(".env.test", "API_KEY=DecoyValue123\n").write("notes", "DecoyValue123\n");
    let run = |line: &str| {
        Ran::of(&mut client(&world, &["run", "--remote", "--job", "j", "--", line])).ok()
    };
    assert_eq!(run("cat notes; cp notes copy").stdout, "[masked]\n");
    run(&format!("echo ghp_{}", "aB3d".repeat(9)));
    world.pinion(&["diff", "--check"]).exits(1).says("holds a secret");
    assert_eq!(world.pinion(&["log", "--verify", "--json"]).exits(2).json()["masked"], 2);
    assert!(!world.pinion(&["log", "--json"]).stdout.contains("DecoyValue123"));
}

#[test]
fn a_file_that_holds_the_runners_path_is_named() {
    let runner = Runner::start(&[]);
    let world = runner.project(&format!("{OPEN}\nshell.allow = ['pwd > where']"));
    Ran::of(&mut client(&world, &["run", "--remote", "--", "pwd > where"]))
        .ok()
        .says("where now holds");
}

#[test]
fn git_works_on_one_commit_of_the_base_and_no_history_is_sent() {
    let runner = Runner::start(&[]);
    let world = runner.project(OPEN);
    world.write("src/a", "1\n").write("src/b", "1\n").write("past", "x").write(".env", "KEY=decoy");
    world.git_init().sh("git rm -q past && git commit -qm later").ok();
    let mut calls = crate::Calls::start(&world, "j");
    let mut output = |line: &str| calls.ask(&shell(&format!("({line}) 2>&1")))["stdout"].take();
    assert_eq!(output("git status -s; git log --format=%s --name-only"), "Base\n\nsrc/a\nsrc/b\n");
    assert_eq!(output("echo 2 >>src/a; git diff --numstat; git commit -qam own"), "1\t0\tsrc/a\n");
    world.write("src/b", "saved\n");
    assert_eq!(
        output("git log --format=%s; git status -s; cat src/b"),
        "own\nBase\n M src/b\nsaved\n"
    );
    calls.0.stdin = None;
    drop(calls);
    world.pinion(&["apply", "--job", "j"]).ok();
    assert_eq!(world.read("src/a") + &world.read("src/b"), "1\n2\nsaved\n");
}

#[test]
fn a_job_with_many_changes_still_returns_each_with_its_call() {
    let runner = Runner::start(&[]);
    let world = runner.project(OPEN);
    for path in ["src/a", "src/b", "src/old/x", "src/deep/y", "src/saved"] {
        world.write(path, "1\n");
    }
    world.write(".gitignore", "build/\n").git_init();
    let mut there = crate::Calls::start(&world, "there");
    let mut here = crate::world::client::Client::open(&world, &["--job", "here"]);
    let changes = |job| {
        let mut all = world.pinion(&["diff", "--job", job, "--json"]).json()["changes"].take();
        let brief = |it: &Value| format!("{} {} {}", it["path"], it["kind"], it["calls"]);
        let all = all.as_array_mut().unwrap().iter().filter(|it| it["class"] != "scratch");
        (Vec::from_iter(all.map(brief)), world.pinion(&["diff", "--job", job, "--patch"]).stdout)
    };
    for line in [
        "mkdir src/many && cd src/many && seq 300 | xargs touch",
        "echo 2 >>src/a; echo 2 >src/many/1",
        "sed -i s/2/3/ src/a; chmod +x src/many/2; echo new >src/new",
        "echo 2 >>src/deep/y; mkdir -p src/p/q build; echo 1 | tee src/p/q/r build/out",
        "echo 2 | tee -a src/p/q/r src/deep/y build/out",
        "rm -r src/old src/many/3; mv src/p src/moved; ln src/a src/twin",
        "echo 4 >>src/twin; echo 3 >>src/moved/q/r",
        "echo file >src/old; mv src/b src/many/4",
    ] {
        if line.starts_with("rm") {
            world.write("src/saved", "2\n");
        }
        // The calls that change nothing let the runner trust its watches.
        for line in [line, "true", "true"] {
            assert_eq!(there.ask(&shell(line))["exit_code"], 0);
            here.call(&shell(line));
        }
        assert_eq!(changes("there").1, changes("here").1, "{line}");
    }
    assert!(
        changes("there").0.iter().any(|it| it.starts_with("\"src/new\"") && it.ends_with("[7]"))
    );
    there.0.stdin = None;
}
