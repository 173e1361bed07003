//! `pinion schema`

use crate::failure::{Outcome, YES};
use crate::print;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  pinion schema > pinion.schema.json")]
pub struct Args {}

pub fn run(_: Args) -> Outcome {
    print::out(serde_json::to_string_pretty(&pinion_gate::plan::schema())?);
    Ok(YES)
}
