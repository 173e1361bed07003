//! Many tasks, and what is left when a Pod or the client dies.

use crate::server::{Api, Server, Step, messages, one};
use crate::site::{IMAGE, NODE, OPEN, Site, soon};
use crate::world::{Ran, shell};
use pinion_test_tls::{Authority, reply};
use serde_json::{Value, json};
use std::process::{Command, Stdio};

const WHEEL: &str = "tiny-1.0-py3-none-any.whl";
const PACK: &str = r#"mkdir -p ../wheel/tiny-1.0.dist-info && cd ../wheel && d=tiny-1.0.dist-info
    echo 'ANSWER = 42' >tiny.py && touch $d/RECORD
    printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n' >$d/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$d/WHEEL
    python3 -m zipfile -c ../wheel.zip tiny.py $d"#;

/// A model that runs the commands in its task, each between `<<` and `>>`.
fn obedient() -> Server {
    Server::answering(Api::OpenAi, |_, request| {
        let heard = messages(request).as_array().unwrap();
        let task = heard.iter().find(|message| message["role"] == "user").unwrap();
        let ran = heard.iter().filter(|message| message["role"] == "tool").count();
        match task["content"].as_str().unwrap().split("<<").nth(ran + 1) {
            Some(rest) => one(shell(rest.split_once(">>").unwrap().0)),
            None => Step::Say("Done."),
        }
    })
}

fn fleet(site: &Site, model: &Server, tasks: &[String]) -> Command {
    let line = |(n, task)| format!("{}\n", json!({ "job": format!("t{n}"), "task": task }));
    std::fs::write(
        site.world.home.join("tasks"),
        tasks.iter().enumerate().map(line).collect::<String>(),
    )
    .unwrap();
    let mut command = site.client(&["agent", "--remote", "--json", "--tasks", "../tasks"]);
    command.args(["--parallel", "5"]).args(model.flags());
    command
}

#[test]
fn twenty_tasks_install_a_package_fix_a_test_and_land_as_branches() {
    let (site, model, authority) = (Site::new("twenty"), obedient(), Authority::default());
    let world = &site.world;
    world.sh(PACK).ok();
    let wheel = std::fs::read(world.home.join("wheel.zip")).unwrap();
    let registry = authority.serve_at(NODE, &["registry.example.com"], move |request, out| {
        if request.path.ends_with(WHEEL) {
            return reply(out, 200, &[], &wheel);
        }
        let file = json!({ "filename": WHEEL, "url": format!("https://registry.example.com/f/{WHEEL}"), "hashes": {} });
        let page = json!({ "meta": { "api-version": "1.0" }, "name": "tiny", "files": [file] });
        reply(out, 200, &["Content-Type: application/vnd.pypi.simple.v1+json"], page.to_string().as_bytes())
    });
    let listed =
        "[[network.registry]]\nkind = 'pypi'\nurl = 'https://registry.example.com/simple/'";
    let ceiling = format!(
        "version = 1\nshell.unlisted = 'contain'\n[network]\nca_file = '/run/pinion/ceiling/ca.pem'\n\
         resolve = {{ 'registry.example.com' = '{}' }}\n{listed}",
        registry.address
    );
    site.create(&json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "pinion-ceiling" },
        "data": { "ceiling.toml": ceiling, "ca.pem": authority.pem() },
    }));
    site.plan(
        &format!(
            "{OPEN}\nshell.allow = ['sh test.sh']\nagent.done_when = ['sh test.sh']\n{listed}"
        ),
        IMAGE,
    );
    world.write("test.sh", "grep -qx 42 src/answer\n").git_init();

    let task = |n| {
        format!(
            "<<python3 -m pip install -q --timeout 120 --no-compile --disable-pip-version-check -t /tmp/lib tiny>> \
             <<PYTHONPATH=/tmp/lib python3 -c 'import tiny; print(tiny.ANSWER)' >src/answer; echo {n} >src/n>>"
        )
    };
    let ran = Ran::of(&mut fleet(&site, &model, &Vec::from_iter((0..20).map(task))));
    if let Some(failed) = ran.lines().iter().find(|line| line["outcome"] != "done") {
        let log = world.pinion(&["log", "--json", "--job", failed["job"].as_str().unwrap()]);
        let results = log.lines().into_iter().filter(|entry| entry["event"] == "result");
        panic!("{failed}: {}", Value::from_iter(results));
    }
    assert_eq!(ran.ok().lines().len(), 20);
    assert_eq!(registry.requests().iter().filter(|it| it.path.ends_with(WHEEL)).count(), 20);
    for n in 0..20 {
        let job = &format!("t{n}");
        world.pinion(&["log", "--job", job, "--verify"]).ok();
        world.pinion(&["apply", "--job", job, "--branch", job]).ok();
        let landed = world.sh(&format!("git show {job}:src/answer {job}:src/n")).stdout;
        assert_eq!(landed, format!("42\n{n}\n"));
    }
    site.becomes_empty();
}

#[test]
fn a_deleted_pod_fails_its_task_alone_and_a_killed_client_leaves_nothing() {
    let (site, model) = (Site::new("deaths"), obedient());
    let world = &site.world;
    let waits = "<<pwd | tee -a src/runs>> <<test -e src/go || sleep 600>>".to_owned();
    let tasks = [waits.clone(), waits, "<<echo quick >src/quick>>".into()];
    let mut command = fleet(&site, &model, &tasks);
    let printed = std::fs::File::create(world.home.join("out")).unwrap();
    let mut client = command.stdout(printed).stderr(Stdio::null()).spawn().unwrap();
    let sleeps = |job| world.pinion(&["log", "--job", job]).stdout.contains("sleep 600");
    let outcomes = |text: &str| {
        let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let mut all: Vec<_> =
            lines.map(|it| format!("{} {} {}", it["job"], it["outcome"], it["earlier"])).collect();
        all.sort();
        all.join(", ").replace('"', "")
    };
    assert!(soon(|| sleeps("t0") && sleeps("t1")));

    site.kubectl(&format!("delete pod --wait=false {}", site.pod("t0", ".metadata.name"))).ok();
    assert!(soon(|| world.read("../out").matches('\n').count() == 2));
    assert_eq!(outcomes(&world.read("../out")), "t0 error false, t2 done false");
    assert_eq!(site.pod("t1", ".status.phase"), "Running");
    client.kill().unwrap();
    client.wait().unwrap();
    site.becomes_empty();

    world.write("src/go", "");
    let again = Ran::of(&mut fleet(&site, &model, &tasks)).ok();
    assert_eq!(outcomes(&again.stdout), "t0 done false, t1 done false, t2 done true");
    for job in ["t0", "t1"] {
        world.pinion(&["log", "--job", job, "--verify"]).ok();
        let patch = world.pinion(&["diff", "--job", job, "--patch"]).stdout;
        let paths: Vec<_> = patch.lines().filter(|line| line.starts_with("+/")).collect();
        assert!(paths.len() == 2 && paths[0] == paths[1], "{patch}");
    }
    site.becomes_empty();
}
