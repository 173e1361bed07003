//! What is checked before a commit lands.

use crate::*;

const ROUTES: [&str; 2] = ["--commits", "--branch new"];
/// Prints a made-up token.
const TOKEN: &str = "echo ghp_$(echo decoy | sha256sum | base64 | head -c 36)";

#[test]
fn a_secret_or_a_workflow_that_a_later_commit_removes_holds_the_apply() {
    let plant = [
        ("leak", TOKEN, "secret"),
        (".github/workflows/x.yml", "echo 'on: push'", "CI configuration"),
    ];
    for (path, content, why) in plant {
        let world = repository();
        job(&world, &format!("echo 1 >>a; save one; mkdir -p .github/workflows; {content} >{path}; echo 2 >>a; save two
                              git rm -q {path}; save three; rm -rf .github"));
        world.pinion(&["diff", "--check"]).ok();
        for route in ROUTES {
            let said = refused(&world, route).exits(1).says(path).says(why);
            assert!(!said.stderr.contains("ghp_"));
        }
        let versions = || person(&world, &format!("git log --format=%s -- {path}"));
        apply(&world, &format!("--commits --skip {path}")).ok();
        assert_eq!([subjects(&world, "main"), versions()], ["two one start", ""]);
        assert!(!person(&world, "git cat-file --batch-all-objects --batch").contains("ghp_"));
        world.pinion(&["undo"]).ok();
        apply(&world, &format!("--commits --accept {path}")).ok();
        assert_eq!(versions(), "three\ntwo\n");
    }
}

#[test]
fn only_the_version_that_the_person_has_committed_since_is_released() {
    let world = repository();
    job(&world, "echo other >Cargo.lock; save one; echo same >Cargo.lock; save two");
    person(&world, "echo same >Cargo.lock; save mine");
    for route in ROUTES {
        refused(&world, route).exits(1).says("a lockfile");
    }

    let world = repository();
    person(&world, "echo old >Cargo.lock; save old; echo new >Cargo.lock; save new");
    job(&world, "echo old >Cargo.lock; save back");
    person(&world, "git switch -qc older HEAD~");
    refused(&world, "--branch new").exits(1).says("a lockfile");
}

#[test]
fn a_secret_in_a_message_is_refused_and_an_ignored_file_is_held() {
    let world = repository();
    person(&world, "echo out >.gitignore; save rules");
    job(&world, &format!("echo x >out; git add -f out; save \"$({TOKEN})\""));
    assert!(!refused(&world, "--commits").exits(1).says("message").stderr.contains("ghp_"));
    job(&world, "git commit -q --amend -m plain");
    refused(&world, "--commits").exits(1).says("although git ignores it");
    apply(&world, "--commits --accept out").ok();
    assert_eq!(person(&world, "git status -s; git show HEAD:out"), "x\n");
}

#[test]
fn verifiers_and_the_digest_cover_every_commit() {
    let verifier = "[[verify]]\nname = 'words'\nwhen = 'apply'\nrun = ['sh', '-c', '! grep -q BAD $PINION_TREE/a']";
    let world = repository_with(&format!("{OPEN}{verifier}"));
    let digest =
        || world.pinion(&["diff", "--json"]).ok().json()["digest"].as_str().unwrap().to_owned();
    job(&world, "echo job >>b; save good");
    let reviewed = digest();
    job(&world, "echo BAD >>a; save bad; git revert --no-edit HEAD");
    for route in ROUTES {
        refused(&world, &format!("{route} --expect {reviewed}")).exits(1).says("not the expected");
        refused(&world, &format!("{route} --expect {}", digest()))
            .exits(1)
            .says("\"bad\"")
            .says("words");
    }
    job(&world, "git reset -q --hard HEAD~2");
    apply(&world, &format!("--commits --expect {reviewed}")).ok();
    assert_eq!(subjects(&world, "main"), "good start");
}

#[test]
fn hooks_filters_and_settings_of_the_jobs_write_no_marker() {
    for route in ROUTES {
        let world = repository();
        let marker = world.base.join("marker");
        let plant = format!(
            "printf '#!/bin/sh\\ntouch {}; cat' >tool; chmod +x tool; echo '* filter=x merge=x diff=x' >.gitattributes; save planted
             mkdir -p .git/hooks; for hook in reference-transaction post-index-change post-commit post-rewrite; do cp tool .git/hooks/$hook; done
             for key in filter.x.clean filter.x.smudge merge.x.driver diff.x.textconv gpg.program core.fsmonitor \
                 core.alternateRefsCommand uploadpack.packObjectsHook; do git config $key $PWD/tool; done
             git config commit.gpgSign true",
            marker.display()
        );
        job(&world, &format!("sed -i 2s/$/job/ a; save job; {plant}; echo left >>b"));
        person(&world, "sed -i 28s/$/mine/ a; save mine");
        let settings = || person(&world, "cat .git/config; ls .git/hooks");
        let before = settings();
        apply(&world, &format!("{route} --accept .")).ok();
        person(&world, "git status; git commit -q --allow-empty -m later");
        assert!(!marker.exists());
        assert_eq!(settings(), before);

        person(&world, &format!("rm -f tool; exec </dev/null; {plant}; git branch control"));
        assert!(marker.exists());
    }
}

#[test]
fn objects_that_git_would_not_take_from_a_stranger_never_land() {
    let blob = "$(echo x | git hash-object -w --stdin)";
    let url =
        "$(printf '[submodule \"x\"]\\npath = x\\nurl = -oProxy\\n' | git hash-object -w --stdin)";
    let config = format!("$(printf \"100644 blob {blob}\\tconfig\\n\" | git mktree)");
    for entry in
        [format!("040000 tree {config}\\t.GIT"), format!("100644 blob {url}\\t.gitmodules")]
    {
        let world = repository();
        job(&world, &format!(
            "bad=$(git commit-tree -p HEAD -m bad $( (git ls-tree HEAD; echo -e \"{entry}\") | git mktree))
             git update-ref HEAD $(git commit-tree -p $bad -m clean HEAD^{{tree}})"
        ));
        for route in ROUTES {
            refused(&world, &format!("{route} --accept .")).exits(1).says("fail git's checks");
        }
    }

    let world = repository_with(&format!("{OPEN}[limits]\ndisk_mb = 4"));
    job(
        &world,
        "blob=$(head -c 5000000 /dev/zero | git hash-object -w --stdin)
                 git update-index --add --cacheinfo 100644,$blob,zeros; git commit -qm large",
    );
    refused(&world, "--commits --accept .").exits(1).says("limits.disk_mb");
}

#[test]
fn keep_is_refused_with_a_route_and_the_advice_works() {
    for (route, branch) in ROUTES.into_iter().zip(["main", "new"]) {
        let world = repository();
        job(&world, "echo 1 >>a; save one");
        let said = refused(&world, &format!("{route} --keep")).exits(2);
        said.says("use --keep alone").says("pinion fork NEW");
        apply(&world, "--keep").ok();
        job(&world, "echo 2 >>b; save two");
        apply(&world, route).ok();
        assert_eq!(subjects(&world, branch), "two one start");
    }
}
