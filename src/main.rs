//! The `pinion` binary: arguments, printing and wiring.

fn main() {}
