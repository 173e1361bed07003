//! Watching calls, and answering what waits.

use crate::screen::{Screen, Seat};
use crate::world::client::Client;
use crate::world::{World, call, shell};
use crate::{OPEN, decoy_token};
use serde_json::json;

const ASKING: &str = "[files]\nwrite = ['.']\n[shell]\nunlisted = 'ask'\n";

fn changed(world: &World, job: &str) -> Vec<String> {
    let diff = world.pinion(&["diff", "--job", job, "--json"]).ok().json();
    diff["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["path"].as_str().unwrap().into())
        .collect()
}

#[test]
fn a_command_is_allowed_saved_or_refused() {
    let world = World::new();
    let mut client = Client::open(world.plan(ASKING), &["--job", "j"]);
    let screen = Screen::open(&world, &["ui"]);
    screen.keys("3");
    for (name, keys, status) in
        [("once", "ay", "ok"), ("saved", "sy", "ok"), ("never", "r", "blocked")]
    {
        client.send(&shell(&format!("touch {name}")));
        screen.sees(&format!("command touch {name}")).keys("j").sees(" a  allow").keys(keys);
        assert_eq!(client.receive()["status"], status);
        screen.sees("Nothing waits");
    }
    assert_eq!(changed(&world, "j"), ["once", "saved"]);
    world.pinion(&["check", "--", "touch saved"]).ok();
    assert!(!world.read("pinion.toml").contains("once"));
}

#[test]
fn a_key_never_allows_a_request_that_it_was_not_meant_for() {
    let world = World::new();
    let [mut first, mut second] =
        [(); 2].map(|()| Client::open(world.plan(ASKING), &["--job", "j"]));
    let screen = Screen::open(&world, &["ui"]);
    first.send(&shell("touch meant"));
    // The keys come with the one that first shows it.
    screen.sees("1 waiting").keys("3ay?").sees("Everywhere").keys("q").sees(" a  allow");
    // Pasted keys are no keys.
    screen.keys("\x1b[200~ay\x1b[201~?").sees("Everywhere").keys("q");

    // Another request takes the row of the chosen one.
    second.send(&shell("touch intruder"));
    screen.sees("touch intruder");
    world.pinion(&["approve", "1", "--refuse"]).ok();
    assert_eq!(first.receive()["status"], "blocked");
    screen.loses("touch meant").keys("ay?").sees("Everywhere").keys("q");

    // The request of an open question goes, and another comes.
    screen.keys("j").sees(" a  allow").keys("a").sees("Allow this");
    world.pinion(&["approve", "2", "--refuse"]).ok();
    assert_eq!(second.receive()["status"], "blocked");
    first.send(&shell("touch late"));
    screen.sees("command touch late").keys("y").sees("Allowed");
    let log = world.pinion(&["log", "--json"]).ok().lines();
    let approved = log.iter().filter(|it| it["event"] == "approve").map(|it| &it["command"]);
    assert_eq!(Vec::from_iter(approved), ["touch intruder"]);
    assert!(changed(&world, "j").is_empty());

    screen.keys("j").sees(" a  allow").keys("ay");
    assert_eq!(first.receive()["status"], "ok");
    assert_eq!(changed(&world, "j"), ["late"]);
}

#[test]
fn a_long_command_cannot_be_allowed_before_its_end_was_shown() {
    let world = World::new();
    let mut client = Client::open(world.plan(ASKING), &["--job", "j"]);
    client.send(&shell(&format!("ls{}; touch tail", " ".repeat(1800))));
    let screen = Screen::open(&world, &["ui"]);
    screen.sees("1 waiting").keys("3").sees(" a  allow").keys("ay").sees("read on");
    screen.keys(" ").sees("touch tail");
    assert_eq!(world.pinion(&["approve", "--json"]).json()[0]["call"], 1);
    screen.keys("y");
    assert_eq!(client.receive()["status"], "ok");
}

#[test]
fn output_is_shown_masked_while_its_command_runs() {
    let world = World::new();
    world.write("key", decoy_token()).plan(OPEN);
    let mut client = Client::open(&world, &["--job", "j"]);
    let wait = |name: &str| format!("until test -e {name}; do sleep 0.05; done");
    let command = format!(
        "seq 90; cat key; echo; echo $((6*7))nd >&2; {}; echo $((6*8))th; {}",
        wait("go"),
        wait("end")
    );
    client.send(&shell(&command));
    let screen = Screen::open(&world, &["ui"]);
    screen.sees("running").keys("\r").sees("│ 42nd").loses("48th");
    world.write("go", "");
    screen.sees("│ 48th");
    world.write("end", "");
    client.receive();
    screen.sees("exit 0");
    client.call(&call(
        "run_shell",
        json!({ "command": "echo $((6*9))th; sleep 600", "background": true }),
    ));
    assert!(!screen.sees("│ 54th").written().contains("a1a1"));
}

#[test]
fn a_job_is_forked_and_rewound_from_a_call_and_stopped() {
    let world = World::new();
    let mut client = Client::open(world.write("src/a", "").plan(OPEN), &["--job", "j"]);
    client.output("echo one > src/one");
    client.output("echo two > src/two");
    let screen = Screen::open(&world, &["ui"]);
    screen.sees("running").keys("2").sees("+│two").keys("fother way\r").sees("cannot name a job");
    screen.keys("qfother\r").sees("Made job other");
    assert_eq!(changed(&world, "other"), ["src/one"]);
    screen.keys("gry").sees("Back before call 1; 2 files changed");
    assert!(changed(&world, "j").is_empty());
    screen.keys("1xy").sees("Stopped j").loses("running");
}
