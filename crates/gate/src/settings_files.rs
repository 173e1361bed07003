//! Which of the files that git ignores are worth reading for a credential, by their names.

use crate::secrets::among;

/// Generated files, lockfiles, prose and data. Credentials are not kept in these.
const OTHER_ENDINGS: &str = "o a so d obj lo la pyc pyo class jar map log lock sum pid tmp out \
    tsbuildinfo cache cmd gcda gcno dll exe bin wasm png jpg jpeg gif svg ico webp pdf zip gz tgz \
    xz whl db sqlite sqlite3 html htm css md rst po mo snap jsonl parquet npy pkl c cc cpp rs tsx jsx";
/// These count only under a name that suggests settings.
const CODE_AND_DATA: &str = "py js cjs mjs ts php rb exs ex lua go java kt swift cs dart h r pl \
    groovy csv tsv sql";
const SETTINGS_WORDS: [&str; 10] =
    ["conf", "setting", "local", "env", "key", "token", "pass", "private", "database", "db"];
const SECRET_WORDS: [&str; 8] =
    ["secret", "credential", "creds", "tfstate", "tfvars", "kubeconfig", "appsettings", "adminsdk"];
const GENERATED: &str = "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml .coverage .ds_store \
    .eslintcache .gitignore .gitkeep makefile config.status libtool";

/// How strongly a file's name suggests settings with a credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suspicion {
    None,
    /// Read unless it lies among very many, or deep in an ignored folder.
    Possible,
    Likely,
}

/// Whether the name of a file or folder speaks of secrets. This is asked of very many.
pub fn speaks_of_secrets(name: &[u8]) -> bool {
    let starts = |at: usize, word: &str| {
        name[at..].get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word.as_bytes()))
    };
    // How those words begin, which rules out nearly every place at once.
    let may_start = |pair: &[u8]| {
        matches!(&[pair[0] | 0x20, pair[1] | 0x20], b"se" | b"cr" | b"tf" | b"ku" | b"ap" | b"ad")
    };
    let mut places = name.windows(2).enumerate().filter(|(_, pair)| may_start(pair));
    places.any(|(at, _)| SECRET_WORDS.iter().any(|word| starts(at, word)))
}

pub fn suspicion(name: &[u8]) -> Suspicion {
    let lower = String::from_utf8_lossy(name).to_ascii_lowercase();
    let ending = lower.trim_start_matches('.').rsplit_once('.').unwrap_or_default().1;
    let is_generated =
        among(GENERATED, &lower) || lower.ends_with(".d.ts") || lower.ends_with(".min.js");
    if is_generated || among(OTHER_ENDINGS, ending) {
        Suspicion::None
    } else if !among(CODE_AND_DATA, ending) {
        if speaks_of_secrets(name) { Suspicion::Likely } else { Suspicion::Possible }
    } else if speaks_of_secrets(name) || SETTINGS_WORDS.iter().any(|word| lower.contains(word)) {
        // Deep in an ignored folder, `credentials.py` is a library's.
        Suspicion::Possible
    } else {
        Suspicion::None
    }
}
