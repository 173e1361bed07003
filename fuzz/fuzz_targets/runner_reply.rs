//! An unsigned reply is never believed, and a signed one cannot reach out of the tree.
//!
//! The input is also read as what a dishonest runner signs: its output, then a list of changes a line.
#![no_main]

use pinion_gate::Call;
use pinion_remote::envelope::Asked;
use pinion_remote::tree::{self, Layer};
use pinion_remote::{PublicKey, SigningKey, reply};
use std::sync::LazyLock;

static KEY: LazyLock<PublicKey> = LazyLock::new(|| {
    SigningKey::from_pem(SigningKey::generate().unwrap().as_bytes()).unwrap().public()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let [step, nonce, job, plan, request] = ["call", "n", "j", "p", "r"].map(String::from);
    assert!(
        reply::parse(text.as_bytes(), &KEY, &Asked { step, nonce, job, plan, request }).is_err()
    );

    let mut lines = text.lines();
    if let Ok(answer) = reply::answer(lines.next().unwrap_or_default(), &Call::shell("true")) {
        let has_code = answer.exit_code.is_some_and(|code| (0..=255).contains(&code));
        assert_eq!(has_code, serde_json::json!(answer.status) == "ok");
    }
    let mut layer = Layer::default();
    for entries in lines.map_while(|line| serde_json::from_str(line).ok()) {
        let Ok(changes) = tree::decode(entries) else { return };
        assert_eq!(tree::decode(tree::encode(&changes)).unwrap(), changes);
        for (path, _) in &changes {
            let mut parts = path.as_bytes().split(|&byte| byte == b'/');
            assert!(parts.all(|part| !matches!(part, b"" | b"." | b".." | b".git")));
        }
        if layer.accept(&changes, 1 << 20).is_err() {
            return;
        }
    }
});
