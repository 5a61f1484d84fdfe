//! What in a card's change a person should look at before it lands. Pure.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::git::{FileChange, FileKind};

/// What CI runs, with the repository's secrets.
#[rustfmt::skip]
pub(super) const CI: [&str; 19] = [
    ".github/workflows", ".github/actions", ".gitea/workflows", ".gitea/actions", ".forgejo/workflows",
    ".forgejo/actions", ".gitlab-ci.yml", ".gitlab/ci", ".circleci", ".buildkite", ".travis.yml", ".drone.yml",
    ".woodpecker", ".woodpecker.yml", ".woodpecker.yaml", ".ci", "Jenkinsfile", "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
];

/// Like those, files and directories of these names are protected at any depth. What they say is run with rights
/// that the card's own code does not have, or steers the next agent.
#[rustfmt::skip]
const PROTECTED: [&str; 21] = [
    "CODEOWNERS",
    // Hooks
    ".husky", ".githooks", ".pre-commit-config.yaml", "lefthook.yml", "lefthook.yaml", ".lefthook.yml", ".lefthook",
    ".envrc",
    // Git and the board
    ".gitmodules", ".gitattributes", ".lfsconfig", ".karr",
    // Agents
    ".claude", ".codex", ".gemini", ".mcp.json", "CLAUDE.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md",
];

/// Programs that take their orders from a file which their command line does not name.
const IMPLIED: [(&str, &[&str]); 2] =
    [("make", &["Makefile", "makefile", "GNUmakefile"]), ("just", &["justfile", "Justfile", ".justfile"])];
const RUN_PACKAGE_SCRIPTS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum FlagKind {
    Protected,
    TestsChanged,
    Conflicts,
    Empty,
    ClosesIssues,
    CiFails,
    SkipsCi,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flag {
    pub kind: FlagKind,
    /// The files, the issues, the checks or the words that raise it.
    pub paths: Vec<String>,
}

/// What the board adds to the files that are always protected.
pub struct Guarded<'a> {
    /// The shell text of `setup` and `verify`.
    pub scripts: Vec<&'a str>,
    /// The directory of the owner's git hooks, if that is among the files.
    pub hooks: Option<&'a str>,
    /// The changed files that match `protect`.
    pub listed: &'a [String],
    /// The changed files named `package.json` whose `scripts` are not what they were.
    pub new_package_scripts: &'a [String],
}

impl FlagKind {
    pub fn name(self) -> &'static str {
        ["protected", "tests-changed", "conflicts", "empty", "closes-issues", "ci-fails", "skips-ci"]
            [self as usize]
    }
}

pub fn flags(
    files: &[FileChange],
    weakened_tests: Vec<String>,
    conflicts: Vec<String>,
    guarded: &Guarded,
) -> Vec<Flag> {
    let is_separator = |c: char| c.is_whitespace() || "\"'`;&|()<>=,".contains(c);
    let mut named = Vec::from_iter(guarded.scripts.iter().flat_map(|script| script.split(is_separator)));
    let runs_package_scripts = named.iter().any(|word| RUN_PACKAGE_SCRIPTS.contains(word));
    let implied = IMPLIED.iter().filter(|(program, _)| named.contains(program)).flat_map(|(_, files)| *files);
    named.extend(Vec::from_iter(implied));
    let is_protected = |FileChange { path, kind, .. }: &FileChange| {
        *kind == FileKind::Submodule
            || is_ci(path)
            || PROTECTED.into_iter().chain(guarded.hooks).any(|name| has_part(path, name))
            || named.iter().any(|word| names(word, path))
            || guarded.listed.contains(path)
            || (runs_package_scripts && guarded.new_package_scripts.contains(path))
    };
    let protected = files.iter().filter(|file| is_protected(file)).map(|file| file.path.clone());
    let found = [
        (FlagKind::Protected, protected.collect()),
        (FlagKind::TestsChanged, weakened_tests),
        (FlagKind::Conflicts, conflicts),
    ];
    let found = found.into_iter().filter(|(_, paths)| !paths.is_empty());
    let empty = files.is_empty().then_some((FlagKind::Empty, Vec::new()));
    found.chain(empty).map(|(kind, paths)| Flag { kind, paths }).collect()
}

pub fn is_ci(path: &str) -> bool {
    CI.iter().any(|name| has_part(path, name))
}

fn has_part(path: &str, name: &str) -> bool {
    format!("/{path}/").contains(&format!("/{name}/"))
}

/// The issues, other than the one at `own`, that a forge closes once commits with these messages reach its main branch.
pub fn closed_issues(messages: &[String], own: Option<&str>) -> Option<Flag> {
    static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)\b[:\s]*(\S*[#!]\d+|GH-\d+|https?://\S+/\d+)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let own_number = own.and_then(|url| url.rsplit('/').next()).map(|number| format!("#{number}"));
    let named =
        messages.iter().flat_map(|message| CLOSING.captures_iter(message)).map(|found| found[1].to_owned());
    let others = BTreeSet::from_iter(
        named.filter(|issue| Some(issue.as_str()) != own && Some(issue) != own_number.as_ref()),
    );
    (!others.is_empty()).then(|| Flag { kind: FlagKind::ClosesIssues, paths: others.into_iter().collect() })
}

/// A forge starts no CI for a commit with these words, and a pull request without checks counts as green in the end.
pub fn skipped_ci(message: &str) -> Option<Flag> {
    static SKIP: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i)\[(?:(?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)\]|skip-checks: ?true";
        Regex::new(pattern).expect("the pattern is valid")
    });
    SKIP.find(message).map(|words| Flag { kind: FlagKind::SkipsCi, paths: vec![words.as_str().to_owned()] })
}

/// Whether a word of a script may mean this file. The script may have changed its directory first, or have put a
/// variable in front.
fn names(word: &str, path: &str) -> bool {
    let word = word.trim_start_matches("./");
    let ends_with =
        |long: &str, short: &str| long.strip_suffix(short).is_some_and(|start| start.ends_with('/'));
    word == path || ends_with(word, path) || (word.contains(['.', '/']) && ends_with(path, word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kinds(path: &str, script: &str) -> Vec<FlagKind> {
        let file = FileChange { path: path.to_owned(), added: 1, removed: 0, kind: FileKind::Text };
        let guarded = Guarded {
            scripts: vec![script],
            hooks: Some("tools/hooks"),
            listed: &[],
            new_package_scripts: &[],
        };
        flags(&[file], Vec::new(), Vec::new(), &guarded).iter().map(|flag| flag.kind).collect()
    }

    #[test]
    fn a_commit_that_tells_ci_not_to_run_is_flagged() {
        let skips = |message: &str| skipped_ci(message).map(|flag| flag.paths);
        assert_eq!(skips("Add it [Skip CI]").unwrap(), ["[Skip CI]"]);
        assert_eq!(skips("Add it\n\n\nskip-checks: true").unwrap(), ["skip-checks: true"]);
        assert_eq!(skips("Do not skip CI for [docs]"), None);
    }

    #[test]
    fn a_commit_may_close_only_its_cards_own_issue() {
        let closed = |message: &str| {
            closed_issues(&[message.to_owned()], Some("https://forge.example/jo/shop/issues/7"))
                .map(|flag| flag.paths)
        };
        for harmless in [
            "Fixes #7",
            "closes https://forge.example/jo/shop/issues/7",
            "See #3",
            "Prefix #3",
            "Fix the cart",
        ] {
            assert_eq!(closed(harmless), None, "{harmless}");
        }
        assert_eq!(
            closed("Add it\n\nFIXED: #3, resolves jo/wiki#7 and close GH-9").unwrap(),
            ["#3", "GH-9", "jo/wiki#7"]
        );
    }

    #[test]
    fn what_runs_with_more_rights_or_makes_the_check_is_protected() {
        for (path, script) in [
            (".github/workflows/ci.yml", ""),
            ("web/.claude/settings.json", ""),
            (".karr", ""),
            ("tools/hooks/pre-push", ""),
            ("check", "./check --all"),
            ("bin/check.sh", "sh \"$PWD/bin/check.sh\"&&true"),
            ("web/check.sh", "cd web; ./check.sh"),
            ("ci.ini", "tox --config=ci.ini"),
            ("Makefile", "make check"),
        ] {
            assert_eq!(kinds(path, script), [FlagKind::Protected], "{path}");
        }
        for (path, script) in [
            (".github/README.md", ""),
            ("my.karr", ""),
            ("src/a.py", "ruff src/"),
            ("bin/true", "true"),
            ("Makefile", "cargo check"),
        ] {
            assert_eq!(kinds(path, script), [], "{path}");
        }
    }
}
