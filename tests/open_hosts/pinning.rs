//! `pin --job`

use crate::site::{failed, passed};
use crate::world::{World, client::Client, shell};
use crate::{OPEN, events, site, visit};

#[test]
fn a_running_job_gets_the_new_plan_and_keeps_its_own_approvals() {
    let site = site("");
    let world = site.plan(OPEN);
    let mut client = Client::open(world, &["--job", "j"]);
    client.output("echo kept > file");
    world.pinion(&["approve", "--host", "other.example.com"]).ok();
    world.pinion(&["approve", "--host", "xdocs.example.com", "--save"]).ok();
    passed(&client.call(&visit("xdocs")));

    let more = "hosts = ['docs.example.com']\n[limits]\nprocesses = 500";
    world.write("pinion.toml", format!("version = 1\n{OPEN}{}{more}", site.network));
    world.pinion(&["pin", "--yes"]).ok();
    failed(&client.call(&visit("docs")));
    let pinned = world.pinion(&["pin", "--yes", "--job", "j"]).ok();
    pinned.says("Changed for job j").says("next starts: limits.processes.");
    passed(&client.call(&visit("docs")));
    passed(&client.call(&visit("other")));
    failed(&client.call(&visit("xdocs")));

    drop(client);
    assert_eq!(passed(&world.calls("j", &[shell("cat file")])[0]), "kept\n");
    assert_eq!(events(world, "pin").len(), 1);
    world.pinion(&["log", "--verify"]).ok();
    world.pinion(&["apply", "--job", "j"]).ok();
    assert_eq!(world.read("file"), "kept\n");
}

#[test]
fn taking_a_saved_host_out_again_takes_it_from_the_job() {
    let site = site("");
    let mut client = Client::open(site.plan(OPEN), &["--job", "j"]);
    client.output("true");
    site.world.pinion(&["approve", "--host", "docs.example.com", "--save"]).ok();
    site.plan(OPEN);
    passed(&client.call(&visit("docs")));
    site.world.pinion(&["pin", "--yes", "--job", "j"]).ok();
    failed(&client.call(&visit("docs")));
}

#[test]
fn nothing_is_pinned_if_the_job_cannot_take_the_plan() {
    let world = World::new();
    world.plan(OPEN).calls("j", &[shell("touch file")]);
    world.write("pinion.toml", "version = 1\nfiles.hide = ['notes']\nshell.allow = ['true']\n");
    world.pinion(&["pin", "--yes", "--job", "j"]).exits(2).says("another files.hide");
    world.pinion(&["pin", "--yes", "--job", "none"]).exits(2).says("no job none");
    world.pinion(&["run", "--", "true"]).exits(125).says("pinion pin");
    passed(&world.calls("j", &[shell("ls file")])[0]);
}

#[test]
fn a_change_that_is_new_to_the_pin_and_the_job_is_shown_once() {
    let world = World::new();
    world.plan(OPEN).calls("j", &[shell("true")]);
    world.write("pinion.toml", world.read("pinion.toml") + "allow = ['true']\n");
    let pinned = world.pinion(&["pin", "--yes", "--job", "j"]).ok();
    let said = pinned.says("since the last pin, and for job j").stdout;
    assert_eq!(said.matches("+ allow").count(), 1, "{said}");
}
