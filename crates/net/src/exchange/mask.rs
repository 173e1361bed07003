//! Hiding the proxy's own values in a reply. Nothing else changes, not even the length, since a
//! reply may be an archive with a checksum.

use super::{Body, Refused, remove_hop_headers};
use aho_corasick::{AhoCorasick, MatchKind};
use http_body_util::BodyExt;
use hyper::Response;
use hyper::body::Bytes;
use hyper::body::{Frame, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use pinion_gate::secrets::{MASK, spellings};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

pub(crate) struct Mask {
    spellings: Vec<Vec<u8>>,
    search: AhoCorasick,
}

impl Mask {
    pub fn new<'a>(values: impl Iterator<Item = &'a String>) -> Result<Self, Refused> {
        let spellings: Vec<_> = values.flat_map(|value| spellings(value.as_bytes())).collect();
        let search =
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&spellings);
        Ok(Self { search: search.map_err(Refused::failed)?, spellings })
    }

    pub fn cover(&self, data: Bytes) -> Bytes {
        if !self.search.is_match(&data[..]) {
            return data;
        }
        let mut covered = data.to_vec();
        for found in self.search.find_iter(&data[..]) {
            let filling = MASK.bytes().chain(std::iter::repeat(b'*'));
            covered[found.range()].iter_mut().zip(filling).for_each(|(byte, fill)| *byte = fill);
        }
        covered.into()
    }

    /// The reply to pass on, streamed. Its reason phrase and trailers are dropped.
    pub fn reply(self: &Arc<Self>, reply: Response<Incoming>) -> Result<Response<Body>, Refused> {
        let (mut head, body) = reply.into_parts();
        let only = |name, plain: &str| {
            let mut values = head.headers.get_all(name).iter();
            values.all(|value| value.as_bytes().eq_ignore_ascii_case(plain.as_bytes()))
        };
        if !(only(header::CONTENT_ENCODING, "identity")
            && only(header::TRANSFER_ENCODING, "chunked"))
        {
            let cause = "the server compressed its reply unasked, so it could not be masked";
            return Err(Refused::failed(cause));
        }
        remove_hop_headers(&mut head.headers);
        let masked = Masked { body: Some(body), mask: Arc::clone(self), held: Bytes::new() };
        let mut reply = Response::new(masked.boxed());
        (*reply.status_mut(), *reply.headers_mut()) = (head.status, self.headers(&head.headers));
        Ok(reply)
    }

    fn headers(&self, headers: &HeaderMap) -> HeaderMap {
        // Names arrive in lower case.
        let is_in = |name: &[u8], spelling: &[u8]| {
            name.windows(spelling.len()).any(|part| part.eq_ignore_ascii_case(spelling))
        };
        let kept = headers.iter().filter(|(name, _)| {
            !self.spellings.iter().any(|spelling| is_in(name.as_str().as_bytes(), spelling))
        });
        let covered = kept.filter_map(|(name, value)| {
            let value = self.cover(Bytes::copy_from_slice(value.as_bytes()));
            Some((name.clone(), HeaderValue::from_maybe_shared(value).ok()?))
        });
        covered.collect()
    }

    /// What can be passed on of `held` and `data`. An end that could begin a value stays held.
    fn advance(&self, held: &mut Bytes, data: Bytes) -> Bytes {
        let joined = if held.is_empty() { data } else { [&held[..], &data[..]].concat().into() };
        let mut data = self.cover(joined);
        let begun = |spelling: &Vec<u8>| {
            (1..spelling.len()).rev().find(|&length| data.ends_with(&spelling[..length]))
        };
        let longest = self.spellings.iter().filter_map(begun).max().unwrap_or(0);
        *held = data.split_off(data.len() - longest);
        data
    }
}

struct Masked {
    /// `None` after its end.
    body: Option<Incoming>,
    mask: Arc<Mask>,
    held: Bytes,
}

impl hyper::body::Body for Masked {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        let this = self.get_mut();
        while let Some(body) = &mut this.body {
            let data = match ready!(Pin::new(body).poll_frame(context)).transpose()? {
                Some(frame) => {
                    this.mask.advance(&mut this.held, frame.into_data().unwrap_or_default())
                }
                None => {
                    this.body = None;
                    std::mem::take(&mut this.held)
                }
            };
            if !data.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(data))));
            }
        }
        Poll::Ready(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_covered_however_the_reply_is_cut() {
        let mask = Mask::new(["decoy/value-1".to_owned()].iter()).unwrap();
        let reply = b"a decoy/value-1 decoy%2Fvalue-1 decoy\\/value-1 decoy";
        for size in 1..reply.len() {
            let (mut held, mut out) = (Bytes::new(), Vec::new());
            for piece in reply.chunks(size) {
                out.extend(mask.advance(&mut held, Bytes::copy_from_slice(piece)));
            }
            out.extend(held);
            assert_eq!(out, b"a [masked]***** [masked]******* [masked]****** decoy");
        }
    }
}
