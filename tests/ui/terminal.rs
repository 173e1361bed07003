//! The terminal itself: none, an odd one, and giving it back.

use crate::OPEN;
use crate::screen::{Screen, Seat};
use crate::world::{World, shell};
use rustix::process::Signal;

#[test]
fn without_a_terminal_the_plain_commands_are_named() {
    let world = World::new();
    world.plan(OPEN).calls("j", &[shell("mkdir src; touch src/a")]);
    world.pinion(&["ui"]).exits(2).says("pinion jobs --all").says("pinion approve");
    world.pinion(&["apply", "-i"]).exits(2).says("--accept PATH");
    assert!(!world.exists("src"));
}

#[test]
fn the_terminal_is_given_back_after_a_key_or_a_signal() {
    let world = World::new();
    let open = || {
        let screen = Screen::open(&world, &["ui"]);
        assert!(!screen.sees("There are no jobs").is_as_found());
        screen
    };
    for keys in ["q", "\x03"] {
        let mut screen = open();
        screen.keys(keys);
        screen.exits(0);
    }
    for signal in [Signal::TERM, Signal::HUP, Signal::INT, Signal::QUIT] {
        let mut screen = open();
        screen.signal(signal);
        screen.exits(0);
    }
}

#[test]
fn every_pane_and_key_bears_any_size() {
    let world = World::new();
    world.write("src/a", "a\n").plan(OPEN).calls("j", &[shell("seq 300 | tee src/a")]);
    let mut screen = Screen::open(&world, &["ui"]);
    screen.sees("Job j");
    for (columns, rows) in [(1, 1), (59, 40), (60, 16), (131, 17), (400, 120)] {
        screen.resize(columns, rows).keys("jkGg\r\r\x06\x02Gh3jja4\rGgh?q1");
        screen.resize(80, 24).keys("?").sees("Everywhere").keys("q").sees("Job j");
    }
    screen.keys("q");
    screen.exits(0);
}

#[test]
fn jobs_come_and_go_and_are_found_by_search() {
    let world = World::new();
    world.plan(OPEN);
    let screen = Screen::open(&world, &["ui"]);
    screen.sees("There are no jobs");
    world.calls("alpha", &[shell("seq 100 199"), shell("true")]);
    world.calls("beta", &[shell("true")]);
    screen.sees("1 of 2").keys("/alp\r").sees("Job alpha").loses("beta");
    screen.keys("2/seq\r").sees("1 of 1 with seq").keys("\r/177\r").sees("│ 177");
    world.pinion(&["discard", "--job", "alpha"]).ok();
    screen.keys("ry").sees("was discarded").keys("q1").sees("No job matches");
}
