//! The five classes, conflicts, the digest, and what a grant depends on.

use crate::bench::{ANYTHING, Bench, selection};
use pinion_changes::{Error, first_touched};
use pinion_gate::PathPattern;
use std::os::unix::fs::FileTypeExt;

const SRC: &str = "[files]\nwrite = [\"src\"]";
/// In two halves, so that no scanner takes this file for a leak.
pub const TOKEN: &str = "printf 'ghp_%s\\n' 'aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0hJ3kL5'";

#[test]
fn the_first_class_that_fits_wins() {
    let bench = Bench::new(
        SRC,
        "git init -q; mkdir src; echo '*.log\nbuild/' >.gitignore
         for f in src/a src/gone src/same README Cargo.lock; do echo 1 >$f; done",
    );
    bench.job(
        "for f in src/a README Cargo.lock src/x.log src/.env pinion.toml; do echo 2 >$f; done
         rm src/gone; touch src/same; mkdir build; touch build/a build/b; mkfifo src/pipe
         mkdir -p .git/hooks; echo x >.git/hooks/pre-commit",
    );
    let expected = [
        ".git modified scratch",
        ".git/hooks/pre-commit added sensitive held",
        "Cargo.lock modified sensitive held",
        "README modified unexpected held",
        "build added scratch",
        "pinion.toml added sensitive held",
        "src/.env added sensitive held",
        "src/a modified expected",
        "src/gone deleted deletion held",
        "src/pipe added scratch",
        "src/x.log added scratch",
    ];
    assert_eq!(bench.summary(), expected);

    assert!(matches!(bench.apply(&[], &[]), Err(Error::Held(_))));
    assert_eq!(bench.read("src/a"), "1\n");
    bench.apply(&["", ".git/hooks/pre-commit", "src/pipe", "build/a"], &["README"]).unwrap();
    assert_eq!([bench.read("Cargo.lock"), bench.read("README")], ["2\n", "1\n"]);
    assert!(bench.exists("build/a"));
    for dropped in [".git/hooks/pre-commit", "src/pipe", "src/x.log", "build/b", "src/gone"] {
        assert!(!bench.exists(dropped), "{dropped}");
    }
}

#[test]
fn naming_a_file_frees_it_but_never_the_plan_or_a_secret() {
    let plan =
        "[files]\nwrite = [\"Cargo.lock\", \"pinion.toml\", \"key\", \"fixture\", \"*.lock\"]";
    let bench = Bench::new(plan, &format!("{TOKEN} >fixture"));
    bench
        .job(&format!("touch Cargo.lock yarn.lock pinion.toml; {TOKEN} >key; echo more >>fixture"));
    let expected = [
        "Cargo.lock added sensitive",
        "fixture modified expected",
        "key added sensitive held",
        "pinion.toml added sensitive held",
        "yarn.lock added sensitive held",
    ];
    assert_eq!(bench.summary(), expected);
}

#[test]
fn a_secret_is_found_across_the_pieces_of_a_large_file() {
    let bench = Bench::new(ANYTHING, "");
    bench.job(&format!("truncate -s $((8*1024*1024 + 256*1024 - 9)) big; {TOKEN} >>big"));
    assert_eq!(bench.summary(), ["big added sensitive held"]);
}

#[test]
fn a_sparse_giant_is_not_read_and_never_lands() {
    let bench = Bench::new(ANYTHING, "");
    bench.job("truncate -s 1T giant");
    assert_eq!(bench.summary(), ["giant added sensitive held"]);
    bench.apply(&["giant"], &[]).unwrap();
    assert!(!bench.exists("giant"));
}

#[test]
fn links_are_followed_through_each_other() {
    let bench = Bench::new(SRC, "mkdir src; ln -s /etc out");
    bench.job(&format!(
        "cd src; ln -s .. up; ln -s up/.. chain; ln -s ../out/passwd old; ln -s loop loop
         ln -s ../.env secret; ln -s missing/../up/src fine; ln -s {}/src whole",
        bench.project.display()
    ));
    let changes = bench.changes();
    let held: Vec<_> = changes.all().filter(|it| it.held).map(|it| it.path.to_string()).collect();
    assert_eq!(held, ["src/chain", "src/loop", "src/old", "src/secret"]);
}

#[test]
fn a_skip_that_makes_a_link_leave_holds_the_link() {
    let bench = Bench::new(SRC, "mkdir src; ln -s /etc out");
    bench.job("rm out; ln -s ../out/passwd src/link");
    assert_eq!(bench.summary(), ["out deleted deletion held", "src/link added expected"]);
    assert!(matches!(bench.apply(&[], &["out"]), Err(Error::Held(_))));
    bench.apply(&["out"], &[]).unwrap();
}

#[test]
fn the_persons_changes_are_conflicts_unless_they_agree() {
    let bench = Bench::new(ANYTHING, "for f in edited removed agreed .env; do echo 1 >$f; done");
    bench.job("for f in edited removed agreed added .env; do echo job >$f; done");
    bench.person("echo mine >edited; rm removed; echo job >agreed; echo mine >added");
    let expected = [
        ".env modified sensitive held conflict",
        "added modified expected held conflict",
        "edited modified expected held conflict",
        "removed added expected held conflict",
    ];
    assert_eq!(bench.summary(), expected);
    bench.apply(&["added"], &[""]).unwrap();
    assert_eq!([bench.read("added"), bench.read("edited")], ["job\n", "mine\n"]);
}

#[test]
fn the_digest_follows_content_mode_and_name_only() {
    let digest = |script| {
        Bench::new(ANYTHING, "git init -q; echo '*.log' >.gitignore").job(script).changes().digest()
    };
    let plain = digest("echo 1 >a");
    assert_eq!(plain, digest("echo 1 >a; touch -d 2001-01-01 a; echo x >x.log"));
    for other in ["echo 2 >a", "echo 1 >b", "echo 1 >a; chmod +x a", "echo 1 >a; mkdir d"] {
        assert_ne!(plain, digest(other), "{other}");
    }
}

#[test]
fn a_tools_cache_is_scratch_unless_it_is_tracked() {
    let work = "mkdir -p .pytest_cache src/__pycache__; echo '*' >.pytest_cache/.gitignore
                touch src/__pycache__/a.pyc src/.ruff_cache; echo 2 >.hypothesis/kept";
    for (git, kept) in [
        ("", ".hypothesis modified scratch"),
        ("git init -q; git add -A", ".hypothesis/kept modified unexpected held"),
    ] {
        let bench =
            Bench::new(SRC, &format!("mkdir src .hypothesis; touch .hypothesis/kept; {git}"));
        let rest = [
            ".pytest_cache added scratch",
            "src/.ruff_cache added expected",
            "src/__pycache__ added scratch",
        ];
        assert_eq!(bench.job(work).summary(), [&[kept][..], &rest].concat());
    }
}

#[test]
fn a_grant_sees_real_differences_in_ignored_files_and_git_too() {
    let first = |pattern: &str, script| {
        let setup = "git init -q; echo deps/ >.gitignore; mkdir web deps
                     echo 1 >web/rc; echo 1 >deps/x; ln -s web/rc alias";
        let bench = Bench::new(ANYTHING, setup);
        let patterns = [PathPattern::try_from(pattern.to_owned()).unwrap()];
        let found = first_touched(&bench.job(script).workspace(), &bench.project, &patterns);
        found.unwrap().map(|path| path.to_string()).unwrap_or_default()
    };
    assert_eq!(first(".", "echo 1 >web/rc; touch deps/x; git add -A"), "");
    assert_eq!(first("web/rc", "echo 2 >deps/x"), "");
    assert_eq!(first(".", "echo 2 >deps/x"), "deps/x");
    assert_eq!(first(".", "git config core.pager x"), ".git/config");
    assert_eq!(first(".", "mkdir -p .git/hooks; touch .git/hooks/x"), ".git/hooks/x");
    assert_eq!(first("alias", "echo 2 >web/rc"), "web/rc");
    assert_eq!(first("new/rc", "ln -s web new"), "new");
}

#[test]
fn the_landing_layer_holds_only_what_would_land() {
    let plan = "[files]\nwrite = [\"src\"]\ndelete = true";
    let bench = Bench::new(plan, "mkdir -p src/old; touch src/old/a src/gone src/kept");
    bench.job("rm -r src/old src/gone; echo 1 >src/new; echo 1 >src/skipped; echo 1 >held");
    let layer = bench.base.join("layer");
    bench.changes().write_landing_layer(&selection(&[], &["src/skipped"]), &layer).unwrap();
    let names: Vec<_> = crate::bench::snapshot(&layer).into_keys().collect();
    assert_eq!(names, ["src", "src/gone", "src/new", "src/old"].map(std::path::PathBuf::from));
    assert!(layer.join("src/old").symlink_metadata().unwrap().file_type().is_char_device());
    assert_eq!(std::fs::read(layer.join("src/new")).unwrap(), b"1\n");
}
