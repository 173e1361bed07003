//! Ordinary work is the same in a job as outside: git, odd places, the person at work too.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod world;

use serde_json::{Value, json};
use std::ffi::OsStr;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use world::client::Client;
use world::{Ran, World};

const OPEN: &str = "[files]\nwrite = ['.']\ndelete = true\n[shell]\nunlisted = 'contain'";

const GIT_WORK: &str =
    "set -e; git status --short; echo more >> src/deep/a; git stash -q; git checkout -qb topic
    git stash pop -q; git mv src moved; git add -A; git commit -qm work; git status --short
    git log -1 --format='%an <%ae> %T'; git show --stat --format=";

fn repository() -> World {
    let world = World::new();
    world.write("src/deep/a", "a\n").write("src/b", "b\n").plan(OPEN).git_init();
    world
}

/// Runs the line in a job, then bare, and expects the same output.
#[track_caller]
fn same_inside(world: &World, line: &str) {
    let inside = world.pinion(&["run", "--job", "job", "--", line]).ok();
    assert_eq!(inside.stdout, world.sh(line).ok().stdout, "{}", inside.stderr);
}

fn changes(world: &World) -> Vec<Value> {
    world.pinion(&["diff", "--json"]).json()["changes"].as_array().unwrap().clone()
}

#[test]
fn git_works_and_commits_as_the_user() {
    same_inside(&repository(), GIT_WORK);
}

#[test]
fn git_works_in_a_linked_worktree() {
    let mut world = repository();
    world.sh("git worktree add -q ../linked").ok();
    world.project = world.home.join("linked");
    world.plan(OPEN);
    same_inside(&world, GIT_WORK);
}

#[test]
fn git_and_a_patch_work_below_the_repositorys_top() {
    let mut world = repository();
    world.project.push("src");
    world.plan(OPEN);
    same_inside(&world, "git log --format=%s; git status --short .");
    world.pinion(&["run", "--job", "job", "--", "echo more >> b; git commit -qam work"]).ok();
    let patch = world.pinion(&["diff", "--patch"]).ok().stdout;
    Ran::fed(world.bare("git").arg("apply"), patch.as_bytes()).ok();
    assert_eq!(world.read("b"), "b\nmore\n");
    world.pinion(&["diff"]).ok().says("--bundle");
    world.pinion(&["diff", "--bundle", "../../work.bundle"]).ok();
}

#[test]
fn a_jobs_commit_does_not_take_back_the_persons() {
    let commit = "echo n > new; git add new; git commit -qm person";
    for (setup, running) in [("true", true), ("git pack-refs --all", false)] {
        let world = repository();
        world.sh(setup).ok();
        let client = running.then(|| Client::open(&world, &["--job", "job"]));
        let run = |line| world.pinion(&["run", "--job", "job", "--", line]).ok();
        run("echo more >> src/b; git add src/b");
        world.sh(commit).ok();
        run("git commit -qam job");
        drop(client);
        world.pinion(&["diff", "--bundle", "../work.bundle"]).ok();
        world.sh("git fetch -q ../work.bundle HEAD && git merge -q --no-edit FETCH_HEAD").ok();
        assert_eq!([world.read("new"), world.read("src/b")], ["n\n", "b\nmore\n"]);
    }
    // Until the job has an index of its own, it follows.
    let world = repository();
    let mut client = Client::open(&world, &[]);
    client.output("git log -1");
    world.sh(commit).ok();
    assert_eq!(client.output("git log -1 --format=%s"), "person\n");
}

#[test]
fn a_hidden_file_that_git_brings_back_is_no_change_and_is_not_shown() {
    let world = repository();
    world.sh("echo PASSWORD=decoy-value > src/.env; chmod 600 src/.env; git add -A; git commit -qm k").ok();
    let run = |line| world.pinion(&["run", "--job", "job", "--", line]).ok();
    run("git show HEAD:src/.env > src/.env");
    assert_eq!(changes(&world), [] as [Value; 0]);
    run("echo MORE=1 >> src/.env");
    assert!(!world.pinion(&["diff"]).says("src/.env").stdout.contains("decoy-value"));
}

#[test]
fn the_persons_change_of_a_folders_mode_is_not_the_jobs() {
    let world = repository();
    world.pinion(&["run", "--", "echo more >> src/b"]).ok();
    world.sh("chmod 700 src").ok();
    world.pinion(&["apply"]).ok();
    assert_eq!(world.sh("stat -c %a src; cat src/b").stdout, "700\nb\nmore\n");
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let world = repository();
    for (line, code) in [
        ("run -- pwd", 125),
        ("diff --json", 2),
        ("log --html -", 2),
        ("schema", 2),
        ("completions bash", 2),
    ] {
        let full = fs::File::create("/dev/full").unwrap();
        let args: Vec<_> = line.split(' ').collect();
        Ran::of(world.command(&args).stdout(full)).exits(code).says("No space left");
    }
}

#[test]
fn a_failed_lookup_names_the_grant_that_would_allow_it() {
    let world = repository();
    let line = "echo 'curl: (6) Could not resolve host: docs.example.com' >&2; exit 6";
    world.pinion(&["try", "--", line]).exits(6).says("--host docs.example.com");
    world.pinion(&["run", "--", line]).exits(6).says(r#"hosts = ["docs.example.com"]"#);
}

#[test]
fn doctor_works_from_the_home_and_an_empty_variable_is_unset() {
    let world = World::new();
    let mut doctor = world.command(&["doctor"]);
    doctor.current_dir(&world.home).env_remove("PINION_STATE_DIR").env("PINION_SANDBOX", "");
    Ran::of(&mut doctor).ok();
}

#[test]
fn git_works_with_submodules() {
    let world = repository();
    let add = "git init -q ../lib && (cd ../lib; touch l; git add l; git commit -qm l)
               git -c protocol.file.allow=always submodule add -q ../lib lib && git commit -qm lib";
    world.sh(add).ok();
    same_inside(
        &world,
        &format!("{GIT_WORK}; cd lib; echo x > l; git commit -qam x; cd ..; git status --short"),
    );
}

#[test]
fn a_hidden_tracked_file_is_not_committed_as_deleted_and_a_token_is_not_shown() {
    let world = repository();
    world.sh("echo A=1 > .env; git add .env; git commit -qm env; git remote add origin https://me:decoy-token@example.com/r").ok();
    let line = "echo x >> src/b; git commit -qam x; git ls-tree --name-only HEAD; cat .git/config";
    let ran = world.pinion(&["run", "--", line]).ok().says(".env").says("example.com/r");
    assert!(!ran.stdout.contains("decoy-token"));
}

#[test]
fn odd_paths_work_from_a_subfolder() {
    let world = World::with_project(OsStr::from_bytes(b"a b,c:d \xc3\xa9\\\xff"));
    let odd = OsStr::from_bytes(b"sub dir/\xfe,:");
    world.write(odd, "old\n").plan(OPEN);
    let mut command = world.command(&[
        "run",
        "--job",
        "job",
        "--",
        "for file in *; do echo new >> \"$file\"; done",
    ]);
    Ran::of(command.current_dir(world.project.join("sub dir"))).ok();
    world.pinion(&["apply"]).ok();
    assert_eq!(world.read(odd), "old\nnew\n");
}

#[test]
fn a_linked_home_linked_dotfiles_and_missing_paths_work() {
    let mut world = World::new();
    world.sh("mkdir -p ../../store/tools; echo tool > ../../store/tools/t; ln -s ../store/tools ~/.tools").ok();
    fs::write(world.base.join("store/gitconfig"), "[user]\n\tname = Linked Name\n").unwrap();
    symlink("../store/gitconfig", world.home.join(".gitconfig")).unwrap();
    symlink(&world.home, world.base.join("link")).unwrap();
    world.home = world.base.join("link");
    world.plan("[files]\noutside = ['~/.tools', '~/absent']\ncache = ['/absent/too']\n[shell]\nunlisted = 'contain'");
    same_inside(
        &world,
        "echo $HOME; cat ~/.tools/t ~/project/pinion.toml; git config user.name; touch ~/x",
    );
}

#[test]
fn a_project_right_under_tmp_works() {
    let mut world = World::new();
    world.project = world.base.join("elsewhere");
    world.write("a", "a").plan(OPEN);
    same_inside(&world, "pwd; cat a; echo b > b; cat b");
}

#[test]
#[ignore = "needs unshare"]
fn a_mount_inside_the_project_works() {
    let world = World::new();
    world.write("volume/covered", "").plan(OPEN);
    let script = "mount -t tmpfs none volume && echo old > volume/file && $0 run -- 'echo new >> volume/file' \
                  && cat volume/file && $0 apply >/dev/null && cat volume/file";
    let ran =
        Ran::of(world.bare("unshare").args(["-Urm", "bash", "-c", script]).arg(world::binary()))
            .ok();
    assert_eq!(ran.stdout, "old\nold\nnew\n");
}

/// Only root can make a file of another owner, so only root's run sets this up.
#[test]
fn files_of_another_owner_can_be_changed() {
    let world = World::new();
    world.write("theirs/file", "old\n").plan(OPEN);
    let line = "echo new >> theirs/file; touch theirs/added; cat theirs/file";
    if rustix::process::geteuid().is_root() {
        fs::copy(world::binary(), world.base.join("pinion")).unwrap();
        world.sh("chown -R 1234:1234 ../..; chown -R 4321:4321 theirs; chmod -R a+rwX theirs").ok();
        let mut as_user = world.bare(world.base.join("pinion"));
        std::os::unix::process::CommandExt::uid(&mut as_user, 1234);
        assert_eq!(Ran::of(as_user.args(["run", "--", line])).ok().stdout, "old\nnew\n");
        world.sh("rm -rf ../../state").ok();
        world.plan(OPEN);
    }
    let owner = || world.sh("stat -c %u theirs/file").stdout;
    let before = owner();
    assert_eq!(world.pinion(&["run", "--", line]).ok().stdout, "old\nnew\n");
    world.pinion(&["apply"]).ok();
    assert_eq!((world.read("theirs/file"), owner()), ("old\nnew\n".into(), before));
}

#[test]
fn the_next_call_sees_the_persons_save_and_only_a_shared_file_conflicts() {
    let world = World::new();
    world.write("theirs", "1\n").write("later", "1\n").write("both", "1\n").plan(OPEN);
    let mut client = Client::open(&world, &[]);
    assert_eq!(client.output("echo job >> both; cat theirs later; ! test -e new"), "1\n1\n");
    world.sh("for file in theirs later both new; do echo 2 > saved; mv saved $file; done").ok();
    assert_eq!(client.output("cat theirs new; echo job >> later; cat later"), "2\n2\n2\njob\n");
    drop(client);
    let found: Vec<_> =
        changes(&world).iter().map(|change| json!([change["path"], change["conflict"]])).collect();
    assert_eq!(found, [json!(["both", true]), json!(["later", false])]);
}

#[test]
fn a_database_on_the_host_answers_through_reach_but_not_in_a_dry_run() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let world = World::new();
    world.plan(&format!("{OPEN}\n[network]\nreach = [{port}]"));
    let ask = format!("exec 3<>/dev/tcp/127.0.0.1/{port} && echo ping >&3 && cat <&3");

    server.set_nonblocking(true).unwrap();
    world.pinion(&["run", "--dry-run", "--", &ask]).exits(1);
    assert!(server.accept().is_err());
    server.set_nonblocking(false).unwrap();
    std::thread::spawn(move || {
        let (mut stream, _) = server.accept().unwrap();
        stream.read_exact(&mut [0; 5]).unwrap();
        stream.write_all(b"pong").unwrap();
    });
    assert_eq!(world.pinion(&["run", "--", &ask]).ok().stdout, "pong");
}

#[test]
fn a_failure_on_a_kept_path_names_the_line_that_would_allow_it() {
    let world = World::new();
    world.sh("mkdir ~/sdk; echo x > ~/sdk/settings").ok();
    world.plan(OPEN);
    world.pinion(&["run", "--", "cat ~/sdk/settings"]).exits(1).says("outside").says("~/sdk");
}

#[test]
fn a_bundle_is_whole_even_if_it_holds_something_like_a_token() {
    let world = repository();
    let commit = "(head -c 3000 /dev/urandom; echo \" ghp_$(head -c 99 /dev/urandom | base64 -w0 | tr -d +/ | head -c 36) \"; head -c 3000 /dev/urandom) > blob
                  git add blob; git commit -qm blob";
    world.pinion(&["run", "--", commit]).ok();
    world.pinion(&["diff", "--bundle", "../out.bundle"]).ok();
    world
        .sh("git fetch -q ../out.bundle HEAD && git cat-file -s FETCH_HEAD:blob")
        .ok()
        .says("6043");
}
