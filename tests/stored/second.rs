//! The second release: bases, checkpoints, commits and kept applies. `make` says what each job did.

use crate::world::{Ran, World};
use serde_json::{Value, json};

/// A base names the project by its path, so `restore` needs one as long as that of `make`.
fn restored() -> World {
    let mut world = World::new();
    let top = format!("{:x<120}", format!("{}/", world.base.display()));
    let stored = std::fs::canonicalize("tests/stored").unwrap();
    Ran::of(world.bare("bash").arg(stored.join("restore")).arg(stored.join("v2")).arg(&top)).ok();
    world.home = format!("{top}/home").into();
    world.project = format!("{top}/home/project").into();
    world.state = format!("{top}/state").into();
    world
}

/// Continues the job `open`, with another token than it had, and gives the output.
#[track_caller]
fn run(world: &World, line: &str) -> String {
    let mut command = world.command(&["run", "--job", "open", "--", line]);
    Ran::of(command.env("API_TOKEN", "another-decoy-token")).ok().stdout
}

/// The subjects of the person's commits, the latest first.
fn subjects(world: &World) -> String {
    world.sh("git log --format=%s").ok().stdout
}

/// For each object of a list, the values of `keys`.
fn columns(list: &Value, keys: &[&str]) -> Value {
    let row = |object: &Value| keys.iter().map(|key| object[*key].clone()).collect::<Value>();
    list.as_array().unwrap().iter().map(row).collect()
}

#[test]
fn the_pin_the_jobs_and_their_logs_open() {
    let world = restored();
    world.pinion(&["check", "--", "python3"]).ok().says("in-plan");
    let jobs = world.pinion(&["jobs", "--json"]).ok().json();
    let expected = json!([
        ["commits", "applied", 0, 0],
        ["applied", "applied", 0, 0],
        ["kept", "open", 1, 0],
        ["conflicted", "open", 1, 1],
        ["open", "open", 3, 0],
    ]);
    assert_eq!(columns(&jobs, &["job", "state", "changes", "held"]), expected);
    for job in ["commits", "applied", "kept", "conflicted", "open"] {
        world.pinion(&["log", "--verify", "--job", job]).ok();
    }
    world.pinion(&["log", "--job", "open"]).ok().says("rm src/gone").says("docs.example.com");
}

#[test]
fn the_diff_names_each_changes_calls_and_leaves_out_the_followed_save() {
    let world = restored();
    let diff = world.pinion(&["diff", "--job", "open", "--json"]).ok().json();
    let expected = json!([
        [".git", "modified", false, []],
        ["src/edited", "modified", false, [1, 2]],
        ["src/gone", "deleted", false, [2]],
        ["src/link", "added", false, [2]],
    ]);
    assert_eq!(columns(&diff["changes"], &["path", "kind", "conflict", "calls"]), expected);
    world.pinion(&["diff", "--job", "open", "--call", "1"]).ok().says("-old").says("+one");
}

#[test]
fn the_open_job_goes_on_follows_and_lands_its_commit() {
    let world = restored();
    world.write("src/later", "later\n").write("src/saved", "again\n");
    assert_eq!(run(&world, "cat src/link src/saved src/later ~/note"), "two\nagain\nlater\nnote\n");
    assert_eq!(run(&world, "git fsck && git log --format=%s"), "one\nlanded\nstart\n");
    assert_eq!(run(&world, "cat .env"), "PORT=80\nDB_PASSWORD=pinion-DB_PASSWORD-stand-in\n");
    run(&world, "test ! -e src/gone && echo more >>src/edited");

    world.pinion(&["apply", "--job", "open", "--commits"]).ok();
    assert_eq!(world.read("src/link"), "two\nmore\n");
    assert!(!world.exists("src/gone"));
    assert_eq!(subjects(&world), "one\nlanded\nstart\n");
    assert_eq!(world.sh("git fsck && git show HEAD:src/edited").ok().stdout, "one\n");
    world.pinion(&["log", "--verify", "--job", "open"]).ok();

    world.pinion(&["undo", "--job", "open"]).ok();
    assert_eq!(world.sh("cat src/edited src/gone src/saved").ok().stdout, "old\nold\nagain\n");
    assert_eq!(subjects(&world), "landed\nstart\n");
}

#[test]
fn the_open_job_is_rewound_and_keeps_the_followed_save() {
    let world = restored();
    let look = "test ! -L src/link && cat src/edited src/gone src/saved && git log --format=%s";
    world.pinion(&["rewind", "2", "--job", "open"]).ok();
    assert_eq!(run(&world, look), "one\nold\nsaved\none\nlanded\nstart\n");
    world.pinion(&["rewind", "1", "--job", "open"]).ok();
    assert_eq!(run(&world, look), "old\nold\nsaved\nlanded\nstart\n");
}

#[test]
fn the_open_job_knows_its_old_token_by_the_fingerprint() {
    let world = restored();
    run(&world, "echo decoy-token-for-the-api >src/leak; echo harmless >src/plain");
    world.pinion(&["apply", "--job", "open"]).exits(1).says("holds a secret");
    world.pinion(&["apply", "--job", "open", "--skip", "src/leak"]).ok();
    assert!(!world.exists("src/leak"));
    assert_eq!(world.read("src/plain"), "harmless\n");
}

#[test]
fn the_conflict_is_held_and_merges_from_the_base() {
    let world = restored();
    world.pinion(&["apply", "--job", "conflicted"]).exits(1).says("conflict");
    assert_eq!(world.read("src/both"), "1\n2\n3\n4\n5\n6\n7\n8\nperson\n");
    world.pinion(&["apply", "--job", "conflicted", "--merge"]).ok();
    assert_eq!(world.read("src/both"), "job\n2\n3\n4\n5\n6\n7\n8\nperson\n");
}

#[test]
fn the_plain_apply_is_undone() {
    let world = restored();
    world.pinion(&["undo", "--job", "applied"]).ok();
    assert_eq!([world.read("src/applied"), world.read("src/applied-gone")], ["old\n", "old\n"]);
}

#[test]
fn the_landed_commit_is_undone_and_lands_again() {
    let world = restored();
    world.pinion(&["undo", "--job", "commits"]).ok();
    assert_eq!([world.read("src/committed"), subjects(&world)], ["old\n", "start\n"]);
    assert!(!world.exists("src/loose"));
    world.sh("git diff --quiet --cached").ok();

    world.pinion(&["apply", "--job", "commits", "--commits"]).ok();
    assert_eq!([world.read("src/committed"), world.read("src/loose")], ["commits\n", "loose\n"]);
    assert_eq!(subjects(&world), "landed\nstart\n");
}

#[test]
fn the_kept_job_lands_again_and_is_undone_apply_by_apply() {
    let world = restored();
    world.pinion(&["apply", "--job", "kept", "--keep"]).ok();
    assert_eq!(world.read("src/kept"), "third\n");
    for before in ["second\n", "first\n", "old\n"] {
        world.pinion(&["undo", "--job", "kept"]).ok();
        assert_eq!(world.read("src/kept"), before);
    }
}

#[test]
fn a_later_version_is_refused_as_such_whatever_its_fields() {
    let diff = &["diff", "--job", "open"][..];
    for (file, args, message) in [
        ("pins/*", &["check", "--", "true"][..], "it has version 2"),
        ("jobs/*/open/job.json", diff, "job.json has format version 2"),
        ("jobs/*/open/job.json", &["discard", "--job", "open"][..], "has format version 2"),
        ("jobs/*/open/secrets.json", diff, "secrets.json has format version 2"),
    ] {
        let world = restored();
        world.sh(&format!(r#"echo '{{"version":2}}' | tee $PINION_STATE_DIR/{file}"#)).ok();
        world.pinion(args).exits(2).says(message);
        world.sh("grep -qx two $PINION_STATE_DIR/jobs/*/open/upper/src/edited").ok();
    }
}

#[test]
fn a_later_version_of_a_views_file_is_refused() {
    for file in ["baseline", "notes", "checkpoints"] {
        let world = restored();
        world.sh(&format!("sed -i '1s/ v[12]$/ v9/' $PINION_STATE_DIR/jobs/*/open/{file}")).ok();
        world.pinion(&["rewind", "1", "--job", "open"]).exits(2).says("a later release");
    }
}
