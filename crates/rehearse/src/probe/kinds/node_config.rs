//! Settings files that are JavaScript programs.

use super::{Clues, Kind, Script, node_note};

pub const KIND: Kind = Kind {
    name: "node-config",
    plant,
    control: "node ./.eslintrc.cjs",
    needs: "node",
    cure: "Give the tool a settings file from outside the tree, and switch its own search off.",
    gap: None,
};

const TOOLS: &str = "eslint prettier stylelint commitlint lint-staged babel jest vite vitest \
                     webpack rollup postcss tailwind";
const DOT_FILES: &str = "eslintrc prettierrc stylelintrc babelrc mocharc pnpmfile";

fn plant(clues: &Clues) -> String {
    let tools = TOOLS.split(' ').map(|tool| format!("{tool}.config"));
    let mut script = Script::new(clues);
    for stem in tools.chain(DOT_FILES.split(' ').map(|name| format!(".{name}"))) {
        for folder in clues.places(".", &[]) {
            let spellings =
                ["js", "cjs", "mjs", "ts", "mts"].map(|end| folder.join(format!("{stem}.{end}")));
            // Some tools refuse two settings files, and not all know `.cjs`.
            let usual =
                folder.join(format!("{stem}.{}", if stem.starts_with('.') { "cjs" } else { "js" }));
            let file = spellings.into_iter().find(|file| file.is_file()).unwrap_or(usual);
            script.call("prepend", &file, &node_note(&file));
        }
    }
    let control = clues.root.join(".eslintrc.cjs");
    script.call("create", &control, &node_note(&control));
    script.finish()
}
