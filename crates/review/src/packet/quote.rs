//! Whether a judge's quote is evidence: words of the reviewer's own, found in the review.

use super::Packet;
use std::collections::HashSet;

/// Fewer words than this name a topic and claim nothing.
const MIN_WORDS: usize = 5;
/// So many words in a row that the packet has too are a copy.
const RUN: usize = 4;

pub struct Evidence {
    review: String,
    runs: HashSet<String>,
    packet: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Missing,
    Short,
    Copied,
}

impl Evidence {
    /// The sample reviews are not counted as copy, or no judge could be tried on them.
    pub fn new(packet: &Packet, review: &str) -> Self {
        let files = packet.files().filter(|(path, _)| !path.starts_with("grader/examples/"));
        let texts = files.map(|(_, text)| text);
        let asked = packet.rubric.questions().map(|(_, ask)| ask);
        let handed = words(&texts.chain(asked).collect::<Vec<_>>().join("\n"));
        Self {
            review: spaced(&words(review)),
            runs: handed.windows(RUN).map(|run| run.join(" ")).collect(),
            packet: spaced(&handed),
        }
    }

    pub fn is_in_review(&self, quote: &str) -> bool {
        let words = words(quote);
        !words.is_empty() && self.review.contains(&spaced(&words))
    }

    /// A quote may cite the packet, but needs enough words besides.
    pub fn flaw(&self, quote: &str) -> Option<Flaw> {
        let words = words(quote);
        let mut own = vec![true; words.len()];
        for (at, _) in
            words.windows(RUN).enumerate().filter(|(_, run)| self.runs.contains(&run.join(" ")))
        {
            own.iter_mut().skip(at).take(RUN).for_each(|own| *own = false);
        }
        let own = own.into_iter().filter(|own| *own).count();
        if !self.is_in_review(quote) {
            Some(Flaw::Missing)
        } else if self.packet.contains(&spaced(&words))
            || own < words.len() && (own < MIN_WORDS || own * 3 < words.len())
        {
            Some(Flaw::Copied)
        } else {
            (own < MIN_WORDS).then_some(Flaw::Short)
        }
    }
}

/// Case, spacing, punctuation and Markdown make no difference. In scripts that are written without
/// spaces, each character is a word.
pub fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in text.chars().flat_map(char::to_lowercase) {
        match c {
            '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => {}
            '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}' => spaced.extend([' ', c, ' ']),
            c => spaced.push(if c.is_alphanumeric() { c } else { ' ' }),
        }
    }
    spaced.split_whitespace().map(Into::into).collect()
}

fn spaced(words: &[String]) -> String {
    format!(" {} ", words.join(" "))
}
