//! No index offers a release that was withheld, and no metadata, path or lockfile is a crash.
#![no_main]

use pinion_gate::plan::RegistryKind::{Cargo, Go, Npm, Pypi};
use pinion_net::registry::{Page, protocol_of};

const LOCKFILES: [&str; 5] =
    ["package-lock.json", "pnpm-lock.yaml", "yarn.lock", "requirements.txt", "uv.lock"];

fn page(content_type: &str, body: &[u8]) -> Page {
    let url = "https://registry.example.com/simple/a/".parse().unwrap();
    Page { url, content_type: content_type.into(), body: body.into() }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    for (kind, form) in [(Npm, "json"), (Pypi, "json"), (Pypi, "html"), (Cargo, ""), (Go, "")] {
        let (protocol, index) = (protocol_of(kind), page(form, bytes));
        let _ = (protocol.read(&text), protocol.config(&index), protocol.described(&index));
        let _ = LOCKFILES.map(|name| protocol.locked(name, &text));
        let Ok(releases) = protocol.releases(&index) else { continue };
        let withheld: Vec<_> = releases.into_iter().step_by(2).collect();
        for asked in ["application/vnd.pypi.simple.v1+json", "text/html"] {
            let Ok(offer) = protocol.offer(index.clone(), &withheld, asked) else { continue };
            let left = protocol.releases(&page(offer.content_type, &offer.body)).unwrap();
            assert!(left.iter().all(|release| !withheld.contains(release)));
        }
    }
});
