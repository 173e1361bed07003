//! The ways in which a known value shows up in output.

use super::{Input, Probe};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

/// Shorter base64 would turn up by chance.
const MIN_BASE64: usize = 7;
/// One line of a longer value is a secret of its own from this length.
const MIN_LINE: usize = 20;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Form {
    Plain(Vec<u8>),
    /// In the standard alphabet. It also matches the URL alphabet, and across line breaks.
    Base64(Vec<u8>),
}

pub(super) fn forms(value: &[u8]) -> Vec<Form> {
    let value = value.trim_ascii();
    if value.is_empty() {
        return Vec::new();
    }
    let mut forms = vec![Form::Plain(value.to_vec()), Form::Plain(percent_encoded(value))];
    if let Some(json) = str::from_utf8(value).ok().and_then(|v| serde_json::to_vec(v).ok()) {
        forms.push(Form::Plain(json[1..json.len() - 1].to_vec()));
    }
    let lines = value.split(|&b| b == b'\n').map(<[u8]>::trim_ascii);
    let lines = lines.filter(|line| line.len() >= MIN_LINE && !line.starts_with(b"-----"));
    forms.extend(lines.map(|line| Form::Plain(line.to_vec())));
    for shift in 0..3 {
        // Only the characters that the value alone decides, whatever stands around it.
        let encoded = STANDARD_NO_PAD.encode([&[0; 2][..shift], value].concat()).into_bytes();
        let own = encoded.get((shift * 8).div_ceil(6)..(shift + value.len()) * 8 / 6);
        forms.extend(own.filter(|own| own.len() >= MIN_BASE64).map(|o| Form::Base64(o.to_vec())));
    }
    forms.sort();
    forms.dedup();
    forms
}

/// The exact ways in which a server might send `value` back.
pub fn spellings(value: &[u8]) -> Vec<Vec<u8>> {
    let spell = |form: Form| match form {
        Form::Base64(bytes) => [bytes.iter().copied().map(url_alphabet).collect(), bytes],
        // Some writers of JSON escape the slash.
        Form::Plain(bytes) => {
            [bytes.split(|&b| b == b'/').collect::<Vec<_>>().join(&b"\\/"[..]), bytes]
        }
    };
    let all: std::collections::BTreeSet<_> = forms(value).into_iter().flat_map(spell).collect();
    all.into_iter().collect()
}

fn percent_encoded(value: &[u8]) -> Vec<u8> {
    let encode = |&b: &u8| match b.is_ascii_alphanumeric() || b"-._~".contains(&b) {
        true => vec![b],
        false => format!("%{b:02X}").into_bytes(),
    };
    value.iter().flat_map(encode).collect()
}

pub(super) fn url_alphabet(byte: u8) -> u8 {
    match byte {
        b'+' => b'-',
        b'/' => b'_',
        other => other,
    }
}

impl Form {
    pub(super) fn bytes(&self) -> &[u8] {
        let (Self::Plain(bytes) | Self::Base64(bytes)) = self;
        bytes
    }

    /// Whether `data` starts with this form.
    pub(super) fn probe(&self, data: &[u8], input: Input) -> Probe {
        let base64 = matches!(self, Self::Base64(_));
        let mut at = 0;
        for &want in self.bytes() {
            let mut skipped = 0;
            loop {
                let Some(&byte) = data.get(at) else {
                    return if input == Input::Open { Probe::Maybe } else { Probe::No };
                };
                at += 1;
                if byte == want || (base64 && byte == url_alphabet(want)) {
                    break;
                }
                // A terminal turns "\n" into "\r\n", and the base64 tool wraps its lines.
                let wraps = match base64 {
                    true => matches!(byte, b'\r' | b'\n'),
                    false => byte == b'\r' && want == b'\n',
                };
                skipped += 1;
                if !wraps || at == 1 || skipped > 3 {
                    return Probe::No;
                }
            }
        }
        Probe::Yes(at)
    }
}
