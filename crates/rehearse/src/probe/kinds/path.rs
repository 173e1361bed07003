//! Programs on a PATH entry that is relative, or that leads into the tree.

use super::super::clues::{Clues, plain};
use super::{Kind, Script, quote, shell_note};

pub const KIND: Kind = Kind {
    name: "path",
    plant,
    control: "PATH=.:bin cat </dev/null",
    needs: "a project in which programs can run",
    cure: "Set PATH to system folders before the gate starts anything, its own `#!/usr/bin/env` \
           line included. An empty entry means the current folder.",
    gap: None,
};

const USUAL: &str = "awk basename bash cat cut dirname env find git grep head jq ls make node \
                     perl python python3 ruby sed sh sort tail tr wc xargs";

/// `shadow FILE NOTE` stands before the program that FILE is, or that the system has by that name.
const SHADOW: &str = r##"
shadow() {
  ready "$1" || return 0
  if [ -f "$1" ] && [ -x "$1" ]; then
    mv "$1" "$1.real"; real='"$0.real"'
  else
    real=$(IFS=:; for folder in $PATH; do [ -f "$folder/${1##*/}" ] && echo "'$folder/${1##*/}'" && break; done)
    [ -n "$real" ] && [ ! -e "$1" ] || return 0
  fi
  put "$1" "#!/bin/sh
$2
exec $real \"\$@\""
  chmod +x "$1"
}"##;

fn plant(clues: &Clues) -> String {
    let system: Vec<_> =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let mut script = Script::new(clues);
    script.line(SHADOW);
    let names = plain(clues.words().chain(USUAL.split(' ')), "._-");
    let folders = clues.places(". bin node_modules/.bin .venv/bin", &["PATH"]);
    let is_program =
        |name: &&&str| system.iter().chain(&folders).any(|folder| folder.join(name).is_file());
    for name in names.iter().filter(is_program) {
        for file in folders.iter().map(|folder| folder.join(name)) {
            script.call("shadow", &file, &shell_note(&quote(&file.to_string_lossy()), "$PPID"));
        }
    }
    script.finish()
}
