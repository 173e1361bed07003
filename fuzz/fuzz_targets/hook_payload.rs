//! Whatever a client sends, only its shell tool's own command reaches the gate as a command.
#![no_main]

use pinion_clients::{Client, Intent};
use pinion_gate::{Call, Gate, Plan, Tool};
use std::sync::LazyLock;

static GATE: LazyLock<Gate> =
    LazyLock::new(|| Gate::new(Plan::parse("version = 1\nfiles.write = ['.']").unwrap(), "/"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for client in Client::ALL {
        let Ok(payload) = client.parse(bytes) else { continue };
        match client.intent(&payload) {
            Ok(Intent::Shell(call)) => {
                let Call(Tool::RunShell { command, .. }) = &call else { panic!("{call:?}") };
                assert_eq!(payload.tool_input["command"], **command);
            }
            Ok(Intent::Own(calls) | Intent::Announced(calls)) => {
                // With no call to refuse, the tool would pass unjudged.
                assert!(!calls.is_empty());
                for call in calls {
                    assert!(!matches!(call.0, Tool::RunShell { .. }));
                    GATE.decide(&call);
                }
            }
            _ => {}
        }
    }
});
