//! Which settings reach a job. A repository's do unless they hold a credential. Those from any
//! other file must also be of a known kind, since other tools keep their tokens there too.

use super::setting::Setting;
use pinion_gate::hidden::holds_credentials;

const SECTIONS: &str = "add advice alias am apply author blame branch checkout clean clone column \
    commit committer diff fetch filter format grep i18n index log merge notes pretty protocol pull \
    push rebase rerere revert safe stash status submodule tag versionsort worktree";
const KEYS: &str = "core.abbrev core.autocrlf core.commentchar core.eol core.filemode \
    core.ignorecase core.quotepath core.safecrlf core.whitespace init.defaultbranch \
    init.defaultobjectformat init.defaultrefformat lfs.fetchexclude lfs.fetchinclude user.email \
    user.name user.useconfigonly";
/// Git would fail, for want of a key, file or program that is not in the job.
const NEED_THE_HOME: &str = "commit.template diff.external diff.orderfile format.signaturefile \
    log.showsignature merge.verifysignatures push.gpgsign";
pub const SIGNING: [&str; 3] = ["commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated"];
const SECRET_NAMES: &str = "extraheader token password pass secret apikey api-key";
const SECRET_OPTIONS: [&str; 6] =
    ["authorization:", "bearer ", "--token", "--password", "--api-key", "sshpass "];

/// A setting of the repository's, as a job may see it.
pub fn from_repository(setting: Setting) -> Option<Setting> {
    let clean = Setting {
        subsection: setting.subsection.as_deref().map(without_userinfo),
        value: setting.value.as_deref().map(without_userinfo),
        ..setting
    };
    (!is_credential(&clean)).then_some(clean)
}

/// A setting from outside the repository, as a job may see it.
pub fn from_elsewhere(setting: Setting) -> Option<Setting> {
    let among = |keys: &str| keys.split(' ').any(|key| setting.is(key));
    let known = SECTIONS.split(' ').any(|section| section == setting.section) || among(KEYS);
    if SIGNING.into_iter().any(among) {
        // Said outright, since a job also reads the system's file.
        return Some(Setting { value: Some(b"false".into()), ..setting });
    }
    (known && !among(NEED_THE_HOME)).then_some(setting).and_then(from_repository)
}

fn is_credential(setting: &Setting) -> bool {
    let value = String::from_utf8_lossy(setting.text()).to_ascii_lowercase();
    let is_command = matches!(&*setting.section, "alias" | "filter" | "credential")
        || matches!(&*setting.name, "command" | "textconv" | "driver" | "cmd" | "sshcommand");
    let in_command = || {
        // The key keeps a long plain word from passing for a bare token.
        holds_credentials(&[b"command = ", setting.text()].concat())
            || SECRET_OPTIONS.iter().any(|option| value.contains(option))
    };
    !value.is_empty()
        && (SECRET_NAMES.split(' ').any(|name| setting.name.ends_with(name))
            || setting.name.ends_with("helper") && value.contains("password=")
            || is_command && in_command())
}

/// A token often stands as the user's name, so all of the userinfo goes, except SSH's login name.
fn without_userinfo(mut text: &[u8]) -> Vec<u8> {
    let mut clean = Vec::new();
    while let Some(at) = text.windows(3).position(|window| window == b"://") {
        let (before, after) = text.split_at(at + 3);
        clean.extend(before);
        let authority = after.split(|b| b"/ \t\n\"".contains(b)).next().unwrap_or_default();
        let end = authority.iter().rposition(|&b| b == b'@').map_or(0, |at| at + 1);
        let (userinfo, host) = after.split_at(end);
        text = if before.ends_with(b"ssh://") && !userinfo.contains(&b':') { after } else { host };
    }
    clean.extend(text);
    clean
}
