//! The wildcards of ignore files. They are matched as written: compiling them, as the glob crates
//! do, takes longer than a whole job start may.

use std::borrow::Cow;
use std::iter::Peekable;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Case {
    Sensitive,
    Fold,
}

impl Case {
    pub fn apply(self, text: &[u8]) -> Cow<'_, [u8]> {
        if self == Self::Fold { text.to_ascii_lowercase().into() } else { text.into() }
    }
}

pub fn parts(pattern: &[u8]) -> Vec<Vec<u8>> {
    pattern.split(|&b| b == b'/').map(<[u8]>::to_vec).collect()
}

/// Matches a path, part by part, where `**` stands for any number of folders.
pub fn path(pattern: &[Vec<u8>], text: &[u8]) -> bool {
    let parts: Vec<&[u8]> = text.split(|&b| b == b'/').collect();
    let (mut p, mut t, mut retry) = (0, 0, None);
    while let Some(part) = parts.get(t) {
        match (pattern.get(p), retry) {
            (Some(any), _) if any.len() > 1 && any.iter().all(|&b| b == b'*') => {
                p += 1;
                retry = Some((p, t + 1));
            }
            (Some(one), _) if name(one, part) => (p, t) = (p + 1, t + 1),
            (_, Some((after, next))) => {
                (p, t) = (after, next);
                retry = Some((after, next + 1));
            }
            _ => return false,
        }
    }
    // A final `**` matches what is inside a folder, not the folder.
    p == pattern.len()
}

/// Matches one name. It backtracks only to the last star, so it never takes exponential time.
pub fn name(mut pattern: &[u8], mut text: &[u8]) -> bool {
    let mut retry: Option<(&[u8], &[u8])> = None;
    while let [byte, text_rest @ ..] = text {
        let matched = match pattern {
            [b'*', rest @ ..] => {
                pattern = rest;
                retry = Some((rest, text_rest));
                continue;
            }
            [b'?', rest @ ..] => Some(rest),
            [b'[', rest @ ..] => set(rest, *byte),
            [b'\\', one, rest @ ..] => (one == byte).then_some(rest),
            [b'\\'] | [] => None,
            [one, rest @ ..] => (one == byte).then_some(rest),
        };
        (pattern, text) = match (matched, retry) {
            (Some(rest), _) => (rest, text_rest),
            (None, Some((after, next))) => {
                retry = Some((after, next.get(1..).unwrap_or_default()));
                (after, next)
            }
            (None, None) => return false,
        };
    }
    pattern.iter().all(|&b| b == b'*')
}

/// If `byte` is in the set that `pattern` starts within, the pattern after the set.
fn set(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    let mut bytes = pattern.iter().copied().peekable();
    let negated = bytes.next_if(|b| b"!^".contains(b)).is_some();
    let (mut found, mut first, mut previous) = (false, true, None);
    loop {
        match (bytes.next()?, previous.take()) {
            (b']', _) if !first => break,
            (b'[', _) if bytes.peek() == Some(&b':') => {
                let class: Vec<u8> = bytes.by_ref().take_while(|&b| b != b']').collect();
                found |= in_class(&class, byte)?;
            }
            (b'-', Some(low)) if bytes.peek() != Some(&b']') => {
                let high = bytes.next()?;
                found |= (low..=unescape(high, &mut bytes)?).contains(&byte);
            }
            (one, _) => {
                previous = Some(unescape(one, &mut bytes)?);
                found |= previous == Some(byte);
            }
        }
        first = false;
    }
    pattern.get(pattern.len() - bytes.len()..).filter(|_| found != negated)
}

fn unescape(byte: u8, rest: &mut Peekable<impl Iterator<Item = u8>>) -> Option<u8> {
    if byte == b'\\' { rest.next() } else { Some(byte) }
}

fn in_class(class: &[u8], byte: u8) -> Option<bool> {
    Some(match class {
        b":alnum:" => byte.is_ascii_alphanumeric(),
        b":alpha:" => byte.is_ascii_alphabetic(),
        b":blank:" => b" \t".contains(&byte),
        b":cntrl:" => byte.is_ascii_control(),
        b":digit:" => byte.is_ascii_digit(),
        b":graph:" => byte.is_ascii_graphic(),
        b":lower:" => byte.is_ascii_lowercase(),
        b":print:" => byte.is_ascii_graphic() || byte == b' ',
        b":punct:" => byte.is_ascii_punctuation(),
        b":space:" => byte.is_ascii_whitespace(),
        b":upper:" => byte.is_ascii_uppercase(),
        b":xdigit:" => byte.is_ascii_hexdigit(),
        _ => return None,
    })
}
