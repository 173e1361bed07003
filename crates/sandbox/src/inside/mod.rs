//! What runs inside a cell. It has one thread, no environment and no secret.

mod confine;
mod filter;
mod init;
mod keeper;
mod memory;
mod mounts;
mod rename;
mod root;
mod warden;

use crate::protocol::{INIT_NAME, WARDEN_NAME};
use crate::{Channel, sys};

/// The first thing that `main` does. In a cell's init it does not return.
pub fn become_init_if_asked() {
    let main = match std::env::args_os().next().unwrap_or_default().as_encoded_bytes() {
        name if name == INIT_NAME.to_bytes() => init::main,
        name if name == WARDEN_NAME.to_bytes() => warden::main,
        _ => return,
    };
    if let Ok(channel) = sys::inherited_channel() {
        main(Channel::from(channel));
    }
    sys::exit(0);
}
