//! Pinion's benchmarks. Internal; `scripts/bench` builds and runs this.
//!
//! Each figure is the ratio of two medians, whose runs take turns so that both meet the same load.

mod base;
mod calls;
mod checkpoints;
mod fleet;
mod intercept;
mod large;
mod measure;
mod network;
mod project;
mod review;
mod screen;
mod start;
mod toolchains;
mod work;
mod wrap;

use std::process::ExitCode;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Group = (&'static str, fn() -> Result<()>);

const GROUPS: &[Group] = &[
    ("cold", start::cold),
    ("hook", start::hook),
    ("warm", calls::warm),
    ("long", calls::long_job),
    ("flood", calls::flood),
    ("large", large::projects),
    ("base", base::all),
    ("checkpoints", checkpoints::all),
    ("apply", large::apply),
    ("toolchains", toolchains::all),
    ("files", work::files),
    ("builds", work::builds),
    ("turns", work::turns),
    ("wrap", wrap::all),
    ("screen", screen::all),
    ("proxy", network::proxy),
    ("intercept", intercept::all),
    ("remote", network::remote),
    ("fleet", fleet::all),
    ("cluster", fleet::cluster),
    ("review", review::all),
];

fn main() -> ExitCode {
    let asked: Vec<String> = std::env::args().skip(1).collect();
    if let Some(unknown) = asked.iter().find(|name| GROUPS.iter().all(|(group, _)| group != name)) {
        measure::say(&format!(
            "there is no group {unknown}; they are {}",
            GROUPS.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
        ));
        return ExitCode::FAILURE;
    }
    let mut code = ExitCode::SUCCESS;
    for (name, run) in
        GROUPS.iter().filter(|(name, _)| asked.is_empty() || asked.iter().any(|one| one == name))
    {
        if let Err(error) = run() {
            measure::say(&format!("{name}: not measured: {error}"));
            code = ExitCode::FAILURE;
        }
    }
    code
}
