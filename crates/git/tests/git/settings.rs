use super::*;
use pinion_gate::hidden::Entry;
use pinion_git::config::{overrides, without_credentials};
use pinion_git::home_files;
use pinion_git::ignore::{RuleFile, excludes, excludes_own_folder};

impl Scene {
    /// What git makes of the files for a job's home.
    fn passed(&self, script: &str) -> String {
        fs::create_dir_all(&self.job).unwrap();
        for (name, text) in home_files(&self.home, &self.person) {
            fs::write(self.job.join(name), text).unwrap();
        }
        self.person(&format!("export HOME=~/job; {script}"))
    }
}

#[test]
fn a_file_means_the_same_after_its_credentials_are_gone() {
    let scene = Scene::empty();
    let text = "\u{feff}; top\r\n[Core] bare\r\n[a \"S \\\"x\\\\\"] k = \" b#\" c  d ; e\n\
        [old.Style]\nK=one\\\r\n  two\\t\\n\\\"\n[a.b \"C\"]\nempty=\nä-is-not = 1";
    assert_ne!(without_credentials(text.as_bytes()), None);
    let text = text.replace("ä-is-not", "x-1");
    assert_eq!(without_credentials(text.as_bytes()), None);
    let clean = without_credentials(format!("{text}\n[gh]\ntoken = dec\\\noy").as_bytes());
    fs::write(scene.person.join("clean"), clean.unwrap()).unwrap();
    fs::write(scene.person.join("plain"), text).unwrap();
    assert_eq!(scene.person("git config -lzf clean"), scene.person("git config -lzf plain"));
}

#[test]
fn conditional_includes_are_judged_as_git_does() {
    let scene = Scene::new("");
    scene.person("git remote add origin https://example.com/org/x; git switch -qc topic/a");
    fs::write(scene.home.join("work"), "[user]\nemail = work\n").unwrap();
    let mut applied = 0;
    for condition in [
        "gitdir:~/",
        "gitdir:~/person",
        "gitdir:./person/",
        "gitdir:person/",
        "gitdir:/**/p*n/.git",
        "gitdir:PERSON/",
        "gitdir/i:PERSON/",
        "onbranch:topic/",
        "onbranch:top*",
        "hasconfig:remote.*.url:https://example.com/**",
        "hasconfig:remote.*.url:https://example.com/*",
        "unknown:x",
    ] {
        let text = format!("[user]\nemail = own\n[includeIf \"{condition}\"]\npath = work # why\n");
        fs::write(scene.home.join(".gitconfig"), text).unwrap();
        let email = scene.person("git config user.email");
        assert_eq!(scene.passed("git config user.email"), email, "{condition}");
        applied += usize::from(email == "work\n");
    }
    assert_eq!(applied, 7);
}

#[test]
fn no_credential_of_the_users_is_passed_on() {
    let scene = Scene::new("");
    let text = r#"[alias]
        st = status
        up = !git push https://me:decoy@example.com/r
        pr = !GH_TOKEN=decoy-value gh pr create
        api = "!curl -H 'Authorization: Bearer decoy' example.com"
        [github]
        oauth = decoy
        [url "https://decoy@example.com/"]
        insteadOf = x:
        [credential]
        helper = !echo decoy
        [http]
        extraHeader = decoy
        [include]
        path = .gitconfig-loop"#;
    fs::write(scene.home.join(".gitconfig"), text).unwrap();
    scene.person("echo decoy > ~/key; git config core.excludesFile ~/key");
    assert_eq!(scene.passed("git st -s; git config alias.up"), "!git push https://example.com/r\n");
    assert!(!scene.passed("cat ~/.git*").contains("decoy"));
}

#[test]
fn ignoring_case_agrees_with_git() {
    for setting in ["true", "false"] {
        let scene = Scene::new("");
        scene.person(&format!("git config core.ignoreCase {setting}"));
        scene.person("printf '*.log\n*.MD\n!readme.md\n/Out/x\n' > .git/info/exclude");
        let rules = [RuleFile::of_repo(&scene.repo(), &scene.person, &scene.home)];
        for path in ["X.LOG", "x.log", "README.MD", "other.md", "out/X"] {
            let by_git = scene.run(&scene.person, &format!("git check-ignore {path}")).status;
            let ours = excludes(&rules, &ProjectPath::new(path).unwrap(), Entry::File);
            assert_eq!(ours, by_git.success(), "{setting} {path}");
        }
    }
}

#[test]
fn a_folder_ignores_itself_only_if_nothing_is_excepted() {
    for text in ["*", "# Created by venv\r\n*\r\n", "!a\n/*\nb", "**/*"] {
        assert!(excludes_own_folder(text.as_bytes()), "{text}");
    }
    for text in ["", "#*", "*/", "*.py", "*\n!.gitignore", "a/*"] {
        assert!(!excludes_own_folder(text.as_bytes()), "{text}");
    }
}

#[test]
fn a_verifiers_git_runs_no_filter_however_it_is_spelled() {
    let filter = "clean = touch ran; cat";
    for config in [
        format!("[filter.X]{filter}"),
        "[include]\npath = \"mo\\\nre\" # why".into(),
        format!("#{}\n[filter \"x\"]\n{filter}", "-".repeat(1 << 20)),
    ] {
        let scene = Scene::new("");
        scene.person("echo 'a filter=x' > .gitattributes; echo 0 >> a");
        let git_dir = scene.repo().git_dir;
        fs::write(git_dir.join("more"), format!("[filter \"x\"]\n{filter}")).unwrap();
        fs::write(git_dir.join("config"), config).unwrap();
        scene.person("git diff; rm ran");
        let env = overrides(&[git_dir]).into_iter().map(|(key, value)| format!("{key}='{value}' "));
        scene.person(&format!("{} git diff || true; test ! -e ran", env.collect::<String>()));
    }
}
