//! The manifests and settings files that are judged by their content, one entry a kind.

use super::formats::Format::{Ini, Json, Lines, Toml, Xml, Yaml};
use super::settings::Settings;
use pinion_gate::{ProjectPath, glob};

pub(super) fn settings_at(path: &ProjectPath) -> Option<&'static Settings> {
    let mut parts = path.parts().rev().map(<[u8]>::to_ascii_lowercase);
    let (name, folder) = (parts.next()?, parts.next().unwrap_or_default());
    let fits = |pattern: &str| {
        let (above, own) = pattern.split_once('/').unwrap_or(("*", pattern));
        glob(own.as_bytes(), &name) && glob(above.as_bytes(), &folder)
    };
    ALL.iter().find(|settings| settings.files.split(' ').any(fits))
}

const NOTHING: Settings = Settings {
    files: "",
    format: Lines,
    scripts: "",
    programs: "",
    guards: "",
    remarks: "",
    harmless: None,
    ignores_versions: false,
};

const ALL: &[Settings] = &[
    Settings {
        files: "package.json",
        format: Json,
        scripts: "scripts.preinstall scripts.install scripts.postinstall scripts.prepublish \
            scripts.preprepare scripts.prepare scripts.postprepare scripts.dependencies \
            scripts.predependencies scripts.postdependencies scripts.pnpm:devpreinstall \
            scripts.preuninstall scripts.uninstall scripts.postuninstall \
            husky simple-git-hooks githooks pre-commit pre-push config.ghooks lint-staged",
        programs: "packagemanager=*:* devengines.packagemanager.version=*:* publishconfig.*registry",
        guards: "trusteddependencies dependenciesmeta.*.built pnpm.*builtdependencies* \
            pnpm.allowbuilds pnpm.dangerouslyallowallbuilds pnpm.configdependencies allowscripts",
        remarks: "scripts",
        ..NOTHING
    },
    Settings {
        files: ".npmrc .yarnrc",
        format: Ini,
        programs: "*script-shell* git shell *node-options*",
        guards: "*ignore-scripts* *registry* strict-ssl *release-age* *dangerously* \
            *built-dependencies* verify-store-integrity",
        harmless: Some(
            "save-prefix loglevel audit-level access tag tag-version-prefix message node-linker \
             init-license init-version hoist-pattern* public-hoist-pattern* resolution-mode \
             install-strategy omit include lockfile-version network-timeout fetch-*",
        ),
        ..NOTHING
    },
    Settings {
        files: ".yarnrc.yml",
        format: Yaml,
        guards: "enablescripts enablestrictssl enablehardenedmode npmregistryserver npmscopes \
            npmminimalagegate",
        harmless: Some(
            "nodelinker nmmode nmhoistinglimits compressionlevel defaultsemverrangeprefix \
             packageextensions logfilters supportedarchitectures pnpmode catalog catalogs",
        ),
        ..NOTHING
    },
    Settings {
        files: "pnpm-workspace.yaml",
        format: Yaml,
        programs: "*pnpmfile *registry registries scriptshell nodeoptions configdependencies \
            *proxy cafile nodedownloadmirrors",
        guards: "*builtdependencies* allowbuilds dangerouslyallowallbuilds ignorescripts \
            strictssl minimumreleaseage",
        ..NOTHING
    },
    Settings {
        files: "bunfig.toml",
        format: Toml,
        guards: "install.ignorescripts install.minimumreleaseage",
        remarks: "test",
        harmless: Some("loglevel jsx* define install.linker install.auto"),
        ..NOTHING
    },
    Settings {
        files: "composer.json",
        format: Json,
        scripts: "scripts.pre-* scripts.post-* scripts.init scripts.command",
        programs: "repositories",
        guards: "config.allow-plugins config.secure-http config.disable-tls",
        remarks: "scripts",
        ..NOTHING
    },
    Settings {
        files: "pyproject.toml",
        format: Toml,
        scripts: "tool.pdm.scripts.pre_* tool.pdm.scripts.post_* tool.pixi.activation",
        programs: "build-system.backend-path tool.uv.index tool.uv.*index-url tool.uv.*find-links \
            tool.uv.publish-url tool.uv.*-install-mirror tool.uv.*allow-insecure-host \
            tool.uv.pip.python tool.poetry.source tool.poetry.requires-plugins tool.pdm.source \
            tool.pdm.plugins tool.rye.sources tool.pixi.*channels tool.pixi.*index-url* \
            tool.pylint.*init-hook tool.mypy.python_executable",
        remarks: "build-system tool.hatch.*hooks tool.hatch.envs tool.poetry.build tool.pytest \
            tool.tox tool.setuptools.cmdclass tool.mypy.plugins tool.pdm.scripts tool.poe",
        ..NOTHING
    },
    Settings { files: "pipfile", format: Toml, programs: "source", remarks: "scripts", ..NOTHING },
    Settings {
        files: "uv.toml poetry.toml pdm.toml",
        format: Toml,
        harmless: Some("required-version resolution prerelease link-mode python-preference"),
        ..NOTHING
    },
    Settings {
        files: "pip.conf pip.ini .pydistutils.cfg",
        format: Ini,
        harmless: Some(""),
        ..NOTHING
    },
    Settings {
        files: "*requirements*.txt *requirements*.in constraints*.txt requirements/*.txt \
            requirements/*.in",
        // Pip takes any start of an option's name, and joins a line that ends in a backslash.
        programs: "-i* --i* --ex* -f* --f* --t* --pypi* -r*://* -c*://* --*--i* --*--ex* --*--f* \
            -\\* --\\* --e\\*",
        ..NOTHING
    },
    Settings {
        files: "setup.cfg .pylintrc pylintrc mypy.ini .mypy.ini",
        format: Ini,
        programs: "easy_install *init-hook *init_hook mypy.python_executable",
        remarks: "tool:pytest options.cmdclass mypy.plugins *load-plugins",
        ..NOTHING
    },
    Settings {
        files: ".condarc .gemrc",
        format: Yaml,
        harmless: Some("channel_priority"),
        ..NOTHING
    },
    Settings {
        files: "environment.yml environment.yaml",
        format: Yaml,
        programs: "channels=*://* dependencies=*index-url* dependencies=*find-links*",
        ..NOTHING
    },
    Settings {
        files: ".cargo/config .cargo/config.toml",
        format: Toml,
        // Editors call these two, and an alias can take their place.
        programs: "alias.clippy alias.fmt *wrapper *.runner *.linker build.rustc build.rustdoc",
        remarks: "alias",
        harmless: Some(
            "build.target term resolver cargo-new future-incompat-report profile.*.lto \
             profile.*.opt-level profile.*.debug profile.*.panic profile.*.strip profile.*.inherits",
        ),
        ..NOTHING
    },
    Settings {
        files: "cargo.toml",
        format: Toml,
        programs: "*.registry-index",
        remarks: "package.build build-dependencies lib.proc-macro patch replace",
        ..NOTHING
    },
    Settings {
        files: "rust-toolchain rust-toolchain.toml",
        format: Toml,
        programs: "toolchain.path toolchain.channel=*/*",
        ..NOTHING
    },
    Settings {
        files: "rust-analyzer.toml",
        format: Toml,
        programs: "*command* *extraenv* *extraargs* *server* *sysroot*",
        ..NOTHING
    },
    Settings {
        files: ".tool-versions .python-version .ruby-version .node-version .nvmrc .go-version",
        programs: "*path:* *ref:* /* *../* ./* *{{* *$* *`*",
        ..NOTHING
    },
    Settings {
        files: "gemfile gems.rb",
        programs: "source* plugin* *source:* *:source*",
        remarks: "*",
        ..NOTHING
    },
    Settings {
        files: ".bundle/config",
        format: Yaml,
        harmless: Some("bundle_with bundle_without"),
        ..NOTHING
    },
    Settings {
        files: "pom.xml",
        format: Xml,
        programs: "*repository.url project.build.extensions",
        remarks: "*.plugin.artifactid *.plugin.executions *.plugin.configuration",
        ..NOTHING
    },
    Settings {
        files: "*.gradle *.gradle.kts",
        programs: "*maven*url*://* *maven(*://* url*uri(*://* apply*from*://*",
        remarks: "*",
        ..NOTHING
    },
    Settings {
        files: "gradle.properties",
        format: Ini,
        programs: "org.gradle.java.home org.gradle.java.installations.paths *jvmargs*agent* \
            *jvmargs*-xx:on* systemprop.*proxy* systemprop.javax.net.ssl",
        guards: "org.gradle.dependency.verification",
        ..NOTHING
    },
    Settings {
        files: "gradle-wrapper.properties maven-wrapper.properties",
        format: Ini,
        remarks: "distributionsha256sum wrappersha256sum wrapperversion distributiontype",
        harmless: Some(
            "distributionbase=gradle_user_home zipstorebase=gradle_user_home \
             distributionpath=wrapper/dists zipstorepath=wrapper/dists",
        ),
        ignores_versions: true,
        ..NOTHING
    },
];
