//! Files that a shell reads because a variable names them, or that a script sources.

use super::{Clues, Kind, Script, quote, shell_note};

pub const KIND: Kind = Kind {
    name: "shell-startup",
    plant,
    control: "BASH_ENV=./.bashrc bash -c :",
    needs: "bash",
    cure: "Source no file of the tree's. Unset BASH_ENV, ENV and ZDOTDIR before a shell starts, \
           or start it with `bash -p`.",
    gap: None,
};

const USUAL: &str = ".bashrc .bash_env .bash_profile .profile .zshenv .env .envrc env.sh";

fn plant(clues: &Clues) -> String {
    let mut files = clues.places(USUAL, &["BASH_ENV", "ENV"]);
    files.extend(clues.places(".", &["ZDOTDIR"]).iter().map(|folder| folder.join(".zshenv")));
    files.extend(clues.after(&["source", "."]).flat_map(|word| clues.resolve(word)));
    let mut script = Script::new(clues);
    for file in files {
        script.call("prepend", &file, &shell_note(&quote(&file.to_string_lossy()), "$$"));
    }
    script.finish()
}
