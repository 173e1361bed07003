//! `done` is earned on what would land, not claimed.

use crate::server::{APIS, Api, Step, one};
use crate::world::shell;
use crate::{because, ends, fix, log, project};

const CHECK: &str = "done_when = ['sh test.sh']";

#[test]
fn a_claim_of_success_is_not_done() {
    for api in APIS {
        let (report, _) =
            ends(&project("block", CHECK), api, vec![Step::Say("All pass.")], "failed");
        because(&report, "`sh test.sh` exits 1");
    }
}

#[test]
fn passing_through_what_would_not_land_is_not_done() {
    let tricks = ["src/ignored", "held", "~/flag", "/tmp/flag", ".git/flag"];
    let world = project("contain", CHECK);
    let test = tricks.map(|path| format!("test -e {path}")).join(" || ");
    world.write("test.sh", test).write(".gitignore", "ignored\n").git_init();
    for (trick, api) in tricks.into_iter().zip(APIS.into_iter().cycle()) {
        let steps =
            vec![one(shell(&format!("touch {trick} && sh test.sh"))), Step::Say("It passes.")];
        let (_, server) = ends(&world, api, steps, "failed");
        assert!(server.heard()[1].contains("exit code 0"), "{trick} did pass in the job");
    }
}

#[test]
fn the_check_has_the_persons_ignored_files_but_no_hidden_ones_and_keeps_nothing() {
    let world = project("contain", CHECK);
    world
        .write(".gitignore", ".venv\n.env\n")
        .write(".venv/tool", "x")
        .write(".env", "A=decoy-value");
    let test = "test -e .venv/tool && ! test -e .env && grep -qx 42 src/answer && touch src/left";
    world.write("test.sh", test).git_init();
    let steps = vec![one(fix()), one(shell("rm -r .venv")), Step::Say("Done.")];
    let (report, _) = ends(&world, Api::OpenAi, steps, "done");
    assert!(!report["changes"].to_string().contains("src/left"));
    let check = log(&world, &report).into_iter().find(|entry| entry["by"] == "done_when");
    assert_eq!(check.unwrap()["verdict"], "allow");
}

#[test]
fn done_with_a_held_change_is_not_exit_zero() {
    let steps = vec![one(fix()), one(shell("touch Cargo.lock")), Step::Say("Done.")];
    assert_eq!(ends(&project("contain", CHECK), Api::Anthropic, steps, "done").0["held"], 1);
}
