//! What runs inside a cell. It has one thread, no environment and no secret.

mod bpf;
mod confine;
mod filter;
#[cfg(target_arch = "x86_64")]
mod filter_i386;
mod init;
mod memory;
mod monitor;
mod mounter;
mod mounts;
mod reaper;
mod rename;
mod root;
mod whiteout;

use crate::protocol::{INIT_NAME, MONITOR_NAME, MOUNTER_NAME};
use crate::{Channel, sys};

/// The first thing that `main` does. In a cell's init it does not return.
pub fn become_init_if_asked() {
    let main = match std::env::args_os().next().unwrap_or_default().as_encoded_bytes() {
        name if name == INIT_NAME.to_bytes() => init::main,
        name if name == MONITOR_NAME.to_bytes() => monitor::main,
        name if name == MOUNTER_NAME.to_bytes() => mounter::main,
        _ => return,
    };
    #[expect(unsafe_code, reason = "only the caller knows what is open")]
    // SAFETY: `main` has only read its arguments so far, so nothing owns a descriptor.
    let channel = unsafe { sys::inherited_channel() };
    if let Ok(channel) = channel {
        main(Channel::from(channel));
    }
    sys::exit(0);
}
