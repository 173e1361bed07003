//! A DSSE envelope around an in-toto statement: what a runner signs.

use crate::{Fault, PublicKey, SigningKey};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pinion_fs::sha256;
use serde::{Deserialize, Serialize};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "urn:pinion:result:v1";
/// A statement holds only digests and short names.
const MAX_PAYLOAD_BYTES: usize = 4096;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Envelope {
    payload_type: String,
    payload: String,
    signatures: [Signature; 1],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Signature {
    keyid: String,
    sig: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Statement {
    #[serde(rename = "_type")]
    kind: String,
    subject: [Subject; 2],
    predicate_type: String,
    predicate: Predicate,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Subject {
    name: String,
    digest: Digest,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Digest {
    sha256: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Predicate {
    asked: Asked,
    runner: Runner,
}

/// The question that a result answers. The client knows all of it beforehand.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Asked {
    pub step: String,
    pub nonce: String,
    /// The runner's name for the job; empty for `open`.
    pub job: String,
    /// SHA-256 of the plan as it was sent; empty for `open`.
    pub plan: String,
    /// SHA-256 of the request's body.
    pub request: String,
}

/// What a runner says about itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Runner {
    pub host: String,
    pub version: String,
}

/// DSSE's pre-authentication encoding.
fn signed_bytes(payload: &[u8]) -> Vec<u8> {
    let head = format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len());
    [head.as_bytes(), payload].concat()
}

fn subjects(output: &str, changes_digest: &str) -> [Subject; 2] {
    [("output", sha256(output.as_bytes())), ("changes", changes_digest.into())]
        .map(|(name, sha256)| Subject { name: name.into(), digest: Digest { sha256 } })
}

impl Envelope {
    pub fn sign(key: &SigningKey, asked: Asked, output: &str, changes_digest: &str) -> Self {
        let runner = Runner {
            host: pinion_store::log::host_name(),
            version: env!("CARGO_PKG_VERSION").into(),
        };
        let statement = Statement {
            kind: STATEMENT_TYPE.into(),
            subject: subjects(output, changes_digest),
            predicate_type: PREDICATE_TYPE.into(),
            predicate: Predicate { asked, runner },
        };
        // A statement holds only text and numbers, and an empty one would be refused.
        let payload = serde_json::to_string(&statement).unwrap_or_default();
        let sig = STANDARD.encode(key.sign(&signed_bytes(payload.as_bytes())));
        Self {
            payload_type: PAYLOAD_TYPE.into(),
            payload: STANDARD.encode(payload),
            signatures: [Signature { keyid: key.public().to_string(), sig }],
        }
    }

    /// Checks that `key` gave this very output and these changes to this very question.
    pub fn verify(
        &self,
        key: &PublicKey,
        asked: &Asked,
        output: &str,
        changes_digest: &str,
    ) -> Result<Runner, Fault> {
        let [Signature { keyid, sig }] = &self.signatures;
        let decode = |text: &String| {
            let bytes = (text.len() <= MAX_PAYLOAD_BYTES).then(|| STANDARD.decode(text).ok());
            bytes.flatten().ok_or(Fault::Signature)
        };
        let payload = decode(&self.payload)?;
        if self.payload_type != PAYLOAD_TYPE
            || keyid.len() > MAX_PAYLOAD_BYTES
            || !key.signed(&signed_bytes(&payload), &decode(sig)?)
        {
            return Err(Fault::Signature);
        }
        let statement: Statement = serde_json::from_slice(&payload).map_err(Fault::schema)?;
        if statement.kind != STATEMENT_TYPE || statement.predicate_type != PREDICATE_TYPE {
            Err(Fault::schema("the statement is of another type or version"))
        } else if statement.predicate.asked != *asked {
            Err(Fault::Replay)
        } else if statement.subject != subjects(output, changes_digest) {
            Err(Fault::Altered)
        } else {
            Ok(statement.predicate.runner)
        }
    }
}
