//! The runner as a service: its token, ceiling, bounds and lifetime.

use crate::runner::{Runner, serve};
use crate::world::{Ran, World, eventually, shell};
use crate::{Calls, OPEN, client, events, run};

#[test]
fn a_wrong_token_gets_nothing() {
    Ran::of(&mut serve(&World::new())).exits(2).says("without a token");
    let runner = Runner::start(&[]);
    let world = runner.project(OPEN);
    let mut wrong = client(&world, &["run", "--remote", "--", "touch made"]);
    Ran::of(wrong.env("RUNNER_TOKEN", "wrong")).exits(125).says("refused the token");
    Ran::of(wrong.env_remove("RUNNER_TOKEN")).exits(125).says("RUNNER_TOKEN does not hold");
    assert_eq!(runner.reports("began"), 0);
    assert_eq!(world.pinion(&["jobs", "--json"]).json(), serde_json::json!([]));
    run(&world, "j", "true").ok();
    assert_eq!(runner.reports("began"), 1);
}

#[test]
fn there_is_no_default_runner_and_no_fallback() {
    let world = World::new();
    world.plan(OPEN);
    run(&world, "j", "echo ran").exits(125).says("names no runner");
    assert_eq!(world.pinion(&["jobs", "--json"]).json(), serde_json::json!([]));
}

#[test]
fn a_job_sees_neither_another_job_nor_the_runners_own_things() {
    let own = World::new();
    own.write("../note", "runner-decoy")
        .write("../xdg/git/config", "[user]\nname = runner-decoy\n");
    let runner = Runner::start_in(own, &[]);
    let base = runner.world.base.display();
    let world = runner.project(&format!("{OPEN}\nshell.env = ['CI']\nfiles.outside = ['{base}']"));
    let mut first = Calls::start(&world, "first");
    first
        .ask(&shell("echo job-decoy | tee mark /tmp/mark ~/mark; (exec -a job-decoy sleep 600 &)"));
    let look = format!(
        "env; cat ~/.gitconfig; cat /proc/*/environ /proc/*/cmdline | tr '\\0' '\\n'; grep -rah -e 'dec[o]y' -e 'PRIVATE K[E]Y' . ~ {base} /tmp/mark; true"
    );
    assert!(first.ask(&shell(&look))["stdout"].as_str().unwrap().contains("job-decoy"));
    let bare = runner.world.sh(&format!("grep -rah -e decoy -e 'PRIVATE KEY' {base}")).stdout;
    let seen = run(&world, "second", &look).ok().stdout;
    for text in ["job-decoy", "runner-decoy", "PRIVATE KEY"] {
        assert!(bare.contains(text) && !seen.contains(text), "{text} in {seen}");
    }
    assert!(!seen.contains(crate::TOKEN));
}

#[test]
fn the_operators_ceiling_gates_each_call_again() {
    let own = World::new();
    own.write("tools/tool", "shown\n");
    let cat = format!("cat {}/tools/tool", own.project.display());
    own.write("top.toml", format!("version = 1\nfiles.outside = ['~/project/tools']\nshell.allow = ['{cat}', 'sleep 600']\nlimits.command_seconds = 2"));
    let runner = Runner::start_in(own, &["--ceiling", "top.toml"]);
    let world = runner.project(&format!("{OPEN}\nfetch.hosts = ['docs.example.com']"));
    run(&world, "j", &cat).ok().says("shown").says("does not allow docs.example.com");
    run(&world, "j", "touch src").exits(126);
    assert_eq!(
        world.pinion(&["diff", "--job", "j", "--json"]).json()["changes"],
        serde_json::json!([])
    );
    run(&world, "j", "sleep 600").exits(124);

    let exposed = World::new();
    exposed.write("top.toml", "version = 1\nfiles.outside = ['~/project']");
    let mut command = serve(&exposed);
    command.args(["--ceiling", "top.toml"]).env("PINION_RUNNER_TOKEN", "t");
    Ran::of(&mut command).exits(2).says("which every job can read");
}

#[test]
fn a_runner_killed_mid_call_is_an_error_and_the_call_is_not_repeated() {
    let runner = Runner::start(&[]);
    let world = runner.project(OPEN);
    let mut calls = Calls::start(&world, "j");
    calls.send(&shell("echo ran >> mark; sleep 600"));
    eventually("the command runs", || !runner.files("mark").is_empty());
    runner.signal("KILL");
    let answer = calls.answer();
    assert_eq!([&answer["status"], &answer["reason"]], ["error", "remote-gone"], "{answer}");
    assert_eq!(calls.ask(&shell("true"))["reason"], "remote-ended");
    assert_eq!(runner.files("mark"), "ran\n");
    assert!(!world.exists("mark"));
}

#[test]
fn a_job_ends_when_its_client_is_gone_and_not_while_it_is_quiet() {
    let runner = Runner::start(&["--idle-seconds", "2", "--max-jobs", "1"]);
    let world = runner.project(OPEN);
    let mut quiet = Calls::start(&world, "quiet");
    quiet.ask(&shell("true"));
    run(&world, "second", "true").exits(125).says("no more jobs");
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert_eq!(quiet.ask(&shell("true"))["exit_code"], 0);
    quiet.0.kill().unwrap();
    eventually("the job ends", || runner.reports("ended: its client fell silent") == 1);

    let mut busy = Calls::start(&world, "busy");
    busy.send(&shell("echo 1 > mark; sleep 600"));
    eventually("the command runs", || !runner.files("mark").is_empty());
    busy.0.kill().unwrap();
    eventually("the job ends", || runner.reports("ended: its client hung up") == 1);
    assert_eq!(runner.files("mark"), "");
}

#[test]
fn the_runner_exits_after_one_job_or_on_sigterm() {
    let mut once = Runner::start(&["--once"]);
    let world = once.project(OPEN);
    run(&world, "j", "seq 100000 > out").ok();
    assert!(once.child.wait().unwrap().success());
    world.pinion(&["diff", "--job", "j"]).says("out");

    let mut runner = Runner::start(&[]);
    let world = runner.project(OPEN);
    let mut calls = Calls::start(&world, "j");
    calls.send(&shell("echo 1 > mark; sleep 600"));
    eventually("the command runs", || !runner.files("mark").is_empty());
    runner.signal("TERM");
    assert_eq!(calls.answer()["status"], "error");
    assert!(runner.child.wait().unwrap().success());
    assert_eq!(runner.files("mark"), "");
}

#[test]
fn fifty_jobs_run_at_once_and_none_is_lost() {
    let runner = Runner::start(&[]);
    let world = runner.project(OPEN);
    world.write("src/a", "a");
    let mut all: Vec<_> = (0..50).map(|n| Calls::start(&world, &format!("j{n}"))).collect();
    for (n, calls) in all.iter_mut().enumerate() {
        calls.send(&shell(&format!("echo {n} >> src/a")));
    }
    all.iter_mut().for_each(|calls| assert_eq!(calls.answer()["exit_code"], 0));
    assert_eq!((runner.reports("began"), runner.reports("ended")), (50, 0));
    drop(all);
    for n in 0..50 {
        world.pinion(&["diff", "--patch", "--job", &format!("j{n}")]).says(&format!("\n+a{n}\n"));
    }
    assert_eq!(events(&world, "j49", "signed").len(), 3);
}
