//! `approve --refuse`

use crate::site::{failed, passed};
use crate::world::client::Client;
use crate::world::{World, eventually, shell};
use crate::{OPEN, events, listed, site, visit};
use serde_json::json;

#[test]
fn a_refused_call_is_blocked_at_once_and_may_be_approved_later() {
    let world = World::new();
    world.plan("[files]\nwrite = ['.']\n[shell]\nunlisted = 'ask'\n[limits]\nask_seconds = 3000");
    let mut client = Client::open(&world, &["--job", "j"]);
    let changes = || world.pinion(&["diff", "--json"]).ok().json()["changes"].take();
    client.send(&shell("touch made"));
    eventually("the call waits", || listed(&world)[0]["call"] == 1);
    world.pinion(&["approve", "1", "--refuse"]).ok().says("Refused call 1 for job j");
    assert_eq!(client.receive()["status"], "blocked");
    assert_eq!(changes(), json!([]));
    assert_eq!(events(&world, "refuse")[0]["call"], 1);
    world.pinion(&["log", "--blocked"]).ok().says("refused by a person");
    world.pinion(&["approve", "1", "--refuse"]).exits(2).says("no call 1 waits");

    client.send(&shell("touch made"));
    eventually("the call waits again", || listed(&world)[0]["call"] == 2);
    world.pinion(&["approve", "2"]).ok();
    passed(&client.receive());
    assert_eq!(changes()[0]["path"], "made");
}

#[test]
fn a_refused_host_waits_no_more_until_it_is_approved_after_all() {
    let site = site("unlisted = 'ask'\n");
    let world = site.plan(&format!("{OPEN}[limits]\nask_seconds = 3000"));
    let mut client = Client::open(world, &["--job", "j"]);
    let answer =
        |more: &[&str]| world.pinion(&[&["approve", "--host", "docs.example.com"], more].concat());
    client.output("echo see docs.example.com");
    client.send(&visit("docs"));
    eventually("a connection waits", || listed(world)[0]["waiting"] == true);
    world.pinion(&["approve"]).ok().says("first seen in the output of call 1");
    assert_eq!(answer(&["--refuse", "--json"]).ok().json()["refused"], true);
    failed(&client.receive());
    failed(&client.call(&visit("docs")));
    assert_eq!((site.server.connections(), listed(world)), (0, json!([])));

    answer(&[]).ok();
    passed(&client.call(&visit("docs")));
    answer(&["--refuse"]).exits(2).says("open to job j already");
}
