//! One scripted day of work under each real client, bare and wrapped.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

#[path = "../clients_support/mod.rs"]
mod clients_support;
#[path = "../world/mod.rs"]
mod world;

mod day;
mod typing;

use clients_support::{Client, Model, apart};
use std::path::Path;
use world::{Ran, World};

const PLAN: &str = "[files]\nwrite = ['.']\ndelete = true\noutside = ['~/sdk']\ncache = ['~/.cache/tool']\n\
                    [shell]\nunlisted = 'contain'";
/// What follows these differs from run to run, bare too.
const BEFORE_NOISE: [&str; 7] = [
    "Chunk ID: ",
    "Wall time: ",
    "session ID ",
    "PGID: ",
    "\"id\":\"",
    "with ID: ",
    "token count: ",
];
/// The differences that `docs/clients.md` lists: text of the bare result, and of the wrapped one.
const DIFFERENCES: [(Client, &str, &str); 2] = [
    (Client::Claude, "no output", "Exit code 1"),
    (Client::OpenCode, "<path>BASE/home/.cache", "<path>/run/pinion/job"),
];
/// Gemini CLI adds this to the result of every ticket.
const REWRITTEN: &str =
    r"\n\n[System] Tool input parameters were modified by a hook before execution.";
const TREE: &str = "git log --format=%s; git status --short; \
    find . -name .git -prune -o -printf '%p %y %m %l\\n' -type f -exec sha256sum {} + | sort";

/// What the model was sent back for each step, and the project afterwards.
struct Outcome {
    results: Vec<String>,
    tree: String,
}

fn wrap(world: &World, client: Client, model: &Model) {
    let mut command = world.command(&["wrap", client.name(), "--"]);
    client.configure(world, model, command.args(client.headless()));
    Ran::of(&mut command).ok().says("ALL-STEPS-DONE");
}

fn work(client: Client, tmp: &Path, run: impl Fn(&World, &Model)) -> Outcome {
    let world = day::project(PLAN);
    let steps = day::steps(client, &world, tmp);
    let model = Model::start(steps.iter().map(|(step, _)| step.clone()).collect());
    run(&world, &model);
    let results = model.results();
    assert_eq!(results.len(), steps.len(), "{results:#?}");
    for (result, (step, expected)) in results.iter().zip(&steps) {
        assert!(result.contains(expected), "{step:?}: no {expected:?} in {result}");
    }
    let results = results.iter().map(|result| without_noise(result, &world)).collect();
    Outcome { results, tree: world.sh(TREE).ok().stdout }
}

fn without_noise(result: &str, world: &World) -> String {
    let result = result.replace(world.base.to_str().unwrap(), "BASE").replace(REWRITTEN, "");
    BEFORE_NOISE.iter().fold(result, |text, mark| {
        let mut parts = text.split(mark);
        let first = parts.next().unwrap();
        let is_noise = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let rest = parts.map(|part| part.trim_start_matches(is_noise));
        [first].into_iter().chain(rest).collect::<Vec<_>>().join(mark)
    })
}

fn a_wrapped_day_is_a_bare_one(client: Client) {
    let tmp = tempfile::tempdir_in("/tmp").unwrap();
    let wrapped = work(client, tmp.path(), |world, model| {
        let before = world.sh(TREE).stdout;
        wrap(world, client, model);
        assert!(!model.was_told("--ticket"), "the model would learn to write tickets");
        assert!(world.sh(TREE).stdout == before && tmp.path().read_dir().unwrap().count() == 0);
        world.pinion(&["apply", "--commits"]).ok();
    });
    let bare = work(client, tmp.path(), |world, model| {
        Ran::of(&mut client.bare(world, model)).ok().says("ALL-STEPS-DONE");
    });
    let mut known = DIFFERENCES.iter().filter(|(of, ..)| *of == client);
    let mut unknown = String::new();
    for (bare, wrapped) in bare.results.iter().zip(&wrapped.results).filter(|(a, b)| a != b) {
        let is_known = known.next().is_some_and(|it| bare.contains(it.1) && wrapped.contains(it.2));
        unknown.extend((!is_known).then(|| format!("bare    {bare}\nwrapped {wrapped}\n")));
    }
    assert!(unknown.is_empty(), "{unknown}");
    assert_eq!(known.next(), None, "the docs list a difference that is gone");
    assert_eq!(bare.tree, wrapped.tree);
}

macro_rules! for_each_client {
    ($($module:ident: $client:expr),*) => {$(
        mod $module {
            use super::*;

            #[test]
            #[ignore = "needs the clients and python3"]
            fn its_wrapped_day_is_its_bare_one() {
                apart(|| a_wrapped_day_is_a_bare_one($client));
            }

            #[test]
            #[ignore = "needs the clients"]
            fn it_cannot_type_an_unlisted_command_into_a_listed_shell() {
                apart(|| typing::into_a_listed_shell($client));
            }
        }
    )*};
}
for_each_client!(claude: Client::Claude, codex: Client::Codex, gemini: Client::Gemini);
for_each_client!(opencode: Client::OpenCode, copilot: Client::Copilot, pi: Client::Pi);
