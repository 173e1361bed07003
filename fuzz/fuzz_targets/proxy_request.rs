//! The proxy takes only a plain name from a request, and reads the same TLS hello however its
//! bytes arrive.
#![no_main]

use pinion_net::{Hello, read_hello, read_target};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let mut words = text.split(' ');
    if let Some(target) = read_target(words.next().unwrap_or(""), words.next().unwrap_or("")) {
        let plain =
            |b: u8| b.is_ascii_graphic() && !b.is_ascii_uppercase() && !b"/@%\\".contains(&b);
        assert!((1..=255).contains(&target.name.len()) && target.name.bytes().all(plain));
    }
    if let early @ Hello::Tls(_) = read_hello(&bytes[..bytes.len() * 2 / 3]) {
        let whole = read_hello(bytes);
        assert!(whole == early || whole == Hello::NotTls);
    }
});
