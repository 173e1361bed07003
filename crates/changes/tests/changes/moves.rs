//! A move lands whole or is held, and no file ends up in neither place.

use crate::bench::{ANYTHING, Bench, sh, snapshot};
use pinion_changes::{Error, Selection, recover};

const FOLDER: &str = "
    git init -q; printf '*.db\\ncache/\\n' >.gitignore; mkdir -p old/deep old/cache
    echo a >old/a.py; echo b >old/deep/b.py; : >old/__init__.py
    echo rows >old/local.db; echo c >old/cache/c; echo KEY=decoy >old/deep/.env
    echo 'deps/' >old/.gitignore; mkdir old/deps; echo d >old/deps/d
    git init -q old/nested; echo n >old/nested/n; echo hook >old/nested/.git/hooks/pre-commit";

/// The same project, after the same commands with no job.
fn bare(setup: &str, script: &str) -> crate::bench::Snapshot {
    let folder = tempfile::tempdir().unwrap();
    sh(folder.path(), &format!("{setup}\n{script}"));
    snapshot(folder.path())
}

fn held(bench: &Bench) -> Vec<String> {
    let changes = bench.changes();
    changes.all().filter(|it| it.held).map(|it| format!("{}: {}", it.path, it.why)).collect()
}

#[test]
fn ignored_hidden_and_nested_content_follows_its_folder_and_comes_back() {
    for script in ["mv old new", "mkdir up; mv old up/new; echo more >>up/new/a.py"] {
        let bench = Bench::new(ANYTHING, FOLDER);
        let start = snapshot(&bench.project);
        bench.job(script).apply(&[], &[]).unwrap();
        assert_eq!(snapshot(&bench.project), bare(FOLDER, script), "{script}");
        bench.undo(&[], &[]).unwrap();
        assert_eq!(snapshot(&bench.project), start, "{script}");
    }
}

#[test]
fn what_follows_is_the_persons_own_and_never_the_jobs_copy() {
    let bench = Bench::new(ANYTHING, FOLDER);
    bench
        .job("mv old new; echo job | tee new/nested/.git/hooks/pre-commit new/local.db new/deps/d");
    bench.apply(&[""], &[]).unwrap();
    let now = ["new/nested/.git/hooks/pre-commit", "new/local.db", "new/deps/d"];
    assert_eq!(now.map(|path| bench.read(path)), ["hook\n", "rows\n", "d\n"]);

    bench.undo(&[], &[]).unwrap();
    bench.apply(&["new/local.db"], &[]).unwrap();
    assert_eq!([bench.read("old/local.db"), bench.read("new/local.db")], ["rows\n", "job\n"]);
}

#[test]
fn a_folder_of_only_ignored_files_moves_too() {
    let setup = "git init -q; echo '*.db' >.gitignore; mkdir data; echo rows >data/a.db";
    let bench = Bench::new(ANYTHING, setup);
    bench.job("mkdir other; mv data archive").apply(&[], &[]).unwrap();
    assert_eq!(snapshot(&bench.project), bare(setup, "mkdir other; mv data archive"));
}

#[test]
fn a_move_that_needs_a_look_is_held_and_says_why() {
    let hide = format!("{ANYTHING}\nhide = ['old/cache/c']");
    for (plan, setup, meanwhile, expected) in [
        (hide.as_str(), "", "", "new/cache: a hidden or protected path"),
        (ANYTHING, "echo 'gitdir: ../x' >old/deep/.git", "", "new/deep/.git: a submodule"),
        (ANYTHING, "", "echo mine >old/mine", "new/mine: you added it"),
    ] {
        let bench = Bench::new(plan, &format!("{FOLDER}\n{setup}"));
        bench.job("mv old new").person(meanwhile);
        let held = held(&bench);
        assert!(held.len() == 1 && held[0].starts_with(expected), "{held:?}");
        assert!(matches!(bench.apply(&[], &[]), Err(Error::Held(_))));

        let path = expected.split(':').next().unwrap();
        bench.apply(&[], &[path]).unwrap();
        assert!(bench.exists(&path.replace("new", "old")) && !bench.exists(path), "{path}");
        bench.undo(&[], &[]).unwrap();
        bench.apply(&[path], &[]).unwrap();
        assert!(!bench.exists("old") && bench.exists(path), "{path}");
    }
}

#[test]
fn a_link_through_what_follows_a_folder_is_judged_where_it_will_lead() {
    let bench = Bench::new(ANYTHING, &format!("{FOLDER}\nln -s /etc old/cache/out"));
    bench.job("mv old new; ln -s new/cache/out/passwd link");
    assert_eq!(held(&bench), ["link: a link that leaves the project"]);
}

#[test]
fn a_file_is_in_one_place_at_least_whatever_is_accepted_or_skipped() {
    let setup = "git init -q; echo out/ >.gitignore; seq 20 >notes; echo other >taken";
    for (script, to) in [
        ("mv notes moved", "moved"),
        ("mv notes taken", "taken"),
        ("mv notes moved; echo 21 >>moved", "moved"),
        ("mkdir out; mv notes out", "out/notes"),
        ("mkdir out; mv notes out; echo 21 >>out/notes", "out/notes"),
    ] {
        let bench = Bench::new(ANYTHING, setup);
        bench.job(script);
        let has_it = |path| bench.exists(path) && bench.read(path).starts_with("1\n2\n");
        let choices: [(&[&str], &[&str], _); 4] = [
            (&[""], &[], [false, true]),
            (&[""], &[to], [true, false]),
            (&["notes"], &[""], [true, false]),
            (&[""], &["notes"], [true, true]),
        ];
        for (accept, skip, places) in choices {
            bench.apply(accept, skip).unwrap();
            assert_eq!(["notes", to].map(has_it), places, "{script}: {accept:?} {skip:?}");
            bench.undo(&[], &[]).unwrap();
        }
    }
}

#[test]
fn a_deletion_is_no_move_just_because_an_install_has_copies_of_the_file() {
    let setup = "git init -q; echo deps/ >.gitignore; seq 20 >LICENSE; touch -d 2001-01-01 LICENSE";
    let bench = Bench::new(ANYTHING, setup);
    bench.job("mkdir -p deps/a deps/b; cp LICENSE deps/a; cp LICENSE deps/b; rm LICENSE");
    bench.apply(&[], &[]).unwrap();
    assert!(!bench.exists("LICENSE") && !bench.exists("deps"));
}

#[test]
fn skipping_either_end_of_a_folder_keeps_all_that_was_in_it() {
    let bench = Bench::new(ANYTHING, FOLDER);
    let start = snapshot(&bench.project.join("old"));
    bench.job("mv old new");
    for skip in ["old", "new"] {
        bench.apply(&[], &[skip]).unwrap();
        assert_eq!(snapshot(&bench.project.join("old")), start, "{skip}");
        bench.undo(&[], &[]).unwrap();
    }
    bench.apply(&[], &[]).unwrap();
    bench.undo(&[], &["old"]).unwrap();
    assert_eq!(snapshot(&bench.project.join("new")), start);
}

#[test]
fn a_move_that_fails_at_any_step_is_whole_or_not_made() {
    let setup = "git init -q; echo '*.db' >.gitignore; mkdir old; echo 1 | tee old/{a,a.db,.env}";
    let bench = Bench::new(ANYTHING, setup);
    let (start, end) = (snapshot(&bench.project), bare(setup, "mv old new"));
    bench.job("mv old new");
    for failing in 0.. {
        let mut steps = 0..;
        let result = bench.changes().apply(&Selection::default(), &bench.state, &mut |_| {
            if steps.next() >= Some(failing) { Err(rustix::io::Errno::IO.into()) } else { Ok(()) }
        });
        recover(&bench.state, &bench.project).unwrap();
        let is_applied = pinion_changes::is_applied(&bench.job_dir);
        assert_eq!(&snapshot(&bench.project), if is_applied { &end } else { &start }, "{failing}");
        if result.is_ok() {
            assert!(failing > 15);
            break;
        } else if is_applied {
            bench.undo(&[], &[]).unwrap();
        }
    }
}

#[test]
fn a_folder_that_is_moved_to_where_git_ignores_it_is_held_and_then_lands_whole() {
    let script = "mkdir cache; mv old cache/new; echo other >cache/new/a.py";
    let setup = format!("{FOLDER}\nln -s a.py old/link; seq 9 >old/c.py; seq 8 >old/d.py");
    let bench = Bench::new(ANYTHING, &setup);
    assert!(matches!(bench.job(script).apply(&[], &[]), Err(Error::Held(_))));
    bench.apply(&[""], &[]).unwrap();
    assert_eq!(snapshot(&bench.project), bare(&setup, script));
}

#[test]
fn a_file_that_is_too_large_to_land_keeps_its_old_path() {
    let bench = Bench::new(&format!("{ANYTHING}\n[limits]\ndisk_mb = 1"), "truncate -s 2M big");
    bench.job("mv big moved").apply(&[""], &[]).unwrap();
    assert!(bench.exists("big"));
}
