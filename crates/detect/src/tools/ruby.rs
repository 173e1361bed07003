//! Ruby's version managers and gems.

use super::{NONE, Tool};

const RUBY: &str = "Gemfile gems.rb Rakefile *.gemspec *.rb";

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "gem",
        files: RUBY,
        // Beside `ruby` lies the key for publishing.
        cache: "$GEM_HOME ~/.gem/ruby %data/gem/ruby",
        settings: "~/.gemrc %config/gem/gemrc",
        variables: "GEM_PATH RUBYLIB RUBYOPT",
        stores: "gem/ruby",
        ..NONE
    },
    Tool {
        name: "bundle",
        files: "Gemfile gems.rb",
        home: "$BUNDLE_USER_HOME|~/.bundle",
        cache: "$BUNDLE_USER_CACHE|./cache $BUNDLE_PATH|@BUNDLE_PATH",
        settings: "$BUNDLE_USER_CONFIG|./config",
        variables: "BUNDLE_GEMFILE BUNDLE_WITHOUT BUNDLE_FROZEN",
        stores: "bundle/cache",
        ..NONE
    },
    Tool {
        name: "rbenv",
        files: ".ruby-version",
        home: "$RBENV_ROOT|~/.rbenv",
        outside: ".",
        above: ".ruby-version",
        installations: "./versions",
        variables: "RBENV_VERSION",
        stores: "rbenv/versions rbenv/plugins rbenv/shims",
        ..NONE
    },
    Tool {
        name: "rvm",
        home: "$rvm_path|~/.rvm",
        outside: ".",
        stores: "rvm/rubies rvm/gems rvm/src rvm/archives rvm/patches",
        ..NONE
    },
    Tool {
        name: "chruby",
        files: ".ruby-version",
        outside: "~/.rubies",
        variables: "RUBY_ROOT",
        ..NONE
    },
];
