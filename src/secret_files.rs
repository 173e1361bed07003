//! The project's hidden files, as `init` and `check` treat them.

use crate::print;
use crate::project::Project;
use pinion_changes::{HiddenPath, hidden_paths};
use pinion_error::Error;
use pinion_gate::hidden::{is_env_file, sets_credential};
use pinion_gate::plan::{Files, quoted};
use pinion_gate::{Plan, ProjectPath};

const MAX_LISTED: usize = 20;
const MAX_FIXTURE_BYTES: u64 = 1 << 20;
const FIXTURE_WORDS: &str = "test tests testing testdata spec specs fixture fixtures e2e example \
    examples playground";

/// Adds `files.redact` for the environment files, and `files.reveal` for those of them that are
/// committed for tests and hold no credential.
pub fn with_keys(project: &Project, plan_text: &str) -> Result<String, Error> {
    let hidden = hidden_paths(&project.root, &project.home, &Files::default())?.into_iter();
    let is_env = |it: &HiddenPath| is_env_file(it.path.name()) || it.path.name() == b".dev.vars";
    let (fixtures, others): (Vec<_>, Vec<_>) = hidden
        .filter(is_env)
        .partition(|it| it.is_tracked && is_harmless_fixture(project, &it.path));
    let keys = [
        ("redact", others, "The job gets these with a stand-in for each secret value."),
        ("reveal", fixtures, "Committed for tests, with no credential in them."),
    ];
    let mut lines = String::from("[files]\n");
    for (key, files, comment) in keys {
        // The project chose these names, and a plan would read some of them as patterns.
        let is_literal = |name: &&str| !name.contains(['*', '\\', '?', '{', '!', '~']);
        let names = files.iter().filter(|it| it.path.to_string().as_bytes() == it.path.as_bytes());
        let names = names.filter_map(|it| str::from_utf8(it.path.as_bytes()).ok());
        let names: Vec<_> = names.filter(is_literal).map(quoted).collect();
        lines += &match &names[..] {
            [] => continue,
            [one] => format!("# {comment}\n{key} = [{one}]\n"),
            _ => format!("# {comment}\n{key} = [\n  {},\n]\n", names.join(",\n  ")),
        };
    }
    Ok(plan_text.replacen("[files]\n", &lines, 1))
}

/// An application's own committed `.env` is where a secret would be put next.
fn is_harmless_fixture(project: &Project, path: &ProjectPath) -> bool {
    let spelled = path.to_string().to_lowercase();
    let mut words = spelled.split(|c: char| !c.is_alphanumeric());
    let file = project.root.join(path.as_path());
    let content = || pinion_fs::read_start(rustix::fs::CWD, &file, MAX_FIXTURE_BYTES);
    let is_harmless =
        |text: Vec<u8>| (text.len() as u64) < MAX_FIXTURE_BYTES && !sets_credential(b".env", &text);
    words.any(|word| FIXTURE_WORDS.split(' ').any(|known| known == word))
        && !file.is_symlink()
        && content().is_ok_and(is_harmless)
}

/// What a job under some plan would lack, and what it would get redacted.
pub struct Report {
    pub hidden: Vec<String>,
    pub redacted: Vec<String>,
}

impl Report {
    pub fn of(project: &Project, plan: &Plan) -> Result<Self, Error> {
        let all = hidden_paths(&project.root, &project.home, &plan.files)?;
        let names = |wanted| {
            all.iter().filter(|it| it.is_redacted == wanted).map(|it| it.path.to_string()).collect()
        };
        Ok(Self { hidden: names(false), redacted: names(true) })
    }

    pub fn print(&self) {
        for (title, paths) in [
            ("Redacted in a job:", &self.redacted),
            ("Hidden from a job (files.redact or files.reveal lets one in):", &self.hidden),
        ] {
            if !paths.is_empty() {
                print::out(title);
            }
            paths.iter().take(MAX_LISTED).for_each(|path| print::out(format_args!("  {path}")));
            if let Some(more @ 1..) = paths.len().checked_sub(MAX_LISTED) {
                print::out(format_args!("  and {more} more, which `pinion check --json` lists"));
            }
        }
    }
}
