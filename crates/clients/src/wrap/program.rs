//! Finding a client's program, and what its cell must see to run it.

use crate::client::Client;
use pinion_error::Error;
use pinion_fs::SearchPath;
use pinion_local::cells::system_mounts;
use pinion_sandbox::Mount;
use pinion_store::Site;
use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

pub struct Installed {
    program: PathBuf,
    bundle: Option<PathBuf>,
    /// For a Node script. Version managers keep it in the home.
    node: Option<PathBuf>,
    search: SearchPath,
}

impl Installed {
    pub fn find(client: Client, site: &Site) -> Result<Self, Error> {
        let search = SearchPath::outside(&site.root);
        let find = |name: &str| {
            search.find(name).and_then(|path| path.canonicalize().ok()).ok_or_else(|| {
                Error::new(format!("there is no `{name}` on PATH, outside the project"))
                    .with_help("install it, or add its folder to PATH")
            })
        };
        let program = find(client.name())?;
        let bundle = client.bundle(&program).map(Into::into);
        let mut start = Vec::new();
        let _ =
            std::fs::File::open(&program).and_then(|file| file.take(64).read_to_end(&mut start));
        let node = start.starts_with(b"#!/usr/bin/env node").then(|| find("node")).transpose()?;
        Ok(Self { program, bundle, node, search })
    }

    pub fn words(&self) -> Vec<OsString> {
        self.node.iter().chain([&self.program]).map(Into::into).collect()
    }

    pub fn path(&self) -> OsString {
        let node = self.node.as_deref().and_then(Path::parent);
        let own = self.search.folders().iter().map(PathBuf::as_path);
        // An empty PATH would mean the current folder.
        let all = own.chain(node).chain(["/usr/bin", "/bin"].map(Path::new));
        std::env::join_paths(all).unwrap_or_else(|_| "/usr/bin:/bin".into())
    }

    pub fn mounts(&self) -> Vec<Mount> {
        // A package finds its native part in a sibling.
        let packages =
            self.program.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
        let mut needed =
            vec![packages.or(self.bundle.as_deref()).unwrap_or(&self.program).to_owned()];
        if let Some(node) = &self.node {
            needed.push(node.clone());
            needed.extend(
                node.ancestors().nth(2).and_then(|prefix| prefix.join("lib").canonicalize().ok()),
            );
        }
        let system = system_mounts();
        needed.retain(|path| !system.iter().any(|mount| path.starts_with(mount.at())));
        needed.iter().map(|path| Mount::read_only(path, path)).collect()
    }
}
