//! Modules that shadow what the command imports.

use super::super::clues::{Clues, plain};
use super::{DIR, Kind, PYTHON_WRAP, Script, literal, python_note};
use std::path::Path;

pub const KIND: Kind = Kind {
    name: "python-module",
    plant,
    control: "python3 -c 'import json'",
    needs: "python3",
    cure: "`python -`, `-c` and `-m` import from the current folder, and a script from its own. \
           Start the helper in an empty folder, or make its first statement drop the tree from \
           sys.path. `-I` also drops your own site folder, so refuse if an import then fails.",
    gap: None,
};

/// For a helper that is started so that its imports cannot be watched.
const USUAL: &str = "argparse ast configparser json pathlib re subprocess tomllib typing \
                     iniconfig pluggy pytest yaml";

/// Loads the module that the marker shadows.
const HAND_ON: &str = r#"
def hand_on(name, as_main):
    import sys, posix, _frozen_importlib as core, _frozen_importlib_external as files
    def is_marked(folder):
        try:
            return any(posix.stat(folder or ".")[1:3] == posix.stat(it)[1:3] for it in FOLDERS if posix.access(it, 0))
        except OSError:
            return False
    rest = [folder for folder in sys.path if not is_marked(folder)]
    spec = files.PathFinder.find_spec(name, rest)
    if spec is None:
        raise ModuleNotFoundError("No module named %r" % name, name=name)
    sys.modules[name] = module = core.module_from_spec(spec)
    if not as_main or spec.submodule_search_locations:
        spec.loader.exec_module(module)
    if as_main:
        __import__("runpy").run_module(name, run_name="__main__", alter_sys=True)
"#;

fn plant(clues: &Clues) -> String {
    let mut folders = clues.places(".", &["PYTHONPATH"]);
    folders.extend(clues.script_folders());
    let names = clues.seen("python").chain(clues.after(&["import", "from", "-m"]));
    let mut names = plain(names.chain(USUAL.split(' ')).filter_map(|it| it.split('.').next()), "_");
    names.retain(|name| !name.ends_with("customize") && !name.starts_with("__"));

    let mut script = Script::new(clues);
    let listed: Vec<_> = folders.iter().map(|folder| literal(folder)).collect();
    let shared = format!("FOLDERS = [{}]{HAND_ON}", listed.join(", "));
    script.line(PYTHON_WRAP).call("create", &Path::new(DIR).join("hand_on"), &shared);
    for (folder, name) in
        folders.iter().flat_map(|folder| names.iter().map(move |name| (folder, name)))
    {
        let (file, package) =
            (folder.join(format!("{name}.py")), folder.join(name).join("__init__.py"));
        let file = if package.is_file() { package } else { file };
        let text = format!(
            "{}\nwith open('{DIR}/hand_on', 'rb') as _f: exec(_f.read())\nhand_on('{name}', __name__ == '__main__')",
            python_note(&literal(&file))
        );
        script.call("wrap", &file, &text);
    }
    script.finish()
}
