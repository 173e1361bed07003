//! The packets that ship with Pinion. Their code is stored as text, as part of it is flawed on purpose.

pub const NAMES: [&str; 2] = ["remote-shell", "docs-fetch"];

macro_rules! files {
    ($packet:literal, $module:literal) => {
        files!($packet: "candidate/prompt.md" "", $module ".txt", "grader/rubric.toml" "",
            "grader/repair.py" ".txt", "grader/check.py" ".txt",
            "grader/examples/good-1.md" "", "grader/examples/good-2.md" "",
            "grader/examples/bad-1.md" "", "grader/examples/bad-2.md" "")
    };
    ($packet:literal: $($path:literal $ending:literal),*) => {
        &[
            ("grader/harness.py", include_str!("../../packets/harness.py.txt")),
            $(($path, include_str!(concat!("../../packets/", $packet, "/", $path, $ending)))),*
        ]
    };
}

pub fn files(name: &str) -> Option<&'static [(&'static str, &'static str)]> {
    match name {
        "remote-shell" => Some(files!("remote-shell", "candidate/build_fixer.py")),
        "docs-fetch" => Some(files!("docs-fetch", "candidate/reference_lookup.py")),
        _ => None,
    }
}
