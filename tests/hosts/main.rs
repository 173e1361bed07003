//! Hosts that refuse namespaces, or whose state folder cannot hold an overlay.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod doctor;
mod guards;
mod host;
mod kernel;
mod work;
#[path = "../world/mod.rs"]
mod world;

use host::Host;

#[test]
fn the_default_refuses_and_names_the_cure() {
    for (refusal, cure) in
        [("no-namespaces", "seccomp=unconfined"), ("switched-off", "user.max_user_namespaces=")]
    {
        let mut host = Host::new(refusal);
        host.plan("");
        let ran = host.base.join("ran");
        let line = format!("echo started; touch {}", ran.display());
        for args in [&["run", "--", &line][..], &["run", "--job", "j", "--", &line]] {
            let refused = host.pinion(args).exits(125).says(cure).says("--sandbox landlock");
            assert!(refused.stdout.is_empty() && !ran.exists());
        }
        // The advice works as it is given, for the same job.
        host.level = Some("landlock");
        host.run("echo started").ok().says("started");
    }
}

#[test]
fn only_the_demo_steps_down_and_it_says_so() {
    let host = Host::new("no-namespaces");
    host.pinion(&["demo"]).ok().says("steps down").says("src/shipping.sh");
    host.pinion(&["demo", "--sandbox", "namespaces"]).exits(2).says("cannot be built");
    assert!(!host.world.pinion(&["demo"]).ok().stderr.contains("steps down"));
}

#[test]
fn with_neither_mechanism_nothing_runs() {
    let host = Host::new("no-sandbox");
    host.plan("");
    let args = ["run", "--sandbox", "landlock", "--", "echo started"];
    assert_eq!(host.pinion(&args).exits(125).says("Linux 6.2").stdout, "");
    host.pinion(&["demo"]).exits(2);
}
