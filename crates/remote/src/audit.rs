//! The signatures in a job's log, and checking them offline.

use crate::envelope::{Asked, Envelope};
use crate::outgoing::Places;
use crate::reply::{self, Verified};
use crate::wire::Submit;
use crate::{Fault, PublicKey};
use pinion_error::Error;
use pinion_fs::sha256;
use pinion_gate::Call;
use pinion_gate::secrets::MASK;
use pinion_store::log::{self, Flaw, MAX_TEXT};
use pinion_store::{Answer, Record};
use serde_json::{Value, json};
use std::collections::{HashMap, HashSet};

/// The log cuts long strings, and a signature needs every byte.
pub(crate) fn pieces(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let (piece, rest) = text.split_at(text.floor_char_boundary(MAX_TEXT));
        pieces.push(piece);
        text = rest;
    }
    pieces
}

fn joined(pieces: &Value) -> String {
    pieces.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

/// The `signed` event. Only a call's request is kept: `start` holds variables' values.
pub(crate) fn evidence<'a>(
    call: Option<u64>,
    asked: &Asked,
    body: Option<&'a str>,
    reply: &'a Verified,
) -> log::Event<'a> {
    log::Event::Signed {
        call,
        asked: json!(asked),
        request: body.map(pieces),
        output: pieces(&reply.output),
        changes: &reply.changes_digest,
        envelope: json!(reply.envelope),
    }
}

/// The answer as the caller gets it.
pub(crate) fn localise(mut answer: Answer, places: &Places) -> Answer {
    for text in [&mut answer.stdout, &mut answer.stderr, &mut answer.message].into_iter().flatten()
    {
        *text = places.incoming(text);
    }
    answer
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Signatures {
    pub valid: u64,
    /// Of those, the ones whose text the log masked, so that it cannot be compared.
    pub masked: u64,
}

/// The signatures in the log of a remote job, or the first line that they do not bear out.
pub fn verify_log(record: &Record) -> Result<Result<Signatures, Flaw>, Error> {
    let gate = record.gate()?;
    let keys = match gate.plan().remote.as_ref().and_then(|remote| remote.key.as_ref()) {
        Some(key) => Vec::from_iter(PublicKey::parse(key)),
        None => crate::kubernetes::remembered_keys(record)?,
    };
    let (calls, answers, nonces, masked) = Default::default();
    let mut audit = Audit { record, keys, session: None, calls, answers, nonces, masked };
    for (entry, line) in log::entries(record.dir())?.zip(1..) {
        if let Err(what) = audit.take(entry?) {
            return Ok(Err(Flaw::edit(line, what)));
        }
    }
    Ok(Ok(Signatures { valid: audit.nonces.len() as u64, masked: audit.masked.len() as u64 }))
}

struct Audit<'a> {
    record: &'a Record,
    /// The plan's, or those that were made for the job's Pods.
    keys: Vec<PublicKey>,
    /// From the last `runner` event: its key, the job's name there, its plan's digest, and its folders.
    session: Option<(PublicKey, String, String, Places)>,
    calls: HashMap<u64, Value>,
    /// Signed, and waiting for their `result` event.
    answers: HashMap<u64, Answer>,
    nonces: HashSet<String>,
    /// The numbers of calls.
    masked: HashSet<u64>,
}

impl Audit<'_> {
    fn take(&mut self, mut entry: Value) -> Result<(), String> {
        let number = entry["call"].as_u64().unwrap_or(0);
        let text = |key: &str| entry[key].as_str().unwrap_or_default().to_owned();
        match &*text("event") {
            "runner" => {
                let key = self.keys.iter().find(|key| text("key") == key.to_string());
                let key = key.ok_or("the runner's key is not the plan's")?.clone();
                let plan = sha256(joined(&entry["plan"]).as_bytes());
                self.session =
                    Some((key, text("job"), plan, Places::new(self.record.site(), &text("root"))));
            }
            // These happen on this machine, and their result may say no more than that they did.
            "call" if text("by") == "person" && matches!(&*text("tool"), "rewind" | "sync") => {
                self.answers.insert(number, Answer::ok());
            }
            "call" if entry["verdict"] != "block" => {
                let call = json!({ "tool": entry["tool"].take(), "args": entry["args"].take() });
                self.calls.insert(number, call);
            }
            "signed" => self.signed(number, &entry)?,
            "result" => {
                self.calls.remove(&number);
                let signed = self.answers.remove(&number);
                // Pinion itself reports failures, but only a runner can report a success.
                let succeeded = entry["status"] == "ok" || !entry["exit_code"].is_null();
                if succeeded && !self.masked.contains(&number) {
                    let signed = signed.ok_or("the result has no signature")?;
                    let logged: Answer = serde_json::from_value(entry).unwrap_or_default();
                    // The client adds this remark by itself.
                    let logged = Answer { not_utf8: None, ..logged };
                    let same = agrees(&json!(logged), &json!(Answer { call: number, ..signed }));
                    require(same, "the result is not the one that was signed")?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn signed(&mut self, number: u64, entry: &Value) -> Result<(), String> {
        let damaged = |_| "the signed record is damaged";
        let (key, job, plan, places) =
            self.session.as_ref().ok_or("no runner was named before this")?;
        let envelope: Envelope =
            serde_json::from_value(entry["envelope"].clone()).map_err(damaged)?;
        let asked: Asked = serde_json::from_value(entry["asked"].clone()).map_err(damaged)?;
        let (output, changes) = (joined(&entry["output"]), entry["changes"].as_str());
        let verdict = envelope.verify(key, &asked, &output, changes.unwrap_or_default());
        let masked = match verdict {
            Ok(_) => false,
            Err(Fault::Altered) if output.contains(MASK) => true,
            Err(fault) => return Err(fault.explain().cause().into()),
        };
        require(asked.job == *job && asked.plan == *plan, "it was signed for another job or plan")?;
        require(self.nonces.insert(asked.nonce), "the signature was used before")?;
        if asked.step != "call" {
            return Ok(());
        }
        let body = joined(&entry["request"]);
        let is_whole = sha256(body.as_bytes()) == asked.request;
        require(is_whole || body.contains(MASK), "the request is not the signed one")?;
        if masked || !is_whole {
            self.masked.insert(number);
            return Ok(());
        }
        let sent = serde_json::from_str::<Submit>(&body).map_err(damaged)?.call;
        let logged =
            self.calls.get(&number).and_then(|it| serde_json::from_value::<Call>(it.clone()).ok());
        let same = logged.is_some_and(|call| agrees(&json!(places.call(&call)), &json!(sent)));
        require(same, "the logged call is not the one that was signed")?;
        if let Ok(answer) = reply::answer(&output, &sent) {
            self.answers.insert(number, localise(answer, places));
        }
        Ok(())
    }
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

/// Whether `logged` is `whole`, but for the ends of long strings, which the log cuts.
fn agrees(logged: &Value, whole: &Value) -> bool {
    match (logged, whole) {
        (Value::String(logged), Value::String(whole)) if whole.len() > MAX_TEXT => {
            let rest = logged.strip_prefix(&whole[..whole.floor_char_boundary(MAX_TEXT)]);
            rest.is_some_and(|note| note.contains(&sha256(whole.as_bytes())))
        }
        (Value::Object(logged), Value::Object(whole)) => {
            logged.len() == whole.len()
                && whole.iter().all(|(key, it)| logged.get(key).is_some_and(|own| agrees(own, it)))
        }
        _ => logged == whole,
    }
}
