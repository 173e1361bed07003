//! However output is cut into reads, it is masked as the whole would be.
#![no_main]

use pinion_gate::secrets::Masker;
use std::sync::LazyLock;

const VALUES: [&str; 4] = ["decoy-word", "word-of-decoy", "p@ss /\"é+?~>", "line one\nline two"];

static MASKER: LazyLock<Masker> = LazyLock::new(|| Masker::new(VALUES.map(Vec::from)));

// The first two bytes give the sizes of the reads.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((sizes, mut rest)) = input.split_first_chunk::<2>() else { return };
    let whole = MASKER.mask(rest);
    assert!(!VALUES.iter().any(|value| String::from_utf8_lossy(&whole).contains(value)));

    let (mut stream, mut streamed) = (MASKER.stream(), Vec::new());
    for size in sizes.iter().cycle().map(|size| usize::from(size % 48) + 1) {
        let Some(read) = rest.split_off(..size) else { break };
        stream.push(read, &mut streamed);
    }
    stream.push(rest, &mut streamed);
    stream.finish(&mut streamed);
    assert_eq!(streamed, *whole);
});
