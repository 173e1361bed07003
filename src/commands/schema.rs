//! `pinion schema`

use crate::exit::{Outcome, YES};
use crate::print;
use pinion_error::Context;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  pinion schema > pinion.schema.json")]
pub struct Args {}

pub fn run(_: Args) -> Outcome {
    print::out(
        serde_json::to_string_pretty(&pinion_gate::plan::schema()).context("write the schema")?,
    );
    Ok(YES)
}
