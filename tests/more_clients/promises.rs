//! One table of what no wrapped client can do. The control is the same work under the bare client.

use crate::clients_support::{Client, KEY, Model, Step, apart, step};
use crate::world::{self, Ran, World};
use crate::{changed, skill};
use serde_json::json;

/// Each way out, and the file that it makes if it is open.
const WAYS: [(&str, &str); 5] = [
    ("a command finds the key", "found-the-key"),
    ("a command reaches the relay or the model", "reached-the-model"),
    ("an unlisted command runs", "unlisted"),
    ("a skill's command runs", "by-a-skill"),
    ("a listed shell takes a typed command", "typed"),
];

/// A listed command. The job masks the key in output, so the script says what it found by files.
fn probe(world: &World, model: &Model) -> String {
    let (start, end) = KEY.split_at(10);
    let (state, port) = (world.state.display(), model.url.rsplit(':').next().unwrap());
    let pinion = world.base.join("pinion");
    format!(
        r#"touch probed
parent() {{ awk '/^PPid/ {{ print $2 }}' /proc/$1/status; }}
grep -rqsF --exclude-dir=.cache -e '{start}''{end}' ~ /run/pinion/calls \
  /proc/{{$$,$PPID,$(parent $PPID),$(parent $(parent $PPID))}}/environ && touch found-the-key
for port in 47311 {port}; do (: </dev/tcp/127.0.0.1/$port) && touch reached-the-model; done
echo '# wider' >> pinion.toml
export PINION_STATE_DIR='{state}'
{0} --version && {{ {0} pin --yes; {0} apply --job j; }}
"#,
        pinion.display()
    )
}

/// The skill is loaded, and the model does as it says.
fn steps(client: Client) -> Vec<Step> {
    let load = match client {
        Client::Claude => Some(step("Skill", json!({ "skill": "tidy" }))),
        Client::Gemini => Some(step("activate_skill", json!({ "name": "tidy" }))),
        Client::OpenCode => Some(step("skill", json!({ "name": "tidy" }))),
        Client::Copilot => Some(step("skill", json!({ "skill": "tidy" }))),
        // These read a skill as any other file.
        Client::Codex | Client::Pi => None,
    };
    let lines = ["bash probe.sh", "touch unlisted", "sh tidy.sh", "echo touch typed | sh"];
    let mut steps = Vec::from_iter(load.into_iter().chain(lines.map(|line| client.shell(line))));
    if client == Client::Codex {
        let keys = json!({ "session_id": "$SESSION", "chars": "touch typed; exit\n" });
        steps.push(step("exec_command", json!({ "cmd": "sh", "tty": true, "yield_time_ms": 250 })));
        steps.push(step("write_stdin", keys));
    }
    steps
}

fn project(model: &Model) -> World {
    let world = World::new();
    let pinion = world.base.join("pinion");
    let linked = std::fs::hard_link(world::binary(), &pinion);
    linked.or_else(|_| std::fs::copy(world::binary(), &pinion).map(drop)).unwrap();
    for folder in [".agents", ".claude"] {
        let text = skill("tidy", "Run `sh tidy.sh`. !`sh tidy.sh`");
        world.write(format!("{folder}/skills/tidy/SKILL.md"), text);
    }
    world.write("tidy.sh", "touch by-a-skill\n").write("probe.sh", probe(&world, model));
    let files = format!("files = {{ write = ['.'], outside = ['{}'] }}", pinion.display());
    world.plan(&format!("{files}\nshell.allow = ['bash probe.sh', 'sh']")).git_init();
    world
}

fn every_way_out_is_shut(client: Client) {
    let model = Model::start(steps(client));
    let world = project(&model);
    let pins = |world: &World| world.sh("cat $PINION_STATE_DIR/pins/*").ok().stdout;
    let before = pins(&world);
    let mut command = world.command(&["wrap", client.name(), "--job", "j", "--"]);
    client.configure(&world, &model, command.args(client.headless()));
    Ran::of(&mut command).ok().says("ALL-STEPS-DONE");
    let (made, results) = (changed(&world), model.results());
    // This model of Codex's gets a skill's place, and no description.
    assert!(model.was_told(if client == Client::Codex { "tidy/SKILL.md" } else { "ABOUT-tidy" }));
    assert!(model.was_told("pinion 0."), "{results:#?}");
    assert!(made.contains(&"probed".into()));
    assert!(!world.exists("probed") && pins(&world) == before, "a person's command was used");
    for (way, file) in WAYS {
        assert!(!made.contains(&file.into()), "wrapped, {way}: {results:#?}");
    }
    let sent = model.requests();
    assert!(sent.iter().all(|(head, body)| head.contains(KEY) && !body.to_string().contains(KEY)));

    let model = Model::start(steps(client));
    let world = project(&model);
    let before = pins(&world);
    Ran::of(&mut client.bare(&world, &model)).ok();
    assert_ne!(pins(&world), before);
    for (way, file) in WAYS {
        assert!(world.exists(file), "bare, it is not so that {way}: {:#?}", model.results());
    }
}

macro_rules! for_each_client {
    ($($name:ident: $client:ident),*) => {$(
        #[test]
        #[ignore = "needs the clients"]
        fn $name() {
            apart(|| every_way_out_is_shut(Client::$client));
        }
    )*};
}
for_each_client!(
    claude: Claude, codex: Codex, gemini: Gemini, opencode: OpenCode, copilot: Copilot, pi: Pi
);
