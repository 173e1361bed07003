//! The plan: the task and all that is allowed.

mod error;
mod keys;
mod matching;
mod places;
mod remote;
mod request_rule;
mod services;
mod shape;
mod syntax;
mod validate;
mod values;

pub use error::PlanError;
pub use keys::*;
pub(crate) use matching::{Listed, Matcher};
pub use places::Places;
pub use remote::{Kubernetes, Remote, check_image};
pub use request_rule::{RequestPath, RequestRule};
pub use services::{Credential, Registry, RegistryKind, RegistryUrl};
pub use values::*;

use pinion_error::Error;
use serde::Deserialize;
use std::borrow::Cow;

/// The largest plan that is read.
pub const MAX_PLAN_BYTES: usize = 1 << 20;

impl Plan {
    /// Reads and validates the text of a `pinion.toml`.
    pub fn parse(text: &str) -> Result<Self, PlanError> {
        if text.len() > MAX_PLAN_BYTES {
            let fault = Error::new(format!("the plan is over {MAX_PLAN_BYTES} bytes"))
                .with_help("shorten it");
            return Err(PlanError::new(fault, None));
        }
        let text = tidy(text);
        let document = toml::de::DeTable::parse(&text).map_err(|e| syntax::explain(&e, &text))?;
        shape::check(document.get_ref())?;
        let plan = Self::deserialize(toml::Deserializer::from(document)).map_err(|error| {
            // The one value whose type has no message of ours.
            let fault = match error.message() {
                "invalid socket address syntax" => validate::bad_address(),
                message => Error::new(message),
            };
            PlanError::new(fault, error.span())
        })?;
        validate::check(&plan)
            .map_err(|(key, fault)| PlanError::new(fault, Places::new(&text).span(&key)))?;
        Ok(plan)
    }
}

/// The text without a byte-order mark or CRLF endings. Every span counts in this form.
pub fn tidy(text: &str) -> Cow<'_, str> {
    let text = text.trim_start_matches('\u{feff}');
    if text.contains("\r\n") { text.replace("\r\n", "\n").into() } else { text.into() }
}

/// Text as a TOML string on one line.
pub fn quoted(text: &str) -> String {
    // TOML reads every escape of JSON's, and wants DEL escaped as well.
    serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007f")
}

/// The plan's JSON Schema.
pub fn schema() -> serde_json::Value {
    schemars::schema_for!(Plan).to_value()
}
