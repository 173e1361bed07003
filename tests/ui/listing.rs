//! `jobs` and `log --follow`

use crate::world::client::Client;
use crate::world::{Ran, World, eventually, shell};
use crate::{OPEN, decoy_token};
use serde_json::{Value, json};
use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;

fn job(world: &World) -> Value {
    world.pinion(&["jobs", "--json"]).ok().json()[0].take()
}

#[test]
fn a_job_is_listed_with_its_task_last_call_changes_and_needs() {
    let world = World::new();
    let allowed = "echo b > src/a; touch other";
    world.write("src/a", "a\n").plan(&format!(
        "task = \"Fix\\u001b[2J it with {}\"\n[files]\nwrite = ['src']\n\
         [shell]\nallow = ['{allowed}']\nunlisted = 'ask'",
        decoy_token()
    ));
    let mut client = Client::open(world.git_init(), &["--job", "j"]);
    client.output(allowed);
    client.send(&shell("make clean"));
    eventually("the call waits", || job(&world)["waiting"] == 1);
    assert_eq!(job(&world)["behind"], false);
    world.sh("echo mine > src/a; git commit -qam mine").ok();

    let listed = job(&world);
    let fields = ["project", "client", "changes", "held", "behind"].map(|key| &listed[key]);
    assert_eq!(json!(fields), json!([world.project, "calls", 2, 2, true]));
    let last = ["call", "text", "verdict"].map(|key| &listed["last_call"][key]);
    assert_eq!(json!(last), json!([2, "run_shell make clean", "ask"]));
    assert!(listed["task"].as_str().unwrap().starts_with("Fix\x1b[2J it with "));
    let table = world.pinion(&["jobs"]).ok().says("2, 2 held").says("approval, sync").stdout;
    assert!(table.contains("Fix\\u{1b}[2J it") && table.contains("run_shell make clean"));
    assert!(!format!("{table}{listed}").contains("a1a1"));

    world.pinion(&["kill"]).ok();
    assert_eq!(job(&world)["waiting"], 0);
}

#[test]
fn the_first_prompt_stands_in_for_a_task_and_titles_the_page() {
    let world = World::new();
    world.plan(OPEN).write("script", shell("true").to_string());
    for prompt in ["Mend the <roof>", "Something else"] {
        world.pinion(&["agent", "--job", "j", "--script", "script", prompt]);
    }
    assert_eq!(job(&world)["task"], "Mend the <roof>");
    world.pinion(&["log", "--html", "-"]).ok().says("</small> Mend the &lt;roof&gt;</h1>");
}

#[test]
fn all_projects_are_listed_from_any_folder_also_past_a_damaged_job() {
    let world = World::new();
    let other = world.home.join(OsStr::from_bytes(b"caf\xe9 two"));
    std::fs::create_dir(&other).unwrap();
    for name in ["damaged", "first"] {
        world.pinion(&["try", "--job", name, "--", "true"]).ok();
    }
    Ran::of(world.command(&["try", "--job", "second", "--", "touch a"]).current_dir(&other)).ok();
    world.sh(&format!("echo '{{' > {}/job.json", job(&world)["dir"])).ok();

    let all =
        |more: &[&str]| Ran::of(world.command(&["jobs", "--all"]).args(more).current_dir("/")).ok();
    let listed = all(&["--json"]).says("is damaged").json();
    let rows = listed.as_array().unwrap().iter().map(|it| json!([it["job"], it["changes"]]));
    assert_eq!(Value::from_iter(rows), json!([["first", 0], ["second", 1]]));
    all(&[]).says("~/project");
}

#[test]
fn a_followed_log_gives_each_event_once_across_stops_and_ends_with_the_apply() {
    let world = World::new();
    world.plan(OPEN).calls("j", &[shell("echo one")]);
    let mut follower = world.command(&["log", "--follow", "--json"]);
    let mut follower = follower.stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut events = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut seen = Vec::new();
    let mut client = Client::open(&world, &["--job", "j"]);
    client.output("echo two");
    while seen.last().is_none_or(|event: &Value| event["stdout"] != "two\n") {
        seen.push(events.next().unwrap());
    }
    world.pinion(&["apply", "--job", "j"]).ok();
    seen.extend(events);
    assert!(follower.wait().unwrap().success());
    assert_eq!(seen, world.pinion(&["log", "--json"]).lines());
}

#[test]
fn following_ends_when_its_reader_leaves() {
    let world = World::new();
    world.plan(OPEN).calls("j", &[shell("true")]);
    let (_, closed) = std::io::pipe().unwrap();
    Ran::of(world.command(&["log", "--follow"]).stdout(closed)).ok();
}
