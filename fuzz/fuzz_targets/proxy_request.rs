//! The proxy reads the same request however the bytes arrive, and only a plain name from it.
#![no_main]

use pinion_net::{Request, read_request};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let request = read_request(bytes);
    let early = read_request(&bytes[..bytes.len() * 2 / 3]);
    assert!(early == Request::Incomplete || early == request);
    if let Request::Tunnel { name, .. } | Request::Plain { name, .. } = &request {
        let plain =
            |b: u8| b.is_ascii_graphic() && !b.is_ascii_uppercase() && !b"/@%\\".contains(&b);
        assert!((1..=255).contains(&name.len()) && name.bytes().all(plain));
    }
    if let Request::Tunnel { length, .. } = request {
        assert_eq!(read_request(&bytes[..length]), request);
        assert_eq!(read_request(&bytes[..length - 1]), Request::Incomplete);
    }
});
