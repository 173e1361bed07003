//! Rust's toolchains and caches.

use super::{NONE, Tool};

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "cargo",
        files: "Cargo.toml",
        home: "$CARGO_HOME|~/.cargo",
        outside: "@directory @local-registry",
        cache: ". $CARGO_TARGET_DIR|$CARGO_BUILD_TARGET_DIR|@target-dir",
        settings: "./config.toml",
        above: ".cargo/config.toml",
        variables: "RUSTFLAGS RUSTDOCFLAGS RUSTC RUST_BACKTRACE RUST_MIN_STACK CARGO_INCREMENTAL \
            CARGO_BUILD_TARGET CARGO_BUILD_JOBS CARGO_NET_OFFLINE CARGO_TARGET_*_LINKER \
            CARGO_PROFILE_*",
        stores: "cargo/registry cargo/git",
        ..NONE
    },
    Tool {
        name: "rustup",
        files: "Cargo.toml",
        programs: "rustup",
        home: "$RUSTUP_HOME|~/.rustup",
        outside: ".",
        above: "rust-toolchain rust-toolchain.toml",
        installations: "./toolchains",
        variables: "RUSTUP_TOOLCHAIN",
        stores: "rustup/toolchains rustup/downloads rustup/tmp",
        ..NONE
    },
    Tool {
        name: "sccache",
        files: "Cargo.toml CMakeLists.txt",
        cache: "$SCCACHE_DIR|%cache/sccache",
        variables: "RUSTC_WRAPPER",
        stores: "cache/sccache",
        ..NONE
    },
];
