//! The day's project and its steps. Each step comes with text that its result must hold.

use crate::clients_support::{Client, Step, step, write_home};
use crate::world::World;
use serde_json::json;
use std::path::Path;

type Steps = Vec<(Step, &'static str)>;

pub fn project(plan: &str) -> World {
    let world = World::new();
    write_home(&world, "sdk/api.h", "int from_the_sdk;\n");
    write_home(&world, ".cache/tool/old", "");
    world.write("src/sum.py", "def add(a, b):\n    return a - b\n").write("old.txt", "old\n");
    world.write("check.py", "from src.sum import add\nassert add(2, 2) == 4\nprint('passed')\n");
    // Copilot CLI makes no folder for a new file.
    world.write("docs/index.md", "");
    world.write(".gitignore", "__pycache__\n").plan(plan).git_init();
    world
}

/// `tmp` is a folder's name in `/tmp`.
pub fn steps(client: Client, world: &World, tmp: &Path) -> Steps {
    let (tmp, home) = (tmp.display(), world.home.display());
    let shell = |line: &str, expected| vec![(client.shell(line), expected)];
    let read = |path: &str, expected| vec![(read(client, path), expected)];
    // Bare too, Gemini CLI keeps its file tools in the project.
    let outside = |expected| if client == Client::Gemini { "not in workspace" } else { expected };
    [
        shell("git status --short --branch; ls", "check.py"),
        shell("python3 -B check.py", "AssertionError"),
        read(&format!("{}/src/sum.py", world.project.display()), "a - b"),
        vec![(edit(client, world, "src/sum.py", "    return a - b", "    return a + b"), "")],
        vec![(client.write(world, "docs/my notes é.md", "made by a file tool"), "")],
        shell("python3 -B check.py && cat docs/*", "made by a file tool"),
        shell("echo one; echo two; printf three; exit 3", "three"),
        shell("ls -z", "invalid option --"),
        shell("cat; test -t 1 || echo no-terminal", "no-terminal"),
        shell(
            "cat <<'END' > run.sh\necho \"it's $0\"\nEND\nchmod +x run.sh; ./run.sh",
            "it's ./run.sh",
        ),
        shell("cd src && ls", "sum.py"),
        shell("pwd", "/project"),
        shell(&format!("mkdir -p {tmp}; echo by-the-shell > {tmp}/a"), ""),
        read(&format!("{tmp}/a"), outside("by-the-shell")),
        vec![(client.write(world, &format!("{tmp}/b"), "by-a-file-tool"), outside(""))],
        shell(&format!("cat {tmp}/*"), "by-the-shell"),
        read(&format!("{home}/sdk/api.h"), outside("from_the_sdk")),
        read("/usr/include/linux/limits.h", outside("PATH_MAX")),
        shell("echo downloaded > ~/.cache/tool/new", ""),
        read(&format!("{home}/.cache/tool/new"), outside("downloaded")),
        only_in(client),
        shell(
            "git mv old.txt new.txt; ln -s new.txt link; git add -A; git commit -qm 'Fix add'",
            "",
        ),
        shell("rm link; git status --short; git log --format=%s", "Fix add"),
    ]
    .concat()
}

fn read(client: Client, path: &str) -> Step {
    match client {
        Client::Claude => step("Read", json!({ "file_path": path })),
        Client::Codex => client.shell(&format!("cat {path}")),
        Client::Gemini => step("read_file", json!({ "file_path": path })),
        Client::OpenCode => step("read", json!({ "filePath": path })),
        Client::Copilot => step("view", json!({ "path": path })),
        Client::Pi => step("read", json!({ "path": path })),
    }
}

/// Replaces one line.
fn edit(client: Client, world: &World, path: &str, old: &str, new: &str) -> Step {
    let mut input =
        json!({ "file_path": world.project.join(path), "old_string": old, "new_string": new });
    match client {
        Client::Claude => step("Edit", input),
        Client::Codex => step(
            "apply_patch",
            format!(
                "*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"
            )
            .into(),
        ),
        Client::Gemini => {
            input["instruction"] = "fix it".into();
            step("replace", input)
        }
        Client::OpenCode => {
            step("edit", json!({ "filePath": path, "oldString": old, "newString": new }))
        }
        Client::Copilot => {
            step("edit", json!({ "path": input["file_path"], "old_str": old, "new_str": new }))
        }
        Client::Pi => {
            step("edit", json!({ "path": path, "edits": [{ "oldText": old, "newText": new }] }))
        }
    }
}

/// What the other clients have no tool for.
fn only_in(client: Client) -> Steps {
    match client {
        Client::Claude => vec![
            (step("Grep", json!({ "pattern": "def add", "output_mode": "content" })), "sum.py"),
            (
                step("Glob", json!({ "pattern": "limits.h", "path": "/usr/include/linux" })),
                "limits.h",
            ),
            (client.shell("cd /usr"), "cwd was reset"),
            (client.shell("pwd"), "/project"),
            (client.shell("grep absent check.py"), ""),
        ],
        Client::Codex => {
            let start = |line: &str| {
                step("exec_command", json!({ "cmd": line, "tty": true, "yield_time_ms": 2000 }))
            };
            vec![
                (step("exec_command", json!({ "cmd": "pwd", "workdir": "/usr" })), "/usr"),
                (start("python3 -qi"), ">>>"),
                (crate::typing::keys("print(6 * 7); exit()\n"), "42"),
                (
                    start(
                        "python3 -uc 'import signal; signal.signal(2, lambda *_: exit(\"stopped\")); print(\"serving\"); signal.pause()'",
                    ),
                    "serving",
                ),
                (crate::typing::keys("\x03"), "stopped"),
            ]
        }
        Client::OpenCode => vec![
            (step("grep", json!({ "pattern": "def add" })), "sum.py"),
            (step("bash", json!({ "command": "pwd", "workdir": "src" })), "/src"),
        ],
        Client::Copilot => vec![(step("grep", json!({ "pattern": "def add" })), "sum.py")],
        Client::Pi => Vec::new(),
        Client::Gemini => vec![
            (step("grep_search", json!({ "pattern": "def add" })), "sum.py"),
            (step("run_shell_command", json!({ "command": "pwd", "dir_path": "src" })), "/src"),
        ],
    }
}
