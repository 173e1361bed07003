//! The plan: the task and all that is allowed.

mod error;
mod keys;
mod values;

pub use error::PlanError;
pub use keys::*;
pub use values::*;

/// The largest plan that is read.
pub const MAX_PLAN_BYTES: usize = 1 << 20;

impl Plan {
    /// Reads and validates the text of a `pinion.toml`.
    pub fn parse(text: &str) -> Result<Self, PlanError> {
        if text.len() > MAX_PLAN_BYTES {
            let message = format!("the plan is over {MAX_PLAN_BYTES} bytes\nhelp: shorten it");
            return Err(PlanError::new(message, None));
        }
        toml::from_str(text).map_err(|error| PlanError::new(error.message(), error.span()))
    }
}

/// The plan's JSON Schema.
pub fn schema() -> serde_json::Value {
    schemars::schema_for!(Plan).to_value()
}
