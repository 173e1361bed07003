use super::*;

const SETUP: &str = "seq 30 > log; echo b > b; mkdir old; echo o > old/o";

#[test]
fn a_job_and_its_commits_move_onto_the_persons_and_back() {
    for level in LEVELS {
        let world = project(SETUP);
        let (mut job, all) = (open(&world, level), format!("{FILES}; {GIT}"));
        let author = "--author 'Ann <ann@example.com>'";
        call(&mut job, &format!("sed -i 1s/.*/job/ log; git commit -qam 'job é' {author}"));
        call(&mut job, "echo staged > s; git add s; echo loose >> b");
        world.sh("sed -i 30s/.*/person/ log; git rm -rq old; mkdir new; echo n > new/n").ok();
        world.sh("git add -A; git commit -qm person; echo u > untracked").ok();
        let behind = job.output(&all);

        let sync = on_job(&world, "sync --json").ok().json();
        let seen =
            job.output("git log --format='%s %an'; git status --porcelain; sed -n '1p;$p' log; ls");
        let log = "job é Ann\nperson Test\nstart Test\n M b\nA  s\n?? untracked\n";
        assert_eq!(seen, format!("{log}job\nperson\nb\nlog\nnew\npinion.toml\ns\nuntracked\n"));
        let (synced, number) = (job.output(&all), &sync["call"]);
        assert_eq!(changes(&world, "j"), ["b [2]", &format!("log [1,{number}]"), "s [2]"]);

        let rewind = on_job(&world, &format!("rewind {number} --json")).ok().json();
        assert_eq!(job.output(&all), behind, "{level}");
        assert!(changes(&world, "j")[1].starts_with("log!"), "{level}");
        on_job(&world, &format!("rewind {}", rewind["call"])).ok();
        assert_eq!(job.output(&all), synced, "{level}");

        world.write("new/n", "followed again\n");
        assert_eq!(job.output("cat new/n; git fsck --no-dangling"), "followed again\n");
        drop(job);
        on_job(&world, "apply").ok();
        assert_eq!(world.sh("sed -n '1p;$p' log; cat s").stdout, "job\nperson\nstaged\n");
    }
}

#[test]
fn an_overlap_is_marked_and_held_until_the_agent_resolves_it() {
    let world = project(SETUP);
    run(
        &world,
        "j",
        "sed -i 5s/.*/job/ log; git commit -qam overlaps; echo c > c; git add c; git commit -qm apart",
    );
    world.sh("sed -i 5s/.*/person/ log; git commit -qam person").ok();
    let project = world.read("log");

    on_job(&world, "sync").exits(1).says("conflict markers").says("overlaps");
    let seen =
        run(&world, "j", "git log --format=%s; grep -c -e '^<<<<<<<' -e job$ -e ^person log");
    assert!(seen.starts_with("apart\nperson\nstart\n") && !seen.ends_with("\n0\n"), "{seen}");
    for apply in ["apply", "apply --commits"] {
        on_job(&world, apply).exits(1).says("help: remove the conflict markers in the job");
    }
    assert_eq!(world.read("log"), project);

    run(&world, "j", "sed -i '/^[<=>|]\\{7\\}/d' log");
    on_job(&world, "apply").ok();
    assert!(world.read("log").contains("job\n") && world.read("log").contains("person\n"));
}

#[test]
fn an_edit_follows_the_other_sides_rename() {
    let edit = "sed -i 1s/.*/edited/ d/x; git commit -qam edit";
    let rename = "git mv d e; sed -i 30s/.*/renamed/ e/x; git commit -qam rename";
    for level in LEVELS {
        for (jobs, persons, log) in [(edit, rename, "edit\nrename"), (rename, edit, "rename\nedit")]
        {
            let world = project("mkdir d; seq 30 > d/x; echo y > d/y");
            let (mut job, all) = (open(&world, level), format!("{FILES}; {GIT}"));
            call(&mut job, jobs);
            world.sh(persons).ok();
            let behind = job.output(&all);

            let sync = on_job(&world, "sync --json").ok().json();
            let seen = job.output("git log --format=%s; git status -s; ls; sed -n '1p;$p' e/x");
            assert_eq!(seen, format!("{log}\nstart\ne\npinion.toml\nedited\nrenamed\n"), "{level}");
            on_job(&world, &format!("rewind {}", sync["call"])).ok();
            assert_eq!(job.output(&all), behind, "{level}");

            on_job(&world, "sync").ok();
            drop(job);
            on_job(&world, "apply").ok();
            assert_eq!(world.sh("sed -n '1p;$p' e/x").stdout, "edited\nrenamed\n");
            assert!(!world.exists("d/x"));
        }
    }
}

#[test]
fn a_new_file_in_a_folder_that_the_person_renamed_is_named_and_kept() {
    // A job without commits has followed the rename before the sync.
    for commit in ["true", "git add -A; git commit -qm job"] {
        let world = project("mkdir d kept; seq 30 > d/x; echo k > kept/k; echo '*.o' > .gitignore");
        let new = "mkdir d/in; echo n | tee d/new d/in/deep d/built.o kept/new";
        run(&world, "j", &format!("{new}; {commit}"));
        world.sh("git mv d e; git commit -qm rename").ok();

        on_job(&world, "sync").ok().says("they stay there: d/in/deep, d/new.");
        assert_eq!(run(&world, "j", "cat d/new d/in/deep; ls e"), "n\nn\nx\n", "{commit}");
        assert_eq!(on_job(&world, "sync").ok().stderr, "", "{commit}");
    }
}

#[test]
fn an_overlap_in_a_renamed_file_is_marked_under_its_new_name() {
    let world = project(SETUP);
    run(&world, "j", "sed -i 5s/.*/job/ log; git commit -qam job");
    world.sh("git mv log new; sed -i 5s/.*/person/ new; git commit -qam person").ok();
    let synced = on_job(&world, "sync --json").exits(1).json();
    assert_eq!(synced["marked"], serde_json::json!(["new"]));
    assert_eq!(
        run(&world, "j", "git status -s; grep -x -e job -e person new"),
        " M new\njob\nperson\n"
    );
    on_job(&world, "apply").exits(1);
}

#[test]
fn a_bump_names_what_the_submodules_commit_became() {
    for (bump, log) in [("git commit -qam bumped", "outer\nbumped"), ("true", "outer")] {
        let world = project(SETUP);
        let lib = "git init -q ../lib; cd ../lib; seq 30 > l; git add l; git commit -qm lib";
        world.sh(lib).ok();
        world.sh("git -c protocol.file.allow=always submodule -q add ../lib").ok();
        world.sh("git commit -qm added").ok();
        run(
            &world,
            "j",
            "sed -i 2s/$/job/ lib/l; git -C lib commit -qam inner; git commit -qam outer",
        );
        world.sh(&format!("sed -i 28s/$/mine/ lib/l; git -C lib commit -qam mine; {bump}")).ok();

        on_job(&world, "sync").ok();
        let history = "git status -s; git log --format=%s
            git -C lib log --format=%s $(git rev-parse HEAD:lib)";
        let expected = format!("{log}\nadded\nstart\ninner\nmine\nlib\n");
        assert_eq!(run(&world, "j", history), expected);
        on_job(&world, "apply --commits").ok();
        assert_eq!(world.sh(history).ok().stdout, expected);
    }
}

#[test]
fn a_parent_that_names_no_replayed_commit_keeps_its_history() {
    let world = project(SETUP);
    world.sh("git init -q ../lib; cd ../lib; seq 30 > l; git add l; git commit -qm lib").ok();
    world.sh("git -c protocol.file.allow=always submodule -q add ../lib").ok();
    world.sh("git commit -qm added").ok();
    let merge = "git checkout -qb side; echo s > s; git add s; git commit -qm side
        git checkout -q -; git merge -q --no-ff side -m merged";
    run(&world, "j", &format!("{merge}; sed -i 2s/$/job/ lib/l; git -C lib commit -qam inner"));
    let head = run(&world, "j", "git rev-parse HEAD");
    world.sh("sed -i 28s/$/mine/ lib/l; git -C lib commit -qam mine").ok();

    on_job(&world, "sync").ok();

    assert_eq!(run(&world, "j", "git -C lib log --format=%s"), "inner\nmine\nlib\n");
    assert_eq!(run(&world, "j", "git rev-parse HEAD"), head);
}

#[test]
fn what_cannot_be_merged_stays_a_conflict() {
    let world = project("printf '\\0a' > bin; echo b > b; echo c > c");
    run(&world, "j", "printf '\\0job' > bin; rm b; echo job >> c");
    world.sh("printf '\\0person' > bin; echo person >> b; rm c").ok();
    let synced = on_job(&world, "sync --json").exits(1).json();
    assert_eq!(synced["left"], serde_json::json!(["b", "bin", "c"]));
    assert_eq!(changes(&world, "j"), ["b! [1]", "bin! [1]", "c! [1]"]);
}

#[test]
fn a_job_moves_to_the_persons_branch_without_their_secrets() {
    let world = project(SETUP);
    run(&world, "j", "echo job >> b");
    world.sh("git checkout -qb next; echo K=decoy > .env; echo n > n; git add -A; git commit -qm next").ok();
    on_job(&world, "sync").ok();
    world.write("n", "saved\n");
    let seen = run(
        &world,
        "j",
        "git branch --show-current; git status --porcelain; cat n; ls .env || true",
    );
    assert_eq!(seen, "next\n M b\n M n\nsaved\n");
}

#[test]
fn a_sync_that_git_cannot_finish_changes_nothing() {
    let world = project(SETUP);
    let all = format!("{FILES}; {GIT}");
    run(&world, "j", "echo job >> b; git commit -qam job; touch .git/refs/heads/main.lock");
    world.sh("echo person >> log; git commit -qam person").ok();
    let before = run(&world, "j", &all);
    on_job(&world, "sync").exits(2).says("main.lock");
    assert_eq!(run(&world, "j", &all), before);

    world.sh("git rev-parse HEAD > .git/MERGE_HEAD").ok();
    on_job(&world, "sync").exits(2).says("under way in the project");
}

#[test]
fn a_commit_that_a_background_process_makes_during_a_sync_is_kept() {
    // The merge driver runs in the middle of the replay, and gives the process time to commit.
    let driver = "git config merge.slow.driver 'touch ~/go; sleep 1; git merge-file %A %O %B'
        mkdir -p .git/info; echo 'log merge=slow' > .git/info/attributes";
    let late =
        "until test -e ~/go; do sleep 0.02; done; git commit -qm late --allow-empty; touch ~/done";
    for level in LEVELS {
        let world = project(SETUP);
        let mut job = open(&world, level);
        call(&mut job, &format!("{driver}; sed -i 1s/.*/job/ log; git commit -qam job"));
        let args = serde_json::json!({ "command": late, "background": true });
        job.call(&serde_json::json!({ "tool": "run_shell", "args": args }));
        world.sh("sed -i 30s/.*/person/ log; git commit -qam person").ok();

        on_job(&world, "sync").ok();
        call(&mut job, "timeout 20 sh -c 'until test -e ~/done; do sleep 0.02; done'");
        assert_eq!(job.output("git log --format=%s"), "late\njob\nperson\nstart\n", "{level}");
    }
}

#[test]
fn a_sync_is_listed_as_it_was_typed() {
    let world = project("echo a > a");
    run(&world, "j", "echo j > a");
    on_job(&world, "sync").ok();
    assert!(world.pinion(&["jobs"]).ok().stdout.ends_with("  sync\n"));
    assert_eq!(world.pinion(&["jobs", "--json"]).ok().json()[0]["last_call"]["text"], "sync {}");
}
