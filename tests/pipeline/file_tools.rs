//! A file tool that says `ok` did its work, and one that fails leaves the file as it was.

use crate::world::client::Client;
use crate::world::{Ran, World, call};
use serde_json::json;

fn project() -> World {
    let world = World::new();
    world.plan("files.write = ['.']\nshell.unlisted = 'contain'");
    world
}

#[test]
fn parallel_edits_of_one_file_are_all_kept() {
    let world = project();
    let text = |word: &str| {
        (0..8)
            .flat_map(|a| (0..12).map(move |b| (a, b)))
            .map(|(a, b)| format!("{word}-{a}-{b};{}\n", "x".repeat(2000)))
            .collect::<String>()
    };
    world.write("f", text("old"));
    let mut first = Client::open(&world, &["--job", "a"]);
    first.output("true");
    std::thread::scope(|scope| {
        for a in 0..8 {
            let edit = |b| json!({ "path": "f", "old": format!("old-{a}-{b};"), "new": format!("new-{a}-{b};") });
            let (world, edits) =
                (&world, Vec::from_iter((0..12).map(|b| call("edit_file", edit(b)))));
            scope.spawn(move || {
                assert!(world.calls("a", &edits).iter().all(|it| it["status"] == "ok"))
            });
        }
    });
    drop(first);
    world.pinion(&["apply"]).ok();
    assert!(world.read("f") == text("new"));
}

#[test]
fn a_write_that_fails_half_way_leaves_the_old_content() {
    let world = project();
    world.write("f", "old\n");
    let edit = json!({ "path": "f", "old": "old", "new": "y\n".repeat(300_000) });
    let write = json!({ "path": "f", "text": "y\n".repeat(300_000) });
    let calls =
        [call("write_file", write), call("edit_file", edit), crate::world::shell("cat f; ls -A")];
    let input: String = calls.iter().map(|call| format!("{call}\n")).collect();
    // The limit on a file's size stands in for a disk that fills up. The log stays below it.
    let mut limited = world.bare("bash");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 500; exec \"$0\" calls"])
        .arg(crate::world::binary());

    let answers = Ran::fed(&mut limited, input.as_bytes()).ok().lines();

    assert_eq!([&answers[0]["reason"], &answers[1]["reason"]], ["io", "io"], "{answers:?}");
    assert_eq!(answers[2]["stdout"], "old\nf\npinion.toml\n");
}

#[test]
fn a_replaced_file_keeps_its_mode() {
    let world = project();
    world.write("run.sh", "old\n").sh("chmod 750 run.sh").ok();
    let mut job = Client::open(&world, &[]);
    job.call(&call("write_file", json!({ "path": "run.sh", "text": "new\n" })));
    assert_eq!(job.output("stat -c %a run.sh; cat run.sh"), "750\nnew\n");
}

#[test]
fn text_that_is_not_utf8_is_marked_and_survives_being_written_back() {
    let world = project();
    world.write("latin", b"name = caf\xe9\nvalue = one\n").write("utf8", "café \u{fffd}\n");
    let mut job = Client::open(&world, &[]);
    let mut read = |path| job.call(&call("read_file", json!({ "path": path })));
    let (latin, utf8) = (read("latin"), read("utf8"));
    assert_eq!([&latin["not_utf8"], &utf8["not_utf8"]], [&json!(true), &json!(null)]);

    let mut write_back = |path, seen: &serde_json::Value| {
        job.call(&call("write_file", json!({ "path": path, "text": seen["text"] })))
    };
    assert_eq!(write_back("latin", &latin)["reason"], "not-utf8");
    assert_eq!(write_back("utf8", &utf8)["status"], "ok");
    job.call(&call("edit_file", json!({ "path": "latin", "old": "one", "new": "two" })));
    drop(job);

    world.pinion(&["apply"]).ok();
    assert_eq!(
        std::fs::read(world.project.join("latin")).unwrap(),
        b"name = caf\xe9\nvalue = two\n"
    );
}
