//! A JavaScript client that cuts an emoji in two sends half a surrogate pair. The SDK would drop
//! that request unanswered, so the half becomes U+FFFD, as it does when JavaScript writes a file.

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const PAIR: usize = r"\ud83d\ude00".len();

/// Copies JSON lines until either side ends. The last gets the line feed that it may lack, without
/// which the SDK would drop it too.
pub async fn copy_mended(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
) -> std::io::Result<()> {
    let mut text = Vec::with_capacity(64 << 10);
    let mut is_mid_line = false;
    while from.read_buf(&mut text).await? > 0 {
        is_mid_line = !text.ends_with(b"\n");
        let done = mend(&mut text);
        to.write_all(&text[..done]).await?;
        text.drain(..done);
    }
    if is_mid_line {
        text.push(b'\n');
        mend(&mut text);
        to.write_all(&text).await?;
    }
    Ok(())
}

/// Gives the length of the part that later bytes cannot change.
fn mend(text: &mut [u8]) -> usize {
    let unit = |text: &[u8], at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while let Some(rest) = text.get(at..).filter(|rest| !rest.is_empty()) {
        at += match (rest[0], unit(text, at), unit(text, at + 6)) {
            (b'\\', ..) if rest.len() < PAIR && !rest.contains(&b'\n') => return at,
            (_, Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => PAIR,
            (_, Some(0xd800..=0xdfff), _) => {
                text[at..at + 6].copy_from_slice(b"\\ufffd");
                6
            }
            (b'\\', ..) => 2,
            _ => 1,
        };
    }
    text.len()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_lone_halves_are_replaced_however_the_line_arrives() {
        let line = concat!(r#""\ud83d \ud83d\ude00 \\ud83d \ude00\u00e9\ud83d""#, "\n");
        let mended = concat!(r#""\ufffd \ud83d\ude00 \\ud83d \ufffd\u00e9\ufffd""#, "\n");
        for cut in 0..line.len() {
            let mut text = line.as_bytes().to_vec();
            let done = super::mend(&mut text[..cut]);
            assert_eq!(done + super::mend(&mut text[done..]), line.len());
            assert_eq!(text, mended.as_bytes(), "{cut}");
        }
    }
}
