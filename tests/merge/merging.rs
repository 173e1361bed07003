//! `apply --merge` and `files.merge`.

use crate::world::client::Client;
use crate::{changes, entry, list, pinion, project, verifier, work};

#[test]
fn edits_apart_are_held_until_a_merge_is_asked_for() {
    let world = project("", "");
    work(&world, "sed -i 3s/.*/job/ list; chmod +x list");
    world.sh("sed -i 20s/.*/you/ list").ok();
    assert_eq!(entry(&world, "list")["merge"], "clean");
    pinion(&world, "apply").exits(1).says("`--merge` settles 1 conflict");
    assert_eq!(world.read("list"), list(&[(20, "you")]));

    pinion(&world, "apply --merge").ok().says("merged    list");
    assert_eq!(world.read("list"), list(&[(3, "job"), (20, "you")]));
    world.sh("test -x list").ok();
    pinion(&world, "undo").ok();
    assert_eq!(world.read("list"), list(&[(20, "you")]));
    assert_eq!(changes(&world), ["list!"]);
}

#[test]
fn what_cannot_be_merged_stays_held() {
    for (job, person) in [
        ("sed -i 3s/.*/job/ list", "sed -i 4s/.*/you/ list"),
        ("rm list", "sed -i 4s/.*/you/ list"),
        ("sed -i 3s/.*/job/ list", "rm list"),
        ("sed -i '3s/.*/\\x00/' list", "sed -i 20s/.*/you/ list"),
        ("chmod 755 list", "chmod 600 list"),
        ("ln -sf other list", "sed -i 20s/.*/you/ list"),
    ] {
        let world = project("merge = true", "");
        work(&world, job);
        let before = world.sh(&format!("{person}; git diff")).ok().stdout;
        assert_eq!(entry(&world, "list")["merge"], "overlap", "{job}");
        pinion(&world, "apply --merge").exits(1);
        assert_eq!(world.sh("git diff").stdout, before);
    }
}

#[test]
fn a_merge_follows_a_move_of_either_side() {
    for (job, person) in [
        ("mkdir new; mv list new/name; sed -i 3s/.*/job/ new/name", "sed -i 20s/.*/you/ list"),
        ("sed -i 3s/.*/job/ list", "mkdir new; mv list new/name; sed -i 20s/.*/you/ new/name"),
    ] {
        let world = project("", "");
        work(&world, job);
        world.sh(person).ok();
        let before = world.sh("git status -s; cat list new/name").stdout;
        pinion(&world, "apply").exits(1);
        pinion(&world, "apply --merge").ok();
        assert_eq!(world.read("new/name"), list(&[(3, "job"), (20, "you")]));
        assert!(!world.exists("list"));
        pinion(&world, "undo").ok();
        assert_eq!(world.sh("git status -s; cat list new/name").stdout, before);
    }
}

#[test]
fn a_moved_file_takes_the_persons_rewrite_along() {
    let world = project("merge = true", "");
    work(&world, "mv list moved");
    world.write("list", "all new\r\n");
    pinion(&world, "apply").ok();
    assert!(world.read("moved") == "all new\r\n" && !world.exists("list"));
}

#[test]
fn a_merged_file_keeps_its_class_and_accepting_it_lands_both_edits() {
    let world = project("merge = true", "cp list Cargo.lock");
    work(&world, "sed -i 3s/.*/job/ Cargo.lock");
    world.sh("sed -i 20s/.*/you/ Cargo.lock").ok();
    pinion(&world, "apply").exits(1);
    pinion(&world, "apply --accept Cargo.lock").ok();
    assert_eq!(world.read("Cargo.lock"), list(&[(3, "job"), (20, "you")]));
}

#[test]
fn a_merge_into_a_file_that_the_person_made_sensitive_is_held() {
    let world = project("merge = true", "");
    work(&world, "sed -i 3s/.*/job/ list");
    world.sh("mv list .envrc.lock").ok();
    pinion(&world, "apply").exits(1);
    assert_eq!(world.read(".envrc.lock"), list(&[]));
}

#[test]
fn the_digest_and_the_verifiers_cover_the_merged_text() {
    let world = project(&verifier("grep -q job list && grep -q second list"), "");
    work(&world, "sed -i 3s/.*/job/ list");
    let digest = || pinion(&world, "diff --json").json()["digest"].as_str().unwrap().to_owned();
    world.sh("sed -i 20s/.*/first/ list").ok();
    let reviewed = digest();
    pinion(&world, &format!("apply --merge --expect {reviewed}")).exits(1).says("verifier");
    world.sh("sed -i 20s/.*/second/ list").ok();
    pinion(&world, &format!("apply --merge --expect {reviewed}")).exits(1).says("expected");
    pinion(&world, &format!("apply --merge --expect {}", digest())).ok();
    assert_eq!(world.read("list"), list(&[(3, "job"), (20, "second")]));
}

#[test]
fn a_file_with_markers_is_held() {
    let world = project("merge = true", "");
    work(&world, "echo '<<<<<<< the job (pinion sync)' >>list");
    pinion(&world, "apply").exits(1).says("conflict markers");
    assert_eq!(world.read("list"), list(&[]));
}

#[test]
fn the_help_speaks_of_markers_only_where_there_are_some() {
    let world = project("", "");
    work(&world, "touch Cargo.lock");
    pinion(&world, "apply").exits(1).says("help: run `pinion apply");
}

#[test]
fn init_turns_merging_on() {
    let world = crate::world::World::new();
    world.pinion(&["init"]).ok();
    let plan: toml::Table = world.read("pinion.toml").parse().unwrap();
    assert_eq!(plan["files"]["merge"].as_bool(), Some(true));
}

#[test]
fn three_jobs_land_in_one_file_while_the_person_commits_and_pulls() {
    let world = project("merge = true", "");
    world.sh("git clone -q . ../colleague").ok();
    let jobs = [("a", 3), ("b", 9), ("c", 15), ("d", 21)].map(|(name, line)| {
        let mut job = Client::open(&world, &["--job", name]);
        job.output(&format!("sed -i {line}s/.*/{name}/ list"));
        job
    });
    world.sh("sed -i 21s/.*/you/ list; git commit -qam mine").ok();
    world.pinion(&["apply", "--job", "a"]).ok();
    world
        .sh("git commit -qam a; cd ../colleague; sed -i 27s/.*/pulled/ list; git commit -qam c")
        .ok();
    world.sh("git pull -q --rebase ../colleague main").ok();
    world.pinion(&["apply", "--job", "b"]).ok();
    world.pinion(&["apply", "--job", "c"]).ok();
    let landed = [(3, "a"), (9, "b"), (15, "c"), (21, "you"), (27, "pulled")];
    assert_eq!(world.read("list"), list(&landed));

    let [.., mut fourth] = jobs;
    world.pinion(&["apply", "--job", "d"]).exits(1);
    assert_eq!(world.read("list"), list(&landed));
    assert_eq!(fourth.output("sed -n 21p list"), "d\n");

    world.pinion(&["sync", "--job", "d"]).exits(1);
    world.pinion(&["apply", "--job", "d"]).exits(1);
    fourth.output("sed -i '/^<<<<<<</,/^>>>>>>>/c both' list");
    world.pinion(&["apply", "--job", "d"]).ok();
    let landed = [(3, "a"), (9, "b"), (15, "c"), (21, "both"), (27, "pulled")];
    assert_eq!(world.read("list"), list(&landed));
}
