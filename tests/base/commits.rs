//! The person commits, switches and collects garbage while a job runs.

use super::*;

const STATE: &str = "git log --format=%s | xargs; git status -s";

fn each_kind(test: impl Fn(&World, &str)) {
    for (format, level) in REF_FORMATS.into_iter().flat_map(|it| LEVELS.map(|level| (it, level))) {
        repository(format, "", "echo 1 | tee a b").inspect(|world| test(world, level));
    }
}

#[test]
fn the_job_moves_on_to_a_commit_that_it_has_no_part_in() {
    each_kind(|world, level| {
        let mut job = open(world, level);
        job.output("echo job > new; git add new; echo job >> b");
        world.sh("echo 2 >> a; echo 2 > mine; git add -A; git commit -qm mine").ok();
        assert_eq!(job.output(&format!("{STATE}; cat a")), "mine start\n M b\nA  new\n1\n2\n");
        assert_eq!(job.output("git commit -qam job; git show --name-only --format="), "b\nnew\n");
        assert_eq!(changes(world), ["b", "new"]);
    });
}

#[test]
fn the_job_holds_still_if_it_has_touched_a_committed_file() {
    each_kind(|world, level| {
        let mut job = open(world, level);
        job.output("echo job >> a");
        world.sh("sed -i '1i mine' a; git commit -qam mine").ok();
        world.sh("echo 2 > mine; git add -A; git commit -qm more; echo 2 > b").ok();
        assert_eq!(job.output(&format!("{STATE}; cat b")), "start\n M a\n1\n");
        assert_eq!(job.output(&format!("git commit -qam job; {STATE}")), "job start\n");
        assert_eq!(changes(world), ["a!"]);
    });
}

#[test]
fn the_jobs_commits_outlast_the_persons_rewrite_and_gc() {
    each_kind(|world, level| {
        open(world, level).output("echo job >> a; git commit -qam job");
        let rewrite =
            "echo 2 > b; git commit -qa --amend -m other; git reflog expire --expire=now --all";
        world.sh(&format!("{rewrite}; git gc -q --prune=now")).ok();
        let seen = open(world, level)
            .output(&format!("{STATE}; git show HEAD:b; git fsck 2>/dev/null >&2"));
        assert_eq!(seen, "job start\n1\n");
    });
}

#[test]
fn the_job_waits_while_the_person_is_on_another_branch() {
    each_kind(|world, level| {
        let mut job = open(world, level);
        world.sh("git checkout -qb side; git mv a moved; git commit -qm side; echo 2 > new").ok();
        let seen = "git branch --show-current; git status -s; ls";
        assert_eq!(job.output(seen), "main\na\nb\npinion.toml\n");
        world.sh("git checkout -q main").ok();
        assert_eq!(job.output(seen), "main\n?? new\na\nb\nnew\npinion.toml\n");
        assert!(changes(world).is_empty());
    });
}

#[test]
fn a_worktree_a_subfolder_and_a_submodule_move_on() {
    let submodule = "git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib; \
                     git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm with";
    for (make, root, repo) in [
        ("git worktree add -q ../linked", "../linked", "."),
        ("true", "sub", "."),
        (submodule, ".", "lib"),
    ] {
        let mut world = project("mkdir sub; echo 1 > sub/a");
        world.sh(make).ok();
        world.project = world.project.join(root).canonicalize().unwrap();
        world.plan(PLAN).sh("git add -A; git commit -q --allow-empty -m plan").ok();
        let mut job = open(&world, "namespaces");
        world.sh(&format!("cd {repo}; echo 2 > mine; git add mine; git commit -qm mine")).ok();
        let seen =
            job.output(&format!("cd {repo}; git log -1 --format=%s; git status -s; cat mine"));
        assert_eq!(seen, "mine\n2\n", "{make}");
    }
}

#[test]
fn stashing_copies_no_pack() {
    let world = project("for n in {1..8}; do head -c 2M /dev/urandom > big$n; done; echo 1 > a");
    world.sh("git gc -q").ok();
    let work = "touch big1; echo 2 > a; git stash -q; git stash pop -q; git add -A";
    world.pinion(&["run", "--job", "j", "--", work]).ok();
    let used = world.sh("du -sm $PINION_STATE_DIR/jobs | cut -f1").ok().stdout;
    assert!(used.trim().parse::<u32>().unwrap() < 8, "{used} MB");
}
