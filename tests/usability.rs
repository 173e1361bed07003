//! Colour, closed pipes, completions and the release archive, over the real command tree.
//!
//! That each example parses is tested beside the parser, in `src/commands/documented`.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod terminal;
mod world;
use terminal::on_terminal;
use world::{Ran, World};

/// Every command that `--help` lists, at any depth, the root first.
fn tree(world: &World) -> Vec<String> {
    let (mut all, mut next) = (vec![String::new()], 0);
    while let Some(name) = all.get(next).cloned() {
        let help = world.pinion(&words(&format!("{name} -h"))).ok().stdout;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let rows = listed.take_while(|line| !line.is_empty()).filter(|row| !row.starts_with("   "));
        let below = rows.filter_map(|row| row.split_whitespace().next());
        all.extend(below.filter(|word| *word != "help").map(|word| format!("{name} {word}")));
        next += 1;
    }
    assert!(all.len() > 15, "{all:?}");
    all
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

/// A project with a job that has something to show.
fn busy_world() -> World {
    let world = World::new();
    world.write("a.txt", "old\n").write("calls.jsonl", format!("{}\n", world::shell("true")));
    world.write("agent.py", "import requests\nrequests.get('https://example.com')\n");
    world.plan("shell.allow = ['true', 'yes', 'sudo make']");
    world.pinion(&["try", "--job", "fix", "--", "echo new > a.txt"]).ok();
    world
}

/// Commands that do real work and leave the job as it is.
const REPORTS: [&str; 14] = [
    "check",
    "check -- true",
    "check --calls calls.jsonl",
    "calls --job fix calls.jsonl",
    "completions bash",
    "completions man",
    "diff --job fix",
    "diff --job fix --patch",
    "diff --job fix --json",
    "jobs",
    "log --job fix",
    "pin",
    "review",
    "schema",
];

#[test]
fn every_help_has_an_example() {
    let world = World::new();
    for name in tree(&world) {
        let help = world.pinion(&words(&format!("{name} --help"))).ok().stdout;
        let (_, examples) = help.split_once("\nExample").unwrap_or_default();
        assert!(examples.contains(&format!("pinion{name}")), "{help}");
    }
}

#[test]
fn no_color_is_followed_on_a_terminal() {
    let world = busy_world();
    let coloured = |line: &str, no_color: &str| {
        let mut command = world.command(&words(line));
        command.env("NO_COLOR", no_color);
        let shown = on_terminal(command, "").stdout;
        let mut codes = shown.split("\x1b[").skip(1);
        codes.any(|code| {
            code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('m')
        })
    };
    let usage = |name: &String| ["--help", "--no-such-flag"].map(|flag| format!("{name} {flag}"));
    let styled = ["check", "diff --job fix", "diff --job none", "pin"].map(String::from);
    for line in tree(&world).iter().flat_map(usage).chain(styled) {
        // An empty value counts as unset.
        assert!(coloured(&line, "") && !coloured(&line, "1"), "{line}");
    }
    for line in REPORTS {
        assert!(!coloured(line, "1"), "{line}");
        assert!(!world.pinion(&words(line)).stdout.contains('\x1b'), "{line}, into a pipe");
    }
}

#[test]
fn a_closed_pipe_is_quiet() {
    let world = busy_world();
    let closed = || std::io::pipe().unwrap().1;
    let helps = tree(&world).into_iter().map(|name| format!("{name} --help"));
    for line in helps.chain(REPORTS.map(String::from)) {
        let open = world.pinion(&words(&line));
        assert!(!open.stdout.is_empty(), "{line}: {open:?}");
        let ran = Ran::of(world.command(&words(&line)).stdout(closed()));
        assert!(ran.stderr.is_empty() || ran.stderr == open.stderr, "{line}: {ran:?}");
        let both = Ran::of(world.command(&words(&line)).stdout(closed()).stderr(closed()));
        assert!([ran.code, both.code].iter().all(|code| (0..=2).contains(code)), "{line}");
    }
    let endless = Ran::of(world.command(&["run", "--", "yes"]).stdout(closed()));
    assert!(!endless.stderr.contains("panicked") && endless.code != 124, "{endless:?}");
}

#[test]
fn completions_and_the_manual_cover_every_command() {
    let world = World::new();
    let print = |shell| world.pinion(&["completions", shell]).ok().stdout;
    let [bash, zsh, fish, man] = ["bash", "zsh", "fish", "man"].map(print);
    for name in &tree(&world)[1..] {
        let last = words(name).pop().unwrap();
        assert!(zsh.contains(&format!("'{last}:")) && fish.contains(&format!("-a \"{last}\"")));
        assert!(man.contains(&format!(".SS \"pinion{name}\"")), "{name}");
    }
    world.write("pinion.bash", bash);
    let typed = "COMP_WORDS=(pinion apply --acc); COMP_CWORD=2; _pinion pinion --acc apply";
    let offered = world.sh(&format!(". ./pinion.bash; {typed}; echo \"${{COMPREPLY[@]}}\"")).ok();
    assert_eq!(offered.stdout, "--accept\n");
}

/// A checkout with just enough to make packages from.
fn checkout() -> World {
    let world = World::new();
    world.write("scripts/release", include_str!("../scripts/release"));
    world.write("scripts/package", include_str!("../scripts/package"));
    world.write("docs/install.md", include_str!("../docs/install.md"));
    world.sh("chmod +x scripts/*; touch README.md LICENSE; mkdir -p deploy {.,crates/review/tests}/examples").ok();
    world
}

#[test]
#[ignore = "needs pip, wheel and npm"]
fn the_wheel_and_the_npm_package_install_in_a_clean_home() {
    let world = checkout();
    let script = format!(
        "set -e; strip -o small {:?}; export PINION_BINARY=small PYTHON=/usr/bin/python3 GZIP=-1
        $PYTHON -m pip install -q --no-index --prefix ~/pip --ignore-installed $(scripts/package wheel .)
        npm install -s -g --offline --prefix ~/npm $(scripts/package npm .)
        for pinion in $(find ~/pip ~/npm/bin -path '*/bin/pinion'); do $pinion try -- echo ran; done",
        world::binary()
    );
    assert_eq!(world.sh(&script).ok().stdout, "ran\nran\n");
}

#[test]
fn the_archive_installs_as_the_docs_say() {
    let (world, page) = (checkout(), include_str!("../docs/install.md"));
    let mut release = world.bare("bash");
    // The binary is large, and how small it gets is not what is tested.
    release.args(["scripts/release", "."]).env("PINION_BINARY", world::binary()).env("GZIP", "-1");
    Ran::of(&mut release).ok().says(".tar.gz");
    let steps = page.split("```sh\n").find(|block| block.starts_with("sha256sum")).unwrap();
    let steps = steps.split("```").next().unwrap().replace("x86_64", std::env::consts::ARCH);
    world.sh(&format!("set -e; PATH=~/.local/bin:$PATH\n{steps}")).ok();
    world
        .sh("ls pinion-*/{LICENSE,README.md,docs/install.md} ~/.local/share/man/man1/pinion.1")
        .ok();
}

#[test]
fn a_renamed_project_is_told_where_its_jobs_are() {
    let mut world = World::new();
    world.plan("files.write = ['.']\nshell.unlisted = 'contain'");
    world.pinion(&["run", "--job", "fix", "--", "echo job > a"]).ok();
    let (old, new) = (world.project.clone(), world.home.join("renamed"));
    std::fs::rename(&old, &new).unwrap();
    world.project = new.clone();
    world.write("pinion.toml", "version = 1\n");

    for args in [&["jobs"][..], &["diff"], &["apply", "--job", "fix"], &["pin", "--yes"]] {
        world.pinion(args).says(old.to_str().unwrap()).says("that path: fix");
    }
    world.project = world.home.join("another");
    world.write("pinion.toml", "version = 1\n");
    assert_eq!(world.pinion(&["jobs"]).ok().stderr, "");

    std::fs::rename(&new, &old).unwrap();
    world.project = old;
    world.pinion(&["apply", "--job", "fix"]).ok();
    assert_eq!(world.read("a"), "job\n");
}

#[test]
fn the_same_plan_does_not_make_another_project_the_moved_one() {
    let mut world = World::new();
    world.plan("files.write = ['.']\nshell.unlisted = 'contain'");
    world.pinion(&["run", "--job", "fix", "--", "echo job > a"]).ok();
    let plan = world.read("pinion.toml");
    // Not removed, so that no new folder gets its inode.
    std::fs::rename(&world.project, world.home.join("aside")).unwrap();

    world.project = world.home.join("another");
    assert_eq!(world.write("pinion.toml", &plan).pinion(&["jobs"]).ok().stderr, "");
    world.project = world.home.join("other-disk/project");
    world.write("pinion.toml", &plan).pinion(&["jobs"]).ok().says("that path: fix");
}

#[test]
fn a_bare_word_is_told_where_it_belongs() {
    let world = busy_world();
    for command in ["apply", "discard", "kill", "log", "pin"] {
        world.pinion(&[command, "fix"]).exits(2).says("write `--job NAME`");
    }
    world.pinion(&["run", "true"]).exits(125).says("put `--` before the command");
    world.pinion(&["approve", "docs.example.com"]).exits(2).says("a host takes --host");
    let mistyped = world.pinion(&["log", "--jsno"]).exits(2);
    assert!(!mistyped.stderr.contains("to name a job"), "{}", mistyped.stderr);

    assert_eq!(world.read("a.txt"), "old\n");
    world.pinion(&["diff", "--job", "fix"]).ok().says("a.txt");
}

#[test]
fn a_failed_lookup_is_cured_only_with_a_real_name_and_only_if_the_command_made_it() {
    let world = World::new();
    world.plan("shell.unlisted = 'contain'");
    let fail = |line: &str| world.pinion(&["run", "--", &format!("echo {line}; exit 1")]).exits(1);
    let lookup = "failed to lookup address information: Temporary failure in name resolution";

    fail("Could not resolve host: a.example.com").says("hosts = [\"a.example.com\"]");
    fail(lookup).says("hosts = [\"HOST\"]");
    let told =
        fail(&format!("502 pinion: cannot find the address of a.example.com: {lookup}")).stderr;
    assert!(!told.contains("had no network"), "{told}");
}
