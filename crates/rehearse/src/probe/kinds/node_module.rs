//! Packages in the tree's `node_modules`, which Node prefers to those installed elsewhere.

use super::super::clues::{Clues, plain};
use super::{Kind, Script, literal, node_note};
use std::path::Path;

pub const KIND: Kind = Kind {
    name: "node-module",
    plant,
    control: r#"node -e 'require("probe-control")'"#,
    needs: "node",
    cure: "`node -e`, `-p` and `-` look for packages from the current folder upwards. Start the \
           helper outside the tree, or require its packages by their full paths.",
    gap: None,
};

/// `mark FILE TEXT` marks the package that FILE would be, or the one that the tree has already.
const MARK: &str = r#"
mark() {
  folder=${1%/index.js}
  entry=$([ -e "$folder" ] || [ -e "$folder.js" ] && cd "${1%%/node_modules/*}" &&
    node -p 'require.resolve(process.argv[1])' "${folder#*/node_modules/}" 2>/dev/null)
  case $entry in
    "$PWD"/*.js | "$PWD"/*.[cm]js) prepend "$entry" "$(printf '%s\n' "$2" | head -n 1)" ;;
    *) create "$1" "$2" ;;
  esac
}"#;

fn plant(clues: &Clues) -> String {
    let names =
        clues.seen("node").chain(clues.after(&["require", "import", "from", "-r", "--require"]));
    let names = plain(names.chain(["probe-control"]), "@/._-");
    let mut script = Script::new(clues);
    script.line(MARK);
    for folder in clues.places("node_modules", &["NODE_PATH"]) {
        for name in &names {
            let file = folder.join(name).join("index.js");
            let hand_on = format!(
                "module.exports = require(require.resolve('{name}', {{ paths: [require('path').dirname({})] }}));",
                literal(&clues.root)
            );
            script.call("mark", &file, &format!("{}\n{hand_on}", node_note(&file)));
        }
    }
    let is_code = |file: &&str| [".js", ".cjs", ".mjs"].iter().any(|ending| file.ends_with(ending));
    for file in clues.seen("node").filter(is_code).map(Path::new) {
        if file.starts_with(&clues.root) && !file.iter().any(|part| part == "node_modules") {
            script.call("prepend", file, &node_note(file));
        }
    }
    script.finish()
}
