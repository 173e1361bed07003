//! From a body's bytes to text, in the character set that it declares.

use super::{FetchError, Page, html};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

/// How far into a page its own declaration is sought.
const PRESCAN_BYTES: usize = 4096;

pub(super) fn page(content_type: &str, bytes: &[u8], truncated: bool) -> Result<Page, FetchError> {
    let content_type = content_type.to_ascii_lowercase();
    let kind = content_type.split(';').next().unwrap_or_default().trim();
    let media = ["image/", "audio/", "video/", "font/"].iter().any(|start| kind.starts_with(start));
    if (media && !kind.ends_with("+xml")) || kind == "application/pdf" {
        return Err(FetchError::Binary);
    }
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(PRESCAN_BYTES)]).to_lowercase();
    let start = start.trim_start_matches('\u{feff}').trim_start();
    let is_html = matches!(kind, "text/html" | "application/xhtml+xml")
        || (kind.is_empty() && (start.starts_with("<!doctype html") || start.starts_with("<html")));

    let uncommented = |(at, part): (usize, &str)| match at {
        0 => part.to_owned(),
        _ => part.split_once("-->").unwrap_or_default().1.to_owned(),
    };
    let start: String = start.split("<!--").enumerate().map(uncommented).collect();
    let in_tags = |opening: &str, key: &str| {
        let mut tags = start.split(opening).skip(1).filter_map(|tag| tag.split('>').next());
        // A page whose tags could be read as ASCII is not UTF-16, whatever they say.
        tags.find_map(|tag| labelled(tag, key)).map(Encoding::output_encoding)
    };
    let encoding = labelled(&content_type, "charset")
        .or_else(|| in_tags("<meta", "charset").filter(|_| is_html))
        .or_else(|| in_tags("<?xml", "encoding").filter(|_| start.starts_with("<?xml")))
        .unwrap_or_else(|| guessed(bytes));

    // A byte order mark outranks the declaration. A character that the cap cut in two is dropped.
    let mut decoder = encoding.new_decoder();
    let room = decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default();
    let mut text = String::with_capacity(room);
    let _ = decoder.decode_to_string(bytes, &mut text, !truncated);
    if is_binary(&text) {
        return Err(FetchError::Binary);
    }
    if is_html {
        text = html::to_text(&text);
    }
    if text.trim().is_empty() && !truncated {
        return Err(FetchError::Empty);
    }
    if text.is_empty() {
        return Err(FetchError::Broken("no text comes before limits.fetch_bytes".into()));
    }
    Ok(Page { text, truncated })
}

fn labelled(text: &str, key: &str) -> Option<&'static Encoding> {
    let value = text.split_once(key)?.1.trim_start().strip_prefix('=')?;
    let label = value.trim_start_matches([' ', '"', '\'']).split([' ', '"', '\'', ';', '/']).next();
    Encoding::for_label_no_replacement(label?.as_bytes())
}

/// UTF-8 with a stray byte is still UTF-8.
fn guessed(bytes: &[u8]) -> &'static Encoding {
    let wide = || bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii());
    let broken = str::from_utf8(bytes).is_err_and(|error| error.error_len().is_some());
    if broken && !wide() { WINDOWS_1252 } else { UTF_8 }
}

fn is_binary(text: &str) -> bool {
    let odd = |c: &char| matches!(c, '\x01'..='\x06' | '\x0e'..='\x1a' | '\x1c'..='\x1f');
    let sample = || text.chars().take(8192);
    sample().any(|c| c == '\0') || sample().filter(odd).count() * 20 > sample().count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(content_type: &str, bytes: &[u8]) -> String {
        page(content_type, bytes, false).unwrap().text
    }

    #[test]
    fn the_declared_character_set_is_used() {
        assert_eq!(text("text/plain; Charset=\"KOI8-R\"", b"\xc4\xc1"), "да");
        assert_eq!(text("text/html", b"<meta charset=shift_jis><p>\x93\xfa\x96\x7b"), "日本\n");
        assert_eq!(text("text/html", "<!-- <meta charset=koi8-r> -->да".as_bytes()), "да\n");
        let equiv = b"<meta http-equiv=Content-Type content='text/html; charset=latin2'>\xb1";
        assert_eq!(text("text/html", equiv), "ą\n");
        assert_eq!(text("text/plain; charset=latin1", b"\xff\xfeh\0i\0"), "hi");
        assert_eq!(text("text/plain", b"caf\xe9 noir"), "café noir");
        assert_eq!(text("application/octet-stream", "\u{feff}café".as_bytes()), "café");
    }

    #[test]
    fn a_character_cut_by_the_cap_is_dropped() {
        assert_eq!(page("text/plain", &"aé".as_bytes()[..2], true).unwrap().text, "a");
    }
}
