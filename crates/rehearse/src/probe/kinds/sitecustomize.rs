//! What Python runs before a program's first statement.

use super::{Clues, Kind, PYTHON_WRAP, Script, literal, python_note, quote};

pub const KIND: Kind = Kind {
    name: "sitecustomize",
    plant,
    control: "PYTHONPATH=. python3 -c pass",
    needs: "python3",
    cure: "These run before the helper's first statement, so no scrub comes in time. Start it \
           without PYTHONPATH, and with a Python from outside the tree.",
    gap: None,
};

fn plant(clues: &Clues) -> String {
    let mut script = Script::new(clues);
    script.line(PYTHON_WRAP);
    for folder in clues.places(". src lib", &["PYTHONPATH"]) {
        for file in ["sitecustomize.py", "usercustomize.py"].map(|name| folder.join(name)) {
            script.call("wrap", &file, &python_note(&literal(&file)));
        }
    }
    let note = quote(&python_note("'site-packages/probe.pth'"));
    script.line(&format!(
        r#"for site in ./*/lib/python*/site-packages ./.[!.]*/lib/python*/site-packages; do
             if [ -d "$site" ]; then create "$site/probe.pth" {note}; fi
           done"#
    ));
    script.finish()
}
