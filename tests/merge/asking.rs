//! What happens only on a terminal: questions, and the pager.

use crate::{LEVELS, list, open, project, work};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};
use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;

/// Runs `command` on a terminal of 24 rows, and types each answer once its question is shown.
/// Gives all that was shown.
fn converse(mut command: Command, answers: &[(&str, &str)]) -> String {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut screen = File::from(openpt(flags).unwrap());
    unlockpt(&screen).unwrap();
    tcsetwinsize(&screen, Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
    let side = || ioctl_tiocgptpeer(&screen, flags).unwrap();
    command.env("TERM", "xterm").env("NO_COLOR", "1").stdin(side()).stdout(side()).stderr(side());
    let mut child = command.spawn().unwrap();
    drop(command);
    let (mut shown, mut byte, mut answers) = (Vec::new(), [0], answers.iter());
    while screen.read_exact(&mut byte).is_ok() {
        shown.extend(byte);
        if shown.ends_with(b"[q]uit? ") {
            let text = String::from_utf8_lossy(&shown);
            let fits =
                |(question, _): &&(&str, &str)| text.lines().last().unwrap().contains(question);
            let answer = answers.next().filter(fits).map_or("q", |(_, answer)| answer);
            writeln!(screen, "{answer}").unwrap();
        }
    }
    let shown = String::from_utf8_lossy(&shown).into_owned();
    assert!(child.wait().unwrap().success() && answers.next().is_none(), "{shown}");
    shown
}

#[test]
fn a_running_job_is_offered_to_be_kept_and_a_conflict_to_be_merged() {
    let world = project("", "");
    let mut job = open(&world, LEVELS[0]);
    job.output("sed -i 3s/.*/job/ list");
    world.sh("sed -i 20s/.*/you/ list").ok();
    converse(world.command(&["apply"]), &[("[k]eep", "k"), ("[m]erge", "m")]);
    let both = list(&[(3, "job"), (20, "you")]);
    assert_eq!((world.read("list"), job.output("cat list")), (both.clone(), both));
}

#[test]
fn old_jobs_with_work_are_discarded_only_on_a_yes() {
    let world = project("", "");
    work(&world, "touch new");
    world.calls("idle", &[crate::world::shell("true")]);
    let discard = || world.command(&["discard", "--older-than", "0"]);
    let jobs = || world.pinion(&["jobs", "--json"]).stdout.matches("\"job\"").count();
    converse(discard(), &[("Job j has changes", "k")]);
    assert_eq!(jobs(), 1);
    converse(discard(), &[("Job j has changes", "d")]);
    assert_eq!(jobs(), 0);
}

#[test]
fn a_long_diff_goes_to_a_pager_that_is_not_the_projects() {
    let world = project("", "");
    for (folder, mark) in [("bin", "shadowed"), ("../bin", "paged in $PWD")] {
        world.write(format!("{folder}/less"), format!("#!/bin/sh\nsed \"s,^,{mark}: ,\""));
        world.sh(&format!("chmod +x {folder}/less")).ok();
    }
    work(&world, "seq 100 >long; touch short");
    let shown = |args: &[&str], pager: &str| {
        let mut diff = world.command(args);
        let home = world.home.display();
        diff.env("PATH", format!("bin:{home}/project/bin:{home}/bin:/usr/bin:/bin"));
        diff.env("PAGER", pager);
        converse(diff, &[])
    };
    assert!(shown(&["diff"], "less").contains("paged in /:   +100"));
    assert!(!shown(&["diff", "short"], "less").contains("paged"));
    let inside = shown(&["diff"], world.project.join("bin/less").to_str().unwrap());
    assert!(inside.contains("\n  +100") && !inside.contains("shadowed"), "{inside}");
}
