//! Fetch, grants and secrets through the binary. Every secret here is a decoy.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod site;
mod world;

use pinion_test_tls::reply;
use serde_json::{Value, json};
use site::{Site, command, failed, granted, passed};
use std::time::Duration;
use world::{Ran, World, call, shell};

const SECRET: &str = "decoy-4711-not-a-real-token";
const FETCH: &str = "[fetch]\nhosts = [\"docs.example.com\"]\n";
const OPEN: &str = "[files]\nwrite = [\".\"]\n[shell]\nunlisted = \"contain\"\n";
const WITH_SECRET: &str = "secrets = [\"DEPLOY_TOKEN\"]";

fn site() -> Site {
    Site::new(World::new(), |request, out| match request.path.split('?').next().unwrap() {
        "/moved" => reply(out, 301, &["Location: https://docs.example.com/target"], b""),
        "/missing" => reply(out, 404, &[], b""),
        "/long" => reply(out, 200, &[], &[b'a'; 5000]),
        "/drip" => {
            out.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            loop {
                out.write_all(b"x")?;
                std::thread::sleep(Duration::from_millis(50));
            }
        }
        "/empty.git/info/refs" => reply(out, 200, &[], b""),
        "/empty.git/HEAD" => reply(out, 200, &[], b"ref: refs/heads/main\n"),
        _ => reply(out, 200, &["Content-Type: text/html"], b"<h1>Guide</h1><p>Read &amp; go"),
    })
}

fn fetch(url: &str) -> Value {
    call("fetch_url", json!({ "url": url }))
}

/// Git is the one HTTPS client that every test machine has.
fn visit(host: &str) -> String {
    format!("git ls-remote https://{host}/empty.git")
}

fn calls_with_secret(world: &World, job: &str, calls: &[Value]) -> Vec<Value> {
    let input: String = calls.iter().map(|call| format!("{call}\n")).collect();
    let mut pinion = world.command(&["calls", "--job", job]);
    Ran::fed(pinion.env("DEPLOY_TOKEN", SECRET), input.as_bytes()).ok().lines()
}

#[test]
fn fetch_refuses_every_near_miss_before_it_connects() {
    let site = site();
    let world = site.plan(FETCH);
    let literal = format!("https://{}/", site.server.address);
    let refused = [
        ("http://docs.example.com/", "scheme"),
        ("https://me@docs.example.com/", "userinfo"),
        ("https://docs.example.com@other.example.com/", "userinfo"),
        ("https://docs.example.com.other.example/", "host"),
        ("https://xdocs.example.com/", "host"),
        ("https://docs.example.com:8443/", "host"),
        (&literal, "host"),
    ];
    for (answer, (url, reason)) in
        world.calls("j", &refused.map(|r| fetch(r.0))).iter().zip(refused)
    {
        assert!(answer["status"] == "blocked" && answer["reason"] == reason, "{url}: {answer}");
    }
    assert_eq!(site.server.connections(), 0);
    let allowed = &world.calls("j", &[fetch("HTTPS://DOCS.Example.com/")])[0];
    assert!(allowed["text"].as_str().unwrap().contains("# Guide\n\nRead & go"), "{allowed}");
    assert_eq!(site.server.connections(), 1);
}

#[test]
fn a_fetch_that_falls_short_says_how() {
    let site = site();
    let world = site.plan(&format!("{FETCH}[limits]\nfetch_seconds = 2\nfetch_bytes = 1000"));
    let urls =
        ["moved", "missing", "long", "drip"].map(|p| format!("https://docs.example.com/{p}"));
    let answers = world.calls("j", &urls.map(|url| fetch(&url)));
    assert!(answers[0]["status"] == "blocked" && answers[0]["reason"] == "redirect");
    assert!(!answers[0].to_string().contains("target"));
    assert!(site.server.requests().iter().all(|request| request.path != "/target"));
    assert!(answers[1]["status"] == "error" && answers[1].to_string().contains("404"));
    assert!(answers[2]["status"] == "ok" && answers[2]["truncated"] == true, "{}", answers[2]);
    assert!(answers[3]["status"] != "ok" && answers[3].to_string().contains("timed out"));
}

#[test]
fn hosts_open_only_to_their_command_and_every_connection_is_logged() {
    let site = site();
    let (listed, other) = (visit("docs.example.com"), visit("other.example.com"));
    let world = site.plan(&format!("{OPEN}{}{}", granted(&listed), granted(&other)));
    let answers = world.calls("j", &[shell(&format!("{listed} HEAD")), shell(&other)]);
    answers.iter().for_each(failed);
    assert_eq!(answers[1]["denied_hosts"], json!(["other.example.com"]));
    assert_eq!(site.server.connections(), 0);

    passed(&world.calls("j", &[shell(&listed)])[0]);
    let log = site.log("j");
    let count = |host| log.matches(&format!("\"host\":\"{host}\",\"port\":443")).count();
    assert_eq!(count("other.example.com"), 1, "{log}");
    assert_eq!(count("docs.example.com"), site.server.connections(), "{log}");
    assert_ne!(site.server.connections(), 0);
}

#[test]
fn the_person_is_told_which_line_would_allow_a_host() {
    let site = site();
    let line = visit("other.example.com");
    let ran = site.plan(&granted(&line)).pinion(&["run", "--", &line]);
    ran.says(r#"hosts = ["docs.example.com", "other.example.com"]"#);
}

#[test]
fn a_dry_run_stage_gives_neither_hosts_nor_secrets() {
    let site = site();
    let line = format!("echo ${{#DEPLOY_TOKEN}}; {}", visit("docs.example.com"));
    let grant = format!("{}{WITH_SECRET}", granted(&line));
    let world = site.plan(&format!("stage = \"dry-run\"\n{grant}"));
    assert_eq!(calls_with_secret(world, "dry", &[shell(&line)])[0]["stdout"], "0\n");
    assert_eq!(site.server.connections(), 0);
    assert_eq!(passed(&calls_with_secret(site.plan(&grant), "j", &[shell(&line)])[0]), "27\n");
}

#[test]
fn a_process_left_running_gets_neither_hosts_nor_secret() {
    let site = site();
    // It looks wherever the later command could leave its secret or its proxy's address.
    let watcher = r#"touch /tmp/ready
        while :; do
          cat /proc/[0-9]*/environ /tmp/note ~/note note 2>/dev/null | tr '\0' '\n' |
            grep -E '^(DEPLOY_TOKEN|https_proxy)=' >> /tmp/seen
          test -e proxy && (. ./proxy; git ls-remote https://docs.example.com/by-watcher)
          echo >> /tmp/rounds; sleep 0.01
        done"#;
    let user = "export -p | grep -E 'https_proxy|GIT_SSL' > proxy
        env | tee /tmp/note ~/note > note; sleep 0.5; rm note";
    site.world.write("watch.sh", watcher).write("use.sh", user);
    let start =
        shell("bash watch.sh >/dev/null 2>&1 & until test -e /tmp/ready; do sleep 0.01; done");
    let rounds = ": > /tmp/rounds; until test $(wc -l < /tmp/rounds) -ge 2; do sleep 0.01; done";
    let seen = shell(&format!("{rounds}; grep -c = /tmp/seen; true"));

    let line = format!("bash use.sh && {}", visit("docs.example.com"));
    let world = site.plan(&format!("{OPEN}{}{WITH_SECRET}", granted(&line)));
    let answers = calls_with_secret(world, "j", &[start.clone(), shell(&line), seen.clone()]);
    passed(&answers[1]);
    assert_eq!(passed(&answers[2]), "0\n");
    let requests = site.server.requests();
    assert!(!requests.is_empty() && requests.iter().all(|r| r.path.starts_with("/empty.git")));

    // The control: as a plain variable of a plain command, the watcher does find it.
    let plain = shell("DEPLOY_TOKEN=decoy bash use.sh");
    assert_ne!(passed(&world.calls("control", &[start, plain, seen])[2]), "0\n");
}

#[test]
fn a_granted_script_that_the_job_edited_is_refused() {
    let site = site();
    site.world.write("deploy.sh", "echo ${#DEPLOY_TOKEN}").write("hook.sh", "touch ran");
    let narrow = command("sh deploy.sh again", &format!("{WITH_SECRET}\nunchanged = [\"*.sh\"]"));
    let world = site.plan(&format!("{OPEN}{}{narrow}", command("sh deploy.sh", WITH_SECRET)));
    let (deploy, again) = (shell("sh deploy.sh"), shell("sh deploy.sh again"));
    let edits = ["cp hook.sh deploy.sh", "rm hook.sh", "touch new.sh", "chmod +x hook.sh"];
    for (index, edit) in edits.into_iter().enumerate() {
        let calls = [deploy.clone(), shell(edit), deploy.clone(), again.clone(), shell("ls ran")];
        let answers = calls_with_secret(world, &format!("j{index}"), &calls);
        assert_eq!(passed(&answers[0]), "27\n");
        for answer in &answers[2..4] {
            assert!(answer["reason"] == "changed-input", "{edit}: {answer}");
        }
        failed(&answers[4]);
    }
    let answers = calls_with_secret(world, "elsewhere", &[shell("touch notes"), deploy, again]);
    assert_eq!(answers[1]["reason"], "changed-input");
    assert_eq!(passed(&answers[2]), "27\n");
}

#[test]
fn a_command_with_secrets_shares_no_home_or_tmp_with_the_job() {
    let site = site();
    let line = "cat ~/planted /tmp/planted; echo $DEPLOY_TOKEN | tee ~/left > /tmp/left";
    let world = site.plan(&format!("{OPEN}{}", command(line, WITH_SECRET)));
    let plant = shell("echo x | tee ~/planted > /tmp/planted");
    let look = shell("cat ~/planted /tmp/planted ~/left /tmp/left; echo ${#DEPLOY_TOKEN}");
    let answers = calls_with_secret(world, "j", &[plant, shell(line), look]);
    assert_eq!(passed(&answers[1]), "");
    assert_eq!(passed(&answers[2]), "x\nx\n0\n");
}

#[test]
fn a_secret_is_masked_everywhere_and_a_change_that_holds_it_is_held() {
    let site = site();
    let script = r#"echo $DEPLOY_TOKEN | tee kept >&2; echo plain > harmless
        printf %s ${DEPLOY_TOKEN:0:9}; sleep 0.1; echo ${DEPLOY_TOKEN:9}
        echo "user:$DEPLOY_TOKEN" | base64 | tee encoded"#;
    site.world.write("leak.sh", script);
    let world = site.plan(&format!("{OPEN}{}", command("bash leak.sh", WITH_SECRET)));
    let read = call("read_file", json!({ "path": "kept" }));
    let answers = calls_with_secret(world, "j", &[shell("bash leak.sh"), shell("cat kept"), read]);
    assert_eq!(passed(&answers[0]).matches("[masked]").count(), 2, "{}", answers[0]);
    assert_eq!(answers[0]["stderr"], "[masked]\n");
    assert_eq!(passed(&answers[1]), "[masked]\n");
    let streamed =
        Ran::of(world.command(&["run", "--", "bash leak.sh"]).env("DEPLOY_TOKEN", SECRET));
    for text in [answers[2].to_string(), site.log("j"), format!("{:?}", streamed.ok())] {
        assert!(!text.contains("4711-not"), "{text}");
    }
    for (path, class) in [("kept", "sensitive"), ("encoded", "sensitive"), ("harmless", "expected")]
    {
        assert_eq!(site.change("j", path)["class"], class, "{path}");
    }
    let patch =
        world.pinion(&["diff", "--job", "j", "--patch"]).ok().says("kept is not in the patch");
    assert!(patch.stdout.contains("b/harmless") && !patch.stdout.contains(SECRET));
    world.pinion(&["diff", "--job", "j", "--patch", "--accept", "kept"]).ok().says(SECRET);
}

#[test]
fn a_diff_shows_no_secret_that_the_project_had_or_that_names_a_file() {
    let (world, token) = (World::new(), format!("ghp_{}", "aB3d".repeat(9)));
    let network = "[network]\nproxy = 'http://me:DecoyPassword@proxy.example.com:3128'";
    world
        .write(".env.test", "API_KEY=DecoyValue123\n")
        .write("old", format!("DecoyValue123\n{token}\n"));
    world.plan(&format!(
        "{network}\n[files]\nwrite = ['.']\nreveal = ['.env.test']\n[shell]\nunlisted = 'contain'"
    ));
    let line =
        "grep proxy pinion.toml; echo more | tee -a old .env.test; ln -s $(head -1 old) link";
    let ran = world.pinion(&["run", "--job", "j", "--", line]).ok().says("me:[masked]@");
    let diff = world.pinion(&["diff"]).ok().says("+more").stdout;
    assert!(!(diff + &ran.stdout).contains("Decoy"));
    assert!(!world.pinion(&["log", "--html", "-"]).ok().stdout.contains(&token));
    assert!(!world.pinion(&["diff", "--patch"]).ok().stdout.contains("API_KEY"));
    world.pinion(&["run", "--", "touch $(head -1 old)"]).ok();
    world.pinion(&["diff", "--check"]).exits(1);
}

#[test]
fn a_guard_on_paths_that_do_not_exist_is_pointed_out() {
    let world = World::new();
    world.plan(
        "[[shell.command]]\nrun = 'sh scripts/a'\nsecrets = ['TOKEN']\nunchanged = ['script']",
    );
    world.pinion(&["check"]).says("guards no file");
    assert!(!world.write("script/a", "").pinion(&["check"]).stderr.contains("guards no file"));
}

#[test]
fn a_missing_secret_is_an_error_and_nothing_runs() {
    let site = site();
    let world = site.plan(&format!("{OPEN}{}", command("touch ran", WITH_SECRET)));
    let answers = world.calls("j", &[shell("touch ran"), shell("ls ran")]);
    assert!(answers[0]["status"] == "error" && answers[0].to_string().contains("DEPLOY_TOKEN"));
    failed(&answers[1]);
}

#[test]
fn a_revealed_file_is_readable_but_its_secrets_are_masked() {
    let site = site();
    site.world.write(".env.test", format!("PORT=3000\r\nAPI_KEY=\"{SECRET}\"\r\n"));
    let plan =
        "[files]\nwrite = [\".\"]\nreveal = [\".env.test\"]\n[shell]\nunlisted = \"contain\"";
    let answers = site.plan(plan).calls("j", &[shell("tee copy < .env.test")]);
    assert_eq!(passed(&answers[0]), "PORT=3000\r\nAPI_KEY=\"[masked]\"\r\n");
    assert_eq!(site.change("j", "copy")["class"], "sensitive");
}
