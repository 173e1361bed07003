//! A runner as its client knows it.

use crate::PublicKey;
use pinion_error::Error;
use pinion_gate::Plan;
use pinion_gate::plan::Remote;
use pinion_net::Route;
use std::path::Path;

pub(crate) struct Peer {
    pub route: Route,
    pub url: String,
    pub token: String,
    pub key: PublicKey,
}

impl Peer {
    /// The one in `remote.url`.
    pub fn named_in(plan: &Plan, home: &Path) -> Result<Self, Error> {
        let Some(Remote { url: Some(url), key: Some(key), token_env: Some(token_env), .. }) =
            &plan.remote
        else {
            return Err(Error::new("the plan names no runner, and there is no default").with_help(
                "add [remote] with url, key and token_env, or [remote.kubernetes]; see docs/remote.md",
            ));
        };
        let key = PublicKey::parse(key).ok_or_else(|| {
            Error::new("remote.key is not a runner's public key")
                .with_help("copy the line that `pinion runner keygen` prints")
        })?;
        let token = std::env::var(&**token_env).unwrap_or_default();
        if !crate::runner::is_token(token.trim()) {
            return Err(Error::new(format!("{} does not hold a token", &**token_env))
                .with_help("set that variable to the runner's token"));
        }
        let (url, token) = (url.trim_end_matches('/').into(), token.trim().into());
        Ok(Self { route: Route::new(&plan.network, home)?, url, token, key })
    }
}
