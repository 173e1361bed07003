//! Comparing one touched path with what was there before, by content and mode.

use crate::node::{self, Delta, Node};
use crate::sensitive::{self, Effect};
use crate::three_way::count_markers;
use crate::tree::Tree;
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use pinion_gate::secrets::Detector;
use pinion_gate::text::stand_ins;
use std::collections::BTreeSet;

/// Up to this size a file is searched for secrets whole, beside its old content.
const WHOLE_BYTES: usize = 8 << 20;
/// How much of one piece of a larger file is searched again with the next.
const OVERLAP_BYTES: usize = 64 << 10;

pub(crate) struct Sides<'a> {
    pub old: &'a Tree,
    pub new: &'a Tree,
    /// A sparse file costs a job nothing, and could take days to read.
    pub max_bytes: u64,
}

pub(crate) struct Compared {
    pub delta: Delta,
    pub secret: bool,
    /// It has conflict markers from `sync` that the old side lacks.
    pub marked: bool,
    /// It has one of the job's stand-ins that the old side lacks.
    pub stand_in: bool,
    pub effect: Option<Effect>,
}

impl Sides<'_> {
    /// Both sides, with no file read.
    pub fn unhashed(&self, path: &ProjectPath, removed: bool) -> Result<Delta, Error> {
        let new = if removed { None } else { self.new.unhashed(path)? };
        Ok(Delta { old: self.old.unhashed(path)?, new })
    }

    /// Reads the files only if nothing else tells them apart.
    pub fn differ(&self, path: &ProjectPath, unhashed: &Delta) -> Result<bool, Error> {
        Ok(match &unhashed.new {
            _ if unhashed.old != unhashed.new => true,
            Some(Node::File { .. }) => self.old.node(path)? != self.new.node(path)?,
            _ => false,
        })
    }

    pub fn is_too_large(&self, delta: &Delta) -> bool {
        matches!(delta.new, Some(Node::File { size, .. }) if size > self.max_bytes)
    }

    /// Fills in the hashes. One reading gives both the hash and the search for secrets, so the
    /// content that may land is the content that was searched. `given` has the job's stand-ins.
    pub fn read(
        &self,
        path: &ProjectPath,
        mut delta: Delta,
        detector: &Detector,
        given: &BTreeSet<Vec<u8>>,
    ) -> Result<Compared, Error> {
        if matches!(delta.old, Some(Node::File { .. })) {
            delta.old = self.old.node(path)?;
        }
        let (mut marked, mut stand_in) = (false, false);
        let secret = match &mut delta.new {
            Some(Node::Link { target }) => detector.found_in(target),
            Some(Node::File { size, hash, .. }) => {
                let Some(file) = self.new.file(path)? else {
                    // A job that is still running removed it just now.
                    let delta = Delta { new: None, ..delta };
                    let effect = sensitive::by_delta([self.old, self.new], path, &delta)?;
                    return Ok(Compared { delta, secret: false, marked, stand_in, effect });
                };
                let mut search = Search { detector, window: Vec::new(), found: false };
                let read = node::stream(&file, *size, |piece| {
                    search.feed(piece);
                    Ok(())
                });
                *hash = Some(read.context(format_args!("read {path}"))?);
                marked = self.gains_markers(path, delta.old.as_ref(), &search.window)?;
                stand_in = self.gains_stand_in(path, delta.old.as_ref(), &search.window, given)?;
                match &delta.old {
                    Some(Node::File { hash: old, .. }) if old == hash => false,
                    _ if search.found => true,
                    _ if !detector.found_in(&search.window) => false,
                    Some(old @ Node::File { size, .. }) if *size <= WHOLE_BYTES as u64 => {
                        let old = self.old.content(path, old)?.unwrap_or_default();
                        detector.newly_in(&old, &search.window)
                    }
                    _ => true,
                }
            }
            _ => false,
        };
        let named = delta.old.is_none() && detector.found_in(path.name());
        let effect = sensitive::by_delta([self.old, self.new], path, &delta)?;
        Ok(Compared { delta, secret: secret || named, marked, stand_in, effect })
    }

    fn gains_markers(
        &self,
        path: &ProjectPath,
        old: Option<&Node>,
        text: &[u8],
    ) -> Result<bool, Error> {
        let markers = count_markers(text);
        Ok(markers > 0 && markers > count_markers(&self.old_text(path, old)?))
    }

    fn gains_stand_in(
        &self,
        path: &ProjectPath,
        old: Option<&Node>,
        text: &[u8],
        given: &BTreeSet<Vec<u8>>,
    ) -> Result<bool, Error> {
        if given.is_empty() {
            return Ok(false);
        }
        let new: BTreeSet<_> = stand_ins(text).filter(|it| given.contains(*it)).collect();
        let old = if new.is_empty() { Vec::new() } else { self.old_text(path, old)? };
        let had: BTreeSet<_> = stand_ins(&old).collect();
        Ok(!new.is_subset(&had))
    }

    /// Empty if it is too large to be searched whole.
    fn old_text(&self, path: &ProjectPath, old: Option<&Node>) -> Result<Vec<u8>, Error> {
        let old = old.filter(|old| node::size(Some(old)) <= WHOLE_BYTES as u64);
        Ok(old.map_or(Ok(None), |old| self.old.content(path, old))?.unwrap_or_default())
    }
}

struct Search<'a> {
    detector: &'a Detector,
    /// What has not been searched yet.
    window: Vec<u8>,
    found: bool,
}

impl Search<'_> {
    fn feed(&mut self, piece: &[u8]) {
        self.window.extend_from_slice(piece);
        if self.window.len() > WHOLE_BYTES {
            self.found = self.found || self.detector.found_in(&self.window);
            self.window.drain(..self.window.len() - OVERLAP_BYTES);
        }
    }
}
