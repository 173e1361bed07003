//! Choosing files and hunks, and what then lands.

use crate::screen::{Screen, Seat};
use crate::world::client::Client;
use crate::world::{World, shell};
use crate::{OPEN, decoy_token};

const THREE_HUNKS: &str = "sed -i '3s/.*/first/; 15s/.*/second/; 28s/.*/third/' src/list";

/// Thirty numbered lines, with these replaced.
fn list(replaced: &[(usize, &str)]) -> String {
    let word = |line: usize| replaced.iter().find(|it| it.0 == line).map(|it| it.1.to_owned());
    (1..=30).map(|line| word(line).unwrap_or(line.to_string()) + "\n").collect()
}

fn project(more_plan: &str) -> World {
    let world = World::new();
    world.write("src/list", list(&[])).plan(&format!("{OPEN}{more_plan}")).git_init();
    world
}

fn review(world: &World, flags: &[&str]) -> Screen {
    let screen = Screen::open(world, &[&["apply", "-i", "--job", "j"], flags].concat());
    screen.sees("Changes of j");
    screen
}

#[test]
fn the_chosen_hunks_land_as_they_were_shown_although_the_job_went_on() {
    let world = project("");
    let mut client = Client::open(&world, &["--job", "j"]);
    client.output(&format!("echo shown > src/new; {THREE_HUNKS}"));
    let mut screen = review(&world, &[]);
    client.output(
        "sed -i 's/first/unseen/; s/third/unseen/' src/list; echo unseen | tee src/new src/late",
    );
    screen
        .sees("it went on")
        .keys("\ryny")
        .sees("+│shown")
        .keys("A")
        .sees("1 of them in part")
        .keys("y");
    screen.exits(0).sees("Applied job j: 2 changes");
    assert_eq!(world.read("src/list"), list(&[(3, "first"), (28, "third")]));
    assert!(world.read("src/new") == "shown\n" && !world.exists("src/late"));
    world.pinion(&["log"]).ok().says("in_part=[\"src/list\"]");
    world.pinion(&["undo"]).ok();
    assert_eq!(world.sh("git status --porcelain").ok().stdout, "");
}

#[test]
fn with_keep_the_skipped_hunks_stay_in_the_job_and_land_later() {
    let world = project("");
    let mut client = Client::open(&world, &["--job", "j"]);
    client.output(THREE_HUNKS);
    let mut screen = review(&world, &["--keep"]);
    screen.keys("\rnynAy");
    screen.exits(0);
    let (some, all) =
        (list(&[(15, "second")]), list(&[(3, "first"), (15, "second"), (28, "third")]));
    assert_eq!(
        (world.read("src/list"), client.output("cat src/list")),
        (some.clone(), all.clone())
    );
    let rest = world.pinion(&["diff"]).ok().says("+first").says("+third").says("0 held");
    assert!(!rest.stdout.contains("second"));
    world.pinion(&["apply", "--keep"]).ok();
    assert_eq!(world.read("src/list"), all);
    for before in [some, list(&[])] {
        world.pinion(&["undo"]).ok();
        assert_eq!((world.read("src/list"), client.output("cat src/list")), (before, all.clone()));
    }
}

#[test]
fn hunks_of_a_conflict_are_merged_and_one_that_overlaps_is_not_taken() {
    let world = project("");
    world.calls("j", &[shell(THREE_HUNKS)]);
    world.write("src/list", list(&[(9, "mine"), (15, "mine too")]));
    let mut screen = review(&world, &[]);
    screen.keys("m").sees("The edits overlap").keys("y").sees("Replace your own edit?").keys("yn");
    screen.keys("A").sees("marked [?] first").keys("\ryy").sees("This hunk overlaps").keys("nyAy");
    screen.exits(0);
    assert_eq!(
        world.read("src/list"),
        list(&[(3, "first"), (9, "mine"), (15, "mine too"), (28, "third")])
    );
}

#[test]
fn an_edit_of_the_persons_during_the_review_is_never_lost_and_stops_nothing() {
    let world = project("");
    let mut client = Client::open(&world, &["--job", "j"]);
    client.output(&format!("touch outside; {THREE_HUNKS}"));
    let mut screen = review(&world, &[]);
    world.write("src/list", list(&[(9, "mine")]));
    screen.keys("yAy").sees("src/list changed in the project");
    assert!(world.read("src/list") == list(&[(9, "mine")]) && !world.exists("outside"));
    client.output("true");
    screen.keys("qr").sees("[x] unexpected").sees("[?] expected").keys("jmAy");
    screen.exits(0);
    assert_eq!(
        world.read("src/list"),
        list(&[(3, "first"), (9, "mine"), (15, "second"), (28, "third")])
    );
    assert!(world.exists("outside"));
}

#[test]
fn a_file_that_changed_since_the_reading_says_so_and_a_binary_one_does_not() {
    let world = project("");
    world.calls("j", &[shell(&format!("head -c 9 /dev/zero > src/binary; {THREE_HUNKS}"))]);
    let screen = review(&world, &[]);
    world.write("src/list", list(&[(9, "mine")]));
    screen.keys("y").sees("changed since the list was read. r reads it again");
    screen.keys("k").sees("Not shown as text: 0 -> 9 bytes");
    screen.keys("r").sees("+│first");
}

#[test]
fn an_edit_during_the_review_is_not_lost_to_commits_either() {
    let world = project("");
    world.calls("j", &[shell(&format!("{THREE_HUNKS}; git commit -qam all"))]);
    let screen = review(&world, &["--commits"]);
    world.write("src/list", list(&[(3, "mine")]));
    screen.keys("yAy").sees("src/list changed in the project");
    assert_eq!(world.read("src/list"), list(&[(3, "mine")]));
}

#[test]
fn hunks_make_no_branch_once_an_undo_has_changed_their_base() {
    let world = project("");
    world.calls("j", &[shell(&format!("{THREE_HUNKS}; sed -i '3a more' src/list"))]);
    let mut screen = review(&world, &["--keep"]);
    screen.keys("\rynnAy");
    screen.exits(0);
    let screen = review(&world, &["--branch", "side"]);
    screen.keys("\ryn").sees("[~]");
    world.pinion(&["undo"]).ok();
    screen.keys("Ay").sees("src/list changed in the project");
    assert_eq!(world.sh("git branch --list side").ok().stdout, "");
}

#[test]
fn a_merge_that_no_longer_works_needs_a_new_answer() {
    let world = project("");
    world.calls("j", &[shell(THREE_HUNKS)]);
    world.sh("mv src/list src/moved").ok();
    world.write("src/moved", list(&[(9, "mine")]));
    let screen = review(&world, &[]);
    screen.keys("m").sees("It will be merged");
    world.write("src/moved", list(&[(3, "mine")]));
    screen.keys("r").sees("Read again").keys("A").sees("marked [?] first");
}

#[test]
fn verifiers_see_the_chosen_hunks_and_a_refusal_leaves_the_choice_open() {
    let check = "cd $PINION_TREE && grep -q first src/list && ! grep -q second src/list";
    let world =
        project(&format!("[[verify]]\nname = 'v'\nwhen = 'apply'\nrun = ['sh', '-c', '{check}']"));
    world.calls("j", &[shell(THREE_HUNKS)]);
    let mut screen = review(&world, &[]);
    screen.keys("\rnnyAy").sees("checked and refused");
    assert_eq!(world.read("src/list"), list(&[]));
    screen.keys("q\rgyAy");
    screen.exits(0);
    assert_eq!(world.read("src/list"), list(&[(3, "first"), (28, "third")]));
}

#[test]
fn hunks_go_to_a_branch_unless_a_commit_has_the_file_or_the_job_went_on() {
    let world = project("");
    world.calls("j", &[shell(THREE_HUNKS)]);
    let mut screen = review(&world, &[]);
    world.calls("j", &[shell("touch src/unseen")]);
    screen.keys("\rnynAbside\r").sees("not the expected ones");
    screen.keys("qr").sees("src/unseen").keys("Abside\r");
    screen.exits(0);
    assert_eq!(world.sh("git show side:src/list").ok().stdout, list(&[(15, "second")]));
    assert_eq!(world.read("src/list"), list(&[]));

    world.pinion(&["undo"]).ok();
    world.calls("j", &[shell("git commit -qam all")]);
    let screen = review(&world, &[]);
    screen
        .keys("\rnA")
        .sees("is in a commit")
        .sees("keep open  Esc")
        .keys("qaA")
        .sees("c  as commits");
    drop(screen);
    let mut screen = review(&world, &["--commits"]);
    screen.keys("\rnA").sees("is in a commit").sees("Esc  close").keys("qaAy");
    screen.exits(0);
    assert_eq!(world.sh("git log -1 --format=%s").ok().stdout, "all\n");
}

#[test]
fn the_question_names_the_branch_that_gets_the_commits() {
    let world = project("");
    world.calls("j", &[shell(&format!("{THREE_HUNKS}; git commit -qam all"))]);
    review(&world, &["--branch", "side"]).keys("A").sees("Onto     side, which is new");
    review(&world, &[]).keys("A").sees("Onto     main, if you land them as commits");
    let mut screen = review(&world, &["--commits"]);
    world.sh("git switch -qc other").ok();
    screen.keys("A").sees("Onto     other").keys("y");
    screen.exits(0);
    let last = |branch| world.sh(&format!("git log -1 --format=%s {branch}")).ok().stdout;
    assert_eq!([last("other"), last("main")], ["all\n", "start\n"]);
}

#[test]
fn what_is_held_only_in_a_commit_is_listed_and_takes_an_answer() {
    let world = project("");
    let add =
        "echo 1 | tee src/Cargo.lock src/yarn.lock >>src/list; git add -A; git commit -qm one";
    world.calls("j", &[shell(add), shell("git rm -q src/*.lock; git commit -qm two")]);
    let mut screen = review(&world, &[]);
    screen.sees("held in a commit: a lockfile").keys("A").sees("marked [?] first: 2 files");
    screen.keys("y").sees("[x] sensitive");
    world.calls("j", &[shell("git commit -q --amend -m other")]);
    screen.keys("r").loses("[x] sensitive").keys("ynA").sees("Lands    1 file").keys("c");
    screen.exits(0);
    let versions = |name| world.sh(&format!("git log --format=%s -- src/{name}.lock")).ok().stdout;
    assert_eq!([versions("Cargo"), versions("yarn")], ["other\none\n", ""]);
}

#[test]
fn binary_huge_and_secret_files_are_summarised_and_quitting_lands_nothing() {
    let world = project("");
    let token = decoy_token();
    let (start, end) = token.split_at(9);
    let secret = format!("echo {start}''{end} > src/a-key");
    world
        .calls("j", &[shell(&format!("{secret}; head -c 9 /dev/zero > src/b; seq 30000 > src/c"))]);
    let mut screen = review(&world, &[]);
    screen
        .sees("holds a secret")
        .keys("n")
        .sees("0 -> 9 bytes")
        .keys("y")
        .sees("30000 lines added");
    screen.keys("q").sees("were not applied").keys("y");
    assert!(!screen.exits(1).sees("Nothing was applied").written().contains(end));
    assert_eq!(world.sh("git status --porcelain").ok().stdout, "");
}

#[test]
fn what_was_skipped_and_has_changed_since_lands_only_after_a_new_answer() {
    let world = project("");
    world.calls("j", &[shell(&format!("echo 1 | tee src/a src/b; {THREE_HUNKS}"))]);
    let mut screen = review(&world, &[]);
    screen.keys("ny\rn").sees("[~]");
    world.calls("j", &[shell("echo 31 | tee -a src/a src/b src/list")]);
    screen.keys("r").sees("changed since your skip").keys("A").sees("marked [?] first: 2 files");
    screen.keys("r").sees("Read again").keys("A").sees("marked [?] first: 2 files");
    screen.keys("njaAy");
    screen.exits(0);
    assert!(!world.exists("src/a") && world.read("src/b") == "1\n31\n");
    assert_eq!(
        world.read("src/list"),
        list(&[(3, "first"), (15, "second"), (28, "third")]) + "31\n"
    );
}

#[test]
fn a_review_that_the_terminal_is_too_small_to_show_takes_no_answer() {
    let world = project("");
    world.calls("j", &[shell("rm src/list")]);
    let mut screen = review(&world, &[]);
    // With an answer, it would ask before it quits.
    screen.resize(50, 24).sees("needs 60 by 16").keys("yq");
    screen.exits(1);
    assert!(world.exists("src/list"));

    let mut screen = review(&world, &[]);
    screen.resize(50, 24).sees("needs 60 by 16");
    screen.resize(80, 24).sees("[?] deletion").keys("yAy");
    screen.exits(0);
    assert!(!world.exists("src/list"));
}

#[test]
fn a_job_that_was_discarded_during_its_review_lands_nothing_and_offers_no_new_reading() {
    let world = project("");
    world.calls("j", &[shell(THREE_HUNKS)]);
    let screen = review(&world, &[]);
    world.pinion(&["discard", "--job", "j"]).ok();
    screen.keys("Ay").sees("job j was discarded").sees("Esc  close");
    assert!(!screen.text().contains("r reads"));
    assert_eq!(world.read("src/list"), list(&[]));
}

#[test]
fn what_was_skipped_stays_skipped_after_an_apply_that_keeps_the_job_open() {
    let world = project("");
    world.calls("j", &[shell(&format!("echo 1 | tee src/a src/b src/c; {THREE_HUNKS}"))]);
    let mut screen = Screen::open(&world, &["ui"]);
    screen.sees("Job j").keys("4").sees("Changes of j").keys("nny\rn").sees("[~]");
    world.calls("j", &[shell("echo 2 >> src/b")]);
    screen.keys("Ao").sees("It stays open").keys("A").sees("marked [?] first: 1 file");
    screen.keys("yAo").sees("Applied job j: 1 change.").keys("q");
    screen.exits(0);
    assert!(!world.exists("src/a") && world.read("src/b") == "1\n2\n");
    assert_eq!(world.read("src/list"), list(&[(15, "second"), (28, "third")]));
}

#[test]
fn a_terminal_that_is_too_small_still_asks_before_it_quits() {
    let world = project("");
    world.calls("j", &[shell(&format!("touch src/a; {THREE_HUNKS}"))]);
    let mut screen = review(&world, &[]);
    screen.keys("n").sees("[ ]").resize(50, 24).sees("needs 60 by 16");
    // The question before an apply is out of sight, so it takes no yes.
    screen.keys("Aynq").sees("Quit, and forget").keys("n").loses("Quit, and forget");
    screen.keys("\x03").sees("Quit, and forget").keys("y");
    screen.exits(1);
    assert_eq!(world.read("src/list"), list(&[]));
}

#[test]
fn an_edit_during_the_review_is_refused_with_one_cure() {
    let world = project("");
    world.calls("j", &[shell(THREE_HUNKS)]);
    let screen = review(&world, &[]);
    screen.sees("+│first");
    world.write("src/list", list(&[(9, "mine")]));
    screen.keys("Ao").sees("src/list changed in the project").sees("Help     r reads the job");
    assert_eq!(world.read("src/list"), list(&[(9, "mine")]));
}
