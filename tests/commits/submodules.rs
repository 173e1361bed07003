//! A commit that moves a submodule to a commit which does not land.

use super::{World, apply, job, person, refused, repository, subjects};

const BUMP: &str = "(cd lib; echo job >>l; save inner); save outer";
const WARNING: &str = "which you may not have";

fn with_submodule() -> World {
    let world = repository();
    person(
        &world,
        "git init -q ../lib; (cd ../lib; seq 30 >l; save lib)
         git -c protocol.file.allow=always submodule -q add ../lib; save added",
    );
    world
}

#[test]
fn a_bump_to_a_commit_of_the_jobs_that_would_not_land_is_refused() {
    let losses = [
        "git -C lib reset -q --hard HEAD^",
        "git -C lib commit -q --amend -m again; save later",
        "git -C lib switch -qc other HEAD^",
    ];
    for (route, branch) in [("--commits", "HEAD"), ("--branch new", "new")] {
        for loss in losses {
            let world = with_submodule();
            job(&world, &format!("{BUMP}; git -C lib tag lost; {loss}"));
            let inner = || person(&world, "cd lib; git for-each-ref; git count-objects -v");
            let before = inner();
            refused(&world, route).exits(1).says("\"outer\" puts the submodule lib at");
            assert_eq!(inner(), before);

            job(&world, "git -C lib merge -q --no-edit lost");
            assert!(!apply(&world, route).ok().stderr.contains(WARNING));
            let each = "git -C lib cat-file -e $(git rev-parse $id:lib)";
            person(&world, &format!("for id in $(git rev-list {branch} -- lib); do {each}; done"));
        }
    }
}

#[test]
fn a_bump_to_a_commit_that_sync_could_not_replay_is_refused_unless_it_is_skipped() {
    let world = with_submodule();
    job(&world, &format!("echo job >>a; {BUMP}"));
    person(&world, "cd lib; echo mine >>l; save mine");
    world.pinion(&["sync"]).exits(1).says("not replayed");
    job(&world, "cd lib; sed -i '/^[<=>|]/d' l; save resolved");
    refused(&world, "--commits").exits(1).says("would not land");
    apply(&world, "--commits --skip lib").ok();
    assert_eq!(person(&world, "git show --format=%s --name-only"), "outer\n\na\n");
}

#[test]
fn a_bump_to_an_upstream_commit_lands_with_a_warning_if_the_person_lacks_it() {
    let fetch = "git -C lib fetch -q";
    for (set_up, warns) in [("true", true), ("git submodule -q deinit lib", true), (fetch, false)] {
        let world = with_submodule();
        let id = person(&world, "cd ../lib; echo up >>l; save up; git rev-parse HEAD");
        person(&world, set_up);
        let name = format!("git update-index --cacheinfo 160000,{},lib", id.trim());
        job(&world, &format!("{name}; git commit -qm outer"));
        assert_eq!(apply(&world, "--commits").ok().stderr.contains(WARNING), warns, "{set_up}");
        assert_eq!(subjects(&world, "main"), "outer added start");
        assert_eq!(person(&world, "git rev-parse HEAD:lib"), id);
    }
}
