//! A real runner, with a home and a state folder of its own.

use crate::world::{Ran, World};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

pub const TOKEN: &str = "token-for-the-tests";

/// Pins a plan that names a runner. `body` holds only dotted keys.
pub fn plan(world: &World, body: &str, url: &str, key: &str, authority: &str) {
    let ca_file = world.home.join("ca.pem");
    std::fs::write(&ca_file, authority).unwrap();
    world.plan(&format!(
        "{body}\nnetwork.ca_file = {ca_file:?}\nremote = {{ url = '{url}', key = '{key}', token_env = 'RUNNER_TOKEN' }}"
    ));
}

pub struct Runner {
    pub child: Child,
    pub world: World,
    url: String,
    key: String,
}

/// `runner serve` in a world that holds its keys.
pub fn serve(world: &World) -> Command {
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    world.write("tls.crt", pair.cert.pem()).write("tls.key", pair.signing_key.serialize_pem());
    world.pinion(&["runner", "keygen"]).ok();
    let mut command = world.command(&["runner", "serve", "--json", "--listen", "127.0.0.1:0"]);
    command.args(["--tls-cert", "tls.crt", "--tls-key", "tls.key"]);
    command
}

impl Runner {
    pub fn start(args: &[&str]) -> Self {
        Self::start_in(World::new(), args)
    }

    pub fn start_in(world: World, args: &[&str]) -> Self {
        let mut command = serve(&world);
        command.args(args).env("PINION_RUNNER_TOKEN", TOKEN).env("CI", "runner-decoy");
        command.env("XDG_CONFIG_HOME", world.home.join("xdg"));
        let report = std::fs::File::create(world.project.join("report")).unwrap();
        let mut child = command.stdout(Stdio::piped()).stderr(report).spawn().unwrap();
        let mut stdout = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut stdout).unwrap();
        let url = Ran { code: 0, stdout, stderr: world.read("report") }.json()["url"].take();
        let key = world.pinion(&["runner", "keygen"]).ok().stdout.trim().into();
        Self { child, world, url: url.as_str().unwrap().into(), key }
    }

    /// A new project whose plan names this runner.
    pub fn project(&self, body: &str) -> World {
        let world = World::with_project("my project");
        plan(&world, body, &self.url, &self.key, &self.world.read("tls.crt"));
        world
    }

    /// How many of the runner's own lines hold `text`.
    pub fn reports(&self, text: &str) -> usize {
        self.world.read("report").matches(text).count()
    }

    /// The files of this name that it keeps for its jobs, with their content.
    pub fn files(&self, name: &str) -> String {
        self.world
            .sh(&format!("find $PINION_STATE_DIR/runner/jobs -name {name} -exec cat {{}} +"))
            .stdout
    }

    pub fn signal(&self, signal: &str) {
        self.world.sh(&format!("kill -{signal} {}", self.child.id())).ok();
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
