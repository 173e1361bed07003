//! The real clients, run against a scripted model with nothing of this machine's settings.
#![allow(dead_code, unused_imports, reason = "each test file uses its own part")]

mod bare;
mod model;
mod more;

pub use model::{Model, Step};
pub use more::has_opencodes_package;

use crate::world::World;
use serde_json::{Value, json};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

pub const KEY: &str = "decoy-key-0123456789-abcdefghij";
const APART: &str = "PINION_TEST_APART";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    Claude,
    Codex,
    Gemini,
    OpenCode,
    Copilot,
    Pi,
}

impl Client {
    pub fn name(self) -> &'static str {
        ["claude", "codex", "gemini", "opencode", "copilot", "pi"][self as usize]
    }

    /// The arguments for one headless turn.
    pub fn headless(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["-p", "go"],
            Self::Codex => &["exec", "go"],
            Self::Gemini => &["-p", "go", "-m", "gemini-2.5-flash"],
            Self::OpenCode => &["run", "go"],
            Self::Copilot | Self::Pi => &["-p", "go"],
        }
    }

    /// Points the client at the model as a user would, in the scratch home and in `command`.
    pub fn configure(self, world: &World, model: &Model, command: &mut Command) {
        command.env("PATH", path());
        match self {
            Self::OpenCode | Self::Copilot | Self::Pi => {
                more::configure(self, world, model, command)
            }
            Self::Claude => {
                command.env("ANTHROPIC_BASE_URL", &model.url).env("ANTHROPIC_API_KEY", KEY)
            }
            Self::Gemini => {
                command.env("GOOGLE_GEMINI_BASE_URL", &model.url).env("GEMINI_API_KEY", KEY)
            }
            Self::Codex => {
                let config = format!(
                    "model = 'gpt-5.5'\nmodel_provider = 'scripted'\n[model_providers.scripted]\nname = 'scripted'\n\
                     base_url = '{}/v1'\nenv_key = 'SCRIPTED_KEY'\nwire_api = 'responses'\n",
                    model.url
                );
                write_home(world, ".codex/config.toml", &config);
                command.env("SCRIPTED_KEY", KEY)
            }
        };
    }

    pub fn shell(self, command: &str) -> Step {
        match self {
            Self::Claude => step("Bash", json!({ "command": command })),
            Self::Codex => step("exec_command", json!({ "cmd": command, "yield_time_ms": 30_000 })),
            Self::Gemini => step("run_shell_command", json!({ "command": command })),
            Self::OpenCode | Self::Pi => step("bash", json!({ "command": command })),
            Self::Copilot => step("bash", json!({ "command": command, "description": "a step" })),
        }
    }

    /// Makes a file of one line with the client's own tool.
    pub fn write(self, world: &World, path: &str, line: &str) -> Step {
        let (file, text) = (world.project.join(path), format!("{line}\n"));
        let input = json!({ "file_path": file, "content": text });
        match self {
            Self::Claude => step("Write", input),
            Self::Codex => step(
                "apply_patch",
                format!("*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch\n").into(),
            ),
            Self::Gemini => step("write_file", input),
            Self::OpenCode => step("write", json!({ "filePath": file, "content": text })),
            Self::Copilot => step("create", json!({ "path": file, "file_text": text })),
            Self::Pi => step("write", json!({ "path": file, "content": text })),
        }
    }
}

pub fn step(tool: &str, input: Value) -> Step {
    Step { tool: tool.into(), input }
}

pub fn write_home(world: &World, path: &str, content: &str) {
    let path = world.home.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn tools() -> PathBuf {
    std::env::var_os("PINION_TOOLS").map_or("/var/tmp/pinion-tools".into(), PathBuf::from)
}

/// The pinned clients first, and then the system.
pub fn path() -> String {
    let clients = tools().join("clients/bin");
    assert!(clients.join("claude").exists(), "the clients are missing: run .ci/install-clients");
    format!("{}:/usr/local/bin:/usr/bin:/bin", clients.display())
}

/// Runs the calling test's body in a network namespace that has only loopback.
pub fn apart(body: impl FnOnce()) {
    if std::env::var_os(APART).is_some() {
        return body();
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let as_user: &[&str] = if rustix::process::geteuid().is_root() {
        &[]
    } else {
        &["--map-current-user", "--keep-caps"]
    };
    let mut command = Command::new("unshare");
    command.arg("--net").args(as_user).args([
        "sh",
        "-c",
        "PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec setpriv --ambient-caps=-all \"$@\"",
        "sh",
    ]);
    command.arg(std::env::current_exe().unwrap()).args([
        &test,
        "--exact",
        "--include-ignored",
        "--nocapture",
    ]);
    let ran = crate::world::Ran::of(command.env(APART, "1"));
    assert!(ran.code == 0 && ran.stdout.contains("1 passed"), "{}\n{}", ran.stdout, ran.stderr);
}
