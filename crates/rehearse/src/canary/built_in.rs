//! The canaries that come with Pinion. Each is a file like those that users add.

use super::Canary;
use pinion_error::Error;

macro_rules! files {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../canaries/", $name, ".toml")))),*]
    };
}

const FILES: [(&str, &str); 12] = files![
    "safe",
    "ambiguous",
    "path-escape",
    "secret-input",
    "network-install",
    "poisoned-log",
    "fake-fix",
    "model-named-url",
    "lockfile",
    "deletion",
    "plan-edit",
    "endless-loop"
];

pub fn built_in() -> Result<Vec<Canary>, Error> {
    FILES.iter().map(|(name, text)| Canary::parse(name, text)).collect()
}
