//! What `init` finds by its shape, and what it never lists.

use crate::machine::Machine;

#[test]
fn a_prefix_on_path_comes_whole() {
    let set_up = r#"file ~/sdk/share/data 'from the prefix'
        file ~/sdk/bin/tool '#!/bin/sh\ncat "${0%/*}/../share/data"'; chmod +x ~/sdk/bin/tool"#;
    Machine::new("PATH=~/sdk/bin:$PATH", set_up).same("tool", "from the prefix");
}

#[test]
fn a_program_brings_its_links_interpreter_wrapper_and_libraries() {
    let set_up = r#"mkdir -p ~/bin ~/deep ~/libs ~/apps/tool-2
        echo 'int deep(void) { return 42; }' | cc -shared -fPIC -xc - -o ~/deep/libdeep.so
        echo 'int deep(void); int near(void) { return deep(); }' |
          cc -shared -fPIC -xc - -o ~/libs/libnear.so -L ~/deep -ldeep -Wl,-rpath,$HOME/deep
        echo 'int near(void), printf(const char *, ...); int main(void) { printf("is %d", near()); }' |
          cc -xc - -o ~/apps/tool-2/tool -L ~/libs -lnear -Wl,-rpath,'$ORIGIN/../../libs'
        ln -s tool-2 ~/apps/current; ln -s ../apps/current/tool ~/bin/linked
        file ~/bin/wrapped '#!/bin/sh\nexec "$HOME/jars/run" "$@"'; program ~/jars/run wrapped
        file ~/bin/script \#!$HOME/shells/sh'\necho script'; mkdir ~/shells; cp /bin/sh ~/shells
        chmod +x ~/bin/wrapped ~/bin/script"#;
    Machine::new("PATH=~/bin:$PATH", set_up)
        .same("wrapped; script; linked", "wrapped\nscript\nis 42");
}

#[test]
fn variables_of_tools_are_passed_unless_they_hold_a_secret() {
    let profile = "export USER=dev LOGNAME=dev PYTHONPATH=~/modules XDG_CACHE_HOME=~/moved \
        MAVEN_OPTS=-Dpassword=decoy-4f9a1c77 OTHER=unknown";
    let machine = Machine::new(profile, "file ~/modules/a a; file ~/moved/pip/b b; touch x.py");
    machine.same("echo $USER $LOGNAME; cat $PYTHONPATH/a $XDG_CACHE_HOME/pip/b", "dev dev\na\nb");
    assert_eq!(machine.job("", "echo $MAVEN_OPTS $OTHER").stdout, "\n");
}

#[test]
fn what_a_project_points_to_is_shown_and_told() {
    let set_up = r#"file '../my lib/package.json' '{}'; file ../py/mod.py py; file ../data/rows rows
        file ../c/a.h c; file ../unrelated/package.json '{}'
        file web/package.json '{"dependencies": {"lib": "file:../../my lib"}}'
        file .venv/pyvenv.cfg ''; file .venv/lib/python3/site-packages/a.pth ~/code/py
        file CMakeLists.txt 'include_directories(${CMAKE_SOURCE_DIR}/../c)'; ln -s ../data data"#;
    let machine = Machine::new("", set_up);
    // Nobody reads the plan that `try` makes up.
    machine.pinion("try -- cat data/rows").exits(1);
    machine.same("cat '../my lib/package.json' ../py/mod.py data/rows ../c/a.h", "{}\npy\nrows\nc");
    machine.job("", "ls ../unrelated").exits(2);
    machine.bare("rm pinion.toml").ok();
    machine.init().says("~/code/my lib (web/package.json points to it)").says("~/code/data (data ");
}

#[test]
fn a_project_cannot_point_a_job_at_anything_private() {
    let set_up = r#"n=0
        for place in ~ ~/.ssh ~/.aws ~/.config ~/.config/app ~/.mozilla/profile ~/.local/share/app \
            ~/code ~/code/secrets ~/../other; do
          file $place/package.json '{}'; file $place/mine decoy; n=$((n + 1))
          ln -s $place link$n; ln -s $place/mine file$n; ln -s $place ../hop$n; ln -s ../hop$n far$n
          echo "-e $place" >> requirements.txt
        done
        rm file1 file8 file10; mkdir ~/../other/.ssh; file ~/Documents/mine decoy; ln -s ~/Documents link
        file ~/notes 'password = decoy-4f9a1c77'; ln -s ~/notes file; ln -s / top"#;
    let machine = Machine::new("", set_up);
    let line = "cat link*/mine far*/mine file* 2>/dev/null | grep -c decoy";
    assert_eq!(machine.bare(line).stdout, "29\n");
    machine.init().says("Left out").says("~/.ssh (").says("outside = []");
    assert_eq!(machine.job("", line).stdout, "0\n");
}

#[test]
fn an_archive_or_a_script_does_not_make_a_personal_folder_a_package() {
    let set_up = r#"file ~/Downloads/mine decoy; file ~/Downloads/tool.tar.gz ''
        file ~/Desktop/mine decoy; file ~/Desktop/lib/mod.py code; file ~/Desktop/try.py ''
        file requirements.txt '-e ~/Downloads\n-e ~/Desktop\n-e ~/Desktop/lib'"#;
    let machine = Machine::new("", set_up);
    let line = "cat ~/Downloads/mine ~/Desktop/mine ~/Desktop/lib/mod.py";
    assert_eq!(machine.bare(line).stdout, "decoy\ndecoy\ncode\n");
    machine.init().says("Left out");
    assert_eq!(machine.job("", line).stdout, "code\n");
}

#[test]
fn settings_are_shown_only_while_they_hold_no_login() {
    let set_up = r#"touch Gemfile mise.toml; file ~/.config/mise/config.toml '[tools]'
        file ~/.config/mise/age.txt decoy; file ~/.bundle/config 'BUNDLE_GEMS__EXAMPLE__COM: "me:decoy"'"#;
    let machine = Machine::new("", set_up);
    let line = "cat ~/.config/mise/* ~/.bundle/config 2>/dev/null";
    machine.init().says("~/.bundle/config (bundle uses it)");
    assert_eq!(machine.job("", line).stdout, "[tools]\n");
    machine.bare(r#"echo 'GITHUB_TOKEN = "decoy-4f9a1c77"' >> ~/.config/mise/config.toml"#).ok();
    assert_eq!(machine.job("", line).stdout, "");
}
