use super::*;
use pinion_gate::hidden::Entry;
use pinion_view::{is_secret_file, mask_outside};
use std::os::unix::fs::{FileTypeExt, symlink};

fn is_whiteout(path: PathBuf) -> bool {
    path.symlink_metadata().is_ok_and(|data| data.file_type().is_char_device())
}

#[test]
fn secrets_and_their_other_names_are_absent() {
    for layout in [Layout::Overlay, Layout::Copy] {
        let shown = [".env.example", ".env.test", "a/.npmrc", "node_modules/x/.env"];
        let scene = Scene::new(&[(".gitignore", "out"), (".npmrc", "_authToken=decoy-token")]);
        let secret = [".env", "out/deep/.env", "src/target/.env", ".aws/config", "real"];
        shown.iter().chain(&secret).for_each(|file| write(&scene.root, file, "x"));
        fs::hard_link(scene.root.join(".env"), scene.root.join("alias")).unwrap();
        symlink("real", scene.root.join(".env.local")).unwrap();
        let view = scene.start(layout);
        write(&scene.root, "later/.env", "x");
        view.catch_up(&scene.gate()).unwrap();
        let absent = |file: &str| match view.layout() {
            Layout::Copy => scene.job.join("tree").join(file).symlink_metadata().is_err(),
            Layout::Overlay => {
                Path::new(file).ancestors().any(|p| is_whiteout(scene.job.join("mask").join(p)))
            }
        };
        for file in secret.iter().chain(&[".npmrc", "alias", ".env.local", "later/.env"]) {
            assert!(absent(file) && view.is_hidden(&path(file)), "{layout:?} {file}");
        }
        assert!(!shown.into_iter().any(absent));
        assert_eq!(view.revealed(), [path(".env.test")]);
        assert!(view.is_untouched());
        view.remove().unwrap();
        assert_eq!(scene.job.read_dir().unwrap().count(), 0);
    }
}

#[test]
fn git_sees_a_clean_tree_and_no_token() {
    for (init, version) in [("init", 2), ("init", 4), ("init --object-format=sha256", 2)] {
        let scene = Scene::new(&[("a", "1"), ("b/.env", "x"), ("b/longer-name", "2")]);
        for words in [
            init,
            "add .",
            "commit -m one",
            &format!("update-index --index-version {version}"),
            "remote add origin https://me:decoy@example.com/r",
            "config http.https://example.com/.extraheader decoy",
        ] {
            scene.git(&scene.root, words);
        }
        let tree = scene.start(Layout::Copy).content_root();
        assert!(!tree.join("b/.env").exists());
        assert_eq!(scene.git(&tree, "status --porcelain"), "");
        scene.git(&tree, "fsck");
        let config = scene.git(&tree, "config --list");
        assert!(!config.contains("decoy") && config.contains("=https://example.com/r"), "{config}");
    }
}

#[test]
fn outer_git_folders_get_their_own_tree() {
    for (folder, add) in [("sub", "status"), ("../linked", "worktree add ../linked")] {
        let mut scene = Scene::new(&[("sub/a", "1"), (".gitignore", "/sub/out\n/out")]);
        ["init", "add .", "commit -m one", add]
            .iter()
            .for_each(|w| drop(scene.git(&scene.root, w)));
        let git_dir = scene.root.join(".git");
        scene.root = scene.root.join(folder).canonicalize().unwrap();
        let view = scene.start(Layout::Overlay);
        let places: Vec<_> = view.trees().into_iter().map(|tree| tree.at).collect();
        assert_eq!(places, [scene.root.clone(), git_dir]);
        assert!(view.is_ignored(&path("out"), Entry::Folder));
    }
}

#[test]
fn ignoring_agrees_with_git_on_a_tree_that_takes_threads() {
    let rules = "\u{feff}*.log\r\n!keep.log\n/top\nout/\na/**/b\nc/**\n!c/top\n[x-z]?\n\\#n \n[![:alpha:]]q";
    let scene = Scene::new(&[(".gitignore", rules), ("a/.gitignore", "!*.log\n/c"), ("out/b", "")]);
    write(scene.dir.path(), "home/.gitconfig", "[core]\n\texcludesFile = \"~/skip\" # mine\n");
    write(scene.dir.path(), "home/skip", "global\n");
    let folders = ["a", "c", "out", "d", "."];
    let names = ["f.log", "keep.log", "top", "b", "y1", "#n", "1q", "aq", "global"];
    let mut files = Vec::new();
    for n in 0..125 {
        let folder = [n / 25, n / 5 % 5, n % 5].map(|at| folders[at]).join("/");
        files.extend(names.map(|name| format!("{folder}/{name}").replace("./", "")));
    }
    files.extend((0..600).map(|n| format!("many{}/{n}.log", n % 30)));
    files.iter().for_each(|file| write(&scene.root, file, ""));
    scene.git(&scene.root, "init");
    scene.git(&scene.root, "add -f out/b f.log");
    let ignored = scene.git(&scene.root, "ls-files --others --ignored --exclude-standard");
    drop(scene.start(Layout::Overlay));
    write(&scene.root, ".gitignore", "");
    let view = Workspace::open(&scene.gate(), &scene.job).unwrap();
    for file in &files {
        let expected = ignored.lines().any(|line| line == file);
        assert_eq!(view.is_ignored(&path(file), Entry::File), expected, "{file}");
        assert!(view.base(&path(file)).unwrap().existed, "{file}");
    }
    assert!(!view.is_ignored(&path("out"), Entry::Folder));
}

#[test]
fn outside_folders_are_masked_only_when_needed() {
    let scene = Scene::new(&[("registry/src/x/.env", "x"), ("config.toml", "")]);
    let (mask, spelled) = (scene.job.join("mask"), Path::new("/home/u/.cargo"));
    assert!(!mask_outside(&scene.root, spelled, &mask).unwrap() && !mask.exists());
    let (store, store_spelled) = (scene.root.join("registry"), spelled.join("registry"));
    assert!(!mask_outside(&store, &store_spelled, &mask).unwrap());
    write(&scene.root, "credentials", "decoy");
    assert!(mask_outside(&scene.root, spelled, &mask).unwrap());
    assert!(is_whiteout(mask.join("credentials")));
    assert!(is_secret_file(&scene.root.join("registry/src/x/.env")));
    assert!(!is_secret_file(&scene.root.join("config.toml")));
}
