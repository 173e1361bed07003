//! Whether bytes that come in pieces are UTF-8.

#[derive(Default)]
pub struct Utf8Check {
    /// The start of a character that the last piece cut off.
    unfinished: Vec<u8>,
    faulty: bool,
}

impl Utf8Check {
    pub fn push(&mut self, piece: &[u8]) {
        if self.faulty {
            return;
        }
        self.unfinished.extend(piece);
        let error = str::from_utf8(&self.unfinished).err();
        self.faulty = error.is_some_and(|error| error.error_len().is_some());
        self.unfinished.drain(..error.map_or(self.unfinished.len(), |error| error.valid_up_to()));
    }

    pub fn is_utf8(&self) -> bool {
        !self.faulty && self.unfinished.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_may_span_pieces() {
        for (bytes, is_utf8) in
            [("é€\u{fffd}".as_bytes(), true), (b"caf\xe9 x", false), (b"caf\xc3", false)]
        {
            let mut check = Utf8Check::default();
            bytes.chunks(1).for_each(|piece| check.push(piece));
            assert_eq!(check.is_utf8(), is_utf8, "{bytes:?}");
        }
    }
}
