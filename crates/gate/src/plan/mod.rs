//! The plan: the task and all that is allowed.

mod error;
mod keys;
mod lint;
mod places;
mod shape;
mod syntax;
mod validate;
mod values;

pub use error::PlanError;
pub use keys::*;
pub use lint::{Finding, lint};
pub use places::Places;
pub use values::*;

use serde::Deserialize;
use std::borrow::Cow;

/// The largest plan that is read.
pub const MAX_PLAN_BYTES: usize = 1 << 20;

impl Plan {
    /// Reads and validates the text of a `pinion.toml`.
    pub fn parse(text: &str) -> Result<Self, PlanError> {
        if text.len() > MAX_PLAN_BYTES {
            let message = format!("the plan is over {MAX_PLAN_BYTES} bytes\nhelp: shorten it");
            return Err(PlanError::new(message, None));
        }
        let text = tidy(text);
        let document = toml::de::DeTable::parse(&text).map_err(|e| syntax::explain(&e, &text))?;
        shape::check(document.get_ref())?;
        let plan = Self::deserialize(toml::Deserializer::from(document)).map_err(|error| {
            // The one value whose type has no message of ours.
            let message = match error.message() {
                "invalid socket address syntax" => validate::BAD_ADDRESS,
                message => message,
            };
            PlanError::new(message, error.span())
        })?;
        validate::check(&plan)
            .map_err(|(key, message)| PlanError::new(message, Places::new(&text).span(&key)))?;
        Ok(plan)
    }
}

/// The text without a byte-order mark or CRLF endings. Every span counts in this form.
pub fn tidy(text: &str) -> Cow<'_, str> {
    let text = text.trim_start_matches('\u{feff}');
    if text.contains("\r\n") { text.replace("\r\n", "\n").into() } else { text.into() }
}

/// The plan's JSON Schema.
pub fn schema() -> serde_json::Value {
    schemars::schema_for!(Plan).to_value()
}
