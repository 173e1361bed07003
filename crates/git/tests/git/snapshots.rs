use super::*;
use pinion_git::{Content, stamp};

#[test]
fn the_position_is_gits() {
    for init in formats() {
        let scene = Scene::empty();
        let many = "seq -f 'create refs/heads/branch-%g HEAD' 400 | git update-ref --stdin";
        for (script, busy) in [
            (&*format!("git init -qb main {init}"), false),
            ("echo 1 > a; git add a; git commit -qm one; git tag -am v v", false),
            (&format!("{many}; git pack-refs --all"), false),
            ("git switch -qc zu/spät; echo 2 > a; git commit -qam two", false),
            ("git switch -q --detach main; echo 3 > a; git commit -qam three", false),
            ("git cherry-pick zu/spät || true", true),
            ("git cherry-pick --abort; git merge zu/spät || true", true),
            ("git merge --abort; git switch -q main; git update-ref -d refs/heads/main", false),
        ] {
            scene.person(script);
            let position = scene.repo().position().unwrap();
            let branch = String::from_utf8(position.branch.unwrap_or_default()).unwrap();
            let commit = position.commit.map(|id| id.to_string()).unwrap_or_default();
            let said =
                scene.person("echo $(git symbolic-ref -q HEAD),$(git rev-parse -q --verify @)");
            assert_eq!((format!("{branch},{commit}\n"), position.busy), (said, busy), "{script}");
        }
    }
}

#[test]
fn a_job_has_the_persons_state_and_survives_their_gc() {
    for init in formats() {
        let scene = Scene::new(init);
        scene.person("git gc -q; echo 2 >> b; git commit -qam two; echo 3 >> b; git stash -q");
        scene.person("git tag v; git branch other; echo 4 >> a; git add a; echo 5 >> b");
        let look = "git status -sb; git log -p --all; git stash list; git reflog; git fsck 2>&1";
        let (before, snapshot) = (scene.person(look), scene.start(&[]));
        assert_eq!(snapshot.stamp, stamp(&scene.repo().common_dir, &[scene.repo()]).unwrap());
        scene.person(
            "git stash clear; git tag -d v; git branch -D other; git commit -q --amend -am gone
             git reflog expire --expire=now --all; git gc -q --prune=now",
        );
        assert_ne!(snapshot.stamp, stamp(&scene.repo().common_dir, &[scene.repo()]).unwrap());
        assert_eq!(scene.job(&look.replace("fsck", "fsck --no-dangling")), before, "{init}");
        scene.job("git commit -qam job; git gc -q; git clone -q . ../copy; git -C ../copy fsck");
        fs::remove_dir_all(&scene.kept).unwrap();
        assert!(!scene.run(&scene.job, "git log -p").status.success());
    }
}

#[test]
fn copied_files_are_not_read_again() {
    let scene = Scene::new("");
    scene.person("touch -d '1 hour ago' a b d/c; git status -s");
    scene.start(&[]);
    assert_eq!(scene.job("git diff-files --name-only"), "");
    assert_eq!(scene.job("git -c core.checkStat=default diff-files --name-only"), "a\nb\nd/c\n");
}

#[test]
fn hidden_files_do_not_look_deleted_in_any_kind_of_index() {
    let split = "git update-index --split-index; git config splitIndex.maxPercentChange 100";
    for kind in ["true", "git update-index --index-version 4", split] {
        let scene = Scene::new("");
        scene.person(&format!("touch f{{1..200}}; git add .; git commit -qm more; {kind}"));
        scene.person(
            "echo 2 >> a; echo n > n; git add a n; git rm -q f7 f1??; touch i; git add -N i",
        );
        scene.start(&["d", "b"]);
        let look = "git status -s; git ls-files -s";
        assert_eq!(scene.job(look), scene.person(look), "{kind}");
        assert_eq!(scene.job("git ls-files -t | grep ^S"), "S b\nS d/c\n");
    }
}

#[test]
fn a_snapshot_is_of_one_moment_while_the_person_commits() {
    for init in formats().into_iter().take(2) {
        let scene = Scene::new(init);
        let work =
            "for n in $(seq 12); do echo $n > b; git commit -qam $n; git pack-refs --all; done";
        let mut taken = Vec::new();
        std::thread::scope(|scope| {
            let person = scope.spawn(|| scene.person(work));
            while taken.is_empty() || !person.is_finished() {
                taken.push(scene.snapshot(&[]));
                taken.dedup_by(|a, b| a.positions == b.positions);
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
        });
        for (number, snapshot) in taken.iter().enumerate() {
            let top = scene.job.join(number.to_string());
            snapshot.write(&top.join(".git")).unwrap();
            let commit = snapshot.positions[0].1.commit.unwrap();
            let staged_and_head = scene.sh(&top, "git diff --cached --stat; git rev-parse @");
            assert_eq!(staged_and_head, format!("{commit}\n"));
        }
    }
}

#[test]
fn submodules_and_the_projects_own_worktree_come_along() {
    let mut scene = Scene::new("");
    scene.person(
        "git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib x/lib
         git commit -qm sub; git worktree add -q ../linked; git worktree add -q ../other",
    );
    scene.start(&[]);
    assert_eq!(scene.job("git status -s; git -C x/lib log --format=%s"), "one\n");
    scene.person = scene.home.join("linked");
    let paths: Vec<_> = scene.snapshot(&[]).parts.into_iter().map(|part| part.path).collect();
    assert!(paths.contains(&"worktrees/linked/index".into()));
    assert!(!paths.contains(&"worktrees/other".into()));
}

#[test]
fn a_repository_cannot_bring_in_just_any_file_or_folder() {
    let mut scene = Scene::new("");
    scene.person("git clone -q --shared . ../second");
    scene.person = scene.home.join("second");
    scene.person(
        "mkdir -p ~/private/objects .git/lfs; printf '[a]\nb = decoy\n[alias]\nst = status' > ~/ini
         printf '%s\n' ~/private ~/private/objects >> .git/objects/info/alternates
         ln -s ~/private .git/lfs/objects; ln -s ~/ini .git/hooks/x; git config include.path ~/ini
         git config remote.origin.url https://me:decoy@example.com/r; echo '# decoy' >> .git/config",
    );
    let snapshot = scene.start(&[]);
    let sources: Vec<_> = snapshot.shown.iter().map(|it| it.source.clone()).collect();
    let expected = ["kept", "person/.git/objects", "second/.git/objects"];
    assert_eq!(sources, expected.map(|path| scene.home.join(path)));
    for part in &snapshot.parts {
        let Content::File(bytes) = &part.content else { continue };
        assert!(!String::from_utf8_lossy(bytes).contains("decoy"), "{:?}", part.path);
    }
    assert_eq!(scene.job("rm ~/ini; git st -s; git log --format=%s"), "one\n");
}
