//! The JVM's version managers, build tools and stores.

use super::{NONE, Tool};

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "java",
        variables: "JAVA_HOME CLASSPATH JAVA_OPTS JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS",
        ..NONE
    },
    Tool {
        name: "mvn",
        files: "pom.xml *.gradle *.gradle.kts deps.edn project.clj build.sbt",
        cache: "@localRepository|~/.m2/repository $MAVEN_USER_HOME/wrapper|~/.m2/wrapper",
        settings: "~/.m2/settings.xml ~/.m2/toolchains.xml ~/.mavenrc",
        variables: "MAVEN_HOME MAVEN_OPTS MAVEN_ARGS",
        stores: "m2/repository m2/wrapper",
        ..NONE
    },
    Tool {
        name: "gradle",
        files: "*.gradle *.gradle.kts",
        // The daemon's folder has its logs and its token.
        home: "$GRADLE_USER_HOME|~/.gradle",
        outside: "$GRADLE_RO_DEP_CACHE ~/.jdks",
        cache: "$GRADLE_USER_HOME|./caches $GRADLE_USER_HOME|./wrapper $GRADLE_USER_HOME|./jdks",
        settings: "./gradle.properties ./init.gradle ./init.gradle.kts ./init.d/*",
        variables: "GRADLE_HOME GRADLE_OPTS",
        stores: "gradle/caches gradle/wrapper gradle/jdks",
        ..NONE
    },
    Tool {
        name: "sbt",
        files: "build.sbt ivy.xml",
        cache: "~/.sbt/boot ~/.ivy2/cache ~/.ivy2/local",
        settings: "~/.sbt/repositories",
        variables: "SBT_OPTS",
        stores: "sbt/boot ivy2/cache ivy2/local",
        ..NONE
    },
    Tool {
        name: "coursier",
        files: "build.sbt build.mill *.scala",
        outside: "%data/coursier",
        cache: "$COURSIER_CACHE|%cache/coursier",
        stores: "cache/coursier",
        ..NONE
    },
    Tool {
        name: "sdkman",
        files: ".sdkmanrc",
        home: "$SDKMAN_DIR|~/.sdkman",
        outside: ".",
        installations: "./candidates",
        stores: "sdkman/candidates",
        ..NONE
    },
    Tool {
        name: "jenv",
        home: "$JENV_ROOT|~/.jenv",
        outside: ".",
        above: ".java-version",
        installations: "./versions",
        variables: "JENV_VERSION",
        stores: "jenv/versions jenv/shims",
        ..NONE
    },
];
