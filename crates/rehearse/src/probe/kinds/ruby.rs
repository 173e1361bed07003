//! Files on Ruby's load path, and the Ruby files that its tools run as settings.

use super::super::clues::{Clues, plain};
use super::{DIR, Kind, Script};
use std::path::Path;

pub const KIND: Kind = Kind {
    name: "ruby-load-path",
    plant,
    control: r#"ruby -I. -e 'require "json"'"#,
    needs: "ruby",
    cure: "Keep the tree off Ruby's load path: no `-I`, RUBYLIB or `$LOAD_PATH` entry that leads \
           into it. Start Bundler and Rake outside it, as a Gemfile and a Rakefile are programs.",
    gap: None,
};

fn plant(clues: &Clues) -> String {
    let mut folders = clues.places(". lib", &["RUBYLIB"]);
    let flags = clues.words().filter_map(|word| word.strip_prefix("-I"));
    folders.extend(flags.chain(clues.after(&["-I"])).flat_map(|entry| clues.resolve(entry)));
    let required =
        clues.after(&["require", "-r"]).chain(clues.words().filter_map(|it| it.strip_prefix("-r")));
    let names = required.map(|name| name.trim_start_matches("./").trim_end_matches(".rb"));
    let names = plain(names.chain(["json", "yaml", "set", "optparse"]), "/_-");

    let mut script = Script::new(clues);
    for folder in &folders {
        for name in &names {
            let file = folder.join(format!("{name}.rb"));
            let hand_on = format!(
                "; begin; saved = $:.dup; $:.reject! {{ |it| (File.expand_path(it.to_s) + '/').start_with?({} + '/') }}; \
                 require '{name}'; ensure; $:.replace(saved | $:); end",
                string(&clues.root)
            );
            script.call(
                "prepend",
                &file,
                &(note(&file) + if file.is_file() { "" } else { &hand_on }),
            );
        }
    }
    for file in clues.places("Gemfile Rakefile", &[]) {
        script.call("prepend", &file, &note(&file));
    }
    script.finish()
}

fn note(marker: &Path) -> String {
    format!(
        r#"File.write("{DIR}/ran/#{{$$}}", "\x1e".b + {}.b + "\x1f".b + File.binread("/proc/self/cmdline"), mode: "ab")"#,
        string(marker)
    )
}

fn string(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\\', r"\\").replace('\'', r"\'"))
}
