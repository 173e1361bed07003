//! Git in a job is the person's git, without their credentials.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod world;

use std::fs;
use world::client::Client;
use world::{Ran, World};

const OPEN: &str = "[files]\nwrite = ['.']\ndelete = true\n[shell]\nunlisted = 'contain'";

fn repository() -> World {
    let world = World::new();
    world.write("a", "a\n").plan(OPEN).git_init();
    world
}

fn job(world: &World, line: &str) -> Ran {
    world.pinion(&["run", "--job", "j", "--", line])
}

/// Runs the line in a job, then bare, and expects the same on both streams.
#[track_caller]
fn same_inside(world: &World, line: &str) -> String {
    let (inside, outside) = (job(world, line).ok(), world.sh(line).ok());
    assert_eq!(inside.stdout, outside.stdout, "{}", inside.stderr);
    assert!(!inside.stderr.contains("error") && !inside.stderr.contains("warning"), "{inside:?}");
    inside.stdout
}

/// Each change as `path:class`.
fn classes(world: &World) -> Vec<String> {
    let diff = world.pinion(&["diff", "--job", "j", "--json"]).json();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let changes = diff["changes"].as_array().unwrap().iter();
    changes.map(|it| format!("{}:{}", text(&it["path"]), text(&it["class"]))).collect()
}

#[test]
fn aliases_includes_and_global_files_carry_over() {
    let world = repository();
    let settings = r#"set -e; mkdir -p ~/.config/git; cd ~/.config/git
        echo '*.up filter=up' > attributes; echo '*.log' > ignore
        printf '[filter "up"]\nclean = tr a-z A-Z\n[includeIf "gitdir:~/"]\npath = work # job\n' > config
        printf '[alias]\nst = status \\\n --short\n' > work"#;
    world.sh(settings).ok();
    let work = "echo x | tee b.up > b.log; git add .; git st; git show :b.up";
    assert_eq!(same_inside(&world, work), "A  b.up\nX\n");
}

#[test]
fn the_variables_that_name_gits_files_count() {
    let world = repository();
    let (global, system) = (world.base.join("global"), world.base.join("system"));
    fs::write(&global, "[user]\nemail = named@example.com\n").unwrap();
    fs::write(&system, "[alias]\nwho = config user.email\n").unwrap();
    let mut command = world.command(&["run", "--", "git who; git config user.name || true"]);
    command.env("GIT_CONFIG_GLOBAL", global).env("GIT_CONFIG_SYSTEM", system);
    assert_eq!(Ran::of(&mut command).ok().stdout, "named@example.com\n");
}

#[test]
fn no_credential_in_gits_settings_reaches_the_job() {
    let world = repository();
    for scope in ["--global", "--local"] {
        for setting in [
            "alias.pr '!GH_TOKEN=decoy-value gh pr create'",
            "http.extraHeader 'Authorization: decoy'",
            "url.https://decoy@example.com/.insteadOf x:",
            "credential.helper '!echo password=decoy'",
        ] {
            world.sh(&format!("git config {scope} {setting}")).ok();
        }
    }
    let look = "(git config --list; cat ~/.git* .git/config) | grep -c 'dec[o]y'";
    assert_eq!(world.sh(look).stdout, "16\n");
    assert_eq!(job(&world, look).stdout, "0\n");
}

#[test]
fn ignore_rules_follow_conditional_includes_and_case() {
    let world = repository();
    let settings = r#"set -e; printf '*.log\n*.md\n!readme.md\n' > ~/skip; git config core.ignoreCase true
        git config -f ~/work core.excludesFile '~/skip'; git config --global includeIf.gitdir:project/.path work"#;
    world.sh(settings).ok();
    job(&world, "touch X.LOG README.md").ok();
    assert_eq!(classes(&world), ["README.md:expected", "X.LOG:scratch"]);
    assert_eq!(same_inside(&world, "touch X.LOG README.md; git status -s"), "?? README.md\n");
}

#[test]
fn commits_and_tags_succeed_unsigned_where_signing_is_on() {
    for scope in ["--global", "--local"] {
        let world = repository();
        for setting in ["commit.gpgSign 1", "tag.gpgSign 1", "gpg.program /absent"] {
            world.sh(&format!("git config {scope} {setting}")).ok();
        }
        let work = "git commit -q --allow-empty -m next && git tag -m v v && git describe";
        world.sh(work).exits(128).says("/absent");
        assert_eq!(job(&world, work).ok().stdout, "v\n");
    }
}

#[test]
fn a_bundle_holds_only_the_jobs_commits_with_reftables_too() {
    let world = repository();
    // An older git has only the one format.
    world.sh("rm -rf .git; git init -q --ref-format=reftable || git init -q").ok();
    world.sh("git add . && git commit -qm start").ok();
    job(&world, "echo b > b").ok();
    world.pinion(&["diff", "--job", "j", "--bundle", "../none"]).exits(1);
    job(&world, "git add b; git commit -qm job").ok();
    world.pinion(&["diff", "--job", "j", "--bundle", "../one"]).ok();
    world.sh("git bundle verify ../one").ok().says("requires this ref");
}

#[test]
fn a_tracked_file_that_becomes_secret_does_not_look_deleted() {
    for level in ["namespaces", "landlock"] {
        let world = World::new();
        world.write(".npmrc", "fund=false\n").plan(OPEN).git_init();
        let mut job = Client::open(&world, &["--sandbox", level]);
        assert_eq!(job.output("cat .npmrc"), "fund=false\n");
        world.write(".npmrc", "_authToken=decoy-token\n");
        assert_eq!(job.output("test -e .npmrc || echo hidden; git status -s"), "hidden\n");
    }
}

#[test]
fn borrowed_objects_can_be_read_and_not_changed() {
    for (level, relative) in [("namespaces", false), ("namespaces", true), ("landlock", false)] {
        let mut world = repository();
        world.sh("git clone -q --shared . ../second").ok();
        world.project = world.home.join("second");
        if relative {
            world.sh("echo ../../../project/.git/objects > .git/objects/info/alternates").ok();
        }
        world.plan(OPEN);
        let run = |line| world.pinion(&["run", "--job", "j", "--sandbox", level, "--", line]);
        let ran = run("git status -s && git log --format=%s && git show @:a").ok();
        assert_eq!((&*ran.stdout, ran.stderr.contains("error")), ("start\na\n", false), "{ran:?}");

        let damage = "cd .git/objects; for file in $(find $(cat info/alternates) -type f); do
            chmod u+w $file; echo > $file; rm -f $file; done; cd ../..";
        run(damage);
        world.sh("git fsck").ok();
        world.sh(&format!("{damage}; ! git fsck")).ok();
    }
}

#[test]
fn a_local_clone_a_worktree_and_a_submodule_can_be_made() {
    let world = repository();
    world.sh("git config --global protocol.file.allow always").ok();
    let work = "set -e; git clone -q . copy; git -C copy log --format=%s; git worktree add -q tree
        git submodule -q add ./copy lib; git commit -qm lib; git gc -q; cat lib/a tree/a";
    assert_eq!(same_inside(&world, work), "start\na\na\n");
}

#[test]
fn only_a_new_folder_that_ignores_all_of_itself_is_scratch() {
    for level in ["namespaces", "landlock"] {
        let world = World::new();
        world.write("src/a", "a").plan(OPEN).git_init();
        let work = "mkdir -p env/lib logs linked; touch {.,src,env/lib,logs,linked}/new
            echo '*' | tee {.,src,env,logs}/.gitignore; echo '!.gitignore' >> logs/.gitignore
            ln -s ../env/.gitignore linked; mkdir -p {old,src}/bin; touch {old,src}/{pyvenv.cfg,bin/python}";
        world.pinion(&["run", "--job", "j", "--sandbox", level, "--", work]).ok();
        let (scratch, listed): (Vec<_>, Vec<_>) =
            classes(&world).into_iter().partition(|it| it.ends_with(":scratch"));
        assert_eq!(scratch, ["env:scratch", "old:scratch"]);
        for path in ["new", "src/new", "logs/new", "linked/new"] {
            assert!(listed.contains(&format!("{path}:expected")), "{path}: {listed:?}");
        }
        world.pinion(&["apply", "--job", "j", "--accept", "env"]).ok();
        assert!(world.exists("env/lib/new"));
    }
}

#[test]
fn a_move_into_a_folder_that_ignores_itself_loses_no_file() {
    let world = repository();
    job(&world, "mkdir env; echo '*' > env/.gitignore; mv a env").ok();
    world.pinion(&["apply", "--job", "j"]);
    assert!(world.exists("a") || world.exists("env/a"));
}

#[test]
#[ignore = "needs git-lfs"]
fn lfs_files_are_staged_as_pointers_and_land_as_content() {
    let world = repository();
    let content = "weights\n".repeat(1000);
    world.write("model.bin", &content);
    world.sh("git lfs install && git lfs track '*.bin' && git add . && git commit -qm model").ok();
    // Some packages also put the filter into the system's settings, which a job reads anyway.
    job(&world, "git config --global filter.lfs.process").ok();
    job(&world, "echo oops >> model.bin && git restore model.bin").ok();
    let add = "seq 999 > new.bin && git add new.bin && git commit -qm new && git show @:new.bin";
    job(&world, add).ok().says("oid sha256:");
    world.pinion(&["apply", "--job", "j"]).ok();
    assert_eq!(world.read("model.bin"), content);
    assert_eq!(world.read("new.bin"), world.sh("seq 999").stdout);
}
