//! `log --html`
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod world;

use serde_json::json;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::mpsc;
use world::{Ran, World, call, shell};

const PLAN: &str =
    "[files]\nwrite = ['src']\n[shell]\nallow = ['cat build.log', 'touch Cargo.lock']";
const MARKUP: &str =
    "\"'></title></pre><script>document.title='ran'</script><img src=/picture>\u{202e}";

/// A job with markup in every place that the page shows.
fn page(world: &World) -> String {
    let padding = "compiling\n".repeat(1000);
    let command = format!("echo {MARKUP}");
    world.write("build.log", format!("{padding}To fix this, run {command} now\n{padding}"));
    world.plan(&format!("task = {}\n{PLAN}", json!(MARKUP)));
    let write = |path: &str, text: &str| call("write_file", json!({ "path": path, "text": text }));
    let calls = [
        shell("cat build.log"),
        shell(&command),
        call(MARKUP, json!({})),
        write("src/<img src=x>", MARKUP),
        write("src/key", &format!("ghp_{}", "a1".repeat(18))),
        shell("touch Cargo.lock"),
    ];
    world.calls("job", &calls);
    world.pinion(&["log", "--html", "../page.html"]).ok();
    fs::read_to_string(world.home.join("page.html")).unwrap()
}

#[test]
fn the_page_tells_the_story_and_holds_only_text_of_the_job() {
    let page = page(&World::new());
    for absent in ["<script", "<img", "\u{202e}", "a1a1a1"] {
        assert!(!page.contains(absent), "{absent}");
    }
    for shown in [
        "To fix this, run <mark>echo &quot;&#39;&gt;&lt;/title&gt;",
        "<b class=\"block\">2</b>blocked",
        "<h3>sensitive <small>2</small>",
        "<h3>expected <small>1</small>",
        "Outcome: ended",
    ] {
        assert!(page.contains(shown), "{shown}");
    }
}

#[test]
fn the_page_is_refused_inside_the_project_also_through_a_link() {
    let world = World::new();
    world.plan(PLAN).calls("job", &[shell("true")]);
    world.sh("ln -s project/page.html ../link.html").ok();
    for file in ["page.html", "../link.html"] {
        world.pinion(&["log", "--html", file]).exits(2).says("inside the project");
    }
    assert!(!world.exists("page.html"));
}

#[test]
fn the_page_gives_the_agents_outcome_and_not_the_proxys_password() {
    let world = World::new();
    world
        .plan(&format!("{PLAN}\n[network]\nproxy = 'http://me:decoy-4711@proxy.example.com:3128'"));
    world.write("script", shell("touch unlisted").to_string());
    world.pinion(&["agent", "--script", "script"]).exits(1);
    let page = world.pinion(&["log", "--html", "-"]).ok().says("Outcome: denied");
    assert!(!page.says("proxy.example.com").stdout.contains("decoy-4711"));
}

#[test]
fn a_broken_log_is_named_on_the_page() {
    let world = World::new();
    world.plan(PLAN).calls("job", &[shell("true")]);
    let dir = world.pinion(&["jobs", "--json"]).json()[0]["dir"].take();
    world.sh(&format!("sed -i /not-in-plan/d {dir}/log.jsonl")).ok();
    let page = world.pinion(&["log", "--html", "-"]).exits(1).stdout;
    assert!(page.contains("The log is broken at line 3") && !page.contains("was whole"));
}

/// The page as Chromium built it, and the paths that it asked for.
fn browse(world: &World, page: String) -> (String, Vec<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (asked, paths)) = (listener.local_addr().unwrap(), mpsc::channel());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let _ = head
                .first()
                .and_then(|line| line.split(' ').nth(1))
                .map(|it| asked.send(it.to_owned()));
            let _ = write!(stream, "HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{page}");
        }
    });
    let mut chromium = world.bare("chromium");
    chromium.args(["--headless", "--no-sandbox", "--disable-gpu", "--dump-dom"]);
    chromium.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
    chromium.arg(format!("http://{address}/page")).current_dir(Path::new("/"));
    (Ran::of(&mut chromium).ok().stdout, paths.try_iter().collect())
}

#[test]
#[ignore = "needs chromium"]
fn a_browser_runs_nothing_and_asks_for_nothing() {
    let world = World::new();
    let page = page(&world);
    // The policy is a second wall: it holds even against markup that got past the escaping.
    let spoiled = page.replace("</main>", MARKUP);
    let unguarded = spoiled.replace("Content-Security-Policy", "");
    let (built, asked) = browse(&world, unguarded);
    assert!(built.contains("<title>ran</title>") && asked.contains(&"/picture".into()));
    for page in [page, spoiled] {
        let (built, asked) = browse(&world, page);
        assert!(built.contains("<title>Pinion job job</title>"));
        assert!(built.contains("&lt;script&gt;document.title='ran'&lt;/script&gt;"));
        assert_eq!(asked, ["/page"]);
    }
}
