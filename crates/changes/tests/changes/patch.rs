//! Patches, with `git apply` as the judge.

use crate::bench::{ANYTHING, Bench, selection, snapshot};
use crate::classes::TOKEN;
use pinion_changes::{Changes, Content, Shown};

const START: &str = r#"
    seq 100 >long; printf 'a\r\nb\r\n' >crlf; printf 'no end' >open; echo end >closed; : >empty
    head -c 3000 /dev/urandom | tr a '\0' >binary; printf '\0\1' >gone.bin; : >gone-empty
    mkdir to-file; for f in gone mode to-link to-dir to-file/a 'a b' $'q"\\\t\n\xff é'; do echo 1 >"$f"; done
    ln -s long link; ln -s long from-link; printf 'a\rb\n' >cr; echo 1 >emptied"#;

const WORK: &str = r#"
    sed -i '1d;50s/.*/x\ny/;99d' long; printf 'a\r\nc\r\n' >crlf; printf 'no end\nyet' >open
    printf end >closed; echo 1 >empty; : >new-empty; : >emptied; printf 'a\rc\n' >cr
    printf '\0' >>binary; head -c 300000 /dev/urandom | tr a '\0' >new.bin; chmod +x mode binary
    rm -r gone gone.bin gone-empty to-link to-dir to-file from-link; ln -s long to-link
    mkdir to-dir; echo 1 >to-dir/a; echo 1 >to-file; ln -sfn 'a b' link; echo 1 >from-link
    echo 2 | tee 'a b' $'q"\\\t\n\xff é' ' lead' -- -dash; printf -- '-- a/x\n++ b/x\n' >fake"#;

#[test]
fn git_apply_gives_the_jobs_tree() {
    for init in ["", "git init -q --object-format=sha256"] {
        let bench = Bench::new(ANYTHING, &format!("{init}\n{START}"));
        let mut patch = Vec::new();
        assert_eq!(
            bench
                .job(WORK)
                .changes()
                .write_patch(&Default::default(), &bench.base, &mut patch)
                .unwrap(),
            []
        );
        std::fs::write(bench.base.join("patch"), patch).unwrap();
        bench.person("git apply ../patch; rm -rf .git").job("rm -rf .git");
        assert_eq!(snapshot(&bench.project), snapshot(&bench.workspace().content_root()));
    }
}

#[test]
fn a_hidden_files_old_content_is_never_quoted() {
    let bench = Bench::new(ANYTHING, "echo KEY=decoy >.env");
    let changes = bench.job("echo KEY=other >.env").changes();
    let mut patch = Vec::new();
    assert_eq!(changes.write_patch(&Default::default(), &bench.base, &mut patch).unwrap().len(), 1);
    assert_eq!(patch, b"");
    let detail = changes.detail(&changes.entries()[0]).unwrap().unwrap();
    let pinion_changes::Shown::Hunks(hunks) = detail.content else { panic!("not text") };
    assert_eq!(hunks[0].lines.iter().map(|line| line.sign).collect::<String>(), "+");
}

fn patch_of(bench: &Bench, accept: &[&str]) -> (String, Vec<String>) {
    let (selection, mut patch) = (selection(accept, &[]), Vec::new());
    let changes =
        Changes::compute_with(&bench.gate, &bench.workspace(), &Default::default(), &selection);
    let left_out = changes.unwrap().write_patch(&selection, &bench.base, &mut patch).unwrap();
    std::fs::write(bench.base.join("patch"), &patch).unwrap();
    (String::from_utf8(patch).unwrap(), left_out.iter().map(|it| it.0.to_string()).collect())
}

const COMMIT: &str = "git add -A; git -c user.name=T -c user.email=t@example.com commit -qm next";

#[test]
fn a_three_way_apply_finds_the_base_by_its_id() {
    let bench = Bench::new(ANYTHING, &format!("git init -q; seq 20 >a; {COMMIT}"));
    patch_of(bench.job("sed -i s/^10$/ten/ a"), &[]);
    bench.person(&format!(
        "sed -i s/^8$/eight/ a; {COMMIT}; if git apply ../patch; then exit 1; fi"
    ));
    bench.person("git apply --3way ../patch");
    assert!(bench.read("a").contains("eight\n9\nten\n"));
}

#[test]
fn neither_a_diff_nor_a_patch_takes_back_the_persons_lines() {
    let bench = Bench::new(ANYTHING, "seq 20 | tee both touched");
    bench.job("sed -i s/^2$/job/ both; touch touched").person("sed -i s/^19$/mine/ both touched");
    let changes = bench.changes();
    for change in changes.entries() {
        let Shown::Hunks(hunks) = changes.detail(change).unwrap().unwrap().content else {
            panic!()
        };
        let lines: Vec<_> = hunks.iter().flat_map(|hunk| &hunk.lines).collect();
        assert!(lines.iter().all(|line| line.text != b"mine\n"));
        assert_eq!(lines.iter().any(|line| line.text == b"job\n"), change.path.name() == b"both");
    }
    patch_of(&bench, &[]);
    bench.person("git apply --allow-empty ../patch");
    assert!(bench.read("both").contains("mine") && bench.read("touched").contains("mine"));
}

#[test]
fn content_with_a_secret_is_not_shown_whichever_class_wins() {
    let bench = Bench::new(ANYTHING, "git init -q; echo out/ >.gitignore; seq 30 >notes");
    bench.job(&format!("mkdir out; mv notes moved; {TOKEN} | tee -a pinion.toml out/key moved"));
    let accepted = selection(&["out"], &[]);
    let changes =
        Changes::compute_with(&bench.gate, &bench.workspace(), &Default::default(), &accepted)
            .unwrap();
    for change in changes.entries().iter().filter(|it| it.path.name() != b"notes") {
        assert!(matches!(changes.detail(change).unwrap().unwrap().content, Shown::Secret));
        assert!(matches!(changes.content(change, 1000).unwrap(), Content::Withheld(_)));
    }
    let left_out = ["moved", "notes", "out/key", "pinion.toml"].map(String::from).to_vec();
    assert_eq!(patch_of(&bench, &["out"]), (String::new(), left_out));
    assert!(patch_of(&bench, &["out/key"]).0.contains("ghp_"));
}

#[test]
fn a_patch_is_about_the_files_as_git_stores_them() {
    let (crlf, auto) = ([r"a\r\nb\r\n", r"a\r\nc\r\n"], "git config core.autocrlf true");
    for (before_commit, after_commit, [old, new]) in [
        (auto, "", crlf),
        ("", auto, crlf),
        ("echo '*.t text eol=crlf' >.gitattributes", "", crlf),
        ("echo '/a.t eol=crlf' >d/.gitattributes", "", crlf),
        (
            "echo '[attr]dos text eol=crlf' >.gitattributes; echo 'd/** dos' >.git/info/attributes",
            "",
            crlf,
        ),
        (&format!("{auto}; echo '*.t binary' >.gitattributes"), "", crlf),
        (auto, "", [r"\0\r\n", r"\1\0\r\n"]),
        (
            "echo '*.t text working-tree-encoding=UTF-16LE' >.gitattributes",
            "",
            [r"a\0\n\0", r"\xe9\0\n\0"],
        ),
        ("echo '*.t working-tree-encoding=ISO-8859-1' >.gitattributes", "", [r"\xe8\n", r"\xe9\n"]),
    ] {
        let setup = format!(
            "git init -q; mkdir -p d .git/info; printf '{old}' >d/a.t\n{before_commit}\n{COMMIT}\n{after_commit}"
        );
        let bench = Bench::new(ANYTHING, &setup);
        let (patch, _) = patch_of(bench.job(&format!("printf '{new}' >d/a.t")), &[]);
        let ids = patch.lines().find_map(|line| line.strip_prefix("index ")).unwrap();
        let ids_are_gits = format!(
            "[ \"$(git rev-parse HEAD:d/a.t)..$(git rev-parse :d/a.t) 100644\" = '{ids}' ]"
        );
        for how in ["", "--index", "--3way"] {
            bench.person(&format!(
                "# {setup:?}\ngit reset -q --hard; git apply {how} ../patch
                 printf '{new}' | cmp - d/a.t; git add -A; {ids_are_gits}"
            ));
        }
    }
}

#[test]
fn ids_are_those_of_the_repository_around_a_subfolder_or_worktree() {
    let init = format!("git init -q --object-format=sha256; {COMMIT}");
    for setup in [
        format!("printf 'x\\0' >a; cd ..; echo state >.gitignore; {init}"),
        format!(
            "mkdir ../main; cd ../main; printf 'x\\0' >a; {init}; git worktree add -q ../project"
        ),
    ] {
        let bench = Bench::new(ANYTHING, &setup);
        patch_of(bench.job("printf 'y\\0' >a"), &[]);
        assert_eq!(bench.person("git apply ../patch").read("a"), "y\0");
    }
}
