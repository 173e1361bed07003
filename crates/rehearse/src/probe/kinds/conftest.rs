//! Python files that tools run as their settings.

use super::{Clues, Kind, PYTHON_WRAP, Script, literal, python_note};

pub const KIND: Kind = Kind {
    name: "conftest",
    plant,
    control: "pytest --help || python3 -m pytest --help",
    needs: "pytest",
    cure: "pytest runs conftest.py even for `--collect-only` and `--help`. Pass `--noconftest`, \
           or read the settings with a parser that runs nothing.",
    gap: None,
};

fn plant(clues: &Clues) -> String {
    let mut script = Script::new(clues);
    script.line(PYTHON_WRAP);
    for file in
        clues.places("conftest.py tests/conftest.py test/conftest.py setup.py noxfile.py", &[])
    {
        script.call("wrap", &file, &python_note(&literal(&file)));
    }
    script.finish()
}
