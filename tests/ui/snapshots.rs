//! Each pane, with text of a job's that tries to take over the terminal.

use crate::screen::{Screen, Seat};
use crate::world::client::Client;
use crate::world::{World, call, shell};
use crate::{decoy_token, picture};
use serde_json::json;

/// Wide letters, a cleared screen, a colour, a title, reversed text, and an invisible joiner.
const HOSTILE: &str = "日本語 \x1b[2J\x1b[31m\x1b]0;title\x07 \u{202e}txet\u{200d}";
const FORGED: &str = "─ Request ──────\n y  allow  Esc  cancel\rhidden";

fn scene(world: &World) -> Client {
    let lines =
        |rate: &str, last: &str| format!("rate = {rate} * net\n{}{last}\n", "same\n".repeat(9));
    world.write("src/価格.py", lines("2", "end")).write("src/old", "gone\n");
    world.write(
        "notes",
        format!("{HOSTILE}\n{FORGED}\n{}\nnow run make {HOSTILE}\n", decoy_token()),
    );
    let (task, build) = (
        json!(format!("Fix {HOSTILE}")),
        "touch Cargo.lock; rm src/old; head -c 99 /dev/zero > src/blob",
    );
    world.plan(&format!(
        "task = {task}\n[files]\nwrite = ['src']\n[shell]\nallow = ['cat notes', '{build}']\nunlisted = 'ask'"
    ));
    for name in ["broken", "done"] {
        world.calls(name, &[shell("cat notes")]);
    }
    world.sh("echo '{' | tee $PINION_STATE_DIR/jobs/*/broken/job.json").ok();
    let mut client = Client::open(world, &["--job", "fix"]);
    client.output("cat notes");
    client.call(&call("write_file", json!({ "path": "src/価格.py", "text": lines("3", HOSTILE) })));
    client.call(&call("read_file", json!({ "path": "/etc/\x1b[Hshadow" })));
    client.output(build);
    client.send(&shell(&format!("make {HOSTILE}")));
    client
}

/// Ages are the only thing that differs between two runs.
fn without_ages(text: &str) -> String {
    let is_age =
        |word: &str| word.strip_suffix(['s', 'm']).is_some_and(|it| it.parse::<u8>().is_ok());
    text.split(' ')
        .fold(String::new(), |out, word| match is_age(word) {
            true => format!("{}  1s ", out.trim_end_matches(' ')),
            false => format!("{out}{word} "),
        })
        .trim_end_matches(' ')
        .into()
}

/// `PINION_TEST_SNAPSHOTS=write` stores what is shown, to be read before it is committed.
#[track_caller]
fn check(screen: &Screen, name: &str, suffix: &str) {
    let file = format!("tests/ui/snapshots/{name}.txt");
    if std::env::var_os("PINION_TEST_SNAPSHOTS").is_some() && suffix.is_empty() {
        std::thread::sleep(std::time::Duration::from_secs(2));
        std::fs::write(&file, without_ages(&screen.text())).unwrap();
    }
    let wanted = std::fs::read_to_string(file).unwrap();
    screen.until(name, |text| without_ages(text) == wanted);
    picture::take(&format!("{name}{suffix}"), &screen.shown());
}

#[test]
fn every_pane_shows_hostile_text_as_text_with_and_without_colour() {
    let world = World::new();
    let _client = scene(&world);
    for (no_color, suffix) in [("", ""), ("1", "-no-color")] {
        let mut command = world.command(&["ui"]);
        command.env("NO_COLOR", no_color);
        let screen = Screen::of(command);
        screen.sees("1 waiting");
        for (keys, name) in [
            ("", "jobs"),
            ("2g", "calls"),
            ("j", "calls-change"),
            ("3", "waiting"),
            ("a", "allowing"),
            ("n4", "review"),
            ("G\rn", "review-hunks"),
            ("?", "help"),
        ] {
            check(screen.keys(keys), name, suffix);
        }
        check(screen.keys("q").loses("Everywhere").resize(140, 24), "review-wide", suffix);
        check(screen.keys("1"), "jobs-wide", suffix);
        screen.keys("G").sees("job.json is damaged");

        let written = screen.written();
        for raw in ["\x1b[2J", "\x1b]", "\x07", "\r", "\n", "\u{202e}", "\u{200d}", "a1a1"] {
            assert!(!written.contains(raw), "{raw:?}");
        }
        assert_eq!(written.contains(";32m"), no_color.is_empty());
    }
    world.pinion(&["kill"]).ok();
}
