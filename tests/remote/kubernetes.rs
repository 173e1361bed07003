//! `[remote.kubernetes]`, with a script in the place of `kubectl`. tests/cluster has a real cluster.

use crate::world::{Ran, World, binary, eventually};
use crate::{OPEN, events};
use serde_json::{Value, json};
use std::process::{Command, Stdio};

/// Its Pod is a real runner with the Secret's files, or else has the status in `~/pod`.
const KUBECTL: &str = r#"#!/bin/bash
cd ~; echo "$*" >>asked; env >env
case "$*" in
*current-context) echo test ;;
*create*) object=$(cat); echo "$object" >>objects; echo '{"metadata": {"uid": "u1"}}' ;;
*"get pods"*) cat pod; echo $$ >watcher; exec sleep 600 ;;
*port-forward*)
  for name in runner.key tls.crt tls.key token; do
    tail -1 objects | grep -o "\"$name\":\"[^\"]*" | cut -d'"' -f4 | base64 -d >$name
  done
  PINION_STATE_DIR=~/runner ./pinion runner serve --once --listen 127.0.0.1:0 --key runner.key \
    --tls-cert tls.crt --tls-key tls.key --token-file token --ceiling absent --ceiling-optional |
    sed -u 's|.*https://|Forwarding from |' ;;
esac"#;

fn project(status: &Value) -> World {
    let world = World::new();
    let pod = json!({ "metadata": { "name": "p" }, "status": status });
    world
        .write("../bin/kubectl", KUBECTL)
        .write("../pod", format!("{pod}\n"))
        .write("src/a", "1\n");
    std::os::unix::fs::symlink(binary(), world.home.join("pinion")).unwrap();
    world.sh("chmod +x ../bin/kubectl").ok();
    world.plan(&format!("{OPEN}\n[remote.kubernetes]\nimage = 'example.com/r:1'\nmemory = '1Gi'"));
    world
}

fn in_state(state: Value) -> Value {
    json!({ "containerStatuses": [{ "state": state }] })
}

fn run(world: &World, line: &str) -> Command {
    let mut command = world.command(&["run", "--remote", "--job", "j", "--", line]);
    command.env("PATH", format!("{}/bin:/usr/bin:/bin", world.home.display()));
    command.env("KUBECONFIG", "../kubeconfig");
    command
}

fn deletions(world: &World) -> usize {
    world.read("../asked").matches("--context=test delete jobs.batch pinion-").count()
}

#[test]
fn each_pod_has_keys_of_its_own_at_the_same_path_and_the_log_verifies_only_with_them() {
    let world = project(&in_state(json!({ "running": {} })));
    for _ in 0..2 {
        Ran::of(&mut run(&world, "pwd >> src/a")).ok();
    }
    let objects = Ran { code: 0, stdout: world.read("../objects"), stderr: String::new() }.lines();
    let pod = &objects[0]["spec"]["template"]["spec"];
    assert_eq!(pod["automountServiceAccountToken"], false);
    assert_eq!(pod["containers"][0]["resources"]["limits"]["memory"], "1Gi");
    assert_eq!(objects[0]["spec"]["activeDeadlineSeconds"], 420);
    assert_eq!(objects[1]["metadata"]["ownerReferences"][0]["uid"], "u1");
    for name in ["runner.key", "tls.key", "token"] {
        assert_ne!(objects[1]["data"][name], objects[3]["data"][name]);
    }
    assert_eq!(deletions(&world), 2);
    let kept = world.sh("grep -rlF -f ../token $PINION_STATE_DIR ../asked ../env ../token").stdout;
    assert_eq!(kept, "../token\n");
    let runners = events(&world, "j", "runner");
    assert!(runners[0]["root"] == runners[1]["root"] && runners[0]["key"] != runners[1]["key"]);

    world.pinion(&["log", "--job", "j", "--verify"]).ok();
    world.sh("find $PINION_STATE_DIR -name runner-keys-v1 -exec sed -i 1d {} +").ok();
    world.pinion(&["log", "--job", "j", "--verify"]).exits(1).says("the runner's key");
}

#[test]
fn the_project_has_no_say_in_kubectl() {
    let world = project(&in_state(json!({ "waiting": { "reason": "InvalidImageName" } })));
    world.write("bin/kubectl", "#!/bin/sh\ntouch ~/shadowed").sh("chmod +x bin/kubectl").ok();
    let (inside, outside) = (world.project.display(), world.home.display());
    let path = format!("bin:{inside}/bin:{outside}/bin:/usr/bin:/bin");
    let mut command = run(&world, "true");
    command
        .env("PATH", &path)
        .env("HELPER_CONFIG", format!("{inside}/helper"))
        .env("PROFILE", "mine");
    Ran::of(&mut command).exits(125).says("the image cannot be had");
    let env = world.read("../env");
    assert!(
        env.contains("PROFILE=mine") && !env.contains("HELPER") && !env.contains("project/bin"),
        "{env}"
    );
    assert_eq!((world.exists("../shadowed"), deletions(&world)), (false, 1));
    world.sh(&format!("PATH={path} KUBECONFIG=../kubeconfig kubectl && test -e ~/shadowed")).ok();

    world.write("config", "").sh("rm ../asked && ln -s project/config ../link").ok();
    for config in ["config", "../kubeconfig:../link"] {
        Ran::of(run(&world, "true").env("KUBECONFIG", config))
            .exits(125)
            .says("inside the project");
    }
    Ran::of(run(&world, "true").env("PATH", format!("{inside}/bin")))
        .exits(125)
        .says("no `kubectl`");
    assert!(!world.exists("../asked"));
}

#[test]
fn a_signal_ends_the_wait_for_a_pod_and_no_kubectl_outlives_its_client() {
    for (signal, removed) in [("INT", 1), ("KILL", 0)] {
        let world = project(&json!({ "phase": "Pending" }));
        let mut client = run(&world, "true").stderr(Stdio::null()).spawn().unwrap();
        let is_watching =
            || world.sh("grep -q sleep /proc/$(cat ../watcher || echo 0)/cmdline").code == 0;
        eventually("kubectl watches", is_watching);
        world.sh(&format!("kill -{signal} {}", client.id())).ok();
        client.wait().unwrap();
        eventually("kubectl is gone", || !is_watching());
        assert_eq!(deletions(&world), removed);
    }
}

#[test]
fn a_bad_table_is_refused_with_its_fix() {
    let world = World::new();
    for (table, why) in [
        ("kubernetes = {}", "has no `image`"),
        ("kubernetes.image = '-x'", "the name of an image"),
        ("kubernetes = { image = 'a', namespace = 'My Team' }", "in lower case"),
        ("kubernetes = { image = 'a', memory = '4 GB' }", "not a quantity"),
        ("kubernetes.image = 'a'\nurl = 'https://example.com'", "both a runner and a cluster"),
        ("url = 'https://example.com'", "[remote] has no `key`"),
    ] {
        world.write("pinion.toml", format!("version = 1\n[remote]\n{table}"));
        world.pinion(&["pin", "--yes"]).exits(2).says(why);
    }
}

#[test]
fn an_image_gets_one_more_layer_and_keeps_its_own() {
    let world = World::new();
    let config = json!({ "architecture": "arm64", "config": { "Env": ["A=1", "PATH=/opt/bin"] }, "rootfs": { "diff_ids": ["sha256:0"] } });
    let manifest = json!([{ "Config": "blobs/config", "Layers": ["blobs/layer"] }]);
    world.write("in/blobs/config", config.to_string()).write("in/blobs/layer", "tools");
    world.write("in/manifest.json", manifest.to_string()).write("in/index.json", "{}");
    let header = |machine: u8| [&b"\x7fELF"[..], &[0; 14], &[machine, 0]].concat();
    world.write("arm", header(183)).write("intel", header(62)).sh("tar -C in -cf base.tar .").ok();
    let image = |from, binary| {
        world.pinion(&[
            "runner",
            "image",
            "--from",
            from,
            "--binary",
            binary,
            "--tag",
            "example.com:5000/r",
            "--output",
            "out.tar",
        ])
    };
    image("base.tar", "intel").exits(2).says("the image is for arm64");
    image("base.tar", "base.tar").exits(2).says("not a Linux program");
    image("arm", "arm").exits(2).says("docker save");
    assert!(!world.exists("out.tar"));

    image("base.tar", "arm").ok();
    let made = world.sh("mkdir out && tar -C out -xf out.tar && cat out/manifest.json").ok().json();
    let (layer, config) =
        (made[0]["Layers"][1].as_str().unwrap(), made[0]["Config"].as_str().unwrap());
    assert_eq!(
        (&made[0]["RepoTags"][0], &made[0]["Layers"][0]),
        (&json!("example.com:5000/r:latest"), &json!("blobs/layer"))
    );
    assert_eq!((&*world.read("out/blobs/layer"), world.exists("out/index.json")), ("tools", false));
    let digest = world.sh(&format!("tar -xf out/{layer} && test -x usr/local/bin/pinion && cmp arm usr/local/bin/pinion && sha256sum out/{layer}")).ok().stdout;
    let config = world.sh(&format!("cat out/{config}")).json();
    assert_eq!(
        config["rootfs"]["diff_ids"],
        json!(["sha256:0", format!("sha256:{}", &digest[..64])])
    );
    let path = "PATH=/opt/bin:/usr/local/bin";
    assert_eq!(config["config"]["Env"], json!(["A=1", path, format!("PINION_RUNNER_JOB_{path}")]));
}
