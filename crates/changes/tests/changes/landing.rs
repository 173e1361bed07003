//! Apply and undo, beside a person who keeps working.

use crate::bench::{ANYTHING, Bench, as_undone, full_snapshot, sh, snapshot};
use pinion_changes::{Error, Selection, Stage, is_applied};
use std::os::unix::fs::MetadataExt;

pub const START: &str = "
    mkdir -p dir/deep to-file empty ro mode
    for f in edit gone to-dir to-link dir/deep/a to-file/a ro/a; do echo $f >$f; done
    ln -s edit link; chmod 555 ro; touch -h -d 2001-02-03 edit gone link dir/deep/a dir";

/// One of each kind of step.
pub const WORK: &str = "
    echo new >>edit; chmod 755 edit; rm -r gone dir empty to-dir to-file to-link
    mkdir -p to-dir new/empty; echo a >to-dir/a; echo a >to-file; ln -s edit to-link
    ln -sfn new link; chmod 700 mode; chmod 755 ro; echo b >ro/b; chmod 555 ro
    echo a >new/a; chmod 500 new";

#[test]
fn apply_equals_the_job_and_undo_the_start_again_and_again() {
    let bench = Bench::new(ANYTHING, START);
    bench
        .job(WORK)
        .job("printf x >$'odd\\n\\xff \"name'; ln edit hard; echo z >locked; chmod 000 locked");
    bench.job("mkdir -p shut/in; echo z >shut/in/a; chmod 000 shut/in shut");
    let landed = snapshot(&bench.workspace().content_root());
    let start = as_undone(full_snapshot(&bench.project), &landed);
    for _ in 0..2 {
        bench.apply(&[], &[]).unwrap();
        assert_eq!(snapshot(&bench.project), snapshot(&bench.workspace().content_root()));
        assert!(is_applied(&bench.job_dir));
        assert!(matches!(bench.apply(&[], &[]), Err(Error::Applied)));
        bench.undo(&[], &[]).unwrap();
        assert_eq!(as_undone(full_snapshot(&bench.project), &landed), start);
        assert!(bench.project.join("dir").metadata().unwrap().mtime() < 1_000_000_000);
        assert!(matches!(bench.undo(&[], &[]), Err(Error::NotApplied)));
    }
}

#[test]
fn set_id_bits_never_land_but_the_persons_own_come_back() {
    let bench = Bench::new(ANYTHING, "echo 1 >own; chmod 4755 own");
    bench
        .job("echo 2 >own; echo 1 >new; mkdir dir; chmod 6755 own new dir")
        .apply(&[], &[])
        .unwrap();
    let mode = |name| bench.project.join(name).metadata().unwrap().mode() & 0o7777;
    assert_eq!(["own", "new", "dir"].map(mode), [0o755; 3]);
    bench.undo(&[], &[]).unwrap();
    assert_eq!(mode("own"), 0o4755);
}

#[test]
fn root_keeps_owners() {
    let bench = Bench::new(ANYTHING, "mkdir d; echo 1 >d/a; [ $EUID != 0 ] || chown -R 123:456 d");
    let owner = |name| bench.project.join(name).metadata().map(|it| (it.uid(), it.gid())).unwrap();
    let before = owner("d/a");
    bench.job("echo 2 >d/a; mkdir d/e; echo 1 >d/e/b").apply(&[], &[]).unwrap();
    assert_eq!(["d/a", "d/e", "d/e/b"].map(owner), [before; 3]);
}

#[test]
fn added_and_hidden_files_survive_the_removal_of_their_folder() {
    let bench = Bench::new(ANYTHING, "mkdir a b; touch a/old b/old b/.env");
    bench.job("rm -r a b").person("touch a/mine").apply(&[], &[]).unwrap();
    let names: Vec<_> = snapshot(&bench.project).into_keys().collect();
    assert_eq!(names, ["a", "a/mine", "b", "b/.env"].map(std::path::PathBuf::from));
}

#[test]
fn a_file_does_not_replace_a_folder_that_the_person_added_to() {
    let bench = Bench::new(ANYTHING, "mkdir a; touch a/old");
    bench.job("rm -r a; touch a").person("touch a/mine");
    assert!(matches!(bench.apply(&[""], &[]), Err(Error::InTheWay { .. })));
    assert!(bench.exists("a/mine") && bench.exists("a/old"));
}

#[test]
fn what_has_no_room_is_held_until_it_has() {
    for (work, clash, cure, held) in [
        ("rm -r a; echo 1 >a", "touch a/mine", "rm a/mine", "a added expected held"),
        ("echo 1 >a/new", "mv a b; touch a", "rm a; mv b a", "a/new added expected held"),
    ] {
        let bench = Bench::new(ANYTHING, "mkdir a; touch a/old");
        bench.job(work).person(clash);
        let before = snapshot(&bench.project);
        assert!(bench.summary().iter().any(|it| it == held), "{:?}", bench.summary());
        assert!(matches!(bench.apply(&[], &[]), Err(Error::Held(_))));
        assert_eq!(snapshot(&bench.project), before);
        bench.person(cure).apply(&[], &[]).unwrap();
    }
}

#[test]
fn nothing_is_written_through_a_parent_swapped_for_a_link() {
    let swap = "mv src ../outside; ln -s ../outside src";
    for moment in [None, Some(Stage::Saving), Some(Stage::Journalling)] {
        let bench = Bench::new(ANYTHING, "mkdir src; echo 1 >src/a");
        bench.job("echo 2 >src/a; echo 2 >src/b");
        let before = snapshot(&bench.project.join("src"));
        let mut pending = Some(swap);
        if moment.is_none() {
            bench.person(pending.take().unwrap());
        }
        let refused = bench.changes().apply(&Selection::default(), &bench.state, &mut |progress| {
            pending.take_if(|_| moment == Some(progress.stage)).map(|swap| bench.person(swap));
            Ok(())
        });
        assert!(refused.unwrap_err().is_refusal(), "{moment:?}");
        assert_eq!(snapshot(&bench.base.join("outside")), before);
    }
}

#[test]
fn an_edit_at_any_moment_of_an_apply_is_not_lost() {
    for edit in ["echo mine >>a", "echo mine >b", "mkdir -p d; echo mine >d/c"] {
        for moment in 0.. {
            let bench = Bench::new(ANYTHING, "echo 1 >a; mkdir d; touch d/old");
            let changes = bench.job("echo 2 >a; echo 2 >b; rm -r d").changes();
            let mut steps = 0..;
            let result = changes.apply(&Selection::default(), &bench.state, &mut |_| {
                (steps.next() == Some(moment)).then(|| bench.person(edit));
                Ok(())
            });
            if steps.start <= moment {
                break;
            }
            let now = snapshot(&bench.project);
            assert!(now.values().any(|it| it.contains("mine")), "{edit} at {moment}: {now:?}");
            assert_eq!(result.is_ok(), !bench.exists("d/old"), "{edit} at {moment}: {result:?}");
        }
    }
}

#[test]
fn only_the_content_that_was_classified_lands() {
    for swap in ["echo 3 >a", "rm a; ln -s /etc/passwd a", "rm a; mkfifo a"] {
        let bench = Bench::new(ANYTHING, "");
        let changes = bench.job("echo 2 >a; echo 2 >b").changes();
        bench.job(swap);
        let result = changes.apply(&Selection::default(), &bench.state, &mut |_| Ok(()));
        assert!(matches!(result, Err(Error::JobMoved(_))), "{swap}: {result:?}");
        assert_eq!(snapshot(&bench.project).len(), 0);
    }
}

#[test]
fn undo_asks_before_it_overwrites_later_work() {
    let bench = Bench::new(ANYTHING, "echo 1 >a; echo 1 >b; echo 1 >c");
    bench.job("echo 2 | tee a b c; mkdir d; touch d/new").apply(&[], &[]).unwrap();
    bench.person("echo mine | tee a b d/mine");
    assert!(matches!(bench.undo(&["a"], &[]), Err(Error::Held(_))));
    assert_eq!(bench.read("c"), "2\n");
    bench.undo(&["a"], &["b"]).unwrap();
    assert_eq!(
        ["a", "b", "c", "d/mine"].map(|it| bench.read(it)),
        ["1\n", "mine\n", "1\n", "mine\n"]
    );
    assert!(!bench.exists("d/new"));
}

#[test]
fn a_record_of_a_later_release_is_refused() {
    let bench = Bench::new(ANYTHING, "");
    bench.job("touch a").apply(&[], &[]).unwrap();
    sh(&bench.job_dir, "sed -i 's/\"version\":1/\"version\":2/' landing/applied.json");
    assert!(bench.undo(&[], &[]).unwrap_err().to_string().contains("its version is 2"));
    assert!(bench.exists("a"));
}
