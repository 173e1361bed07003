//! Toolchains in a job, under the plan that `init` writes. Real ones are in the second suite.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod finding;
mod lacks;
mod machine;
mod managers;
#[path = "../world/mod.rs"]
mod world;

use serde_json::json;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use world::client::Client;
use world::{Ran, World, call, eventually};

/// A project whose commands find this machine's toolchains, and nothing else of it.
struct Project(World);

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let world = World::new();
        for (path, content) in files {
            world.write(path, content);
        }
        Self(world)
    }

    fn run(&self, mut command: Command) -> Ran {
        let rust = std::env::var_os("PINION_TEST_RUST")
            .map_or(PathBuf::from(env!("CARGO")).with_file_name(""), Into::into);
        let folders = [
            self.0.project.join(".venv/bin"),
            rust,
            "/usr/bin".into(),
            "/bin".into(),
            "/usr/local/bin".into(),
        ];
        Ran::of(command.env("PATH", std::env::join_paths(folders).unwrap()))
    }

    fn bare(&self, line: &str) -> Ran {
        let mut command = self.0.bare("bash");
        command.args(["-c", line]);
        self.run(command).ok()
    }

    /// Warms the project up bare, then runs `line`, which `init` must have listed, in a job.
    fn warm(&self, line: &str) -> (Ran, Ran) {
        self.bare(line);
        self.run(self.0.command(&["init"])).ok();
        let inside = self.run(self.0.command(&["run", "--", line])).ok();
        self.0.pinion(&["diff", "--check"]).ok();
        (inside, self.bare(line))
    }

    fn try_line(&self, line: &str) -> Ran {
        self.run(self.0.command(&["try", "--", line])).ok()
    }
}

#[test]
#[ignore = "needs cargo"]
fn cargo_does_not_rebuild() {
    let project = Project::new(&[
        ("Cargo.toml", "[package]\nname = 'sample'\nversion = '0.1.0'\nedition = '2021'\n"),
        ("src/lib.rs", "#[test]\nfn adds() { assert_eq!(1 + 1, 2); }\n"),
        (".gitignore", "/target\n"),
    ]);
    project.0.git_init();
    let (inside, _) = project.warm("cargo test");
    assert!(!inside.says("1 passed").stderr.contains("Compiling"));
    project
        .try_line("echo '#[test] fn more() {}' >> src/lib.rs; cargo test")
        .says("Compiling")
        .says("2 passed");
}

#[test]
#[ignore = "needs python3-venv, python3-pytest and python3-wheel"]
fn pytest_runs_in_a_venv_with_an_editable_install() {
    let project = Project::new(&[
        (
            "pyproject.toml",
            "[project]\nname = 'sample'\nversion = '1'\n[tool.pytest.ini_options]\n",
        ),
        ("src/sample/__init__.py", "ANSWER = 42\n"),
        ("tests/test_it.py", "import sample\ndef test_it():\n    assert sample.ANSWER == 42\n"),
        (".gitignore", ".venv\n__pycache__\n*.egg-info\n.pytest_cache\n"),
    ]);
    project.bare("/usr/bin/python3 -m venv --system-site-packages --without-pip .venv");
    project.bare("python -m pip install -q --no-index --no-build-isolation -e .");
    project.bare(r#"printf '#!%s\nimport pytest, sys; sys.exit(pytest.main())' "$PWD/.venv/bin/python" > .venv/bin/pytest; chmod +x .venv/bin/pytest"#);
    project.0.git_init();
    project.warm("pytest -q").0.says("1 passed");
    project.try_line("echo ANSWER = 0 > src/sample/__init__.py; ! pytest -q").says("1 failed");
}

#[test]
#[ignore = "needs npm"]
fn npm_test_gives_the_same_result() {
    let project = Project::new(&[
        ("package.json", r#"{"name": "sample", "scripts": {"test": "node test.js"}}"#),
        ("node_modules/answer/index.js", "module.exports = 42"),
        ("test.js", "console.log(require('answer'), require('os').cpus().length)"),
    ]);
    let (inside, bare) = project.warm("npm test");
    assert_eq!(inside.says("42").stdout, bare.stdout);
}

#[test]
#[ignore = "needs go"]
fn go_test_is_cached() {
    let project = Project::new(&[
        ("go.mod", "module example.com/sample\n\ngo 1.19\n"),
        ("a_test.go", "package sample\nimport \"testing\"\nfunc TestIt(t *testing.T) {}\n"),
    ]);
    let (inside, bare) = project.warm("go test ./...");
    assert_eq!(inside.says("(cached)").stdout, bare.stdout);
}

#[test]
#[ignore = "needs make"]
fn make_does_not_rebuild() {
    let project = Project::new(&[
        ("Makefile", "test: main\n\t./main\nmain: main.c\n\tcc -o main main.c\n"),
        ("main.c", "int main(void) { return 0; }\n"),
    ]);
    let (inside, bare) = project.warm("make test");
    assert_eq!((&*inside.stdout, &*bare.stdout), ("./main\n", "./main\n"));
}

#[test]
#[ignore = "needs python3"]
fn multiprocessing_unix_sockets_and_sqlite_work() {
    let script = "
import multiprocessing, socket, sqlite3
with multiprocessing.Pool(2) as pool, multiprocessing.Manager() as manager:
    print(pool.map(abs, [-1, -2]), manager.list([3]))
for path in ['s.sock', '/tmp/s.sock', '\\0abstract']:
    server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
    server.bind(path); server.listen(); client.connect(path); client.send(b'x')
    print(server.accept()[0].recv(1))
reader, writer = sqlite3.connect('db'), sqlite3.connect('db')
writer.executescript('pragma journal_mode = wal; insert into t values (2)')
print(reader.execute('select * from t').fetchall())
";
    let project = Project::new(&[("work.py", script)]);
    project.bare(r#"python3 -c "import sqlite3; sqlite3.connect('db').executescript('create table t (n); insert into t values (1)')""#);
    assert_eq!(
        project.try_line("python3 work.py").stdout,
        "[1, 2] [3]\nb'x'\nb'x'\nb'x'\n[(1,), (2,)]\n"
    );
}

#[test]
#[ignore = "needs chromium"]
fn headless_chromium_renders_a_page() {
    let project =
        Project::new(&[("page.html", "<script>document.write('sum ' + (40 + 2))</script>")]);
    // Chromium refuses to use its own sandbox as root. A user keeps it.
    let flag = if rustix::process::geteuid().is_root() { "--no-sandbox" } else { "" };
    project
        .try_line(&format!(
            "chromium --headless --disable-gpu {flag} --dump-dom file://$PWD/page.html"
        ))
        .says("sum 42");
}

#[test]
#[ignore = "needs python3 and curl"]
fn a_dev_server_answers_the_next_call_and_the_host_only_through_publish() {
    let ports = [(); 2]
        .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
        .map(|free| free.local_addr().unwrap().port());
    let world = World::new();
    world
        .write("index.html", "served")
        .plan(&format!("[shell]\nunlisted = 'contain'\n[network]\npublish = [{}]", ports[0]));
    let mut client = Client::open(&world, &[]);
    client.output(&format!("python3 -m http.server -b 127.0.0.1 {} &", ports[0]));
    client.call(&call(
        "run_shell",
        json!({ "command": format!("python3 -m http.server {}", ports[1]), "background": true }),
    ));
    for port in ports {
        eventually("the server", || {
            client.call(&world::shell(&format!("curl -s localhost:{port}")))["stdout"] == "served"
        });
    }
    let (mut browser, mut page) =
        (TcpStream::connect(("127.0.0.1", ports[0])).unwrap(), String::new());
    browser.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
    browser.read_to_string(&mut page).unwrap();
    assert!(page.ends_with("served"));
    assert!(TcpStream::connect(("127.0.0.1", ports[1])).is_err());
}

#[test]
#[ignore = "needs tmux and less"]
fn a_terminal_has_colours_resizes_interrupts_a_pager_and_is_restored() {
    let world = World::new();
    let script = "tput setaf 1; echo red; tput sgr0; seq 500 | less; trap 'echo size $(stty size)' WINCH
                  trap 'echo interrupted; stty -echo; exit 9' INT; echo waiting; while :; do sleep .1; done";
    world.write("script", script).plan("[shell]\nunlisted = 'contain'");
    let tmux = |args: &[&str]| {
        Ran::of(world.bare("tmux").arg("-S").arg(world.base.join("tmux")).args(args))
    };
    let shows =
        |text: &str| eventually(text, || tmux(&["capture-pane", "-pe"]).stdout.contains(text));
    for job in ["", "--job named"] {
        let line = format!(
            "before=$(stty -g); {} run {job} -- bash script; echo code $?; [ $before = $(stty -g) ] && echo restored; sleep 100",
            world::binary().display()
        );
        tmux(&["new-session", "-d", "-x", "80", "-y", "24", "bash", "-c", &line]).ok();
        shows("23\n:");
        tmux(&["send-keys", "G"]);
        shows("500");
        tmux(&["send-keys", "q"]);
        shows("waiting");
        shows("\u{1b}[31mred");
        tmux(&["resize-window", "-x", "100", "-y", "30"]).ok();
        shows("size 30 100");
        tmux(&["send-keys", "C-c"]);
        shows("interrupted\ncode 9\nrestored");
        tmux(&["kill-server"]);
        eventually("tmux to end", || tmux(&["has-session"]).stderr.contains("no server"));
    }

    // A pager outside the job reads the same terminal, and gets every key.
    let line = format!("{} run -- 'seq 500; sleep 100' | less", world::binary().display());
    tmux(&["new-session", "-d", "-x", "80", "-y", "24", "bash", "-c", &line]).ok();
    for last in 23..60 {
        shows(&format!("{last}\n:"));
        tmux(&["send-keys", "j"]);
    }

    // In a pipeline a pager and a password prompt get the keys, and Ctrl-C ends a shell's loop.
    let pinion = world::binary().display().to_string();
    let enter = |line: &str| tmux(&["send-keys", line, "Enter"]);
    tmux(&["new-window", "bash", "--norc"]).ok();
    enter(&format!("seq 600 700 | {pinion} run -- less; echo left $?"));
    shows("622\n");
    tmux(&["send-keys", "q"]);
    shows("left 0");
    enter(&format!("{pinion} run -- 'read -sp ${{x-pw}}: x </dev/tty; echo got ${{#x}}' | cat"));
    shows("pw:");
    enter("decoy");
    shows("got 5");
    assert!(!tmux(&["capture-pane", "-p"]).stdout.contains("decoy"));
    enter(&format!("for i in 1 2; do {pinion} run -- \"echo round $i; sleep 100\"; done"));
    shows("round 1");
    tmux(&["send-keys", "C-c"]);
    eventually("the prompt", || {
        tmux(&["display", "-p", "#{pane_current_command}"]).stdout == "bash\n"
    });
    enter("echo ended at $i");
    shows("ended at 1");
    tmux(&["kill-server"]);
}
