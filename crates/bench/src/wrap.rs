//! What `wrap` costs a client: the wait for a command's first output, and many short calls.

#[path = "../../../tests/clients_support/model.rs"]
#[allow(dead_code, clippy::unwrap_used, reason = "the tests' scripted model")]
mod model;

use crate::Result;
use crate::measure::{compare, median, say, scaled, time};
use crate::project::Project;
use model::{Model, Step};
use serde_json::json;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::time::Duration;

const APART: &str = "PINION_BENCH_APART";
/// Only the project scales: each request holds all earlier calls, and a client then compacts them.
const CALLS: usize = 200;
const KEY: &str = "a-key-for-the-benchmark-only-0123";

/// Stands in for a client, and prints the microseconds from each tool use to its first byte. The
/// command runs on, so only streamed output is early.
const TIMER: &str = r#"#!/bin/bash
for round in {1..51}; do
  line='echo first; sleep 0.2' start=$EPOCHREALTIME
  if [ "$PINION_JOB" ]; then
    input='{"cwd":"'$PWD'","hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"'$line'"}}'
    line=$(bash -c '/run/pinion/pinion hook --wrapped' <<<"$input")
    line=${line#*\"command\":\"} line=${line%%\"*}
  fi
  { read -rN1 byte; end=$EPOCHREALTIME; cat >/dev/null; } < <(exec bash -c "$line")
  [ "$byte" = f ] && echo $((${end/./} - ${start/./})) || exit
done
"#;

struct Client {
    name: &'static str,
    args: &'static [&'static str],
    /// Its shell tool, and that tool's argument.
    shell: (&'static str, &'static str),
    /// A file in the home that turns its questions and side traffic off. `URL` is the model's.
    settings: (&'static str, &'static str),
}

const CLIENTS: [Client; 3] = [
    Client {
        name: "claude",
        args: &["-p", "go", "--permission-mode=bypassPermissions"],
        shell: ("Bash", "command"),
        settings: (".claude/settings.json", "{}"),
    },
    Client {
        name: "codex",
        args: &["exec", "go", "-s", "danger-full-access"],
        shell: ("exec_command", "cmd"),
        settings: (
            ".codex/config.toml",
            "model = 'gpt-5.5'\nmodel_provider = 'own'\ncheck_for_update_on_startup = false\n\
             analytics.enabled = false\nfeatures = { apps = false, plugins = false }\n\
             model_providers.own = { name = 'own', base_url = 'URL/v1', env_key = 'OWN_KEY' }",
        ),
    },
    Client {
        name: "gemini",
        args: &["-p", "go", "-m", "gemini-2.5-flash", "--approval-mode=yolo"],
        shell: ("run_shell_command", "command"),
        settings: (
            ".gemini/settings.json",
            r#"{"security": {"auth": {"selectedType": "gemini-api-key"}}, "general": {"enableAutoUpdate": false},
                "privacy": {"usageStatisticsEnabled": false}, "model": {"disableLoopDetection": true}}"#,
        ),
    },
];

/// The real clients run in a network namespace that has only the scripted model.
pub fn all() -> Result<()> {
    if std::env::var_os(APART).is_some() {
        return CLIENTS.iter().try_for_each(short_calls);
    }
    first_byte()?;
    let enter = "PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec setpriv --ambient-caps=-all \"$0\" wrap";
    let is_root = std::os::unix::fs::MetadataExt::uid(&fs::metadata("/proc/self")?) == 0;
    let mut apart = Command::new("unshare");
    apart.args(["--map-current-user", "--keep-caps"].iter().filter(|_| !is_root));
    apart.args(["--net", "sh", "-c", enter]).arg(std::env::current_exe()?);
    time(apart.env(APART, "1")).map(drop)
}

fn first_byte() -> Result<()> {
    let files = scaled(200);
    let mut project = Project::tracked(files)?;
    project.write("../bin/claude", TIMER)?;
    let folder = project.scratch().join("home/bin");
    fs::set_permissions(folder.join("claude"), fs::Permissions::from_mode(0o755))?;
    project.path = format!("{}:{}", folder.display(), project.path);
    let wait = |mut command: Command| -> Result<f64> {
        let output = command.stdout(Stdio::piped()).output()?;
        if !output.status.success() {
            return Err(format!("{command:?}: {}", output.status).into());
        }
        let lines = str::from_utf8(&output.stdout)?.lines();
        let times = lines.map(|line| Ok(Duration::from_micros(line.parse()?)));
        Ok(median(times.collect::<Result<_>>()?).as_secs_f64() * 1000.0)
    };
    let bare = wait(project.command(folder.join("claude"), &[]))?;
    let wrapped = wait(project.pinion(&["wrap", "claude"]))?;
    let verdict = if wrapped - bare <= 20.0 { "met" } else { "MISSED" };
    say(&format!(
        "first byte of output, {files} files, wrapped / bare: {wrapped:.2} ms / {bare:.2} ms  target +20 ms: {verdict}"
    ));
    Ok(())
}

fn short_calls(client: &Client) -> Result<()> {
    let mut project = Project::tracked(scaled(CALLS))?;
    let tools = std::env::var("PINION_TOOLS").unwrap_or_else(|_| "/var/tmp/pinion-tools".into());
    project.path = format!("{tools}/clients/bin:{}", project.path);
    let (tool, argument) = client.shell;
    let step = |number: usize| Step {
        tool: tool.into(),
        input: json!({ argument: format!("cat src/0/{}/{number}.txt; echo call-$((1000 + {number}))", number / 20) }),
    };
    let run = |mut command: Command| {
        let model = Model::start((0..CALLS).map(step).collect());
        let (file, text) = client.settings;
        project.write(&format!("../{file}"), &text.replace("URL", &model.url))?;
        command.args(client.args).env("SHELL", "/bin/bash").env("TMPDIR", project.scratch());
        command.envs(["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"].map(|it| (it, &model.url)));
        command.envs(["ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OWN_KEY"].map(|it| (it, KEY)));
        command
            .envs(["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "IS_SANDBOX"].map(|it| (it, "1")));
        command
            .envs(["GEMINI_CLI_TRUST_WORKSPACE", "GEMINI_CLI_NO_RELAUNCH"].map(|it| (it, "true")));
        let elapsed = time(&mut command)?;
        match model.results().iter().filter(|result| result.contains("call-1")).count() {
            CALLS => Ok(elapsed),
            ran => Err(format!("{} ran {ran} of {CALLS} commands", client.name).into()),
        }
    };
    compare(
        &format!("{CALLS} short calls of {}, wrapped / bare", client.name),
        Some(1.1),
        3,
        &mut || run(project.pinion(&["wrap", client.name, "--"])),
        &mut || run(project.command(client.name, &[])),
    )
}
