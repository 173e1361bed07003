//! What a setting's name says about its value.

/// Words that mark a secret when they stand alone, and ones that do at the end of any word.
const SHORT: &str = "pass pw pwd pin auth salt pepper seed dsn sk pat jwt hmac otp totp cred \
    login private webhook license licence";
const ENDINGS: &str = "secret token password passwd passphrase key credential cookie signature \
    mnemonic authorization";
/// Last words of a name whose value is a setting, whatever else the name says.
const SETTINGS: &str = "host hostname domain port url uri endpoint env level region name user \
    username email dir path file mode module version ttl timeout expiry expires expiration in \
    lifetime age length size algorithm model provider type driver method header prefix enabled \
    issuer audience scope realm samesite";

pub(crate) fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// The lower-case words of `DB_PASSWORD`, `db.password` or `dbPassword`.
pub(super) fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut after_lower) = (String::new(), false);
    for letter in name.chars() {
        spaced.extend((after_lower && letter.is_uppercase()).then_some(' '));
        spaced.push(if letter.is_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
        after_lower = letter.is_lowercase();
    }
    spaced.split_whitespace().map(String::from).collect()
}

pub(super) fn is_secret_word(word: &str) -> bool {
    among(SHORT, word) || ENDINGS.split(' ').any(|ending| word.ends_with(ending))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NameKind {
    Plain,
    /// As `TOKEN_FOR_CI` or `MAX_TOKENS` do.
    PerhapsSecret,
    Secret,
}

pub(super) fn kind_of(name: &str) -> NameKind {
    let words = words(name);
    let is_secret =
        |word: &String| is_secret_word(word) || is_secret_word(word.trim_end_matches('s'));
    match words.last() {
        Some(last) if among(SETTINGS, last) => NameKind::Plain,
        Some(last) if is_secret_word(last) => NameKind::Secret,
        _ if words.iter().any(is_secret) => NameKind::PerhapsSecret,
        _ => NameKind::Plain,
    }
}

/// Whether a run of letters and digits reads as a word, a number or a short code such as `utf8`.
pub(super) fn is_wordlike(run: &str) -> bool {
    let bytes = run.as_bytes();
    let count = |test: fn(&[u8]) -> bool| bytes.windows(2).filter(|pair| test(pair)).count();
    let switches = count(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
    let humps = count(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    let vowels = bytes.iter().filter(|byte| b"aeiouyAEIOUY".contains(byte)).count();
    let digits = bytes.iter().filter(|byte| byte.is_ascii_digit()).count();
    match run.len() {
        _ if !run.is_ascii() => digits == 0,
        length if digits == length => length <= 10,
        0..=7 => switches <= 3,
        length => {
            length <= 28
                && switches <= 1
                && digits <= 4
                && humps * 4 <= length
                && vowels * 5 >= length - digits
        }
    }
}
