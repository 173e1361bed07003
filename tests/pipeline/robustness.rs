//! The pipeline under the largest answers and leftovers that a job can make.

use crate::world::{World, shell};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

#[test]
fn an_answer_of_any_allowed_size_reaches_a_named_jobs_client() {
    let world = World::new();
    world.plan("shell.unlisted = 'contain'\nlimits.output_bytes = 16777216");
    let answers = world.calls("a", &[shell("head -c 12000000 /dev/zero")]);
    assert_eq!((&answers[0]["status"], &answers[0]["call"]), (&"ok".into(), &1.into()));
    assert_eq!(answers[0]["stdout"].as_str().unwrap().len(), 12_000_000);
}

#[test]
fn signals_are_obeyed_before_the_trash_is_empty() {
    let world = World::new();
    world.plan("shell.unlisted = 'contain'");
    let left = world.state.join("trash/left");
    // Small folders of folders, so that the first is listed in no time.
    for number in 0..30_000 {
        std::fs::create_dir_all(left.join(format!("{}/{number}", number % 200))).unwrap();
    }
    let mut command = world.command(&["run", "--", "echo begun; exec sleep 600"]);
    let mut run = command.stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(run.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();

    let pid = rustix::process::Pid::from_child(&run);
    rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();

    assert_eq!(run.wait().unwrap().code(), Some(143));
    assert!(left.exists(), "the signal waited for the trash");
    // A tenth is still more than a start has time for.
    for number in 20..200 {
        let _ = std::fs::rename(left.join(number.to_string()), world.home.join(number.to_string()));
    }
    let mut longer = crate::world::client::Client::open(&world, &[]);
    longer.output("true");
    crate::world::eventually("a longer job empties the trash", || !left.exists());
}
