//! Compilers' search paths, and the build tools and stores of C and C++.

use super::{NONE, Tool};

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "cc",
        files: "*.c *.cc *.cpp",
        outside: "~/.local/lib ~/.local/lib64 ~/.local/include",
        variables: "CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH C_INCLUDE_PATH \
            CPLUS_INCLUDE_PATH LIBRARY_PATH LD_LIBRARY_PATH",
        ..NONE
    },
    Tool { name: "pkg-config", variables: "PKG_CONFIG_PATH PKG_CONFIG_LIBDIR", ..NONE },
    Tool {
        name: "cmake",
        files: "CMakeLists.txt",
        outside: "~/.cmake/packages",
        variables: "CMAKE_PREFIX_PATH CMAKE_TOOLCHAIN_FILE CMAKE_GENERATOR CMAKE_BUILD_TYPE \
            CMAKE_*_COMPILER_LAUNCHER",
        ..NONE
    },
    Tool {
        name: "ccache",
        files: "*.c *.cc *.cpp",
        cache: "$CCACHE_DIR|@cache_dir|%cache/ccache ~/.ccache",
        settings: "$CCACHE_CONFIGPATH|%config/ccache/ccache.conf",
        stores: "cache/ccache",
        ..NONE
    },
    Tool {
        name: "conan",
        files: "conanfile.txt conanfile.py",
        // Its database of logins lies in the home too, so the parts are named one by one.
        home: "$CONAN_HOME|~/.conan2",
        outside: "./profiles",
        cache: "./p ./extensions",
        settings: "./global.conf ./settings.yml ./settings_user.yml ./remotes.json ./version.txt",
        stores: "conan2/p",
        ..NONE
    },
    Tool {
        name: "vcpkg",
        files: "vcpkg.json",
        home: "$VCPKG_ROOT",
        cache: ". $VCPKG_DEFAULT_BINARY_CACHE|%cache/vcpkg",
        variables: "VCPKG_DEFAULT_TRIPLET",
        stores: "cache/vcpkg vcpkg/ports vcpkg/versions vcpkg/buildtrees vcpkg/packages \
            vcpkg/installed vcpkg/downloads",
        ..NONE
    },
];
