use super::*;
use pinion_view::{Touched, disk_use, remove_tree};
use rustix::fs::{CWD, FileType, Mode, OFlags, XattrFlags, mknodat};

fn listed(touched: Vec<Touched>) -> String {
    touched.iter().map(|t| format!("{} {:?}", t.path, t.what)).collect::<Vec<_>>().join(", ")
}

fn whiteout(at: PathBuf) {
    mknodat(CWD, at, FileType::CharacterDevice, Mode::empty(), 0).unwrap();
}

#[test]
fn both_layouts_list_the_same_changes() {
    for layout in [Layout::Overlay, Layout::Copy] {
        let scene = Scene::new(&[(".gitignore", "out\nnode_modules")]);
        let files = ["d/a", "d/.env", "d/e/b", "o/old", "node_modules/x/i.js", "same"];
        files.iter().for_each(|file| write(&scene.root, file, "1"));
        let view = scene.start(layout);
        let top = view.content_root();
        ["o/new", "out/x/y", ".git/hooks/pre-commit", ".git/HEAD"]
            .iter()
            .for_each(|f| write(&top, f, "2"));
        if view.layout() == Layout::Overlay {
            whiteout(top.join("d"));
            whiteout(top.join("node_modules"));
            rustix::fs::setxattr(top.join("o"), "user.overlay.opaque", b"y", XattrFlags::empty())
                .unwrap();
        } else {
            ["d", "node_modules", "o/old"]
                .iter()
                .for_each(|gone| remove_tree(&top.join(gone)).unwrap());
        }
        mknodat(CWD, top.join("o/pipe"), FileType::Fifo, Mode::empty(), 0).unwrap();
        std::os::unix::fs::symlink(&scene.root, top.join("link")).unwrap();
        rustix::fs::chmod(top.join("o"), Mode::empty()).unwrap();
        write(&scene.root, "d/persons", "3");
        view.catch_up(&scene.gate()).unwrap();
        assert_eq!(
            listed(view.touched().unwrap()),
            ".git Scratch { removed: false }, .git/hooks/pre-commit Present, d RemovedFolder, \
             d/a Removed, d/e RemovedFolder, d/e/b Removed, link Present, \
             node_modules Scratch { removed: true }, o Folder, o/new Present, o/old Removed, \
             o/pipe Present, out Scratch { removed: false }"
        );
        assert_eq!(rustix::fs::stat(top.join("o")).unwrap().st_mode & 0o777, 0);
        assert_eq!(
            listed(view.touched_below(&path("node_modules")).unwrap()),
            "node_modules RemovedFolder, node_modules/x RemovedFolder, node_modules/x/i.js Removed"
        );
        let dry = scene.dir.path().join("dry");
        fs::create_dir(&dry).unwrap();
        whiteout(dry.join("o"));
        assert_eq!(
            listed(view.touched_in(&dry).unwrap()),
            "o RemovedFolder, o/new Removed, o/pipe Removed"
        );
        view.remove().unwrap();
        assert!(scene.root.join("same").exists());
    }
}

#[test]
fn a_save_conflicts_only_if_the_job_could_have_missed_it() {
    for layout in [Layout::Overlay, Layout::Copy] {
        let files = ["early", "late", "deleted", "resaved", "unread", "during"];
        let scene = Scene::new(&files.map(|file| (file, "old")));
        let view = scene.start(layout);
        let top = view.content_root();
        view.note_read(&path("unread"));
        ["late", "deleted", "resaved"].iter().for_each(|file| write(&top, file, "job"));
        view.catch_up(&scene.gate()).unwrap();
        ["early", "late", "unread", "added"].iter().for_each(|f| write(&scene.root, f, "person"));
        write(&scene.root, "resaved", "old");
        fs::remove_file(scene.root.join("deleted")).unwrap();
        view.catch_up(&scene.gate()).unwrap();
        if view.layout() == Layout::Copy {
            assert_eq!(fs::read_to_string(top.join("early")).unwrap(), "person");
            assert_eq!(fs::read_to_string(top.join("late")).unwrap(), "job");
        }
        view.note_overwrite(&path("unread"));
        ["early", "unread", "added", "during"].iter().for_each(|file| write(&top, file, "job"));
        write(&scene.root, "during", "person");
        let other = Workspace::open(&scene.gate(), &scene.job).unwrap();
        let conflict = |file| other.base(&path(file)).unwrap().person_changed;
        assert_eq!(["late", "deleted", "unread", "during"].map(conflict), [true; 4], "{layout:?}");
        assert_eq!(["early", "added"].map(conflict), [false; 2], "{layout:?}");
        assert!(!conflict("resaved"));
        assert!(other.base(&path("added")).unwrap().existed);
    }
}

#[test]
fn any_depth_is_measured_and_removed() {
    let scene = Scene::new(&[]);
    let view = scene.start(Layout::Overlay);
    let mut here = rustix::fs::open(view.content_root(), OFlags::RDONLY, Mode::empty()).unwrap();
    for _ in 0..2100 {
        rustix::fs::mkdirat(&here, "d", Mode::RWXU).unwrap();
        here = rustix::fs::openat(&here, "d", OFlags::RDONLY, Mode::empty()).unwrap();
    }
    let file = rustix::fs::openat(&here, "f", OFlags::CREATE | OFlags::WRONLY, Mode::empty());
    rustix::io::write(file.unwrap(), &[1; 65536]).unwrap();
    rustix::fs::fchmod(&here, Mode::empty()).unwrap();
    assert!(view.touched().unwrap_err().to_string().contains("more than 4095 bytes"));
    assert!(disk_use(&scene.job) >= 65536);
    view.remove().unwrap();
    assert_eq!(scene.job.read_dir().unwrap().count(), 0);
}

#[test]
fn a_damaged_baseline_is_refused() {
    let scene = Scene::new(&[("a", "")]);
    drop(scene.start(Layout::Overlay));
    write(&scene.job, "baseline", "pinion table v2\n and then something else entirely");
    let error = Workspace::open(&scene.gate(), &scene.job).err().unwrap();
    assert!(error.to_string().contains("later release\nhelp: "));
}

#[test]
fn a_job_is_behind_only_where_it_cannot_follow() {
    let scene = Scene::new(&[("a", "1"), ("b", "1")]);
    let git = |words: &str| drop(scene.git(&scene.root, words));
    ["init -b main", "add .", "commit -m one"].into_iter().for_each(git);
    let view = scene.start(Layout::Overlay);
    write(&view.content_root(), "a", "job");
    let is_behind_after = |file: &str, words: &str| {
        write(&scene.root, file, words);
        git(words);
        view.is_behind().unwrap()
    };
    assert!(!is_behind_after("b", "commit -am other"));
    assert!(is_behind_after("b", "checkout -b side"));
    assert!(!is_behind_after("b", "checkout main"));
    assert!(is_behind_after("a", "commit -am same"));
}
