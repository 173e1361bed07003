//! Secrets known by their shape: a public prefix, then a secret body.
//!
//! A shape is found by looking back from the body's first byte. So a prefix is never held back,
//! and a reader still sees what kind of token was masked.

use super::{Input, Probe, Sieve, pair};

/// How far a probe looks back.
pub(super) const LOOK_BACK: usize = 64;
const MAX_TOKEN: usize = 1024;
const MAX_KEY: usize = 16 * 1024;
/// A key's lines are at least this long, and its headers and line prefixes are at most `KEY_GAP`.
const KEY_LINE: usize = 40;
const KEY_GAP: usize = 160;

#[derive(Clone, Copy)]
enum Body {
    /// At least this many letters and digits.
    Plain(usize),
    /// At least this many of those, `-` and `_`.
    Dashed(usize),
    /// Like `Dashed`, after a prefix that is common in words: it must start one, and look random.
    Random(usize),
    /// Exactly 16 capitals and digits, as a word of its own.
    AwsId,
    PrivateKey,
}

const SHAPES: [(&[u8], Body); 28] = [
    (b"ghp_", Body::Plain(30)),
    (b"gho_", Body::Plain(30)),
    (b"ghu_", Body::Plain(30)),
    (b"ghs_", Body::Plain(30)),
    (b"ghr_", Body::Plain(30)),
    (b"github_pat_", Body::Dashed(50)),
    (b"glpat-", Body::Dashed(20)),
    (b"npm_", Body::Plain(36)),
    (b"pypi-AgE", Body::Dashed(40)),
    (b"rubygems_", Body::Plain(48)),
    (b"dckr_pat_", Body::Dashed(27)),
    (b"dop_v1_", Body::Plain(64)),
    (b"hf_", Body::Plain(34)),
    (b"xoxb-", Body::Dashed(20)),
    (b"xoxp-", Body::Dashed(20)),
    (b"xoxa-", Body::Dashed(20)),
    (b"xapp-1-", Body::Dashed(20)),
    (b"sk_live_", Body::Plain(20)),
    (b"rk_live_", Body::Plain(20)),
    (b"sk-ant-", Body::Dashed(24)),
    (b"sk-proj-", Body::Dashed(24)),
    (b"sk-", Body::Random(32)),
    (b"AIza", Body::Random(35)),
    (b"AKIA", Body::AwsId),
    (b"ASIA", Body::AwsId),
    (b"AGE-SECRET-KEY-1", Body::Plain(50)),
    (b"PRIVATE KEY-----", Body::PrivateKey),
    (b"PRIVATE KEY BLOCK-----", Body::PrivateKey),
];

/// The last two bytes of every prefix.
pub(super) static PREFIX_ENDS: Sieve = {
    let mut sieve = Sieve::EMPTY;
    let mut index = 0;
    while index < SHAPES.len() {
        if let [.., first, second] = SHAPES[index].0 {
            sieve.insert(pair(*first, *second));
        }
        index += 1;
    }
    sieve
};

/// Whether a body starts at `data[at]`.
pub(super) fn probe(data: &[u8], at: usize, input: Input) -> Probe {
    let (before, rest) = data.split_at(at);
    let before = &before[at.saturating_sub(LOOK_BACK)..];
    let found =
        SHAPES.iter().find_map(|(prefix, body)| Some((before.strip_suffix(*prefix)?, body)));
    let Some((before, &body)) = found else { return Probe::No };
    let dashed = |b: &u8| b.is_ascii_alphanumeric() || matches!(b, b'-' | b'_');
    let (min, allowed): (usize, fn(&u8) -> bool) = match body {
        Body::PrivateKey if before.windows(11).any(|w| w == b"-----BEGIN ") => {
            return private_key(rest, input);
        }
        Body::PrivateKey => return Probe::No,
        Body::Random(_) | Body::AwsId if !starts_a_word(before) => return Probe::No,
        Body::Plain(min) => (min, u8::is_ascii_alphanumeric),
        Body::Dashed(min) | Body::Random(min) => (min, dashed),
        Body::AwsId => (16, u8::is_ascii_alphanumeric),
    };
    let run = &rest[..rest.iter().take(MAX_TOKEN).take_while(|b| allowed(b)).count()];
    if input == Input::Open && run.len() == rest.len() && run.len() < MAX_TOKEN {
        return Probe::Maybe;
    }
    let fits = match body {
        Body::Random(_) => {
            run.iter().any(u8::is_ascii_digit)
                && run.split(|b| matches!(b, b'-' | b'_')).any(|part| part.len() >= 16)
        }
        // The ids in AWS's own manuals end so.
        Body::AwsId if run.ends_with(b"EXAMPLE") => false,
        Body::AwsId => run.len() == min && !run.iter().any(u8::is_ascii_lowercase),
        _ => true,
    };
    let placeholder = run.iter().all(|b| b"xX-_".contains(b));
    if run.len() >= min && fits && !placeholder { Probe::Yes(run.len()) } else { Probe::No }
}

/// A colour code or a written `\n` ends in a letter, and still comes before a word.
fn starts_a_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', _] | [.., b'0'..=b'9' | b'[', b'm'] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

/// Code that only names the `BEGIN` line is left alone. A key that was cut short, quoted or
/// printed with line numbers is still a key.
fn private_key(rest: &[u8], input: Input) -> Probe {
    let base64 = |b: &u8| b.is_ascii_alphanumeric() || b"+/=".contains(b);
    let (mut run, mut end, mut settled) = (0, 0, false);
    for (at, byte) in rest.iter().enumerate() {
        if rest[..at].ends_with(b"-----EN") && *byte == b'D' {
            let body = &rest[..at - 7];
            let bare = body.iter().all(|b| base64(b) || b.is_ascii_whitespace());
            if end > 0 || (bare && body.trim_ascii().len() >= 8) {
                return Probe::Yes(body.trim_ascii_end().len());
            }
            return Probe::No;
        }
        run = if base64(byte) { run + 1 } else { 0 };
        if run >= KEY_LINE {
            end = at + 1;
        }
        let fits = run > 0 || byte.is_ascii_whitespace() || b"\\\"',:.-_#|".contains(byte);
        if !fits || at >= end + KEY_GAP || at >= MAX_KEY {
            settled = true;
            break;
        }
    }
    match end {
        _ if !settled && input == Input::Open => Probe::Maybe,
        0 => Probe::No,
        // The output ends within the key's next line.
        _ if !settled && run > 0 && rest.len() - run <= end + 2 => Probe::Yes(rest.len()),
        _ => Probe::Yes(end),
    }
}

/// The body of every secret in `data` that has a known shape.
pub(super) fn bodies(data: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut at = 2;
    std::iter::from_fn(move || {
        loop {
            let mut pairs = data.get(at - 2..)?.windows(2);
            at += pairs.position(|w| PREFIX_ENDS.holds(pair(w[0], w[1])))?;
            if let Probe::Yes(length) = probe(data, at, Input::Ended) {
                at += length;
                return Some(&data[at - length..at]);
            }
            at += 1;
        }
    })
}
