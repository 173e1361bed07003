//! What `diff`, `apply` and the log's page say.

use crate::{pinion, project, work};

#[test]
fn a_move_is_one_line_and_so_is_a_moved_folder() {
    let world =
        project("", "mkdir -p old/deep; for n in $(seq 50); do seq $n 99 >old/deep/$n; done");
    work(&world, "mv old new; mv list moved; sed -i 3s/.*/job/ moved; echo more >>new/deep/7");
    let shown = pinion(&world, "diff").ok().says("moved     old/ -> new/ (49 files)  call 1\n");
    let shown = shown.says("moved     list -> moved  call 1\n").says("  -3\n  +job\n");
    let shown = shown.says("old/deep/7 -> new/deep/7").says("+more").stdout;
    assert!(shown.lines().count() < 25, "{shown}");
    let page = pinion(&world, "log --html -").ok().says("old/ -&gt; new/ (49 files)").stdout;
    assert!(page.find("href=\"#file-0\"").unwrap() < page.find("id=\"file-0\"").unwrap());
}

#[test]
fn a_held_half_of_a_move_is_shown() {
    let world = project("", "mkdir old; for n in a b c d e.lock; do echo $n >old/$n; done");
    work(&world, "mv old new");
    let shown = pinion(&world, "diff").ok().says("old/ -> new/ (4 files)  call 1\n");
    shown.says("old/e.lock -> new/e.lock  held: ").says("old path: held");
}

#[test]
fn paths_narrow_every_form_and_unfold_a_deleted_file() {
    let world = project("", "echo kept >other");
    work(&world, "rm list; echo added >>other; touch Cargo.lock");
    let whole = pinion(&world, "diff").ok().says("deleted   list").stdout;
    assert!(!whole.contains("-17"), "{whole}");
    for form in ["", " --patch", " --json", " --stat", " --check"] {
        let shown = pinion(&world, &format!("diff list{form}")).ok().says("list").stdout;
        assert!(!shown.contains("other"), "{shown}");
    }
    pinion(&world, "diff list").says("  -17\n").says(whole.lines().last().unwrap());
    pinion(&world, "diff --stat").ok().says("+1 -0").says("1 line added, 30 removed.");
    pinion(&world, "diff lsit").exits(2).says("no change is at or below");
}

#[test]
fn a_tool_gets_copies_without_secrets_or_links() {
    let world = project("", "echo TOKEN=decoy-value-1234 >.env");
    world.write("bin/diff", "#!/bin/sh\necho shadowed").sh("chmod +x bin/diff").ok();
    work(&world, "sed -i 3s/.*/job/ list; echo TOKEN=other >.env; ln -s $PWD/.env link");
    let mut diff = world.command(&["diff", "--tool", "diff -ruN"]);
    diff.env("PATH", format!("bin:{}/bin:/usr/bin:/bin", world.project.display()));
    let shown = crate::world::Ran::of(&mut diff).ok().says("-3\n+job\n").says(".env is left out");
    assert!(!shown.stdout.contains("decoy") && !shown.stdout.contains("shadowed"), "{shown:?}");
    assert_eq!(world.sh("ls $PINION_STATE_DIR | grep diff-").stdout, "");
    pinion(&world, "diff --tool no-such-program").exits(2);
}

#[test]
fn a_manifest_that_lands_without_its_packages_says_what_to_run() {
    let world = project("", "echo node_modules >.gitignore; mkdir web; touch web/yarn.lock");
    work(&world, "cd web; echo {} >package.json; mkdir -p node_modules/a; touch node_modules/a/b");
    pinion(&world, "apply").ok().says("Run `yarn install` in web");
    pinion(&world, "undo").ok();
    let accepted = pinion(&world, "apply --accept web/node_modules").ok();
    assert!(world.exists("web/node_modules/a/b") && !accepted.stderr.contains("yarn install"));
}

#[test]
fn a_virtual_environment_that_ignores_itself_gets_that_advice_too() {
    let setup = "mkdir -p .venv/lib; touch .venv/pyvenv.cfg; echo '*' >.venv/.gitignore";
    let world = project("", setup);
    work(&world, "echo tiny >requirements.txt; touch .venv/lib/tiny.py");
    let applied = pinion(&world, "apply --accept requirements.txt").ok();
    applied.says("Run `pip install -r requirements.txt`").says("`--accept .venv`");
}

#[test]
fn the_summary_after_wrap_offers_a_merge_or_a_sync() {
    for (line, merges) in [(20, true), (3, false)] {
        let world = project("", "");
        work(&world, "sed -i 3s/.*/job/ list");
        world.sh(&format!("sed -i {line}s/.*/you/ list")).ok();
        let summary = world.pinion(&["wrap", "--job", "j", "--", "true"]).ok().stderr;
        assert_eq!(summary.contains("pinion apply --job j --merge"), merges, "{summary}");
        assert_eq!(summary.contains("pinion sync --job j"), !merges, "{summary}");
    }
}

#[test]
fn an_error_says_what_is_so_of_the_job() {
    let world = project("", "");
    work(&world, "echo job >>list");
    pinion(&world, "rewind 99").exits(2).says("lists its 1 call\n");
    pinion(&world, "undo").exits(1).says("this job is not applied");
    let unnamed =
        world.pinion(&["undo", "--json"]).exits(1).says("no job of this project is applied");
    assert_eq!(unnamed.json()["undone"], false);

    pinion(&world, "diff lsit").exits(2).says("write the path as");
    pinion(&world, "apply").ok();
    pinion(&world, "diff list").exits(2).says("what job j has landed is no longer a change");
}
