//! Go's toolchains and caches.

use super::{NONE, Tool};

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "go",
        files: "go.mod go.work",
        // The rest of GOPATH may hold the user's other projects.
        home: "$GOPATH|@GOPATH|~/go",
        cache: "$GOMODCACHE|@GOMODCACHE|./pkg/mod ./pkg/sumdb $GOCACHE|@GOCACHE|%cache/go-build",
        settings: "$GOENV|%config/go/env",
        above: "go.work go.work.sum",
        variables: "GOROOT GOFLAGS GOTOOLCHAIN GOWORK GOOS GOARCH GOEXPERIMENT GOPRIVATE \
            GO111MODULE CGO_ENABLED CGO_*FLAGS",
        stores: "pkg/mod pkg/sumdb cache/go-build",
        ..NONE
    },
    Tool {
        name: "goenv",
        home: "$GOENV_ROOT|~/.goenv",
        outside: ".",
        above: ".go-version",
        installations: "./versions",
        variables: "GOENV_VERSION",
        stores: "goenv/versions goenv/plugins goenv/shims",
        ..NONE
    },
    Tool {
        name: "gvm",
        home: "$GVM_ROOT|~/.gvm",
        outside: ".",
        stores: "gvm/gos gvm/pkgsets gvm/archive",
        ..NONE
    },
];
