//! The promises that hold under all six clients, and what is particular to the last three.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

#[path = "../clients_support/mod.rs"]
mod clients_support;
#[path = "../world/mod.rs"]
mod world;

mod promises;
mod providers;
mod set_up;
mod tools;

use clients_support::{Client, Model, Step};
use world::{Ran, World};

/// One headless turn in the job `j`, with `more` as the client's last arguments.
fn wrap(world: &World, client: Client, more: &[&str], steps: Vec<Step>) -> (Ran, Model) {
    let model = Model::start(steps);
    let mut command = world.command(&["wrap", client.name(), "--job", "j", "--"]);
    client.configure(world, &model, command.args(client.headless()).args(more));
    (Ran::of(&mut command).ok().says("ALL-STEPS-DONE"), model)
}

fn changed(world: &World) -> Vec<String> {
    let diff = world.pinion(&["diff", "--job", "j", "--json"]).ok().json();
    let changes = diff["changes"].as_array().unwrap().iter().filter(|it| it["class"] != "scratch");
    changes.map(|change| change["path"].as_str().unwrap().into()).collect()
}

fn skill(name: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: ABOUT-{name}\n---\n{body}\n")
}
