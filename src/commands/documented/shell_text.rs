//! Picks the `pinion` commands out of shell text as examples write it.

/// The words of each, without leading assignments, redirections or comments.
pub fn uses_of_pinion(text: &str) -> Vec<Vec<String>> {
    let leads = |word: &String| word.contains('=') || ["$", "if", "!", "exec"].contains(&&**word);
    let named = |words: Vec<String>| {
        let mut words: Vec<_> = words.into_iter().skip_while(leads).collect();
        let program = words.first_mut().filter(|word| word.rsplit('/').next() == Some("pinion"))?;
        *program = "pinion".into();
        Some(words)
    };
    commands(text).into_iter().filter_map(named).collect()
}

fn commands(text: &str) -> Vec<Vec<String>> {
    let (mut all, mut words, mut word) = (Vec::new(), Vec::new(), None::<String>);
    let (mut quote, mut is_target) = (None, false);
    let mut chars = text.chars().chain(['\n']).peekable();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None | Some('"'), '\\') => {
                if let Some(next) = chars.next().filter(|&next| next != '\n') {
                    word.get_or_insert_default().push(next);
                }
            }
            (None, '\'' | '"') => (quote, word) = (Some(c), Some(word.unwrap_or_default())),
            (None, '#') if word.is_none() => while chars.next_if(|&c| c != '\n').is_some() {},
            (None, '<' | '>') => {
                words.extend(word.take().filter(|word| word != "2"));
                chars.next_if_eq(&'&');
                is_target = true;
            }
            (None, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')') => {
                words.extend(word.take().filter(|_| !std::mem::take(&mut is_target)));
                if !matches!(c, ' ' | '\t') {
                    all.push(std::mem::take(&mut words));
                    is_target = false;
                }
            }
            _ => word.get_or_insert_default().push(c),
        }
    }
    all
}

#[test]
fn only_pinions_own_words_are_kept() {
    let text = "echo 'pinion no' | A=1 ./pinion a \"b c\" \\\n '' >x 2>&1 # it's\n. <(pinion d)";
    assert_eq!(uses_of_pinion(text), [vec!["pinion", "a", "b c", ""], vec!["pinion", "d"]]);
}
