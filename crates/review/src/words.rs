//! Reading identifiers as words. Vocabularies are written as space-separated lists.

/// Splits `fetchURLContent` or `MAX_STEPS` into its words.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    let bytes = text.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        at += bytes.get(at..)?.iter().position(u8::is_ascii_alphabetic)?;
        let start = at;
        at += 1;
        while let Some(byte) = bytes.get(at).filter(|byte| byte.is_ascii_alphabetic()) {
            let after_lower = bytes.get(at - 1).is_some_and(u8::is_ascii_lowercase);
            let before_lower = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            if byte.is_ascii_uppercase() && (after_lower || before_lower) {
                break;
            }
            at += 1;
        }
        text.get(start..at)
    })
}

/// Whether `text` is exactly one entry of `list`.
pub(crate) fn one_of(text: &str, list: &str) -> bool {
    !text.is_empty() && entries(list).any(|entry| entry == text.as_bytes())
}

/// Whether a word of `text` is in `list`, ignoring case. An entry ending in `*` is a prefix.
pub(crate) fn has_word(text: &str, list: &str) -> bool {
    words(text).any(|word| {
        let word = word.as_bytes();
        entries(list).any(|entry| match entry.strip_suffix(b"*") {
            Some(stem) => {
                word.get(..stem.len()).is_some_and(|head| head.eq_ignore_ascii_case(stem))
            }
            None => word.eq_ignore_ascii_case(entry),
        })
    })
}

/// Whether the last word of `text`, which says what the thing is, is in `list`.
pub(crate) fn ends_in(text: &str, list: &str) -> bool {
    words(text).last().is_some_and(|word| has_word(word, list))
}

/// Whether the first word of `text`, a function's verb, is in `list`.
pub(crate) fn starts_in(text: &str, list: &str) -> bool {
    words(text).next().is_some_and(|word| has_word(word, list))
}

/// Whether `text` is in `list` once case and underscores are dropped.
pub(crate) fn spelled(text: &str, list: &str) -> bool {
    let plain = || text.bytes().filter(u8::is_ascii_alphanumeric).map(|b| b.to_ascii_lowercase());
    entries(list).any(|entry| !entry.is_empty() && entry.iter().copied().eq(plain()))
}

fn entries(list: &str) -> impl Iterator<Item = &[u8]> {
    list.as_bytes().split(|byte| *byte == b' ')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_split_at_case_and_punctuation() {
        let split: Vec<_> = words("_fetchURLContent2_é_MAX").collect();
        assert_eq!(split, ["fetch", "URL", "Content", "MAX"]);
        assert!(has_word("isAllowedHost", "deny allow*"));
        assert!(!has_word("shallow", "allow*"));
        assert!(spelled("tool_Call", "toolcall"));
    }
}
