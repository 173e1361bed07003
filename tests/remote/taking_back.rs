//! Git on a runner does not take back the person's later saves unasked.

use crate::following::{changes, output, repository, started};
use crate::runner::Runner;
use crate::world::World;

const DELETE: &str = "files.delete = true";

fn held(world: &World, job: &str) -> Vec<String> {
    let diff = world.pinion(&["diff", "--job", job, "--json"]).ok().json();
    let held = diff["changes"].as_array().unwrap().iter().filter(|it| it["held"] == true);
    held.map(|it| it["path"].as_str().unwrap().into()).collect()
}

#[test]
fn a_stash_of_later_saves_is_held_whether_or_not_they_are_committed() {
    let runner = Runner::start(&[]);
    for commit in ["true", "git add -A; git commit -qm mine"] {
        let world = repository(&runner, DELETE);
        world.write("src/a", "a\nmine\n");
        let mut calls = started(&world);
        world.write("src/a", "a\nmine\nlater\n").write("src/b", "saved\n");
        world.write("src/notes", "notes\n").sh(&format!("rm -r src/old; {commit}")).ok();
        output(&mut calls, "git stash -qu; echo job | tee -a src/b >src/new");
        drop(calls);

        world.pinion(&["fork", "f", "--job", "j"]).ok();
        for job in ["j", "f"] {
            assert_eq!(held(&world, job), ["src/a", "src/b", "src/notes", "src/old/c"], "{commit}");
            world.pinion(&["apply", "--job", job]).exits(1).says("it takes back");
        }
        world.pinion(&["apply", "--job", "j", "--skip", ".", "--accept", "src/new"]).ok();
        let files = world.sh("cat src/*").ok().stdout;
        assert_eq!(files, "a\nmine\nlater\nsaved\njob\nnotes\n");
    }
}

#[test]
fn a_save_is_held_against_a_commit_that_the_job_made_of_an_earlier_one() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, DELETE);
    let mut calls = started(&world);
    world.write("src/a", "first\n");
    output(&mut calls, "git commit -qam job");
    world.write("src/a", "second\n");
    output(&mut calls, "git checkout -q .");
    drop(calls);
    world.pinion(&["apply", "--job", "j"]).exits(1);
    assert_eq!(world.read("src/a"), "second\n");
    world.pinion(&["apply", "--job", "j", "--accept", "src/a"]).ok();
    assert_eq!(world.read("src/a"), "first\n");
}

#[test]
fn ordinary_work_on_later_saves_lands() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, DELETE);
    let mut calls = started(&world);
    world.write("src/a", "saved\n").write("src/notes", "notes\n");
    output(&mut calls, "git stash -qu; git stash pop -q; echo job >>src/a; rm src/notes");
    drop(calls);
    world.pinion(&["apply", "--job", "j"]).ok();
    assert_eq!(world.read("src/a"), "saved\njob\n");
    assert!(!world.exists("src/notes"));
}

#[test]
fn a_job_may_take_back_what_it_has_landed_but_no_save_on_top_of_that() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, DELETE);
    let mut calls = started(&world);
    for text in ["for a moment\n", "a\n"] {
        world.write("src/a", text);
        assert_eq!(output(&mut calls, "cat src/a"), text);
    }
    output(&mut calls, "echo job | tee -a src/a >>src/b");
    world.pinion(&["apply", "--job", "j", "--keep"]).ok();
    world.write("src/b", "b\njob\nmine\n").sh("git commit -qm mine src/b").ok();
    output(&mut calls, "git stash -q");
    assert_eq!(changes(&world), ["src/a", "src/b"]);
    assert_eq!(held(&world, "j"), ["src/b"]);
}

#[test]
fn the_list_of_replaced_versions_outlasts_a_kill_and_no_other_damage_passes() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, DELETE);
    let in_job = |line: &str| world.sh(&format!("cd $PINION_STATE_DIR/jobs/*/j && {line}")).ok();
    let mut calls = started(&world);
    for path in ["src/a", "src/b"] {
        world.write(path, "mine\n").sh("git commit -qam mine").ok();
        output(&mut calls, "true");
        in_job("printf '{\"version\":1,\"con' >>replaced");
    }
    output(&mut calls, "git stash -q");
    drop(calls);
    assert_eq!(held(&world, "j"), ["src/a", "src/b"]);

    in_job("cp replaced whole");
    for damage in ["head -2 whole >replaced", "tr '[' x <whole >replaced", "rm replaced"] {
        in_job(damage);
        world.pinion(&["apply", "--job", "j"]).exits(2).says("replaced is damaged");
    }
    assert_eq!(world.read("src/b"), "mine\n");
}

#[test]
fn a_save_to_a_landed_file_is_held_against_the_jobs_own_commit() {
    let runner = Runner::start(&[]);
    let (files, keep) = (["src/a", "src/b", "src/new"], ["apply", "--job", "j", "--keep"]);
    for later_work in [None, Some("echo more | tee -a src/a src/b >>src/new")] {
        let world = repository(&runner, DELETE);
        let mut calls = started(&world);
        let work = "echo job | tee -a src/a src/b >src/new; git add -A; git commit -qm job";
        for line in [work].into_iter().chain(later_work) {
            output(&mut calls, line);
            world.pinion(&keep).ok();
        }
        // The save to `b` only takes the job's lines out again.
        world.write("src/b", "b\n").sh("echo mine | tee -a src/a >>src/new").ok();
        let saved = files.map(|path| world.read(path));
        assert_eq!(output(&mut calls, "cat src/a src/b src/new; git stash -q"), saved.concat());
        drop(calls);
        assert_eq!(held(&world, "j"), files, "{later_work:?}");
        world.pinion(&["apply", "--job", "j"]).exits(1);
        assert_eq!(files.map(|path| world.read(path)), saved);
    }
}

#[test]
fn beside_a_revert_added_lines_land_and_other_edits_merge_but_stay_held() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, DELETE);
    world.write("src/edited", "1\n2\n3\n").write("src/cut", "1\n2\n");
    world.sh("git add -A; git commit -qm lines").ok();
    let mut calls = started(&world);
    world.write("src/cut", "1\n");
    world
        .sh("echo mine | tee -a src/a src/b src/n >>src/edited; git add -A; git commit -qm m")
        .ok();
    let work = "git checkout -q src/a src/cut src/edited
        echo job | tee -a src/b src/n src/cut >>src/edited";
    output(&mut calls, work);
    drop(calls);
    let expected = ["src/a", "src/cut", "src/edited"];
    assert_eq!(held(&world, "j"), expected);

    world.sh("sed -i '1i later' src/b src/edited").ok();
    world.pinion(&["sync", "--job", "j"]).ok();
    assert_eq!(held(&world, "j"), expected);
    let skips = expected.into_iter().flat_map(|path| ["--skip", path]);
    world.pinion(&["apply", "--job", "j"].into_iter().chain(skips).collect::<Vec<_>>()).ok();
    assert_eq!(world.read("src/b") + &world.read("src/n"), "later\nb\nmine\njob\nmine\njob\n");
    assert_eq!(world.read("src/edited"), "later\n1\n2\n3\nmine\n");
}
