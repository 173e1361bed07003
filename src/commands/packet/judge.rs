//! A model as a packet's judge, and the record of its calibration.

use crate::agent::model::ModelArgs;
use crate::project::{PlanArgs, Project};
use pinion_error::Error;
use pinion_net::Route;
use pinion_net::model::{Chat, Client, End, Message};
use pinion_review::packet::{Calibration, Judge, Packet};
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(600);

pub struct ModelJudge {
    client: Client,
    /// In the state folder, where neither a packet nor a review can put one.
    record: PathBuf,
}

impl ModelJudge {
    /// `None` without the flags.
    pub fn new(args: &ModelArgs, dir: &Path, packet: &Packet) -> Result<Option<Self>, Error> {
        let (Some(endpoint), Some(model)) = (args.endpoint()?, &args.model) else {
            return Ok(None);
        };
        let as_root = PlanArgs { plan: Some(PathBuf::new()) };
        let state = Project::find_from(&dir.canonicalize()?, &as_root)?.state;
        let key = Calibration::key(packet, &format!("{} {model}", endpoint.url()));
        let client = Client::new(&Route::default(), endpoint, model)?;
        Ok(Some(Self { client, record: state.join("judges").join(format!("{key}.json")) }))
    }

    /// The latest calibration counts, so a failed one withdraws an earlier pass.
    pub fn remember(&self, calibration: &Calibration) -> Result<(), Error> {
        let text = json!({ "version": 1, "calibration": calibration }).to_string();
        let folder = self.record.parent().map_or(Ok(()), fs::create_dir_all);
        folder.and_then(|()| fs::write(&self.record, text)).map_err(|error| {
            let path = self.record.display();
            Error::new(format!("cannot write {path}: {error}"))
                .with_help("make room in the state folder")
        })
    }

    /// How many reviews it has sorted rightly. Without them, it is refused.
    pub fn require_calibration(&self) -> Result<u64, Error> {
        let record: Value =
            serde_json::from_slice(&fs::read(&self.record).unwrap_or_default()).unwrap_or_default();
        let calibration = &record["calibration"];
        let passed = record["version"] == 1 && calibration["calibrated"] == true;
        calibration["agreed"].as_u64().filter(|_| passed).ok_or_else(|| {
            Error::new("this model is not calibrated on this packet").with_help("run `pinion packet calibrate` with two good and two bad reviews, or use --worksheet alone")
        })
    }
}

impl Judge for ModelJudge {
    fn ask(&self, instructions: &str, review: &str) -> Result<String, String> {
        let messages = vec![Message::User(review.into())];
        let chat = Chat { system: instructions.into(), tools: Vec::new(), messages };
        let reply = self.client.reply(&chat, Instant::now() + PATIENCE, &|_| true);
        let reply = reply.map_err(|error| error.to_string())?;
        match reply.end {
            End::Whole if reply.calls.is_empty() => Ok(reply.words.text),
            End::Whole => Err("it called a tool, though it has none".into()),
            End::Cut => Err("its reply was cut off".into()),
            End::Refused => Err("it declined to answer".into()),
        }
    }
}
