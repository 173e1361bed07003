//! Commits on the person's own branch.

use crate::world::client::Client;
use crate::*;

#[test]
fn five_commits_land_on_a_branch_that_has_moved_and_undo_takes_them_back() {
    for world in [repository(), with_reftables()] {
        job(
            &world,
            "export GIT_AUTHOR_NAME=Agent GIT_AUTHOR_DATE='1700000000 +0200'
             sed -i 2s/$/job/ a; save $'one\\n\\nIts body, é.'; mkdir d; echo c >d/c; save two
             git mv b moved; save three; chmod +x d/c; ln -s a link; save four; echo e >d.e; save five",
        );
        person(&world, "sed -i 28s/$/mine/ a; save mine");
        let before = state(&world);

        let landed = apply(&world, "--commits --json").ok().json();
        assert_eq!(landed["commits"].as_array().unwrap().len(), 5);
        assert_eq!(subjects(&world, "main"), "five four three two one mine start");
        let first = person(&world, "git log -1 --format='%an %ad %b' --date=raw HEAD~4");
        assert_eq!(first.trim(), "Agent 1700000000 +0200 Its body, é.");
        assert_eq!(person(&world, "git fsck --strict --no-progress 2>&1; git status -s"), "");
        assert_eq!(person(&world, "grep '[a-z]' a"), "2job\n28mine\n");

        world.pinion(&["undo"]).ok();
        assert_eq!(state(&world), before);
        apply(&world, "--commits").ok().says("Landed 5 commits on main");
    }
}

#[test]
fn commits_keep_their_names_if_the_branch_has_not_moved() {
    let world = repository();
    job(&world, "git switch -qc side; echo s >s; save side; git switch -q main
                 echo m >m; save main; git merge -q --no-edit side; git pack-refs --all; echo left >>b");
    let head = world.pinion(&["run", "--job", "work", "--", "git rev-parse HEAD"]).stdout;
    world.pinion(&["diff"]).ok().says("--commits");
    apply(&world, "--commits").ok();
    assert_eq!(person(&world, "git rev-parse HEAD; git status -s"), format!("{head} M b\n"));
    assert_eq!(person(&world, "git rev-parse main@{0} HEAD@{0}"), head.repeat(2));
}

#[test]
fn the_persons_staged_and_unstaged_work_stays_as_it_was() {
    let world = repository();
    job(&world, "sed -i 2s/$/job/ a; save job; sed -i 8s/$/left/ a");
    person(&world, "sed -i 18s/$/staged/ a b; git add a b; sed -i 28s/$/unstaged/ a; echo u >u");
    let before = state(&world);
    apply(&world, "--commits").ok();
    let added =
        |command: &str| person(&world, &format!("{command} | grep '^+[0-9]' | paste -sd ' '"));
    assert_eq!(added("git show"), "+2job\n");
    assert_eq!(added("git diff --cached"), "+18staged +18staged\n");
    assert_eq!(added("git diff"), "+8left +28unstaged\n");
    world.pinion(&["undo"]).ok();
    assert_eq!(state(&world), before);
}

#[test]
fn work_of_the_persons_that_the_job_committed_is_held() {
    let world = repository();
    person(&world, "echo notes >notes; echo mine >>b");
    job(&world, "echo job >>a; save all");
    refused(&world, "--commits").exits(1).says("work of yours");
    let flags = "--job work --commits --skip notes";
    refused(&world, flags).exits(1).says(&format!("run `pinion apply {flags}` with"));
    apply(&world, "--commits --skip notes --accept b").ok();
    assert_eq!(person(&world, "git show --format= --name-only; git status -s"), "a\nb\n?? notes\n");
}

#[test]
fn work_that_the_person_has_stashed_since_the_job_committed_it_is_held() {
    for (route, branch) in [("--commits", "main"), ("--branch new", "new")] {
        let world = repository();
        job(&world, "true");
        person(&world, "echo notes >notes; echo mine >>b");
        job(&world, "echo job >>a; save all");
        person(&world, "git stash -qu");
        job(&world, "test ! -e notes; echo job >c; git add c notes; git commit -qm more");
        refused(&world, route).exits(1).says("notes").says("since taken back");
        apply(&world, &format!("{route} --skip notes --skip b")).ok();
        let changed = format!("git log --format= --name-only {branch}~2..{branch}");
        assert_eq!(person(&world, &changed), "c\na\n");
    }
}

#[test]
fn work_that_apply_keep_landed_is_not_taken_for_the_persons() {
    for (route, branch) in [("--commits", "main"), ("--branch new", "new")] {
        let world = repository();
        person(&world, "sed -i 28s/$/mine/ b");
        job(&world, "sed -i 2s/$/job/ a b; echo job >c; save one");
        apply(&world, "--keep").ok();
        job(&world, "sed -i 8s/$/job/ a; save two");
        apply(&world, "--keep").ok();
        // Only `b` has a line of the person's.
        refused(&world, route).exits(1).says("work of yours").says("1 change held");
        apply(&world, &format!("{route} --skip b")).ok();
        assert_eq!(subjects(&world, branch), "two one start");
        assert_eq!(person(&world, &format!("git diff --name-only {branch}~2 {branch}")), "a\nc\n");
        assert_eq!(person(&world, "grep -c job a; grep -c mine b"), "2\n1\n");
    }
}

#[test]
fn an_edit_after_apply_keep_holds_only_a_commit_that_has_it() {
    for is_swept_up in [false, true] {
        let world = repository();
        job(&world, "sed -i 2s/$/job/ a; save one");
        apply(&world, "--keep").ok();
        person(&world, "sed -i 28s/$/mine/ a");
        job(&world, "grep -q mine a; echo job >>b");
        if is_swept_up {
            job(&world, "save two");
            refused(&world, "--commits").exits(1).says("work of yours");
            continue;
        }
        job(&world, "git commit -qm two b");
        apply(&world, "--commits").ok();
        assert_eq!(subjects(&world, "main"), "two one start");
        assert_eq!(
            person(&world, "git status -s; git diff | grep '^[-+][0-9]'"),
            " M a\n-28\n+28mine\n"
        );
    }
}

#[test]
fn a_change_that_the_person_has_committed_too_is_not_held() {
    for route in ["--commits", "--branch new"] {
        let world = repository();
        person(&world, "git rm -q --cached pinion.toml; git commit -qm untracked");
        job(&world, "echo job >>a; save all");
        refused(&world, route).exits(1).says("the plan");
        person(&world, "save plan");
        apply(&world, route).ok();
    }
}

#[test]
fn a_commit_that_the_person_dropped_does_not_come_back() {
    let world = repository();
    person(&world, "echo x >x; save regretted");
    job(&world, "echo job >>a; save job");
    person(
        &world,
        "git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now",
    );
    apply(&world, "--commits").ok();
    assert_eq!(subjects(&world, "main"), "job start");
    assert_eq!(person(&world, "git ls-files; git status -s"), "a\nb\npinion.toml\n");
}

#[test]
fn a_job_that_was_rewound_and_synced_lands_what_is_left() {
    let world = repository();
    job(&world, "sed -i 2s/$/job/ a; save kept");
    job(&world, "echo job >>b; save rewound");
    world.pinion(&["rewind", "--job", "work", "2"]).ok();
    person(&world, "sed -i 28s/$/mine/ a; save mine");
    world.pinion(&["sync", "--job", "work"]).ok();
    apply(&world, "--commits").ok();
    assert_eq!(
        [subjects(&world, "main"), person(&world, "git status -s")],
        ["kept mine start", ""]
    );
}

#[test]
fn what_the_job_amended_lands_on_top_of_the_persons_commit() {
    let world = repository();
    person(&world, "echo mine >Cargo.lock; save mine");
    job(&world, "echo job >>a; git commit -qa --amend -m amended");
    apply(&world, "--commits").ok();
    assert_eq!(subjects(&world, "main"), "amended mine start");
    assert_eq!(person(&world, "git show --format= --name-only; git status -s"), "a\n");
}

#[test]
fn a_conflict_a_merge_in_progress_and_a_lock_are_refusals_that_stop_nothing() {
    let world = repository();
    let mut client = Client::open(&world, &["--job", "work"]);
    client.output("sed -i 2s/$/job/ a; git commit -qam first; git checkout -q HEAD~ a; echo n >n; git add n; git commit -qm second");
    person(&world, "sed -i 2s/$/mine/ a; save mine");
    refused(&world, "--commits").exits(1).says("\"first\" conflicts with yours in a");
    person(
        &world,
        "git reset -q --hard HEAD~; git switch -qc other; echo o >o; save other; git switch -q main
                    git merge -q --no-ff --no-commit other 2>&1",
    );
    refused(&world, "--commits").exits(1).says("in progress");
    person(&world, "git merge --abort");
    client.output("true");

    person(&world, "touch .git/index.lock");
    apply(&world, "--commits").exits(1).says("index.lock");
    assert!(world.exists(".git/index.lock") && !world.exists("n"));
    person(&world, "rm .git/index.lock");
    apply(&world, "--commits").ok();
    assert_eq!(subjects(&world, "main"), "second first start");
}

#[test]
fn a_held_overlap_names_sync_first() {
    let world = repository();
    job(&world, "sed -i 2s/$/job/ a; save job");
    person(&world, "sed -i 2s/$/mine/ a; save mine");
    refused(&world, "--commits")
        .says("help: bring the job up to date with `pinion sync --job work`");
    refused(&world, "--job work").says("help: run `pinion apply");
    world.pinion(&["sync", "--job", "work"]).exits(1);
    job(&world, "git checkout -q HEAD a; sed -i 2s/$/job/ a; save both");
    apply(&world, "--commits").ok();
    assert_eq!(person(&world, "git show HEAD:a | grep '[a-z]'"), "2minejob\n");
}

#[test]
fn undo_refuses_once_the_person_has_built_on_the_commits() {
    let world = repository();
    job(&world, "echo job >>a; save job");
    apply(&world, "--commits").ok();
    for (build, back) in [
        ("echo mine >>b; save mine", "git reset -q --hard HEAD~"),
        ("git switch -qc other", "git switch -q main"),
        ("echo mine >>a; git add a; git restore -s HEAD a", "git reset -q"),
    ] {
        person(&world, build);
        let before = state(&world);
        world.pinion(&["undo"]).exits(1);
        assert_eq!(state(&world), before);
        person(&world, back);
    }
    world.pinion(&["undo"]).ok();
    assert_eq!(subjects(&world, "main"), "start");
}

#[test]
fn undo_names_a_later_commit_rather_than_the_files_that_it_changed() {
    let world = repository();
    job(&world, "echo job >>a; save job");
    apply(&world, "--commits").ok();
    person(&world, "echo mine >>a");
    world.pinion(&["undo"]).exits(1).says("--accept");
    person(&world, "save mine");
    let before = state(&world);
    world.pinion(&["undo"]).exits(1).says("main has moved on").says("git revert");
    assert_eq!(state(&world), before);
}

#[test]
fn a_submodules_commits_land_and_its_parent_names_them() {
    for flags in ["--commits", "--branch work"] {
        let world = repository();
        person(
            &world,
            "git init -q ../lib; (cd ../lib; seq 30 >l; save lib)
                        git -c protocol.file.allow=always submodule -q add ../lib; save added",
        );
        job(&world, "(cd lib; sed -i 2s/$/job/ l; save inner); save outer; echo left >lib/left");
        person(&world, "(cd lib; sed -i 28s/$/mine/ l; save mine); save bumped");
        let both = || state(&world) + &person(&world, "cd lib; git for-each-ref; git status -s");
        let before = both();
        apply(&world, flags).ok();
        let (tip, expected) = match flags {
            "--commits" => ("HEAD", "inner\nmine\nlib\n"),
            _ => ("work", "Uncommitted work of job work\ninner\nlib\n"),
        };
        assert_eq!(
            person(&world, &format!("git -C lib log --format=%s $(git rev-parse {tip}:lib)")),
            expected
        );
        assert_eq!(
            person(&world, &format!("git -C lib rev-parse {tip}")),
            person(&world, &format!("git rev-parse {tip}:lib"))
        );
        person(&world, "git -C lib fsck --strict");
        world.pinion(&["undo"]).ok();
        assert_eq!(both(), before);
    }
}

#[test]
fn a_linked_worktree_and_a_first_commit_with_sha256_land_too() {
    let mut world = repository();
    person(&world, "git worktree add -q ../linked");
    world.project = world.home.join("linked");
    world.pinion(&["pin", "--yes"]).ok();
    job(&world, "echo job >>a; save job");
    person(&world, "echo mine >>b; save mine");
    apply(&world, "--commits").ok();
    assert_eq!([subjects(&world, "linked"), subjects(&world, "main")], ["job mine start", "start"]);
    assert_eq!(person(&world, "git status -s; git -C ../project status -s"), "");

    let world = World::new();
    world.plan(OPEN).git_init();
    person(&world, "rm -rf .git; git init -qb main --object-format=sha256");
    job(&world, "echo n >n; git add n; git commit -qm first");
    apply(&world, "--commits").ok();
    assert_eq!(person(&world, "git log --format=%s; git status -s"), "first\n?? pinion.toml\n");
    world.pinion(&["undo"]).ok();
    assert_eq!(person(&world, "git for-each-ref; git status -s"), "?? pinion.toml\n");
}

#[test]
#[ignore = "needs git-lfs"]
fn lfs_content_lands_with_its_pointers() {
    for (flags, tip) in [("--commits", "main"), ("--branch work", "work")] {
        let world = repository();
        person(&world, "git lfs install --skip-repo; git lfs track '*.bin'; save tracked");
        job(&world, "echo first >f.bin; save one; echo second >f.bin; save two; echo left >g.bin");
        apply(&world, flags).ok();
        let read = |name: &str| person(&world, &format!("git show {name} | git lfs smudge"));
        let oldest = if tip == "main" { "main~" } else { "work~2" };
        assert_eq!(
            [read(&format!("{oldest}:f.bin")), read(&format!("{tip}:f.bin"))],
            ["first\n", "second\n"]
        );
        assert!(
            tip == "main"
                || read("work:g.bin") == "left\n"
                    && person(&world, "git show work:g.bin").contains("oid")
        );
    }
}

#[test]
fn the_line_that_a_bundle_prints_works_after_the_job_went_back() {
    let world = repository();
    job(&world, "git switch -qc 'side;x'; echo job >>a; save job; git switch -q main");
    let said = world.pinion(&["diff", "--bundle", "../my work.bundle"]).ok().stdout;
    person(&world, said.split('`').nth(1).unwrap());
    assert_eq!(subjects(&world, "FETCH_HEAD"), "job start");
}
