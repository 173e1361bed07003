//! A file's change on a page, with the words that changed marked.

use super::page::Page;
use super::style::{ACCENT, BAD, BAR, DIM, GOOD, PLAIN};
use super::text::{Row, span};
use pinion_changes::{Detail, Hunk, Line, Shown};
use pinion_gate::text::{escape_bytes, plural};
use similar::{Algorithm, DiffTag};

/// A larger change is summarised.
const MOST_LINES: usize = 20_000;
const MOST_BYTES: usize = 1 << 20;
/// A longer line is not compared word by word.
const MOST_WORDS: usize = 300;

/// Adds all but the hunks, and gives those unless the change is summarised.
pub fn summary<'a>(page: &mut Page, detail: &'a Detail) -> &'a [Hunk] {
    match detail.modes {
        (Some(old), Some(new)) if old != new => {
            page.field("Mode", &format!("{old:03o} -> {new:03o}"), ACCENT)
        }
        (None, Some(new)) if new & 0o111 != 0 => page.field("Mode", &format!("{new:03o}"), ACCENT),
        _ => {}
    }
    for (label, target, style) in
        [("Old link", &detail.links.0, BAD), ("New link", &detail.links.1, GOOD)]
    {
        page.field(label, &escape_bytes(target.as_deref().unwrap_or_default()), style);
    }
    let note = match &detail.content {
        Shown::Folder => "A folder.".into(),
        Shown::Secret => "Not shown, as it holds a secret.".into(),
        Shown::Sizes(old, new) => format!("Not shown as text: {old} -> {new} bytes."),
        Shown::Hunks(hunks) => {
            let lines = || hunks.iter().flat_map(|hunk| &hunk.lines);
            let bytes: usize = lines().map(|line| line.text.len()).sum();
            if lines().count() <= MOST_LINES && bytes <= MOST_BYTES {
                return hunks;
            }
            let [added, removed] =
                ['+', '-'].map(|sign| lines().filter(|it| it.sign == sign).count());
            let added = plural(added, "line");
            format!("Too large to show: {added} added, {removed} removed. `pinion diff` has them.")
        }
    };
    page.say(&note, ACCENT);
    &[]
}

/// `remark` follows the hunk's header.
pub fn hunk(page: &mut Page, hunk: &Hunk, remark: Row) {
    page.wrap(
        [span("", PLAIN), span("", PLAIN)],
        &[vec![span(&hunk.header, ACCENT)], remark].concat(),
    );
    // The nth removed line of a run is compared with its nth added one.
    for run in hunk
        .lines
        .chunk_by(|one, next| one.sign == next.sign || (one.sign, next.sign) == ('-', '+'))
    {
        let (removed, added) = run.split_at(run.iter().take_while(|line| line.sign == '-').count());
        let pairs = removed.iter().zip(added).map(|(old, new)| marked_words(old, new));
        let (old, new): (Vec<_>, Vec<_>) = pairs.unzip();
        for (lines, marked) in [(removed, old), (added, new)] {
            let mut marked = marked.into_iter();
            lines.iter().for_each(|it| line(page, it, marked.next().flatten()));
        }
    }
}

/// Pieces of a line, and whether each has changed.
type Words = Vec<(String, bool)>;

fn line(page: &mut Page, line: &Line, words: Option<Words>) {
    let style = match line.sign {
        '+' => GOOD,
        '-' => BAD,
        _ => PLAIN,
    };
    let words = words.unwrap_or_else(|| vec![(text_of(line), false)]).into_iter();
    let spans: Row = words
        .map(|(text, is_new)| span(text, if is_new { style.patch(BAR) } else { style }))
        .collect();
    page.wrap(
        ['│', '┆'].map(|bar| {
            span(format!("{}{bar}", line.sign), if line.sign == ' ' { DIM } else { style })
        }),
        &spans,
    );
    if !line.text.ends_with(b"\n") {
        page.say("\\ No newline at end of file", DIM);
    }
}

fn text_of(line: &Line) -> String {
    let text = line.text.strip_suffix(b"\n").unwrap_or(&line.text);
    text.split(|&byte| byte == b'\t').map(escape_bytes).collect::<Vec<_>>().join("    ")
}

/// Nothing is marked in lines that have too little in common for that to help.
fn marked_words(old: &Line, new: &Line) -> (Option<Words>, Option<Words>) {
    let texts = [text_of(old), text_of(new)];
    let [old, new] = texts.each_ref().map(|text| words(text));
    if old.len().max(new.len()) > MOST_WORDS {
        return (None, None);
    }
    let (mut before, mut after, mut shared) = (Words::new(), Words::new(), 0);
    for edit in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
        let (tag, from, to) = edit.as_tag_tuple();
        let [from, to] =
            [old.get(from), new.get(to)].map(|words| words.unwrap_or_default().concat());
        shared += if tag == DiffTag::Equal { from.trim().len() } else { 0 };
        before.push((from, tag != DiffTag::Equal));
        after.push((to, tag != DiffTag::Equal));
    }
    let is_alike = 3 * shared >= texts[0].trim().len().min(texts[1].trim().len());
    (is_alike.then_some(before), is_alike.then_some(after))
}

/// Runs of letters and digits, and each other character by itself.
fn words(text: &str) -> Vec<&str> {
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_' || !letter.is_ascii();
    let (mut words, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let word;
        (word, rest) = rest.split_at(rest.find(|it| !is_letter(it)).unwrap_or(rest.len()).max(1));
        words.push(word);
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_words_that_differ_are_marked() {
        let line = |text: &str| Line { sign: ' ', text: text.into() };
        let (old, new) =
            marked_words(&line("total = prix_é * 2\n"), &line("total = prix_é * rate\n"));
        assert_eq!(old.unwrap(), [("total = prix_é * ".into(), false), ("2".into(), true)]);
        assert_eq!(new.unwrap().last(), Some(&("rate".into(), true)));
        assert_eq!(marked_words(&line("one thing"), &line("another matter")), (None, None));
    }
}
