//! The note about a job's other branches and its stash.

use crate::world::World;
use crate::{apply, job, person, repository, subjects, with_reftables};

const SIDE: &str = "git switch -qc side; echo 1 >w; save side; git switch -q main";

fn notes(world: &World) -> String {
    world.pinion(&["diff"]).ok().stderr
}

#[test]
fn a_side_branch_is_named_and_can_be_saved_after_the_apply() {
    for world in [repository(), with_reftables()] {
        job(&world, &format!("{SIDE}; echo 2 >m; save main"));
        assert!(notes(&world).contains("do not land, on its branch side."));
        let listed = world.pinion(&["diff", "--json", "--check"]).ok().says("its branch side.");
        assert_eq!(listed.json()["job"], "work");
        let applied = apply(&world, "--commits").ok();
        assert!(applied.stderr.contains("its branch side."), "{applied:#?}");
        applied.says("--bundle FILE`, then `git fetch FILE BRANCH:NEW`");
        world.pinion(&["diff", "--bundle", "../saved"]).ok();
        person(&world, "git fetch -q ../saved side:saved");
        assert_eq!(subjects(&world, "main"), "main start");
        assert_eq!(subjects(&world, "saved"), "side start");
        assert!(!person(&world, "ls $PINION_STATE_DIR/jobs/*/work").contains("commits-"));
    }
}

#[test]
fn a_branch_that_is_merged_or_the_persons_is_not_named() {
    let world = repository();
    person(&world, "git switch -qc mine; echo mine >p; save mine; git switch -q main");
    job(&world, &format!("git branch copy mine; {SIDE}; git merge -q side; echo 2 >m; save main"));
    assert!(!notes(&world).contains("do not land"));

    job(&world, "git switch -q mine; echo job >>p; save more; git switch -q main");
    assert!(notes(&world).contains("on its branch mine."));
    job(&world, "git pack-refs --all");
    assert!(notes(&world).contains("on its branch mine."));
}

#[test]
fn only_a_stash_of_the_jobs_own_is_named() {
    let world = repository();
    person(&world, "for n in 1 2; do echo $n >>b; git stash -q; done");
    job(&world, "git stash drop -q");
    assert!(!notes(&world).contains("stash"));
    job(&world, "echo job >>a; git stash -q");
    assert!(notes(&world).contains("has a stash, which does not land"));
    job(&world, "git stash pop -q");
    assert!(!notes(&world).contains("stash"));
}

#[test]
fn a_branchs_name_is_escaped() {
    let world = repository();
    job(&world, &SIDE.replace("-qc side", "-qc $'a\\xe2\\x80\\xaeb'"));
    let said = notes(&world);
    assert!(said.contains("a\\u{202e}b") && !said.contains('\u{202e}'), "{said}");
}
