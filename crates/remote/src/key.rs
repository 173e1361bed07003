//! The runner's Ed25519 identity.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use pinion_error::Error;
use pinion_fs::hex;
use pinion_net::rustls::pki_types::PrivatePkcs8KeyDer;
use pinion_net::rustls::pki_types::pem::PemObject;
use ring::rand::SecureRandom;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use std::fmt;

/// What precedes the seed in an Ed25519 key's PKCS #8 form (RFC 8410).
const PKCS8_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey([u8; 32]);

impl PublicKey {
    /// Reads `ed25519:` and 32 bytes in hexadecimal or base64.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix("ed25519:")?;
        let bytes = if text.len() == 64 {
            let pair = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
            (0..64).step_by(2).map(pair).collect::<Option<Vec<_>>>()?
        } else {
            let standard = text.trim_end_matches('=').replace('-', "+").replace('_', "/");
            STANDARD_NO_PAD.decode(standard).ok()?
        };
        bytes.try_into().ok().map(Self)
    }

    pub(crate) fn signed(&self, message: &[u8], signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&ED25519, self.0).verify(message, signature).is_ok()
    }
}

/// As the plan spells it.
impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ed25519:{}", hex(&self.0))
    }
}

pub struct SigningKey(Ed25519KeyPair);

impl SigningKey {
    /// A new key, as the PEM text of a key file.
    pub fn generate() -> Result<String, Error> {
        let mut seed = [0; 32];
        ring::rand::SystemRandom::new()
            .fill(&mut seed)
            .map_err(|cause| Error::failed("get random bytes", cause))?;
        let body = STANDARD.encode([PKCS8_PREFIX, &seed].concat());
        let label = "PRIVATE KEY";
        Ok(format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n"))
    }

    pub fn from_pem(pem: &[u8]) -> Option<Self> {
        let der = PrivatePkcs8KeyDer::from_pem_slice(pem).ok()?;
        Ed25519KeyPair::from_pkcs8_maybe_unchecked(der.secret_pkcs8_der()).ok().map(Self)
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.public_key().as_ref().try_into().unwrap_or_default())
    }

    pub(crate) fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.0.sign(message).as_ref().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use base64::engine::general_purpose::URL_SAFE_NO_PAD;

    #[test]
    fn every_spelling_that_a_plan_accepts_is_the_same_key() {
        let key = PublicKey([0xfb; 32]);
        for text in
            [hex(&key.0).to_uppercase(), STANDARD.encode(key.0), URL_SAFE_NO_PAD.encode(key.0)]
        {
            assert_eq!(PublicKey::parse(&format!("ed25519:{text}")), Some(key.clone()));
        }
        assert_eq!(PublicKey::parse(&key.to_string()), Some(key));
        assert_eq!(PublicKey::parse(&format!("ed25519:{}", "é".repeat(32))), None);
    }
}
