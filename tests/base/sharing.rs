//! Bases in the state folder: shared, bounded, and never trusted when they may be damaged.

use super::*;

const FILES: &str = "mkdir src; for n in {1..20}; do echo $n > src/$n; done";

fn run(world: &World, job: &str, line: &str) -> String {
    world.pinion(&["run", "--job", job, "--", line]).ok().stdout
}

#[test]
fn ten_jobs_that_start_at_once_share_one_base() {
    let world = project(FILES);
    let start = format!("{:?} run --job j$n -- \"cat src/$n > out\"", world::binary());
    world.sh(&format!("for n in {{1..10}}; do {start} & done; wait")).ok();
    assert_eq!(run(&world, "j7", "cat out"), "7\n");
    assert_eq!([layers(&world, "files").len(), layers(&world, "git").len()], [1, 1]);
    assert_eq!(world.sh("find src -type f -links +1").stdout, "");
}

#[test]
fn a_later_job_adds_what_changed_and_the_chain_stays_short() {
    let world = repository("files", "follow = false", FILES).unwrap();
    run(&world, "first", "touch own");
    let tree = "find src -type f -printf '%p %T@ %s\\n' | sort";
    for round in 1..9 {
        world
            .sh(&format!("rm src/1{round}; mkdir -p src/new; echo x | tee src/new/{round} src/1"))
            .ok();
        assert_eq!(world.pinion(&["run", "--", tree]).ok().stdout, world.sh(tree).stdout);
        assert!(layers(&world, "files").len() <= 6);
        if round == 1 {
            assert_eq!(
                world.sh("find $PINION_STATE_DIR/bases -path '*/src/9'").stdout.lines().count(),
                1
            );
        }
    }
    assert_eq!(run(&world, "first", "cat src/1 src/11"), "1\n11\n");
}

#[test]
fn a_base_holds_no_hidden_file_and_no_data() {
    let data = "mkdir data out; truncate -s 9M big; truncate -s 4M data/{1..40}; echo decoy > .env";
    let world = World::new();
    world
        .plan(PLAN)
        .git_init()
        .sh(&format!("{data}; echo out | tee .gitignore out/x private"))
        .ok();
    let copies = |name: &str| {
        world.sh(&format!("find $PINION_STATE_DIR/bases -type f -path '*/{name}'")).stdout
    };
    assert_eq!(
        run(&world, "j", "cat big data/* | wc -c; cat out/x"),
        format!("{}\nout\n", 169 << 20)
    );
    assert_eq!(["big", "data/*", "out/x", ".env"].map(copies), [""; 4]);
    let shown = copies("private");
    assert_ne!(shown, "");

    world.plan(&format!("{PLAN}hide = ['private']"));
    run(&world, "other", "[ ! -e private ]");
    assert_eq!(copies("private"), shown);
}

#[test]
fn a_change_to_a_live_file_on_both_sides_is_a_conflict() {
    let world = World::new();
    world.plan(PLAN).sh("truncate -s 9M big other").ok();
    run(&world, "j", "echo job | tee -a big other");
    world.sh("echo person >> big").ok();
    assert_eq!(changes(&world), ["big!", "other"]);
}

#[test]
fn a_base_goes_with_its_last_job_unless_it_is_the_latest() {
    let world = project(FILES);
    run(&world, "old", "touch own");
    let old = layers(&world, "files").pop().unwrap();
    world.sh("sed -i s/^/x/ src/*").ok();
    run(&world, "new", "touch own");
    assert!(old.exists());
    world.pinion(&["discard", "--job", "old"]).ok();
    assert!(!old.exists());
    world.sh("touch -d '8 days ago' $PINION_STATE_DIR/bases/*").ok();
    world.pinion(&["discard", "--job", "new"]).ok();
    assert_eq!(world.sh("ls $PINION_STATE_DIR/bases").stdout, "");
}

#[test]
fn a_base_that_was_cut_short_or_never_synced_is_made_again() {
    let world = project(FILES);
    run(&world, "j", "echo job >> src/1; echo job >> src/2");
    // What a power cut leaves: another boot, no mark of a sync, and zeros.
    let cut = "cd $PINION_STATE_DIR/bases/*/; rm */boot-* */synced; \
               for file in */tree/src/*; do head -c $(stat -c %s $file) /dev/zero > ../zeros; mv ../zeros $file; done";
    world.sh(&format!("echo person >> src/2; {cut}; mkdir -p files-half/tree")).ok();
    assert_eq!(changes(&world), ["src/1", "src/2!"]);
    assert_eq!(run(&world, "new", "cat src/3"), "3\n");
    assert_eq!(
        run(&world, "j", "cat src/1 src/3; git status -s"),
        "1\njob\n3\n M src/1\n M src/2\n"
    );
    assert_eq!(changes(&world), ["src/1", "src/2!"]);
    assert!(!layers(&world, "files").iter().any(|layer| layer.ends_with("files-half")));
}

#[test]
fn a_stored_file_that_is_missing_cut_or_zeroed_is_refused() {
    for file in ["baseline", "notes"] {
        for damage in
            ["rm", "truncate -s -9", "dd if=/dev/zero bs=1 seek=40 count=30 conv=notrunc of="]
        {
            let world = project("echo 1 | tee a b");
            run(&world, "j", "echo job >> a");
            world.sh("echo person | tee -a a b").ok();
            run(&world, "j", "true");
            let space = if damage.ends_with('=') { "" } else { " " };
            world.sh(&format!("cd $PINION_STATE_DIR/jobs/*/j; {damage}{space}{file}")).ok();
            let refused = world.pinion(&["apply", "--job", "j"]).says("damaged");
            assert_ne!(refused.code, 0);
            assert_eq!(world.read("a"), "1\nperson\n");
        }
    }
}

#[test]
fn a_followed_file_that_a_power_cut_zeroed_is_followed_again() {
    let world = project("echo 1 > a");
    run(&world, "j", "touch own");
    world.write("a", "person\n");
    run(&world, "j", "true");
    world.sh("cd $PINION_STATE_DIR/jobs/*/j; head -c 7 /dev/zero > followed/0; ln -s another-boot unsynced").ok();
    assert_eq!(run(&world, "j", "cat a; sed -i s/person/job/ a"), "person\n");
    world.pinion(&["diff", "--job", "j"]).says("-person\n  +job");
}

#[test]
fn a_revealed_value_stays_masked_after_the_person_has_replaced_it() {
    let world = repository(
        "files",
        "follow = false\nreveal = ['.env']",
        "echo KEY=first-decoy-value > .env",
    )
    .unwrap();
    run(&world, "j", "touch own");
    world.write(".env", "KEY=second-decoy-value\n");
    let shown = run(&world, "j", "grep -c first .env; cat .env");
    assert!(shown.starts_with("1\nKEY=") && !shown.contains("decoy"), "{shown}");
}
