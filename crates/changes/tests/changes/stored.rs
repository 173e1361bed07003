//! A landing's files that are missing, cut or zeroed are refused, and change nothing.

use crate::bench::{ANYTHING, Bench, sh, snapshot};
use pinion_changes::{Changes, Error, Selection, Stage, recover};

const DAMAGE: [&str; 3] =
    ["rm $f", "truncate -s -3 $f", "s=$(stat -c %s $f); : >$f; truncate -s $s $f"];

#[test]
fn undo_refuses_a_damaged_record_or_saved_file() {
    let bench = Bench::new(ANYTHING, "echo before >a");
    bench.job("echo after >a; touch b").apply(&[], &[]).unwrap();
    let applied = snapshot(&bench.project);
    sh(&bench.job_dir, "cp -a landing whole");
    for file in ["applied.json", "old/*"] {
        for damage in DAMAGE {
            sh(&bench.job_dir, &format!("f=$(echo landing/{file}); {damage}"));
            let error = bench.undo(&[], &[]).unwrap_err();
            assert!(!error.is_refusal(), "{file}, {damage}: {error}");
            assert_eq!(snapshot(&bench.project), applied);
            sh(&bench.job_dir, "rm -r landing; cp -a whole landing");
        }
    }
    bench.undo(&[], &[]).unwrap();
    assert_eq!(bench.read("a"), "before\n");

    for damage in DAMAGE {
        sh(&bench.job_dir, &format!("cp whole/base.json landing; f=landing/base.json; {damage}"));
        let changes = Changes::compute(&bench.gate, &bench.workspace(), &Default::default());
        assert!(changes.err().unwrap().to_string().contains("damaged"), "{damage}");
    }
}

#[test]
fn a_half_done_apply_without_its_journal_is_refused() {
    for damage in DAMAGE {
        let bench = Bench::new(ANYTHING, "echo before >a");
        let mut has_failed = false;
        let changes = bench.job("echo after >a").changes();
        let cut_short = changes.apply(&Selection::default(), &bench.state, &mut |progress| {
            has_failed |= progress.stage == Stage::Committing;
            if has_failed { Err(rustix::io::Errno::IO.into()) } else { Ok(()) }
        });
        assert!(matches!(cut_short, Err(Error::Unfinished(_))));
        sh(&bench.state, &format!("f=$(echo landings/*.journal); {damage}"));

        let next = recover(&bench.state, &bench.project).and_then(|_| bench.apply(&[""], &[]));
        assert!(next.unwrap_err().to_string().contains("`.pinion-*` folders"), "{damage}");
        assert!(snapshot(&bench.project).values().any(|file| file.contains("before")));
    }
}
