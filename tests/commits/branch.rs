//! Commits on a new branch.

use crate::*;

#[test]
fn a_branch_has_the_commits_and_the_rest_and_changes_no_file() {
    for world in [repository(), with_reftables()] {
        job(
            &world,
            "echo job >>a; echo job >>b; save job; git checkout -q HEAD~ b; echo n >n; rm a",
        );
        person(&world, "echo mine >>a; save mine; echo more >>a");
        let (before, index) = (state(&world), person(&world, "cksum .git/index"));
        apply(&world, "--branch fix/it").ok();
        assert_eq!(person(&world, "cksum .git/index"), index);
        assert_eq!(subjects(&world, "fix/it"), "Uncommitted work of job work job start");
        assert_eq!(person(&world, "git diff --name-status main~ fix/it"), "D\ta\nA\tn\n");
        assert_eq!(
            state(&world).lines().filter(|it| !it.ends_with("fix/it")).collect::<Vec<_>>(),
            Vec::from_iter(before.lines())
        );

        person(&world, "git worktree add -q ../look fix/it");
        world.pinion(&["undo"]).exits(1).says("checked out");
        person(&world, "git worktree remove ../look; git pack-refs --all");
        world.pinion(&["undo"]).ok();
        assert_eq!(state(&world), before);
    }
}

#[test]
fn a_name_that_is_taken_or_bad_changes_nothing() {
    let world = repository();
    person(&world, "git branch taken/below");
    job(&world, "echo job >>a");
    for name in [
        "main",
        "taken",
        "taken/below",
        "main/x",
        "a..b",
        "../x",
        "x.lock",
        "HEAD",
        "-x",
        "",
        "a:b",
    ] {
        refused(&world, &format!("--branch={name}")).says("help: choose");
    }
    apply(&world, "--branch free").ok();
    assert_eq!(subjects(&world, "free"), "Uncommitted work of job work start");
}

#[test]
fn the_persons_uncommitted_work_is_not_swept_in() {
    let world = repository();
    person(&world, "sed -i 28s/$/mine/ a b; git add b; echo mine >notes; echo mine >draft");
    job(&world, "sed -i 2s/$/job/ a; echo job >>draft");
    refused(&world, "--branch work").exits(1).says("draft").says("work of yours");
    apply(&world, "--branch work --skip draft").ok();
    assert_eq!(
        person(&world, "git diff -U0 main work | grep '^[-+]'"),
        "--- a/a\n+++ b/a\n-2\n+2job\n"
    );
}

#[test]
fn the_added_commit_is_stored_as_git_would_store_it() {
    let world = repository();
    person(&world, "printf '*.txt text\\n*.key filter=seal\\n' >.gitattributes; echo out >.gitignore; save rules
                    git config filter.seal.clean 'tr a-z n-za-m'");
    job(
        &world,
        "printf 'x\\r\\n' | tee c.txt >c.raw; echo plain >a.key; echo x >out; mkdir b.d; ln -s a b.d/l; chmod +x a",
    );
    refused(&world, "--branch work").exits(1).says("filter");
    let bare = "git add -A -- . ':!a.key'; git write-tree";
    let expected = world.pinion(&["try", "--job", "work", "--", bare]).ok();
    apply(&world, "--branch work --skip a.key").ok();
    assert_eq!(person(&world, "git rev-parse work^{tree}"), expected.stdout);
}
