//! From the terminal's bytes to keys.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Char(char),
    /// It was pasted, so it is text and never a command.
    Pasted(char),
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    Home,
    End,
    Enter,
    Escape,
    Tab,
    BackTab,
    Backspace,
    Interrupt,
    Suspend,
    Redraw,
}

impl Key {
    /// The arrow or page key that a vi key stands for.
    pub fn without_vi(self) -> Self {
        match self {
            Self::Char('h') => Self::Left,
            Self::Char('j') => Self::Down,
            Self::Char('k') => Self::Up,
            Self::Char('l') => Self::Right,
            Self::Char('g') => Self::Home,
            Self::Char('G') => Self::End,
            key => key,
        }
    }

    /// Whether it only moves up or down, or is pasted, so that a run of such keys needs no drawing.
    pub fn is_passing(self) -> bool {
        matches!(self.without_vi(), Self::Up | Self::Down | Self::Pasted(_))
    }

    /// Adds to or takes from a line that is being typed.
    pub fn edit(self, line: &mut String) {
        match self {
            Self::Char(letter) | Self::Pasted(letter) => line.push(letter),
            Self::Backspace => drop(line.pop()),
            _ => {}
        }
    }
}

#[derive(Default)]
pub struct Decoder {
    pending: Vec<u8>,
    is_in_paste: bool,
}

impl Decoder {
    /// The keys that `bytes` complete.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Key> {
        let mut all = std::mem::take(&mut self.pending);
        all.extend(bytes);
        let (mut keys, mut rest) = (Vec::new(), &all[..]);
        while let Some((whole, after)) = first_length(rest).and_then(|it| rest.split_at_checked(it))
        {
            match (whole, key(whole)) {
                (b"\x1b[200~", _) => self.is_in_paste = true,
                (b"\x1b[201~", _) => self.is_in_paste = false,
                (_, Some(Key::Char(letter))) if self.is_in_paste => keys.push(Key::Pasted(letter)),
                (_, key) => keys.extend(key.filter(|_| !self.is_in_paste)),
            }
            rest = after;
        }
        self.pending = rest.into();
        keys
    }

    pub fn is_within_a_key(&self) -> bool {
        !self.pending.is_empty()
    }

    /// No more has come, so an escape byte by itself is that key.
    pub fn give_up(&mut self) -> Option<Key> {
        (std::mem::take(&mut self.pending) == b"\x1b" && !self.is_in_paste).then_some(Key::Escape)
    }
}

/// The length of the first key or sequence, if that can be told yet.
fn first_length(bytes: &[u8]) -> Option<usize> {
    match bytes {
        [] | [0x1b] => None,
        [0x1b, b'[', rest @ ..] => Some(3 + rest.iter().position(|byte| *byte >= 0x40)?),
        [0x1b, b'O', ..] => Some(3),
        [0x1b, ..] => Some(1),
        [first, ..] => Some((first.leading_ones() as usize).clamp(1, 4)),
    }
}

fn key(bytes: &[u8]) -> Option<Key> {
    Some(match bytes {
        b"\x1b" => Key::Escape,
        [0x1b, _, name @ ..] => match name {
            b"A" => Key::Up,
            b"B" => Key::Down,
            b"C" => Key::Right,
            b"D" => Key::Left,
            b"H" | b"1~" | b"7~" => Key::Home,
            b"F" | b"4~" | b"8~" => Key::End,
            b"5~" => Key::PageUp,
            b"6~" => Key::PageDown,
            b"Z" => Key::BackTab,
            _ => return None,
        },
        b"\r" | b"\n" => Key::Enter,
        b"\t" => Key::Tab,
        b"\x7f" | b"\x08" => Key::Backspace,
        b"\x02" | b"\x15" => Key::PageUp,
        b"\x04" | b"\x06" => Key::PageDown,
        b"\x03" => Key::Interrupt,
        b"\x0c" => Key::Redraw,
        b"\x1a" => Key::Suspend,
        _ => Key::Char(str::from_utf8(bytes).ok()?.chars().next().filter(|it| !it.is_control())?),
    })
}

#[cfg(test)]
mod tests {
    use super::Key::*;
    use super::*;

    #[test]
    fn keys_are_the_same_however_their_bytes_arrive() {
        let bytes = "j\x1b[Aé\x1bOB\x1b[1;5Ay\x1b[200~ay\r\x1b[201~\r".as_bytes();
        for size in 1..=bytes.len() {
            let mut decoder = Decoder::default();
            let keys: Vec<_> = bytes.chunks(size).flat_map(|piece| decoder.feed(piece)).collect();
            let wanted =
                [Char('j'), Up, Char('é'), Down, Char('y'), Pasted('a'), Pasted('y'), Enter];
            assert_eq!(keys, wanted, "{size}");
        }
    }

    #[test]
    fn a_lone_escape_is_a_key_once_nothing_follows() {
        let mut decoder = Decoder::default();
        assert!(decoder.feed(b"\x1b").is_empty() && decoder.is_within_a_key());
        assert_eq!(decoder.give_up(), Some(Escape));
    }
}
