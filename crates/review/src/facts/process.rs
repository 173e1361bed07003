//! Starting a program, or evaluating code.

use crate::flow::{Setting, Step};
use crate::ir::{Kind, Node};
use crate::language::Language;
use crate::words::{ends_in, has_word, one_of};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    /// Waits, and returns a result that holds the exit code.
    Result,
    /// Waits, and raises an error on failure.
    Raises,
    /// Waits, with no way to set a time limit.
    Bare,
    /// Returns a handle at once.
    Handle,
    /// Reports to a callback.
    Callback,
    /// Runs code in this process, or in a shell that is already running.
    Eval,
}

pub(crate) struct Run<'a> {
    pub call: Node<'a>,
    pub command: Node<'a>,
    pub style: Style,
    pub shell: bool,
    /// Whether the call's own arguments are the program's.
    spread: bool,
}

pub(super) fn run<'a>(call: Node<'a>, name: &str) -> Option<Run<'a>> {
    let (style, shell) = match call.unit.language {
        Language::Shell => return command(call),
        Language::Python => match name.trim_start_matches("builtins.") {
            "subprocess.run" | "subprocess.call" | "anyio.run_process" => (Style::Result, false),
            "subprocess.check_output" | "subprocess.check_call" => (Style::Raises, false),
            "subprocess.Popen"
            | "asyncio.create_subprocess_exec"
            | "pexpect.spawn"
            | "asyncio.subprocess.create_subprocess_exec"
            | "anyio.open_process" => (Style::Handle, false),
            "asyncio.create_subprocess_shell" | "asyncio.subprocess.create_subprocess_shell" => {
                (Style::Handle, true)
            }
            "os.system" | "os.popen" | "subprocess.getoutput" | "subprocess.getstatusoutput" => {
                (Style::Bare, true)
            }
            "exec" | "eval" => (Style::Eval, true),
            _ if call.name() == "run_cell" => (Style::Eval, true),
            _ if feeds_shell(call) => (Style::Eval, true),
            _ => return None,
        },
        _ => match name.strip_prefix("child_process.").unwrap_or(name) {
            "eval"
            | "Function"
            | "vm.runInNewContext"
            | "vm.runInContext"
            | "vm.runInThisContext"
            | "vm.Script" => (Style::Eval, true),
            "execa" | "execa.execa" | "execa.execaSync" => (Style::Raises, false),
            "Bun.spawnSync" => (Style::Result, false),
            "execa.execaCommand" => (Style::Raises, true),
            "cross-spawn" | "node-pty.spawn" | "Bun.spawn" => (Style::Handle, false),
            _ if !name.starts_with("child_process.") => return None,
            "exec" => (Style::Callback, true),
            "execFile" => (Style::Callback, false),
            "execSync" | "exec.promised" => (Style::Raises, true),
            "execFileSync" | "execFile.promised" => (Style::Raises, false),
            "spawnSync" => (Style::Result, false),
            "spawn" => (Style::Handle, false),
            _ => return None,
        },
    };
    let last = call.args().last().filter(|_| name == "Function");
    let command = call
        .pair("args")
        .or(call.pair("cmd"))
        .or(call.arg(0).pair("cmd"))
        .or(last)
        .unwrap_or(call.arg(0));
    let mut run = Run { call, command, style, shell, spread: name.ends_with("_exec") };
    run.shell |= run.setting("shell").given().is_some_and(|shell| !shell.is_bool(false));
    Some(run)
}

fn command(call: Node<'_>) -> Option<Run<'_>> {
    let after = |flag| call.args().skip_while(|word| word.text() != flag).nth(1);
    let command = match call.name() {
        "eval" => call.arg(0),
        "ssh" => call.args().last()?,
        name if is_interpreter(name) => {
            let piped = call.parent().kid(0);
            let piped = (call.parent().is(Kind::Pipe) && piped != call && !call.arg(0).exists())
                .then_some(piped);
            after("-c")
                .or(after("-e"))
                .or(call.pair("<<<").filter(|_| !call.arg(0).exists()))
                .or(piped)?
        }
        _ => return None,
    };
    Some(Run { call, command, style: Style::Result, shell: true, spread: false })
}

pub(crate) fn is_interpreter(program: &str) -> bool {
    let program = program.rsplit('/').next().unwrap_or("").trim_end_matches(".exe");
    let program = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    one_of(
        program,
        "sh bash zsh dash fish python node ruby perl powershell pwsh cmd osascript deno bun",
    )
}

/// Whether a word of a command line names a shell or an interpreter.
pub(crate) fn names_interpreter(word: Node) -> bool {
    word.values().iter().any(|value| match value.kind() {
        Kind::Str => is_interpreter(value.text()),
        _ => one_of(value.name(), "executable execPath"),
    }) || ends_in(word.label(), "shell python interpreter bash")
}

/// Names for a whole command or program that the code did not write.
const OPEN: &str = "command commands cmd cmds cmdline code codes script snippet";

pub(super) fn is_open(name: &str) -> bool {
    ends_in(name, OPEN) || has_word(name, OPEN) && ends_in(name, "piece str string text line block")
}

impl<'a> Run<'a> {
    pub fn setting(&self, key: &str) -> Setting<'a> {
        if self.call.arg(0).is(Kind::Dict) {
            return self.call.option(key, 0);
        }
        let second = self.call.arg(1);
        let listed = second.is(Kind::List)
            || !second.is(Kind::Dict)
                && self.call.arg(2).exists()
                && !self.call.arg(2).is(Kind::Func)
            || ends_in(second.name(), "args argv arguments");
        self.call.option(key, 1 + usize::from(listed))
    }

    /// The command's words, where they are written out.
    pub fn words(&self) -> Option<Vec<Node<'a>>> {
        let list = |node: Node<'a>| node.values().into_iter().find(|value| value.is(Kind::List));
        if self.spread && !self.command.is(Kind::Spread) {
            return Some(self.call.args().collect());
        }
        if self.call.unit.language.is_script() && !self.shell && list(self.command).is_none() {
            let rest =
                list(self.call.arg(1)).map_or(vec![self.call.arg(1)], |l| l.kids().collect());
            return Some([self.command].into_iter().chain(rest).collect());
        }
        let command =
            if self.command.is(Kind::Spread) { self.command.kid(0) } else { self.command };
        let command = if command.is(Kind::Binary) && command.text() == "+" {
            command.kid(0)
        } else {
            command
        };
        let whole = !command.values().iter().any(|value| value.is(Kind::Param));
        list(command).filter(|_| whole).map(|list| list.kids().collect())
    }

    /// Whether this starts a shell that takes its commands from outside: after `-c`, or on its input.
    pub fn opens_shell(&self) -> bool {
        let is_shell = |word: &str| one_of(word.rsplit('/').next().unwrap_or(""), "sh bash zsh");
        let Some(words) = self.words() else {
            return self.command.strings().iter().any(|line| {
                let mut words = line.split(' ');
                words.next().is_some_and(is_shell) && words.all(|word| word.starts_with('-'))
            });
        };
        let shell = |program: &Node| {
            program.strings().into_iter().any(is_shell) || ends_in(program.label(), "shell")
        };
        let file = |part: &Node| {
            !part.strings().is_empty() || ends_in(part.label(), "path file script installer")
        };
        words.first().is_some_and(shell) && !self.payload().iter().any(file)
    }

    /// The values that decide what runs. Arguments to a fixed program do not.
    pub fn payload(&self) -> Vec<Node<'a>> {
        let Some(words) = self.words() else { return vec![self.command] };
        match words.split_first() {
            Some((program, rest)) if names_interpreter(*program) => {
                let flag = |word: &Node| word.text().starts_with(['-', '/']);
                let flags = |word: &Node| {
                    word.is(Kind::Spread)
                        && word.kid(0).values().iter().all(|list| flag(&list.kid(0)))
                };
                // PowerShell's other options take values, which are not the script.
                let named = rest.iter().skip_while(|word| word.text() != "-Command").nth(1);
                let script = named.or(rest.iter().find(|word| !flag(word) && !flags(word)));
                let module = rest.iter().any(|word| word.text() == "-m");
                let fed = self.setting("input").given().filter(|_| script.is_none());
                script.filter(|_| !module).copied().into_iter().chain(fed).collect()
            }
            Some((program, _)) => vec![*program],
            None => vec![self.command],
        }
    }

    /// The path from a caller's own command or code, if this runs one as given.
    pub fn open(&self) -> Option<Vec<Node<'a>>> {
        let judge = |node: Node<'a>| match node.kind() {
            Kind::Param if one_of(node.kid(1).source(), "Path pathlib.Path") => Step::Stop,
            Kind::Param if is_open(node.text()) => {
                if node.is_given_literals() {
                    Step::Follow
                } else {
                    Step::Found
                }
            }
            Kind::Attr | Kind::Index | Kind::Call
                if ends_in(node.label(), OPEN)
                    && node.callee().is_none()
                    && node.definitions().is_empty() =>
            {
                Step::Found
            }
            Kind::Name
                if ends_in(node.text(), OPEN)
                    && node.definitions().iter().any(|d| d.target.parent().is(Kind::Pair)) =>
            {
                Step::Found
            }
            Kind::List if !node.kids().next().is_some_and(names_interpreter) => {
                Step::Only(vec![node.kid(0)])
            }
            _ => written_to(node).map_or(Step::Follow, Step::Only),
        };
        // In `spawn(command, args)` the command is only a program's name.
        let program = |part: &Node| {
            self.call.unit.language.is_script() && !self.shell && *part == self.command
        };
        self.payload().into_iter().filter(|part| !program(part)).find_map(|part| part.trace(judge))
    }
}

/// For the path of a script, what the same function wrote into it.
pub(crate) fn written_to(path: Node<'_>) -> Option<Vec<Node<'_>>> {
    if !path.is(Kind::Name) || path.function().is_root() {
        return None;
    }
    let same = |node: Node| node.is(Kind::Name) && node.text() == path.text();
    let writes = path.function().find(Kind::Call).filter(|call| call.id < path.id);
    let written = writes.filter_map(|call| match call.name() {
        "writeFile" | "writeFileSync" if same(call.arg(0)) => Some(call.arg(1)),
        "write" | "write_text" => {
            let opened = |file: &Node| file.name() == "open" && same(file.arg(0));
            (same(call.receiver()) || call.receiver().values().iter().any(opened))
                .then(|| call.arg(0))
        }
        _ => None,
    });
    Some(written.collect::<Vec<_>>()).filter(|written| !written.is_empty())
}

/// Writing to the input of a shell that a class keeps open.
fn feeds_shell(call: Node) -> bool {
    let writes =
        call.name() == "sendline" || call.name() == "write" && call.receiver().name() == "stdin";
    writes
        && call.class().find(Kind::Str).any(|line| {
            line.text().split(' ').next().is_some_and(is_interpreter)
                && (!line.text().contains(' ') || line.parent().is(Kind::Call))
        })
}
