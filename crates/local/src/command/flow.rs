//! One stream between a command and its caller. Nothing here blocks while the command runs, so a
//! caller that stops reading cannot hold off a timeout.

use super::Capture;
use pinion_fs::locked;
use pinion_gate::secrets::MaskStream;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::FileType;
use rustix::io::Errno;
use rustix::termios::{LocalModes, tcgetattr};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex};

/// What a pipe that polls as writable takes without blocking.
const PIPE_BUF: usize = 4096;

/// Gets each read of the keyboard, and appends what the command is to get.
pub type KeyFilter = Box<dyn FnMut(&[u8], &mut Vec<u8>) + Send>;

pub struct Flow {
    source: Option<OwnedFd>,
    sink: Option<OwnedFd>,
    step: usize,
    /// Only output is masked and kept.
    kept: Option<(Option<MaskStream>, Arc<Mutex<Capture>>)>,
    pending: Vec<u8>,
    written: usize,
    /// The caller's input, and the command's end of the pipe that it is copied into.
    lent: Option<(OwnedFd, OwnedFd)>,
    filter: Option<KeyFilter>,
}

impl Flow {
    pub fn output(
        source: OwnedFd,
        sink: Option<OwnedFd>,
        mask: Option<MaskStream>,
        capture: &Arc<Mutex<Capture>>,
    ) -> Self {
        Self::new(source, sink, Some((mask, Arc::clone(capture))))
    }

    pub fn input(source: OwnedFd, sink: OwnedFd) -> Self {
        Self::new(source, Some(sink), None)
    }

    /// Input that the command leaves unread goes back to a file, for the caller's next reader.
    pub fn giving_back(self, file: OwnedFd, pipe: OwnedFd) -> Self {
        Self { lent: Some((file, pipe)), ..self }
    }

    pub fn through(self, filter: Option<KeyFilter>) -> Self {
        Self { filter, ..self }
    }

    fn new(
        source: OwnedFd,
        sink: Option<OwnedFd>,
        kept: Option<(Option<MaskStream>, Arc<Mutex<Capture>>)>,
    ) -> Self {
        let status = sink.as_ref().and_then(|sink| rustix::fs::fstat(sink).ok());
        let is_file =
            status.is_some_and(|status| FileType::from_raw_mode(status.st_mode).is_file());
        let step = if is_file { usize::MAX } else { PIPE_BUF };
        Self {
            source: Some(source),
            sink,
            step,
            kept,
            pending: Vec::new(),
            written: 0,
            lent: None,
            filter: None,
        }
    }

    /// What to wait for; `None` once the stream has ended.
    pub fn interest(&self) -> Option<PollFd<'_>> {
        match &self.sink {
            Some(sink) if self.written < self.pending.len() => {
                Some(PollFd::new(sink, PollFlags::OUT))
            }
            _ => self.source.as_ref().map(|source| PollFd::new(source, PollFlags::IN)),
        }
    }

    /// One read or one write, after `interest` was met. Returns the bytes read.
    pub fn advance(&mut self) -> usize {
        match &self.sink {
            Some(sink) if self.written < self.pending.len() => {
                let rest = &self.pending[self.written..];
                match rustix::io::write(sink, &rest[..rest.len().min(self.step)]) {
                    Ok(length) => self.written += length,
                    Err(Errno::AGAIN | Errno::INTR) => {}
                    // The writer gets its SIGPIPE, as it would outside.
                    Err(Errno::PIPE | Errno::CONNRESET) => (self.source, self.sink) = (None, None),
                    Err(error) => {
                        self.kept.iter().for_each(|(_, kept)| locked(kept).lost = Some(error));
                        (self.source, self.sink) = (None, None);
                    }
                }
                0
            }
            _ => self.read(),
        }
    }

    fn read(&mut self) -> usize {
        let Some(source) = &self.source else { return 0 };
        if self.lent.is_some() && taken_over(source) {
            self.source = None;
            return 0;
        }
        let mut space = [std::mem::MaybeUninit::uninit(); 65536];
        let bytes: &[u8] = match rustix::io::read(source, &mut space) {
            Ok((bytes, _)) => bytes,
            Err(Errno::AGAIN | Errno::INTR) => return 0,
            // A terminal says EIO where a pipe says nothing.
            Err(_) => &[],
        };
        if bytes.is_empty() {
            self.source = None;
        }
        self.accept(bytes);
        bytes.len()
    }

    /// No bytes means the end.
    fn accept(&mut self, bytes: &[u8]) {
        self.pending.clear();
        self.written = 0;
        match &mut self.kept {
            Some((mask, capture)) => {
                match mask {
                    Some(mask) if bytes.is_empty() => mask.finish(&mut self.pending),
                    Some(mask) => mask.push(bytes, &mut self.pending),
                    None => self.pending.extend(bytes),
                }
                locked(capture).push(&self.pending);
            }
            None if bytes.is_empty() => self.sink = None,
            None => match &mut self.filter {
                Some(filter) => filter(bytes, &mut self.pending),
                None => self.pending.extend(bytes),
            },
        }
    }

    /// Passes on what an ended command wrote. Returns the source if others still hold it open.
    pub fn drain(mut self) -> Option<OwnedFd> {
        if let Some((file, pipe)) = &self.lent {
            let unread = rustix::io::ioctl_fionread(pipe).unwrap_or(0) as usize
                + self.pending.len()
                - self.written;
            let _ = rustix::fs::seek(file, rustix::fs::SeekFrom::Current(-(unread as i64)));
        }
        self.kept.as_ref()?;
        // No pipe holds more, so any further output comes from a process that was left behind.
        let mut budget = 1_usize << 20;
        while budget > 0 && self.ready() {
            budget = budget.saturating_sub(self.advance());
        }
        self.flush();
        let source = self.source.take()?;
        self.accept(&[]);
        self.flush();
        Some(source)
    }

    fn flush(&mut self) {
        while self.sink.is_some() && self.written < self.pending.len() && self.ready() {
            self.advance();
        }
    }

    /// Waits for the caller's reader, a pager perhaps, but never for the command's side.
    fn ready(&self) -> bool {
        let writing = self.sink.is_some() && self.written < self.pending.len();
        let patience = (!writing).then(Timespec::default);
        let wait = |fd: PollFd<'_>| {
            rustix::io::retry_on_intr(|| poll(&mut [fd.clone()], patience.as_ref()))
        };
        self.interest().is_some_and(|fd| wait(fd) == Ok(1))
    }
}

/// A terminal that is read key by key belongs to a pager further down the pipe, or to the shell.
fn taken_over(input: &OwnedFd) -> bool {
    tcgetattr(input).is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ICANON))
}

/// Reads and drops what processes that were left behind still write, so that they live on.
pub fn discard(mut sources: Vec<OwnedFd>) {
    let mut space = vec![0; 65536];
    while !sources.is_empty() {
        let mut fds: Vec<_> =
            sources.iter().map(|source| PollFd::new(source, PollFlags::IN)).collect();
        let _ = poll(&mut fds, None);
        let mut ready =
            fds.iter().map(|fd| !fd.revents().is_empty()).collect::<Vec<_>>().into_iter();
        sources.retain(|source| {
            ready.next() != Some(true)
                || matches!(
                    rustix::io::read(source.as_fd(), &mut space[..]),
                    Ok(1..) | Err(Errno::AGAIN)
                )
        });
    }
}
