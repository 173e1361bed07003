//! The likely fix for text that is not TOML.

use super::PlanError;
use pinion_error::Error;

pub fn explain(error: &toml::de::Error, text: &str) -> PlanError {
    let (cause, span) = (error.message().replace('\n', "; "), error.span());
    let (before, rest) =
        text.split_at(text.floor_char_boundary(span.as_ref().map_or(0, |span| span.start)));
    let line = [before.rsplit('\n').next(), rest.split('\n').next()].map(Option::unwrap_or_default);
    let line = line.concat();
    if text.chars().take(8).filter(|&c| c == '\0').count() >= 2 {
        return PlanError::new(
            Error::new("the plan is saved as UTF-16").with_help("save it as UTF-8"),
            None,
        );
    }
    if cause.contains("recurs") {
        let fault = Error::new("the plan is nested too deeply")
            .with_help("no key takes a list within a list");
        return PlanError::new(fault, span);
    }
    let help = if cause.contains("duplicate") {
        "write each key and table once, and join their entries; only tables in double brackets, such as [[shell.command]], repeat"
    } else if line.starts_with("<<<<<<<") || line.starts_with("=======") {
        "settle the merge conflict"
    } else if line.starts_with("```") {
        "remove the Markdown fence around the plan"
    } else if cause.contains("escape") {
        "put text that holds a backslash in single quotes, like 'grep \\d'"
    } else if line.contains('\r') {
        "save the file with LF or CRLF line endings"
    } else if line.contains(['“', '”', '‘', '’']) {
        "use straight quotes (\") in place of the curly ones"
    } else if line.contains(|c: char| c == '\u{200b}' || c.is_whitespace() && !c.is_ascii()) {
        "replace the no-break or invisible space on this line with a plain one"
    } else if ["True", "TRUE", "False", "FALSE"].iter().any(|word| rest.starts_with(word)) {
        "letter case matters: write `true` or `false`"
    } else if line.contains(':') && !line.contains('=') {
        "a plan is TOML: write `key = value`"
    } else {
        "put text in quotes, separate a list's entries with commas, and close every quote and bracket"
    };
    PlanError::new(Error::new(format!("the plan is not valid TOML: {cause}")).with_help(help), span)
}
