//! Replacing secrets in output, however the output is cut into reads.

use super::forms::{Form, forms, url_alphabet};
use super::shapes::{self, LOOK_BACK, PREFIX_ENDS};
use super::{Input, Probe, Sieve, pair};
use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// What stands in a secret's place.
pub const MASK: &str = "[masked]";

/// Masks known values, their encodings, and well-known token shapes.
#[derive(Clone, Default)]
pub struct Masker(Option<Arc<Known>>);

struct Known {
    /// Sorted by first byte, in the URL alphabet.
    forms: Vec<Form>,
    /// The first two bytes of every form.
    starts: Sieve,
}

/// Masks one stream. However it is cut, the output is that of [`Masker::mask`] on the whole.
pub struct MaskStream {
    masker: Masker,
    /// A little of what was already passed on, then what is held back.
    buffer: Vec<u8>,
    place: Place,
}

#[derive(Clone, Copy, Default)]
struct Place {
    /// The next position to probe.
    next: usize,
    /// All before this was passed on or masked.
    done: usize,
}

fn key(form: &Form) -> Option<u8> {
    form.bytes().first().copied().map(url_alphabet)
}

/// Writes what comes before a secret, and the mask. One that overlaps the last shares its mask.
fn masking(data: &[u8], out: &mut Vec<u8>) -> impl FnMut(usize, Range<usize>) {
    move |done, secret| {
        if let Some(before) = data.get(done..secret.start) {
            out.extend_from_slice(before);
            out.extend_from_slice(MASK.as_bytes());
        }
    }
}

impl Masker {
    pub fn new(values: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let mut forms: Vec<Form> = values.into_iter().flat_map(|value| forms(&value)).collect();
        if forms.is_empty() {
            return Self(None);
        }
        forms.sort_by(|a, b| (key(a), a).cmp(&(key(b), b)));
        forms.dedup();
        let mut starts = Sieve::EMPTY;
        for form in &forms {
            let firsts = form.bytes().first().into_iter().flat_map(|&b| [b, url_alphabet(b)]);
            for (first, second) in firsts.flat_map(|a| (0..=u8::MAX).map(move |b| (a, b))) {
                if form.probe(&[first, second], Input::Open) != Probe::No {
                    starts.insert(pair(first, second));
                }
            }
        }
        Self(Some(Arc::new(Known { forms, starts })))
    }

    pub fn mask<'a>(&self, data: &'a [u8]) -> Cow<'a, [u8]> {
        let (mut place, mut out) = (Place::default(), Vec::new());
        self.scan(data, Input::Ended, &mut place, masking(data, &mut out));
        if out.is_empty() {
            return Cow::Borrowed(data);
        }
        out.extend_from_slice(&data[place.done..]);
        Cow::Owned(out)
    }

    pub fn mask_str<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.mask(text.as_bytes()) {
            Cow::Borrowed(_) => Cow::Borrowed(text),
            Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }

    /// The parts of `data` that [`mask`](Self::mask) hides, in order. No two touch.
    pub fn spans(&self, data: &[u8]) -> Vec<Range<usize>> {
        let mut spans: Vec<Range<usize>> = Vec::new();
        self.scan(data, Input::Ended, &mut Place::default(), |_, span| match spans.last_mut() {
            Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
            _ => spans.push(span),
        });
        spans
    }

    pub fn stream(&self) -> MaskStream {
        MaskStream { masker: self.clone(), buffer: Vec::new(), place: Place::default() }
    }

    /// Gives `found` each secret, after how far the data was done with. Stops where only more bytes
    /// can tell.
    fn scan(
        &self,
        data: &[u8],
        input: Input,
        place: &mut Place,
        mut found: impl FnMut(usize, Range<usize>),
    ) {
        loop {
            place.next = self.candidate(data, place.next);
            let at = place.next;
            if at >= data.len() {
                return;
            }
            // Values are also sought inside a match, since two may overlap.
            let shape = if at < place.done { Probe::No } else { shapes::probe(data, at, input) };
            let mut length = 0;
            for probe in self.values_at(&data[at..], input).chain([shape]) {
                match probe {
                    Probe::No => {}
                    Probe::Maybe => return,
                    Probe::Yes(found) => length = length.max(found),
                }
            }
            if length > 0 {
                let blank = data[at..at + length].iter().take_while(|b| b"\r\n".contains(b));
                let start = if at < place.done { at } else { at + blank.count() };
                found(place.done, start..at + length);
                place.done = place.done.max(at + length);
            }
            place.next += 1;
        }
    }

    /// The first position from `from` that the sieves do not rule out. Edges are never ruled out.
    fn candidate(&self, data: &[u8], from: usize) -> usize {
        if from < 2 || from + 1 >= data.len() {
            return from;
        }
        let ends_prefix = |w: &[u8]| PREFIX_ENDS.holds(pair(w[0], w[1]));
        let mut windows = data[from - 2..].windows(4);
        let found = match &self.0 {
            None => windows.position(ends_prefix),
            Some(k) => windows.position(|w| ends_prefix(w) | k.starts.holds(pair(w[2], w[3]))),
        };
        found.map_or(data.len() - 1, |offset| from + offset)
    }

    fn values_at(&self, data: &[u8], input: Input) -> impl Iterator<Item = Probe> {
        let forms = self.0.as_ref().map_or(&[][..], |known| &known.forms);
        let first = data.first().copied().map(url_alphabet);
        let from = forms.partition_point(|form| key(form) < first);
        let alike = forms[from..].iter().take_while(move |form| key(form) == first);
        alike.map(move |form| form.probe(data, input))
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Masker").finish_non_exhaustive()
    }
}

impl MaskStream {
    /// Appends to `out` all that can no longer become part of a secret.
    pub fn push(&mut self, data: &[u8], out: &mut Vec<u8>) {
        self.buffer.extend_from_slice(data);
        self.advance(Input::Open, out);
    }

    /// Appends what was held back. The stream then starts afresh.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        self.advance(Input::Ended, out);
        self.buffer.clear();
        self.place = Place::default();
    }

    fn advance(&mut self, input: Input, out: &mut Vec<u8>) {
        self.masker.scan(&self.buffer, input, &mut self.place, masking(&self.buffer, out));
        let Place { next, done } = self.place;
        out.extend_from_slice(self.buffer.get(done..next).unwrap_or_default());
        let spent = next.saturating_sub(LOOK_BACK);
        self.buffer.drain(..spent);
        self.place = Place { next: next - spent, done: done.max(next) - spent };
    }
}
