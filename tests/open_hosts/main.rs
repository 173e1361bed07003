//! Hosts and ports for a whole job, against servers on loopback.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod alerts;
mod approving;
mod pinning;
mod ports;
mod refusing;
#[path = "../site/mod.rs"]
mod site;
mod tools;
#[path = "../world/mod.rs"]
mod world;

use pinion_test_tls::reply;
use serde_json::Value;
use site::Site;
use world::{World, shell};

const OPEN: &str = "[files]\nwrite = ['.']\n[shell]\nunlisted = 'contain'\n";

/// An empty git repository under every name. `network` are more keys of that table.
fn site(network: &str) -> Site {
    let mut site = Site::new(World::new(), |request, out| {
        let head = request.path.ends_with("HEAD");
        reply(out, 200, &[], if head { b"ref: refs/heads/main\n" } else { b"" })
    });
    site.network += network;
    site
}

/// Git is the one HTTPS client that every test machine has.
fn visiting(name: &str) -> String {
    format!("git ls-remote https://{name}.example.com/empty.git")
}

fn visit(name: &str) -> Value {
    shell(&visiting(name))
}

fn events(world: &World, event: &str) -> Vec<Value> {
    let mut all = world.pinion(&["log", "--json"]).ok().lines();
    all.retain(|entry| entry["event"] == event);
    all
}

fn listed(world: &World) -> Value {
    world.pinion(&["approve", "--json"]).ok().json()
}
