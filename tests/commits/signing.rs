//! Signing as the person's git would.

use crate::*;

/// Answers as gpg does, and notes how it was called.
const SIGNER: &str = r#"printf '%s\n' '#!/bin/sh' 'echo "$0 $*" >>~/signed; cat >/dev/null' \
    'echo "[GNUPG:] SIG_CREATED D" >&2; printf "BEGIN\n\nEND\n"' >gpg; chmod +x gpg"#;

#[test]
fn the_signing_program_is_the_persons_and_never_the_projects() {
    let world = repository();
    person(
        &world,
        &format!(
            "{SIGNER}; save tool; mkdir ~/bin; cp gpg ~/bin; git config --global commit.gpgSign true"
        ),
    );
    job(&world, "echo 1 >>a; save one; echo 2 >>a; save two");
    person(&world, "git config gpg.program ~/bin/gpg");
    refused(&world, "--commits").exits(1).says("gpg.program");
    person(&world, "git config --unset gpg.program; git config --global gpg.program $PWD/gpg");
    refused(&world, "--commits").says("outside the project");
    person(&world, "git config --global gpg.program false");
    refused(&world, "--commits").says("could not sign");
    assert!(!world.home.join("signed").exists());

    person(&world, "git config --global --unset gpg.program; git config user.signingKey KEY");
    let (project, home) = (world.project.display(), world.home.display());
    let path = format!(".:{project}:{home}/bin:/usr/bin:/bin");
    Ran::of(world.command(&["apply", "--commits"]).env("PATH", path)).ok();
    assert_eq!(
        person(&world, "cat ~/signed"),
        format!("{home}/bin/gpg --status-fd=2 -bsau KEY\n").repeat(2)
    );
    assert!(
        person(&world, "git fsck --strict; git cat-file commit HEAD~")
            .ends_with("gpgsig BEGIN\n \n END\n\none\n")
    );
}

#[test]
#[ignore = "needs ssh-keygen"]
fn git_verifies_the_signatures() {
    for (flags, range) in [("--commits", "-2 main"), ("--branch new", "-2 new")] {
        let world = repository();
        person(&world, "ssh-keygen -qt ed25519 -N '' -f ~/key; echo \"test@example.com $(cat ~/key.pub)\" >~/signers
                        set_() { git config --global $1 \"$2\"; }; set_ commit.gpgSign true; set_ gpg.format ssh
                        set_ user.signingKey '~/key'; set_ gpg.ssh.allowedSignersFile ~/signers");
        job(&world, "echo 1 >>a; save one; echo 2 >>a; save two");
        apply(&world, flags).ok();
        assert_eq!(person(&world, &format!("git log --format='%G? %s' {range}")), "G two\nG one\n");
    }
}
