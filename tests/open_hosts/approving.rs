//! `network.hosts`, `network.unlisted` and `approve --host`.

use crate::site::{command, failed, granted, passed};
use crate::world::{Ran, call, client::Client, eventually, shell};
use crate::{OPEN, events, listed, site, visit, visiting};
use serde_json::json;

const DOCS: &str = "hosts = ['docs.example.com']\n";

#[test]
fn a_refused_host_is_named_and_one_approval_opens_it_to_the_running_job() {
    let site = site("");
    let world = site.plan(OPEN);
    let mut client = Client::open(world, &["--job", "j"]);
    let answer = client.call(&visit("docs"));
    failed(&answer);
    assert_eq!(answer["denied_hosts"], json!(["docs.example.com"]));
    assert!(client.call(&shell("true"))["denied_hosts"].is_null());
    let wanted = json!([{ "job": "j", "host": "docs.example.com", "waiting": false, "call": 1 }]);
    assert_eq!(listed(world), wanted);
    world.pinion(&["approve"]).ok().says("pinion approve --host docs.example.com --job j");
    world.pinion(&["log", "--blocked"]).ok().says("docs.example.com");
    assert_eq!(site.server.connections(), 0);

    world.pinion(&["approve", "--host", "docs.example.com"]).ok().says("it can send");
    passed(&client.call(&visit("docs")));
    assert_eq!(listed(world), json!([]));
    failed(&client.call(&visit("other")));
    drop(client);
    passed(&world.calls("j", &[visit("docs")])[0]);
    assert_eq!(events(world, "approve-hosts")[0]["hosts"], json!(["docs.example.com"]));
    world.pinion(&["log", "--verify"]).ok();
    failed(&world.calls("another", &[visit("docs")])[0]);
}

#[test]
fn a_stopped_job_gets_a_host_and_saving_keeps_it_for_new_jobs() {
    let site = site("");
    let world = site.plan(OPEN);
    world.pinion(&["approve", "--host", "docs.example.com"]).exits(2).says("no open job");
    let ran = world.pinion(&["run", "--job", "a", "--", &visiting("docs")]);
    ran.says("pinion approve --host docs.example.com --job a");
    world.calls("idle", &[shell("true")]);
    world.pinion(&["approve"]).ok().says("pinion approve --host docs.example.com --job a");
    world.pinion(&["approve", "--host", "other.example.com"]).exits(2).says("several jobs");
    world.pinion(&["approve", "--host", "*.example.com"]).exits(2).says("wildcard");

    let approved = world.pinion(&["approve", "--host", "docs.example.com", "--save", "--json"]);
    let fields =
        json!({ "job": "a", "hosts": ["docs.example.com"], "changed": true, "saved": true });
    assert_eq!(approved.ok().json(), fields);
    for job in ["a", "new"] {
        passed(&world.calls(job, &[visit("docs")])[0]);
    }
    failed(&world.calls("idle", &[visit("docs")])[0]);
}

#[test]
fn under_ask_the_waiting_connection_itself_goes_on() {
    let site = site("unlisted = 'ask'\n");
    let world = site.plan(OPEN);
    let mut client = Client::open(world, &["--job", "j"]);
    client.send(&visit("docs"));
    eventually("a connection waits", || listed(world)[0]["waiting"] == true);
    assert_eq!(world.pinion(&["log", "--blocked", "--json"]).json()["verdict"], "ask");
    assert_eq!(site.server.connections(), 0);

    world.pinion(&["approve", "--host", "docs.example.com"]).ok();
    let answer = client.receive();
    passed(&answer);
    assert!(answer["denied_hosts"].is_null(), "{answer}");
    world.pinion(&["log", "--blocked"]).ok().says("No call");

    client.send(&visit("other"));
    eventually("a connection waits", || listed(world)[0]["waiting"] == true);
    world.pinion(&["kill"]).ok();
    assert_eq!(listed(world)[0]["waiting"], false);
    assert_eq!(world.pinion(&["log", "--blocked", "--json"]).json()["verdict"], "block");
}

#[test]
fn a_connection_that_nobody_approves_is_refused_in_the_end() {
    let site = site("unlisted = 'ask'\n");
    let world = site.plan(&format!("{OPEN}[limits]\nask_seconds = 1"));
    let answer = &world.calls("j", &[visit("docs")])[0];
    failed(answer);
    assert_eq!(answer["denied_hosts"], json!(["docs.example.com"]));
    assert_eq!(site.server.connections(), 0);
}

#[test]
fn a_background_command_is_told_its_refused_host() {
    let site = site("");
    let mut client = Client::open(site.plan(OPEN), &[]);
    client.call(&call("run_shell", json!({ "command": visiting("docs"), "background": true })));
    eventually("the host is named", || {
        let answer = client.call(&call("read_process", json!({ "process": 1 })));
        answer["denied_hosts"] == json!(["docs.example.com"])
    });
}

#[test]
fn the_jobs_hosts_are_not_for_dry_runs_verifiers_or_commands_with_secrets() {
    let site = site(DOCS);
    let (line, with_secret) = (visiting("docs"), visiting("docs") + " secret");
    let verifier =
        format!("[[verify]]\nname = 'v'\nwhen = 'start'\nrun = ['sh', '-c', '! {line}']\n");
    let secret = command(&with_secret, "secrets = ['TOKEN']\nhosts = ['other.example.com']");
    let guarded = command(&format!("{line} guarded"), "unchanged = ['pinion.toml']");
    let world = site.plan(&format!("{OPEN}{secret}{guarded}{verifier}"));
    world.pinion(&["run", "--dry-run", "--", &line]).exits(128);
    Ran::of(world.command(&["run", "--", &with_secret]).env("TOKEN", "decoy-4711")).exits(128);
    site.plan(&format!("stage = 'dry-run'\n{OPEN}"))
        .pinion(&["run", "--job", "dry", "--", &line])
        .exits(128);
    world
        .pinion(&["approve", "--job", "dry", "--host", "other.example.com"])
        .exits(2)
        .says("stage");
    assert_eq!(site.server.connections(), 0);

    let world = site.plan(&format!("{OPEN}{guarded}"));
    for answer in world.calls("j", &[shell(&line), shell(&format!("{line} guarded"))]) {
        passed(&answer);
    }
}

#[test]
fn the_proxy_of_a_job_without_hosts_has_no_thread_until_its_first_client() {
    let site = site("");
    let mut client = Client::open(site.plan(OPEN), &[]);
    let tasks = format!("/proc/{}/task", client.child.id());
    let has_runtime = || {
        let mut threads = std::fs::read_dir(&tasks).unwrap().flatten();
        threads.any(|it| {
            std::fs::read(it.path().join("comm")).is_ok_and(|name| name.starts_with(b"tokio"))
        })
    };
    client.output("sleep 0.2");
    assert!(!has_runtime());
    failed(&client.call(&visit("docs")));
    assert!(has_runtime());
}

#[test]
fn a_grant_gives_the_job_no_host() {
    let site = site("");
    let line = visiting("docs");
    let world = site.plan(&format!("{OPEN}{}", granted(&line)));
    let answers = world.calls("j", &[shell(&line), shell(&format!("{line} HEAD"))]);
    passed(&answers[0]);
    failed(&answers[1]);
}

#[test]
fn a_connection_is_refused_when_the_log_is_gone() {
    let site = site(DOCS);
    let world = site.plan(OPEN);
    let mut client = Client::open(world, &["--job", "j"]);
    passed(&client.call(&visit("docs")));
    let served = site.server.requests().len();
    client
        .send(&shell(&format!("until test -e /tmp/go; do sleep 0.02; done; {}", visiting("docs"))));
    eventually("the call is logged", || events(world, "call").len() == 2);
    let jobs = world.pinion(&["jobs", "--json"]).json();
    let dir = std::path::Path::new(jobs[0]["dir"].as_str().unwrap());
    std::fs::remove_file(dir.join("log.jsonl")).unwrap();
    std::fs::write(dir.join("tmp/go"), "").unwrap();
    assert_eq!(client.receive()["exit_code"], 128);
    assert_eq!(site.server.requests().len(), served);
}

#[test]
fn an_endless_head_is_refused_and_the_proxy_serves_on() {
    let site = site(DOCS);
    let flood = r#"exec 3<>/dev/tcp/127.0.0.1/${HTTPS_PROXY##*:}
        printf 'CONNECT docs.example.com:443 HTTP/1.1\r\nX: %017000d\r\n\r\n' 0 >&3; head -1 <&3"#;
    let answers = site.plan(OPEN).calls("j", &[shell(flood), visit("docs")]);
    assert!(!answers[0]["stdout"].as_str().unwrap().contains("200"), "{}", answers[0]);
    assert_eq!(events(&site.world, "connection")[0]["reason"], "bad-call");
    passed(&answers[1]);
}

#[test]
fn a_plan_that_cannot_hold_is_refused_with_its_fix() {
    let site = site(DOCS);
    let world = site.plan(OPEN);
    let ran = world.pinion(&["run", "--sandbox", "landlock", "--", "true"]);
    ran.exits(125).says("network.hosts needs namespaces");
    world.write("pinion.toml", "version = 1\n[network]\nhosts = ['*.example.com']\n");
    world.pinion(&["pin", "--yes"]).exits(2).says("pinion.toml:3").says("list each exact name");
}

#[test]
fn a_job_without_hosts_needs_no_readable_authorities() {
    let world = crate::world::World::new();
    world.plan(&format!("{OPEN}[network]\nca_file = '~/none.pem'"));
    world.pinion(&["run", "--", "true"]).ok();
    world.pinion(&["approve", "--host", "docs.example.com", "--save"]).ok();
    world.pinion(&["run", "--", "true"]).exits(125).says("none.pem");
}
