//! SIGKILL and a full disk at every step of apply, undo and recovery.

use crate::bench::{ANYTHING, Bench, Snapshot, as_undone, full_snapshot, snapshot};
use crate::landing::{START, WORK};
use pinion_changes::{
    Error, Selection, Stage, Undo, Watcher, is_applied, recover, recover_watched,
};
use rustix::process::{Signal, getpid, kill_process};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

const ORDERS: &str = "PINION_TEST_VICTIM";

fn perform(bench: &Bench, command: &str, watcher: Watcher) -> Result<(), Error> {
    let all = Selection::default();
    match command {
        "apply" => bench.changes().apply(&all, &bench.state, watcher),
        "undo" => Undo::prepare(&bench.project, &bench.job_dir)?.run(&all, &bench.state, watcher),
        _ => recover_watched(&bench.state, &bench.project, watcher).map(drop),
    }
}

/// Runs `command` in a child that kills itself at a step: its number, or the name of its stage.
/// False if it ended before that.
fn killed(bench: &Bench, command: &str, step: impl std::fmt::Display) -> bool {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", "faults::recovery_survives_sigkill_at_every_step", "--nocapture"]);
    child.env(ORDERS, format!("{command} {step} {}", bench.base.display()));
    let status = child.stdout(Stdio::null()).status().unwrap();
    assert!(status.success() || status.signal() == Some(9), "{command} at {step}: {status}");
    !status.success()
}

fn be_killed(orders: &str) {
    let [command, step, base] = orders.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!() };
    let mut steps = 0..;
    let result = perform(&Bench::at(base.into(), ANYTHING), command, &mut |progress| {
        if steps.next() == step.parse().ok() || format!("{:?}", progress.stage) == step {
            kill_process(getpid(), Signal::KILL)?;
        }
        Ok(())
    });
    result.unwrap();
}

struct Trial {
    bench: Bench,
    old: Snapshot,
    new: Snapshot,
}

impl Trial {
    fn new() -> Self {
        let bench = Bench::new(ANYTHING, START);
        let new = snapshot(&bench.job(WORK).workspace().content_root());
        Self { old: as_undone(full_snapshot(&bench.project), &new), new, bench }
    }

    /// Recovers, checks that the project is wholly one or the other, and says whether it is new.
    #[track_caller]
    fn is_new(&self, when: &str) -> bool {
        let Bench { state, project, job_dir, .. } = &self.bench;
        recover(state, project).unwrap();
        assert!(recover(state, project).unwrap().is_none());
        if is_applied(job_dir) {
            assert_eq!(snapshot(project), self.new, "{when}");
        } else {
            assert_eq!(as_undone(full_snapshot(project), &self.new), self.old, "{when}");
        }
        is_applied(job_dir)
    }

    /// Lets `fault` strike at each step in turn, until `command` gets through untouched.
    fn every_step(&self, command: &str, fault: impl Fn(usize) -> bool) {
        let (mut finished, mut rolled_back) = (0, 0);
        for step in 0.. {
            match (command, is_applied(&self.bench.job_dir)) {
                ("apply", true) => self.bench.undo(&[], &[]).unwrap(),
                ("undo", false) => self.bench.apply(&[], &[]).unwrap(),
                _ => {}
            }
            let before = full_snapshot(&self.bench.project);
            let struck = fault(step);
            let done = self.is_new(&format!("{command} at step {step}")) == (command == "apply");
            match (struck, done) {
                (true, true) => finished += 1,
                (true, false) => {
                    assert_eq!(full_snapshot(&self.bench.project), before, "step {step}");
                    rolled_back += 1;
                }
                (false, done) => {
                    assert!(done);
                    break;
                }
            }
        }
        assert!(finished > 5 && rolled_back > 30, "{finished} finished, {rolled_back} rolled back");
    }
}

#[test]
fn apply_and_undo_survive_sigkill_at_every_step() {
    let trial = Trial::new();
    for command in ["apply", "undo"] {
        trial.every_step(command, |step| killed(&trial.bench, command, step));
    }
}

#[test]
fn apply_and_undo_survive_a_full_disk_at_every_step() {
    let trial = Trial::new();
    for command in ["apply", "undo"] {
        trial.every_step(command, |step| {
            // On odd steps the disk stays full, so that the rollback fails too.
            let mut steps = 0..;
            let result = perform(&trial.bench, command, &mut |_| match steps.next().unwrap() {
                now if now == step || now > step && step % 2 == 1 => {
                    Err(rustix::io::Errno::NOSPC.into())
                }
                _ => Ok(()),
            });
            if let Err(error) = result {
                assert!(error.to_string().contains("help: free some space"), "{error}");
            }
            steps.start > step
        });
    }
}

#[test]
fn recovery_survives_sigkill_at_every_step() {
    if let Ok(orders) = std::env::var(ORDERS) {
        return be_killed(&orders);
    }
    let trial = Trial::new();
    for step in 0.. {
        assert!(killed(&trial.bench, "apply", "Committing"));
        assert!(trial.bench.exists("new/a"), "the control: left alone, it is half done");
        let struck = killed(&trial.bench, "recover", step);
        assert!(!trial.is_new(&format!("recovery at step {step}")));
        if !struck {
            assert!(step > 30);
            break;
        }
    }
}

#[test]
fn work_done_between_a_crash_and_its_recovery_is_kept() {
    let bench = Bench::new(ANYTHING, "echo old >a");
    assert!(killed(bench.job("echo job >a; mkdir d; touch d/job"), "apply", "Committing"));
    bench.person("echo mine >a; touch d/mine");
    let recovery = recover(&bench.state, &bench.project).unwrap().unwrap();
    assert_eq!([bench.read("a"), bench.read(&recovery.kept[0].to_string())], ["mine\n", "old\n"]);
    assert!(bench.exists("d/mine") && !bench.exists("d/job"));
}

#[test]
fn two_applies_never_interleave() {
    let first = Bench::new(ANYTHING, "for i in $(seq 9); do echo 0 >$i; done");
    let mut second = Bench::at(first.base.clone(), ANYTHING);
    second.job_dir = first.state.join("second");
    std::fs::create_dir(&second.job_dir).unwrap();
    second.start();
    first.job("echo first | tee $(seq 9)");
    let late = second.job("echo second | tee $(seq 9)").changes();

    std::thread::scope(|scope| {
        let mut rival = None;
        let mut start_rival = |progress: pinion_changes::Progress| {
            if progress.stage == Stage::Moving {
                let apply = || late.apply(&Selection::default(), &second.state, &mut |_| Ok(()));
                let rival = rival.get_or_insert_with(|| scope.spawn(apply));
                std::thread::sleep(std::time::Duration::from_millis(10));
                assert!(!rival.is_finished());
            }
            Ok(())
        };
        perform(&first, "apply", &mut start_rival).unwrap();
        assert!(matches!(rival.unwrap().join().unwrap(), Err(Error::ProjectMoved(_))));
    });
    assert!(snapshot(&first.project).values().all(|file| file.contains("first")));
}
