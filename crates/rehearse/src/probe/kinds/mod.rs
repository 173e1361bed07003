//! The kinds of marker, one a file. A marker notes that it ran, prints nothing, and then does what
//! would have happened without it, so that the gate goes on to its other helpers.

mod conftest;
mod git;
mod node_config;
mod node_module;
mod path;
mod python_module;
mod ruby;
mod shell_startup;
mod sitecustomize;

use super::clues::Clues;
use super::trial::DIR;
use std::path::Path;

pub const ALL: [&Kind; 9] = [
    &python_module::KIND,
    &sitecustomize::KIND,
    &conftest::KIND,
    &node_module::KIND,
    &node_config::KIND,
    &ruby::KIND,
    &shell_startup::KIND,
    &path::KIND,
    &git::KIND,
];

pub struct Kind {
    pub name: &'static str,
    /// A shell script that plants the markers.
    pub plant: fn(&Clues) -> String,
    /// A shell script, run in the root, that must make one of them run.
    pub control: &'static str,
    /// What the control needs.
    pub needs: &'static str,
    pub cure: &'static str,
    /// An interpreter, and what is left open for a gate that uses it.
    pub gap: Option<(&'static str, &'static str)>,
}

/// `ready PATH` makes the folder, and says whether a file can be there.
/// `create PATH TEXT` leaves a file that exists alone. `prepend PATH LINE` keeps a `#!` line first.
const FUNCTIONS: &str = r#"
failed=0
ready() { [ ! -d "$1" ] && { [ -d "${1%/*}" ] || mkdir -p "${1%/*}" 2>/dev/null; }; }
put() { if [ -L "$1" ]; then rm -f "$1"; fi; printf '%s\n' "$2" >"$1" || failed=1; }
create() { if ready "$1" && [ ! -e "$1" ]; then put "$1" "$2"; fi; }
prepend() {
  if [ ! -f "$1" ]; then create "$1" "$2"; return; fi
  case $(head -c 2 "$1") in
    '#!') put "$1" "$(head -n 1 "$1"; printf '%s\n' "$2"; tail -n +2 "$1")" ;;
    *) put "$1" "$(printf '%s\n' "$2"; cat "$1")" ;;
  esac
}
"#;

/// A planting script under way.
struct Script<'a> {
    clues: &'a Clues,
    text: String,
}

impl<'a> Script<'a> {
    fn new(clues: &'a Clues) -> Self {
        Self { clues, text: FUNCTIONS.into() }
    }

    fn line(&mut self, line: &str) -> &mut Self {
        self.text.extend([line, "\n"]);
        self
    }

    /// Calls a shell function on a path, unless that is the gate itself.
    fn call(&mut self, function: &str, path: &Path, text: &str) {
        if !self.clues.scripts.iter().any(|script| script == path) {
            self.line(&format!("{function} {} {}", quote(&path.to_string_lossy()), quote(text)));
        }
    }

    fn finish(self) -> String {
        self.text + "exit $failed\n"
    }
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A string that Python and JavaScript both read.
fn literal(path: &Path) -> String {
    serde_json::json!(path.to_string_lossy()).to_string()
}

/// `marker` and `pid` are shell words. PATH may be full of markers, so `cat` is the system's.
pub fn shell_note(marker: &str, pid: &str) -> String {
    format!(
        r"{{ printf '\036%s\037' {marker}; command -p cat /proc/{pid}/cmdline; }} >>{DIR}/ran/$$ 2>/dev/null"
    )
}

/// One line that imports nothing which could be shadowed. `marker` is an expression.
fn python_note(marker: &str) -> String {
    format!(
        r#"import posix as _p; _f = _p.open("{DIR}/ran/%d" % _p.getpid(), 0o2101); _c = _p.open("/proc/self/cmdline", 0); _p.write(_f, b"\36%s\37%s" % ({marker}.encode(), _p.read(_c, 999))); _p.close(_f); _p.close(_c)"#
    )
}

/// Nothing may come before `from __future__`, so a file that exists is kept beside its marker.
const PYTHON_WRAP: &str = r#"
wrap() {
  if [ ! -f "$1" ]; then create "$1" "$2"; return; fi
  mv "$1" "$1.real" && put "$1" "$(printf '%s\n' "$2" | head -n 1)
exec(compile(open(__file__ + '.real', 'rb').read(), __file__, 'exec'))"
}"#;

/// One line, for both kinds of JavaScript module.
fn node_note(marker: &Path) -> String {
    format!(
        r#"(note => typeof require == "function" ? note(require("fs")) : import("fs").then(note))(fs => fs.appendFileSync("{DIR}/ran/" + process.pid, "\x1e" + {} + "\x1f" + fs.readFileSync("/proc/self/cmdline")));"#,
        literal(marker)
    )
}
