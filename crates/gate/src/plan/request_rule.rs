//! The rules of `network.credential.allow`, and the paths that they judge.

use percent_encoding::percent_decode_str;
use pinion_error::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
const EXAMPLE: &str = "write it like \"GET /repos/acme/app/**\"";
/// The backslash, and what Unicode normalisation turns into dots and slashes.
const LOOKALIKES: [char; 7] =
    ['\\', '\u{2024}', '\u{2025}', '\u{fe52}', '\u{ff0e}', '\u{ff0f}', '\u{ff3c}'];

/// A request's path as decoded segments. No server can read it as leading upward.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestPath(Vec<String>);

impl RequestPath {
    /// `raw` is the path as it is sent, without the query. `None` if servers differ on its meaning.
    pub fn parse(raw: &str) -> Option<Self> {
        let segments = raw.strip_prefix('/')?.split('/');
        let decode = |segment| {
            let text = percent_decode_str(segment).decode_utf8().ok()?;
            is_unambiguous(&text).then(|| text.into_owned())
        };
        let segments: Vec<String> = segments.map(decode).collect::<Option<_>>()?;
        let has_gap = segments.iter().rev().skip(1).any(String::is_empty);
        (!has_gap && !raw.contains(['?', '#'])).then_some(Self(segments))
    }

    pub fn segments(&self) -> &[String] {
        &self.0
    }
}

fn is_unambiguous(decoded: &str) -> bool {
    // Some servers drop what follows one of these marks, or a trailing blank.
    let is_dots = |part: &str| {
        let part = part.split([';', '?', '#']).next().unwrap_or_default();
        part.contains('.') && part.chars().all(|c| c == '.' || c == ' ')
    };
    let is_encoded_twice = decoded.split('%').skip(1).any(|rest| {
        matches!(rest.as_bytes(), [b'0'..=b'9' | b'a'..=b'f' | b'A'..=b'F' | b'u', second, ..]
            if second.is_ascii_hexdigit())
    });
    !decoded.contains(|c: char| c.is_control() || LOOKALIKES.contains(&c))
        && !decoded.split('/').any(is_dots)
        && !is_encoded_twice
}

/// A method and a path, in which `*` is one segment and a final `**` is any number of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String", inline)]
pub struct RequestRule {
    text: String,
    method: String,
    /// Without the final `**`.
    fixed: Vec<String>,
    is_open_ended: bool,
}

impl RequestRule {
    pub fn covers(&self, method: &str, path: &RequestPath) -> bool {
        let matches = |(wanted, segment): (&String, &String)| match wanted.as_str() {
            // A server could take these for the end of the segment, or of the path.
            "*" => !segment.is_empty() && !segment.contains(['/', ';', '?', '#']),
            _ => wanted == segment,
        };
        let (wanted, found) = (self.fixed.len(), path.0.len());
        method == self.method
            && (found == wanted || self.is_open_ended && found > wanted)
            && self.fixed.iter().zip(&path.0).all(matches)
    }

    /// Git fetches with a POST, which changes nothing.
    pub fn allows_writes(&self) -> bool {
        let is_fetch = !self.is_open_ended
            && self.method == "POST"
            && self.fixed.last().is_some_and(|last| last == "git-upload-pack");
        !matches!(&*self.method, "GET" | "HEAD" | "OPTIONS") && !is_fetch
    }

    pub fn allows_all_paths(&self) -> bool {
        self.is_open_ended && self.fixed.iter().all(|segment| segment == "*")
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl TryFrom<String> for RequestRule {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        let refuse = |cause: &str, help: &str| Err(Error::new(cause).with_help(help));
        let (method, path) = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [method, path] => (method, path),
            [path] if path.starts_with('/') => {
                return refuse("this rule has no method", &format!("write \"GET {path}\""));
            }
            _ => return refuse("a rule is one method and one path", EXAMPLE),
        };
        let Some(method) = METHODS.into_iter().find(|known| *known == method) else {
            let help = format!("start it with one of {}, one rule each", METHODS.join(", "));
            return refuse("this rule has no known method", &help);
        };
        if path.contains(['?', '#']) {
            return refuse("a rule cannot judge a query", "leave out all from the `?` or `#` on");
        }
        let Some(RequestPath(mut fixed)) = RequestPath::parse(path) else {
            return refuse("a rule's path starts with `/`, and has no `..` or `//`", EXAMPLE);
        };
        let is_open_ended = fixed.pop_if(|last| last == "**").is_some();
        if fixed.iter().any(|segment| segment != "*" && segment.contains('*')) {
            return refuse("`*` stands for a whole segment, and `**` comes only last", EXAMPLE);
        }
        Ok(Self { text, method: method.into(), fixed, is_open_ended })
    }
}

impl From<RequestRule> for String {
    fn from(rule: RequestRule) -> Self {
        rule.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(rule: &str, request: &str) -> bool {
        let (method, path) = request.split_once(' ').unwrap();
        let rule = RequestRule::try_from(rule.to_owned()).unwrap();
        RequestPath::parse(path).is_some_and(|path| rule.covers(method, &path))
    }

    #[test]
    fn a_rule_covers_its_method_and_segments() {
        for (rule, request, covered) in [
            ("GET /a/**", "GET /a", true),
            ("GET /a/**", "GET /%61/b%2Fc/v1...v2/", true),
            ("GET /a/**", "GET /ab", false),
            ("GET /a/**", "HEAD /a/b", false),
            ("GET /a/*/c", "GET /a/b/c", true),
            ("GET /a/*/c", "GET /a/b%2Fx/c", false),
            ("GET /a/*/c", "GET /a/b%3F/c", false),
            ("GET /a/*", "GET /a/", false),
            ("GET /p/a%2Fb", "GET /p/a%2fb", true),
            ("GET /p/a%2Fb", "GET /p/a/b", false),
            ("POST /a", "POST /a/b", false),
        ] {
            assert_eq!(covers(rule, request), covered, "{rule}: {request}");
        }
    }

    /// Every path of five pieces, against a server that decodes twice and drops parameters.
    #[test]
    fn no_covered_path_leads_out_of_its_rule() {
        let pieces = ["/", ".", "%2e", "%252E", "%2f", "%5c", ";", "x"];
        let rule = RequestRule::try_from("GET /a/**".to_owned()).unwrap();
        let mut covered = 0;
        for number in 0..8_usize.pow(5) {
            let rest: String = (0..5).map(|at| pieces[number >> (3 * at) & 7]).collect();
            let raw = format!("/a/{rest}");
            if RequestPath::parse(&raw).is_some_and(|path| rule.covers("GET", &path)) {
                let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
                let read = decode(&decode(&raw));
                let mut parts = read.split(['/', '\\']).map(|it| it.split(';').next().unwrap());
                assert!(parts.all(|part| part != ".."), "{raw}");
                covered += 1;
            }
        }
        assert!(covered > 1000);
    }
}
