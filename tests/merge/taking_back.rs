//! A job that stashes or resets does not take back the person's uncommitted work unasked.

use super::*;

const REVERTED: &str = "it takes back your uncommitted work";
const STASHED: &str = "it may take back your uncommitted work";

/// The person has edited `list`, deleted `gone` and added `notes`.
fn with_uncommitted_work() -> World {
    let world = project("", "echo gone >gone; echo other >other");
    world.write("list", list(&[(28, "mine")])).sh("rm gone; echo notes >notes").ok();
    world
}

fn held(world: &World) -> Vec<String> {
    let diff = pinion(world, "diff --json").ok().json();
    let held = diff["changes"].as_array().unwrap().iter().filter(|it| it["held"] == true);
    held.map(|it| it["path"].as_str().unwrap().into()).collect()
}

fn status(world: &World) -> String {
    world.sh("git status -s").ok().stdout
}

#[test]
fn what_a_job_stashed_or_reset_is_held() {
    for (line, paths) in [
        ("git stash -qu", &["gone", "list", "notes"][..]),
        ("git checkout -q .", &["gone", "list"][..]),
        ("git reset -q --hard; git clean -qfd", &["gone", "list", "notes"][..]),
    ] {
        for level in LEVELS {
            let world = with_uncommitted_work();
            let before = status(&world);
            open(&world, level).output(&format!("{line}; echo job >>other"));
            assert_eq!(held(&world), paths, "{line} at {level}");
            pinion(&world, "apply").exits(1).says(REVERTED);
            assert_eq!(status(&world), before);

            pinion(&world, "apply --skip . --accept other").ok();
            assert_eq!(status(&world), " D gone\n M list\n M other\n?? notes\n");
            pinion(&world, "undo").ok();
            pinion(&world, "apply --accept .").ok();
            assert_eq!([world.read("list"), world.read("gone")], [list(&[]), "gone\n".into()]);
        }
    }
}

#[test]
fn a_reset_to_another_commit_is_held_where_it_takes_uncommitted_work() {
    for line in ["git reset -q --hard HEAD~", "git checkout -qf HEAD~"] {
        let world = project("", "echo other >other");
        world.sh("sed -i 2s/.*/second/ list other; echo more >>other; echo new >new").ok();
        world.sh("git add -A; git commit -qm second; echo mine | tee -a list >>new").ok();
        work(&world, line);
        assert_eq!(changes(&world), ["list", "new", "other"]);
        assert_eq!(held(&world), ["list", "new"], "{line}");
        pinion(&world, "apply").exits(1).says(REVERTED);
        assert_eq!(status(&world), " M list\n M new\n");
    }
}

#[test]
fn no_other_route_takes_it_back() {
    let world = with_uncommitted_work();
    work(&world, "git stash -qu; echo job >>other; git commit -qam job");
    let patch = pinion(&world, "diff --patch").ok().says("list is not in the patch").stdout;
    assert_eq!(patch.matches("diff --git").count(), 1, "{patch}");
    pinion(&world, "diff --patch --accept list").ok().says("-mine");

    // A later save makes it a conflict, which would merge.
    let mine = list(&[(2, "later"), (28, "mine")]);
    world.write("list", &mine);
    for route in ["--merge", "--commits"] {
        pinion(&world, &format!("apply {route} --skip gone --skip notes")).exits(1).says(REVERTED);
    }
    pinion(&world, "apply --branch new").ok();
    assert_eq!(world.sh("git diff --name-only main new").ok().stdout, "other\n");
    assert_eq!(world.read("list"), mine);
}

#[test]
fn a_sync_does_not_merge_the_hold_away() {
    let world = project("", "seq 30 >other");
    world.write("list", list(&[(28, "mine")]));
    work(&world, "git checkout -q list; sed -i 9s/.*/job/ other");
    let mine = list(&[(2, "later"), (28, "mine")]);
    world.write("list", &mine).write("other", list(&[(2, "later")]));
    pinion(&world, "sync").exits(1);
    assert_eq!(changes(&world), ["list!", "other"]);
    pinion(&world, "apply --merge").exits(1).says(REVERTED);
    assert_eq!(world.read("list"), mine);

    work(&world, "sed -i -e 28s/.*/mine/ -e 9s/.*/job/ list");
    pinion(&world, "sync").ok();
    pinion(&world, "apply").ok();
    assert_eq!(world.read("list"), list(&[(2, "later"), (9, "job"), (28, "mine")]));
}

#[test]
fn an_untracked_file_is_held_only_beside_a_new_stash() {
    for level in LEVELS {
        for (line, is_held) in [("git stash -qu", true), ("git clean -qfd", false)] {
            let world = project("", "");
            world.sh("echo earlier >>list; git stash -q; echo notes >notes").ok();
            open(&world, level).output(line);
            world.sh("git stash drop -q").ok();
            pinion(&world, "apply").exits(i32::from(is_held));
            assert_eq!(world.exists("notes"), is_held, "{line} at {level}");
        }
    }
}

#[test]
fn an_edit_on_top_of_a_stash_is_held_until_that_is_popped() {
    let world = with_uncommitted_work();
    work(&world, "git stash -qu; sed -i 2s/.*/job/ list");
    pinion(&world, "apply --skip gone --skip notes").exits(1).says(STASHED);
    assert_eq!(world.read("list"), list(&[(28, "mine")]));
    work(&world, "git add list; git stash pop -q; rm notes");
    pinion(&world, "apply").ok();
    assert_eq!(world.read("list"), list(&[(2, "job"), (28, "mine")]));
    assert!(!world.exists("gone") && !world.exists("notes"));
}

#[test]
fn a_job_may_take_back_what_apply_keep_landed() {
    let world = project("", "echo gone >gone; seq 30 >shared");
    world.sh("echo mine >>shared").ok();
    for line in ["sed -i 2s/.*/job/ list shared; rm gone; echo new >new", "echo more >>list"] {
        work(&world, line);
        pinion(&world, "apply --keep").ok();
    }
    work(&world, "git stash -qu");
    assert_eq!(held(&world), ["shared"]);
    pinion(&world, "apply --skip shared").ok();
    assert_eq!(status(&world), " M shared\n");
}

#[test]
fn files_are_compared_as_git_stores_them() {
    let setup = r"echo '*.t text eol=crlf' >.gitattributes; printf 'a\r\n' | tee clean.t >edited.t
                  echo tool >tool; ln -s list link";
    let world = project("", setup);
    world.sh(r"printf 'mine\r\n' >>edited.t; chmod +x tool; ln -sfn tool link").ok();
    work(&world, "git checkout -q .; echo a >clean.t");
    assert_eq!(changes(&world), ["clean.t", "edited.t", "link", "tool"]);
    assert_eq!(held(&world), ["edited.t", "link", "tool"]);
}

#[test]
fn it_is_found_among_many_changes() {
    let world = with_uncommitted_work();
    work(&world, "git checkout -q list; for n in $(seq 100); do echo $n >new$n; done");
    assert_eq!(held(&world), ["list"]);
}

#[test]
fn without_the_base_commit_all_that_may_be_uncommitted_is_held() {
    // Pinion keeps a second name of each object.
    let lose = r#"id=$(git rev-parse HEAD); git commit -q --amend -m other
                  find .git "$PINION_STATE_DIR/bases" -type f -name "${id#??}" -delete"#;
    for (damage, paths) in [(lose, &["gone", "list"][..]), ("rm -rf .git", &["list", "other"][..])]
    {
        let world = with_uncommitted_work();
        work(&world, "git checkout -q .; echo job | tee new >>other");
        world.sh(damage).ok();
        assert_eq!(held(&world), paths, "{damage}");
        pinion(&world, "apply").exits(1).says("lost the job's base commit");
        assert_eq!(world.read("list"), list(&[(28, "mine")]));
        pinion(&world, "apply --accept . --skip list").ok();
        assert_eq!([world.read("new"), world.read("other")], ["job\n", "other\njob\n"]);
    }
}

#[test]
fn nothing_is_held_for_lack_of_a_first_commit_or_of_a_repository() {
    for setup in ["rm -rf .git", "rm -rf .git; git init -q"] {
        let world = project("", "echo gone >gone");
        world.sh(setup).ok();
        work(&world, "echo job >list; rm gone");
        pinion(&world, "apply").ok();
        assert_eq!(world.read("list"), "job\n");
    }
}

#[test]
fn a_reset_is_held_although_the_job_commits_on_top_of_it() {
    for line in ["git reset -q --hard HEAD~", "git reset -q --hard; sed -i 9s/.*/job/ list"] {
        for level in LEVELS {
            let world = project("", "echo other >other");
            world.sh("echo second >>list; git commit -qam second; echo mine >>list").ok();
            open(&world, level).output(&format!("{line}; echo job >>other; git commit -qam job"));
            assert_eq!(held(&world), ["list"], "{line} at {level}");
            for route in ["apply", "apply --commits"] {
                pinion(&world, route).exits(1);
            }
            assert_eq!(status(&world), " M list\n");
        }
    }
}

#[test]
fn a_job_may_rewrite_the_persons_lines_unless_it_has_reset_them() {
    for (line, edits) in [
        ("git stash -q; git stash pop -q; sed -i s/mine/job/ list", (28, "job")),
        ("sed -i -e s/mine/28/ -e 2s/.*/job/ list", (2, "job")),
    ] {
        let world = project("", "");
        world.sh("git reset -q --hard").ok();
        world.write("list", list(&[(28, "mine")]));
        work(&world, line);
        pinion(&world, "apply").ok();
        assert_eq!(world.read("list"), list(&[edits]));
    }
}

#[test]
fn a_stash_is_seen_with_reftables() {
    for level in LEVELS {
        for (line, is_held) in [("git stash -qu", true), ("git stash drop -q; rm notes", false)] {
            let world = project("", "");
            // An older git has only the one format.
            world.sh("rm -rf .git; git init -q --ref-format=reftable || git init -q").ok();
            world.sh("git add -A; git commit -qm start").ok();
            world.sh("for n in 1 2; do echo $n >>list; git stash -q; done; echo notes >notes").ok();
            open(&world, level).output(line);
            pinion(&world, "apply").exits(i32::from(is_held));
            assert_eq!(world.exists("notes"), is_held, "{line} at {level}");
        }
    }
}

#[test]
fn the_hold_outlasts_a_commit_and_a_sync() {
    let world = with_uncommitted_work();
    work(&world, "git stash -qu; echo job >>other");
    world.sh("git add -A; git commit -qm mine").ok();
    pinion(&world, "sync").ok();
    assert_eq!(held(&world), ["gone", "list", "notes"]);
    pinion(&world, "fork f").ok();
    for job in ["j", "f"] {
        world.pinion(&["apply", "--job", job]).exits(1).says("may take back work of yours");
    }
    assert_eq!(status(&world), "");

    work(&world, "git checkout -q HEAD list notes; rm gone; sed -i 2s/.*/job/ list");
    pinion(&world, "apply").ok();
    assert_eq!(world.read("list"), list(&[(2, "job"), (28, "mine")]));
}

#[test]
fn a_fork_may_take_back_what_its_parents_landed() {
    let world = project("", "seq 30 >shared");
    world.sh("echo mine >>shared").ok();
    for line in ["sed -i 2s/.*/job/ list shared", "echo more >>list"] {
        work(&world, line);
        pinion(&world, "apply --keep").ok();
    }
    // The fork of a fork, with both parents gone.
    for (from, to) in [("j", "f"), ("f", "j")] {
        world.pinion(&["fork", to, "--job", from]).ok();
        world.pinion(&["discard", "--job", from]).ok();
    }
    work(&world, "git checkout -q .");
    assert_eq!(held(&world), ["shared"]);
    pinion(&world, "apply --skip shared").ok();
    assert_eq!(status(&world), " M shared\n");
}

#[test]
fn an_overlap_with_one_edit_does_not_hide_the_reset_of_another() {
    let mine = list(&[(2, "mine"), (28, "mine")]);
    for (reset, is_held) in [("git reset -q --hard", true), ("git reset -q", false)] {
        let world = project("", "");
        world.write("list", &mine);
        work(&world, &format!("{reset}; sed -i 3s/.*/job/ list"));
        pinion(&world, "apply").exits(i32::from(is_held));
        let both = list(&[(2, "mine"), (3, "job"), (28, "mine")]);
        assert_eq!(&world.read("list"), if is_held { &mine } else { &both }, "{reset}");
    }
}

#[test]
fn lines_put_back_after_a_harmless_reset_land_when_accepted() {
    let world = with_uncommitted_work();
    work(&world, "git stash -q; git stash pop -q; sed -i -e s/mine/28/ -e 2s/.*/job/ list");
    pinion(&world, "apply").exits(1).says(STASHED);
    assert_eq!(world.read("list"), list(&[(28, "mine")]));
    pinion(&world, "apply --accept list").ok();
    assert_eq!(world.read("list"), list(&[(2, "job")]));
}

#[test]
fn a_job_or_fork_that_has_lost_the_notes_of_a_sync_is_refused() {
    let world = with_uncommitted_work();
    work(&world, "git stash -qu");
    world.sh("git add -A; git commit -qm mine").ok();
    pinion(&world, "sync").ok();
    pinion(&world, "fork f").ok();
    for job in ["j", "f"] {
        let apply = || world.pinion(&["apply", "--job", job]);
        apply().exits(1).says("may take back work of yours");
        world.sh(&format!("rm \"$PINION_STATE_DIR\"/jobs/*/{job}/taken-back.json")).ok();
        apply().exits(2).says("taken-back.json is damaged");
        assert_eq!(status(&world), "");
    }
}

#[test]
fn a_failed_sync_does_not_keep_the_hold_for_a_lost_commit() {
    let world = with_uncommitted_work();
    work(&world, "echo job >>list");
    let lose = r#"id=$(git rev-parse HEAD); git cat-file commit $id >.git/lost
                  git commit -q --amend -m other
                  find .git "$PINION_STATE_DIR/bases" -type f -name "${id#??}" -delete"#;
    world.sh(lose).ok();
    pinion(&world, "sync").exits(2);
    assert_eq!(held(&world), ["list"]);
    world.sh("git hash-object -w -t commit .git/lost").ok();
    pinion(&world, "apply").ok();
    assert_eq!(world.read("list"), list(&[(28, "mine")]) + "job\n");
}
