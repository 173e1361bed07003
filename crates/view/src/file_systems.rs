//! What the host's file systems allow.

use rustix::fs::{AtFlags, CWD, StatxFlags};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// `STATX_MNT_ID_UNIQUE`. Kernels before 6.8 answer with an id that a later mount can reuse.
const UNIQUE_MOUNT_ID: StatxFlags = StatxFlags::from_bits_retain(0x4000).union(StatxFlags::MNT_ID);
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

/// A version, the boot and the folder's mount. While they stay the same, nothing that was written
/// there is lost, synced or not. It is under the 60 bytes that ext4 keeps in an inode.
pub fn this_mount(folder: &Path) -> String {
    static BOOT: OnceLock<String> = OnceLock::new();
    let read = || std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let mount = rustix::fs::statx(CWD, folder, AtFlags::empty(), UNIQUE_MOUNT_ID);
    format!("1:{}:{:x}", BOOT.get_or_init(read).trim(), mount.map_or(0, |found| found.stx_mnt_id))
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

/// Whether inotify on an overlay's upper layer hears of what is written through the overlay.
pub fn layers_report_writes() -> bool {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let numbers = release.split(|c: char| !c.is_ascii_digit()).take(2);
    numbers.map(|number| number.parse().unwrap_or(0_u32)).ge([6, 6])
}
