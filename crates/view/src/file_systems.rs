//! What the host's file systems allow.

use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const OVERLAYFS: u32 = 0x794c_7630;

/// File systems that the kernel refuses as an upper layer, or that lack whiteouts or attributes.
const NO_UPPER_LAYER: [u32; 12] = [
    OVERLAYFS,
    0x6969,      // NFS
    0x6573_5546, // FUSE and virtiofs
    0x0102_1997, // 9p
    0xff53_4d42, // CIFS
    0xfe53_4d42, // SMB2
    0xf15f,      // eCryptfs
    0x00c3_6400, // Ceph
    0x4d44,      // FAT
    0x2011_bab0, // exFAT
    0x8584_58f6, // ramfs
    0x6175_6673, // aufs
];

/// Whether an overlay's upper layer, and whiteouts, can be kept in this folder.
pub fn can_hold_layers(folder: &Path) -> bool {
    rustix::fs::statfs(folder).is_ok_and(|system| !NO_UPPER_LAYER.contains(&(system.f_type as u32)))
}

/// Whether inotify hears of every change. It misses those that another machine makes.
pub fn reports_changes(folder: &Path) -> bool {
    can_hold_layers(folder)
        || rustix::fs::statfs(folder).is_ok_and(|system| system.f_type as u32 == OVERLAYFS)
}

/// Empty if the list cannot be read. Mounting then fails by itself if there is one in the way.
pub fn mount_points() -> Vec<PathBuf> {
    let mut table = Vec::with_capacity(16384);
    let _ = File::open("/proc/self/mounts").and_then(|mut file| file.read_to_end(&mut table));
    let points = table.split(|&b| b == b'\n').filter_map(|line| line.split(|&b| b == b' ').nth(1));
    points.map(unescape_octal).collect()
}

fn unescape_octal(mut text: &[u8]) -> PathBuf {
    let mut path = Vec::with_capacity(text.len());
    loop {
        let byte;
        (byte, text) = match text {
            [b'\\', a, b, c, rest @ ..] => ((a & 3) << 6 | (b & 7) << 3 | (c & 7), rest),
            [byte, rest @ ..] => (*byte, rest),
            [] => return std::ffi::OsStr::from_bytes(&path).into(),
        };
        path.push(byte);
    }
}
