//! Patches, with `git apply` as the judge.

use crate::bench::{ANYTHING, Bench, snapshot};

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
            bench.job(WORK).changes().write_patch(&Default::default(), &mut patch).unwrap(),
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
    assert_eq!(changes.write_patch(&Default::default(), &mut patch).unwrap().len(), 1);
    assert_eq!(patch, b"");
    let detail = changes.detail(&changes.entries()[0]).unwrap().unwrap();
    let pinion_changes::Shown::Hunks(hunks) = detail.content else { panic!("not text") };
    assert_eq!(hunks[0].lines.iter().map(|line| line.sign).collect::<String>(), "+");
}
