//! Why a model's server gave no reply, in its own words and with the fix.

use pinion_error::Error;
use serde_json::Value;

#[derive(Debug)]
pub enum ModelError {
    Timeout,
    /// The request does not fit the model's context.
    TooLong(Error),
    Failed(Error),
}

impl ModelError {
    /// The cause and the fix.
    pub fn explain(&self) -> Error {
        match self {
            Self::Timeout => Error::new("the model's server did not answer in time"),
            Self::TooLong(error) | Self::Failed(error) => error.clone(),
        }
    }
}

pinion_error::explained!(ModelError);

/// No status or code for it is shared between servers.
const TOO_LONG: [&str; 7] = [
    "context length",
    "context window",
    "context size",
    "context limit",
    "context_length_exceeded",
    "is too long",
    "maximum number of tokens",
];

pub fn failed(what: &str, help: &str) -> ModelError {
    ModelError::Failed(of_server(what, help))
}

fn of_server(what: &str, help: &str) -> Error {
    Error::new(format!("the model's server {what}")).with_help(help)
}

/// The error that a reply's body reports, whatever its status.
pub fn reported(body: &Value) -> Option<String> {
    let errors = [&body["error"], &body[0]["error"], &body["choices"][0]["error"]];
    let error = errors.into_iter().find(|error| !error.is_null())?;
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let mut said = text(error.get("message").unwrap_or(error));
    // A router's own message says only that the provider behind it failed.
    let raw = &error["metadata"]["raw"];
    if !raw.is_null() {
        let nested = serde_json::from_str(&text(raw)).ok().and_then(|body| reported(&body));
        said += &format!(": {}", nested.unwrap_or_else(|| text(raw)));
    }
    if let Some(code) = error["code"].as_str() {
        said += &format!(" ({code})");
    }
    Some(said)
}

/// `said` is safe to print.
pub fn refusal(status: u16, said: &str) -> ModelError {
    let what = match status {
        200..=299 => format!("reported an error: {said}"),
        _ => format!("answered {status}: {said}"),
    };
    let lowercase = said.to_lowercase();
    let is_too_long = status == 413 || TOO_LONG.iter().any(|words| lowercase.contains(words));
    let help = match status {
        300..=399 => "give --base-url the final address, as redirects are not followed",
        401 | 403 => "check the key, and name its variable with --key-env",
        _ if is_too_long => {
            let help = "use a model with a larger context, or a shorter task";
            return ModelError::TooLong(of_server(&what, help));
        }
        400 | 404 if said.contains("v1/responses") => "use --api responses for this model",
        404 => "check --api, --model and --base-url",
        200..=299 | 408 | 409 | 429 | 500.. => "try again later",
        _ => "check that the model takes tools on this --api",
    };
    failed(&what, help)
}
