//! The form on which a person answers. It is tied to one packet and one review.

use super::{Answer, Answers, By, Packet, Versioned, digest};
use pinion_error::Error;
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sheet {
    #[serde(rename = "version")]
    _version: u32,
    packet: String,
    review: String,
    answers: BTreeMap<String, toml::Value>,
}

impl Packet {
    /// A form with nothing filled in. A judge's answers are comments, so they never pass for a person's.
    pub fn worksheet(&self, review: &str, judged: &Answers) -> String {
        let mut text = format!(
            "# Answer \"yes\" or \"no\". Your answer overrides a model's; \"\" leaves it.\n\
             version = 1\npacket = \"{}\"\nreview = \"{}\"\n\n[answers]\n",
            self.digest(),
            digest(review)
        );
        for (id, ask) in self.rubric.questions() {
            text += &format!("\n# {}\n", one_line(ask));
            if let Some(answer) = judged.get(id) {
                let word = answer.yes.map_or("open", |yes| if yes { "yes" } else { "no" });
                let parts = [Some(word), answer.note.as_deref(), answer.quote.as_deref()];
                text += &format!(
                    "# Model: {}\n",
                    one_line(&parts.into_iter().flatten().collect::<Vec<_>>().join(": "))
                );
            }
            text += &format!("{id} = \"\"\n");
        }
        text
    }

    /// The entries that a person has filled in.
    pub fn read_worksheet(&self, text: &str, review: &str) -> Result<Answers, Error> {
        let fresh = "name a new file with --worksheet to get a blank one";
        if let Ok(Versioned { version }) = toml::from_str::<Versioned>(text)
            && version != 1
        {
            let cause = format!("the worksheet has format version {version}");
            return Err(Error::new(cause).with_help(fresh));
        }
        let form = "write each answer as \"yes\", \"no\" or \"\", with the quotation marks";
        let sheet: Sheet = toml::from_str(text).map_err(|error| {
            let help = if text.contains("[answers]") { form } else { fresh };
            Error::new(format!("the worksheet: {}", error.to_string().trim_end())).with_help(help)
        })?;
        for (what, same) in
            [("packet", sheet.packet == self.digest()), ("review", sheet.review == digest(review))]
        {
            if !same {
                return Err(
                    Error::new(format!("the worksheet is for another {what}")).with_help(fresh)
                );
            }
        }
        let mut answers = Answers::new();
        for (id, value) in sheet.answers {
            if !self.rubric.questions().any(|(known, _)| known == id) {
                return Err(
                    Error::new(format!("the rubric has no criterion {id:?}")).with_help(fresh)
                );
            }
            let yes = match (
                value.as_bool(),
                value.as_str().map(|it| it.trim().to_lowercase()).as_deref(),
            ) {
                (_, Some("")) => continue,
                (Some(true), _) | (_, Some("yes" | "y")) => true,
                (Some(false), _) | (_, Some("no" | "n")) => false,
                _ => {
                    return Err(Error::new(format!("the answer to {id} is neither yes nor no"))
                        .with_help(form));
                }
            };
            answers.insert(id, Answer { yes: Some(yes), by: By::Person, quote: None, note: None });
        }
        Ok(answers)
    }
}

/// A line break in a quote would end its comment, and the rest would read as a person's answers.
fn one_line(text: &str) -> String {
    text.replace(pinion_gate::text::misleads, " ")
}
