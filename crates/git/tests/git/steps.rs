use super::*;
use pinion_git::{Step, Taken};

impl Scene {
    /// Starts a job, lets both sides work, and gives the step to the person's commit.
    fn step(&self, job: &str, person: &str) -> Step {
        let from = self.start(&[]).positions[0].1.commit;
        self.job(job);
        self.person(person);
        Step::between(&self.repo(), Some(&self.kept), from, &self.repo().position().unwrap())
            .unwrap()
    }
}

#[test]
fn a_job_moves_on_and_keeps_its_staged_work_branches_and_stash() {
    for init in formats() {
        let scene = Scene::new(init);
        let step = scene.step(
            "echo s >> b; git stash -q; git branch mine; git tag t/own; echo n > new; git add new",
            "echo 0 >> a; git rm -rq d; echo file > d; chmod +x b; git add .; git commit -q --amend -m two
             git tag t; git tag -am v v; git update-ref refs/remotes/origin/main @
             git reflog expire --expire=now --all; git gc -q --prune=now",
        );
        assert_eq!(step.paths(), ["a", "b", "d", "d/c"].map(|it| ProjectPath::new(it).unwrap()));
        assert!(step.is_open_to(&scene.job_folders()).unwrap());
        assert_eq!(step.take(&scene.job_folders(), &[]).unwrap(), Taken::Moved);
        scene.job("rm -r d; cp -a ../person/{a,b,d} .");
        let refs = "git rev-parse @ v origin/main";
        assert_eq!(scene.job(refs), scene.person(refs));
        assert_eq!(scene.job("git status -s; git tag"), "A  new\nt/own\nv\n");
        let rest = "git rev-parse mine stash >&2; git commit -qm job; git gc -q; git fsck >&2";
        assert_eq!(scene.job(&format!("{rest}; git show --format= --name-only")), "new\n");
    }
}

#[test]
fn the_paths_are_those_of_gits_diff_also_through_deltas() {
    let scene = Scene::new("");
    scene.person(
        "mkdir -p big/deep; for n in $(seq 150); do echo $n > big/deep/file-$n; done
         for n in $(seq 8); do echo x >> big/deep/file-$n; git add .; git commit -qm $n; done",
    );
    for offsets in ["true", "false"] {
        scene.person(&format!("git -c repack.useDeltaBaseOffset={offsets} repack -qadf"));
        for old in ["@~1", "@~5", "@~8"] {
            let id = scene.person(&format!("git rev-parse {old}"));
            let from = pinion_git::ObjectId::from_hex(id.trim().as_bytes());
            let step = Step::between(&scene.repo(), None, from, &scene.repo().position().unwrap());
            let paths: String = step.unwrap().paths().iter().map(|it| format!("{it}\n")).collect();
            assert_eq!(paths, scene.person(&format!("git diff --name-only {old} @")));
        }
    }
}

#[test]
fn a_job_that_would_lose_something_stays_as_it_is() {
    for init in formats().into_iter().take(2) {
        for (job, taken) in [
            ("git commit -q --allow-empty -m job", Taken::Diverged),
            ("git switch -qc other", Taken::Diverged),
            ("echo job > a; git add a", Taken::Diverged),
            ("git rm -q --cached a", Taken::Diverged),
            ("echo job > e; git add e", Taken::Diverged),
            ("touch .git/index.lock", Taken::Locked),
        ] {
            let scene = Scene::new(init);
            let step =
                scene.step(job, "echo 0 >> a; mkdir e; touch e/f; git add .; git commit -qm two");
            let look = "find .git -type f | sort | xargs cksum";
            let before = scene.job(look);
            assert_eq!(step.is_open_to(&scene.job_folders()).unwrap(), taken == Taken::Locked);
            assert_eq!(step.take(&scene.job_folders(), &[]).unwrap(), taken, "{job}");
            assert_eq!(scene.job(look), before, "{job}");
        }
    }
}

#[test]
fn what_the_person_had_staged_does_not_hold_the_job_back() {
    let scene = Scene::new("");
    scene.person("echo 1 >> a; git add a");
    let step = scene.step("true", "echo 2 >> a; touch .env; git add .; git commit -qm two");
    let hidden = [ProjectPath::new(".env").unwrap()];
    assert_eq!(step.take(&scene.job_folders(), &hidden).unwrap(), Taken::Moved);
    assert_eq!(scene.job("cp ../person/a .; git status -s"), "");
}

#[test]
fn a_link_or_pipe_in_the_jobs_folder_leads_nowhere() {
    for trap in [
        "mv .git/refs/heads ~/outside; ln -s ~/outside .git/refs/heads",
        "mkdir ~/outside; mv .git/index ~/outside; ln -s ~/outside/index .git/index",
        "mkdir ~/outside; rm .git/HEAD; mkfifo .git/HEAD",
        "mkdir ~/outside; git rev-parse @ > ~/outside/x; echo 'ref: refs/../../../outside/x' > .git/HEAD",
    ] {
        let scene = Scene::new("");
        let step = scene.step(trap, "echo 0 >> a; git commit -qam two");
        let look = "find ~/outside -printf '%p %T@\n'";
        let before = scene.job(look);
        assert!(step.take(&scene.job_folders(), &[]).is_err(), "{trap}");
        assert_eq!(scene.job(look), before);
    }
}
