//! Whether the repository's hooks, MCP servers and variables take effect, and saying so.

use crate::Client;
use crate::repository::{Programs, Repository};
use pinion_error::Error;
use pinion_gate::Plan;
use pinion_gate::plan::Stage;
use std::path::Path;

const HELP: &str = "to run them in the job, set `trust_repository = true` under [client] in the plan, and run `pinion pin`";

/// All of them, or none if the plan does not trust the repository.
pub fn trusted(client: Client, repository: &Repository<'_>, plan: &Plan) -> Programs {
    let programs = client.programs(repository);
    if !plan.client.trust_repository || plan.stage != Stage::Execute {
        let help =
            if plan.client.trust_repository { "they run only at the stage execute" } else { HELP };
        left_out(client, &programs).into_iter().for_each(|it| repository.warn(it.with_help(help)));
        return Programs::default();
    }
    programs.name_unsupported(repository);
    for name in programs.servers().keys().map(|server| format!("mcp__{server}")) {
        let is_for_it =
            |tool: &str| tool.replace(['_', '-'], "").starts_with(&name.replace(['_', '-'], ""));
        if !plan.client.tools.iter().any(|tool| is_for_it(tool)) {
            repository.warn(
                Error::new(format!("the tools of the repository's server {name} are blocked"))
                    .with_help(format!("add {name:?} to client.tools")),
            );
        }
    }
    programs
}

/// For each client, what the project at `root` sets up that `plan` does not run.
pub fn untrusted_set_up(root: &Path, plan: &Plan) -> Vec<Error> {
    let repository = Repository::empty(root, root, &plan.files).on_disk();
    let clients = Client::ALL.iter().filter(|_| !plan.client.trust_repository);
    let found = clients.filter_map(|&client| left_out(client, &client.programs(&repository)));
    found.map(|notice| notice.with_help(HELP)).collect()
}

fn left_out(client: Client, programs: &Programs) -> Option<Error> {
    let (name, what) = (client.name(), programs.describe()?);
    Some(Error::new(format!("`wrap {name}` leaves out the repository's {what}")))
}
