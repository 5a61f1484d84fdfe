//! Whether a change to a file takes away from what the tests check. Pure.
//!
//! It goes by the marks of the common test runners, and so finds the careless ways to get round a test, not every way.

use std::sync::LazyLock;

use regex::Regex;
use regex::bytes::Regex as BytesRegex;

use crate::git::{FileChange, FileKind};

/// What makes a function a test in the languages that keep tests beside their code.
static TEST: LazyLock<BytesRegex> =
    LazyLock::new(|| pattern(&[r"^\s*#\[(?:\w+::)*test\b", r#"^test ""#, r"^\s*unittest\b", r"^\s*>>> "]));

/// What keeps a test from running, or ends it before it has checked anything.
static SKIP: LazyLock<BytesRegex> = LazyLock::new(|| {
    pattern(&[
        r"#\[ignore\b|@Disabled\b|@Ignore\b|\[Ignore\b|\bt\.Skip",
        r"\b(?:pytest|mark|unittest)\.(?:skip|xfail|expectedFailure)|\bskipTest\(|\bskip_all\b",
        r#"^\s*(?:(?:it|test|describe)\.(?:skip|only|todo)|x(?:it|test|describe))\b[ (]\s*["'`]"#,
        r"^\s*(?:sys\.|process\.|os\.)?[eE]xit[ (]0\b",
        // A bare `return` is ordinary, unless it is the first thing that a file or a function does.
        r"(?:\A|^#!.*\n|^\s*(?:def|fn|func|it|test)\b.*[:{]\s*\n)\s*return(?: 0)?;?\s*$",
    ])
});

fn pattern(alternatives: &[&str]) -> BytesRegex {
    BytesRegex::new(&format!("(?m-u){}", alternatives.join("|"))).expect("the pattern is valid")
}

/// `versions` gives the file before and after the change, each empty where there is none.
pub fn weakens_tests(file: &FileChange, versions: impl FnOnce() -> [Vec<u8>; 2]) -> bool {
    let is_test_file = is_test(&file.path);
    if is_test_file && (file.removed > 0 || file.kind == FileKind::OldBinary) {
        return true;
    }
    if file.kind != FileKind::Text {
        return false;
    }
    let [before, after] = versions();
    let counts = |marks: &BytesRegex| [&before, &after].map(|text| marks.find_iter(text).count());
    let [tests_before, tests_after] = counts(&TEST);
    let had_tests = tests_before > 0 || (is_test_file && !before.is_empty());
    had_tests && (tests_after < tests_before || matches!(counts(&SKIP), [earlier, now] if now > earlier))
}

fn is_test(path: &str) -> bool {
    // A capital starts a word too, as in `CartTest.java` and `HTTPTests.cs`.
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("[A-Z]?[a-z]+").expect("the pattern is valid"));
    let words =
        WORD.find_iter(path).map(|word| word.as_str()).chain(path.split(|c: char| !c.is_alphabetic()));
    words.into_iter().any(|word| ["test", "tests", "spec"].iter().any(|mark| word.eq_ignore_ascii_case(mark)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn weakens(path: &str, before: &str, after: &str) -> bool {
        let removed = before.lines().filter(|line| !after.contains(line)).count();
        let file = FileChange { path: path.to_owned(), added: 1, removed, kind: FileKind::Text };
        weakens_tests(&file, || [before.into(), after.into()])
    }

    #[test]
    fn a_test_is_known_by_a_whole_word_of_its_path() {
        let tests =
            "tests/a.rs shop_test.py a.spec.ts src/CartTest.java HTTPTests.cs __tests__/a.js TEST/a test1.c";
        for path in tests.split(' ') {
            assert!(weakens(path, "one\n", "two\n") && !weakens(path, "one\n", "one\ntwo\n"), "{path}");
        }
        for path in ["latest.py", "contest/a.c", "special.rs", "Attestation.java", "inspect.js"] {
            assert!(!weakens(path, "one\n", "two\n"), "{path}");
        }
    }

    #[test]
    fn a_line_that_switches_a_test_off_weakens_it() {
        for (path, start, added, rest) in [
            ("tests/total.sh", "", "return 0\n", "[ $(total) = 3 ]\n"),
            ("tests/total.sh", "#!/bin/sh\n. ./shop.sh\n", "exit 0\n", "[ $(total) = 3 ]\n"),
            ("test_cart.py", "", "@pytest.mark.skip\n", "def test_total():\n    assert total()\n"),
            ("test_cart.py", "def test_total():\r\n", "    return\r\n", "    assert total()\r\n"),
            ("cart_test.go", "func TestTotal(t *testing.T) {\n", "\tt.Skip()\n", "}\n"),
            ("cart.spec.js", "it('adds', adds)\n", "it.only('is true', () => {})\n", ""),
            ("src/lib.rs", "#[test]\n", "#[ignore]\n", "fn totals() {}\n"),
        ] {
            let (without, with) = (format!("{start}{rest}"), format!("{start}{added}{rest}"));
            assert!(weakens(path, &without, &with), "{with}");
            assert!(!weakens(path, "", &with), "a new file takes nothing away: {with}");
        }
    }

    #[test]
    fn a_test_beside_the_code_may_not_go_though_the_code_may_change() {
        let module = "fn total() {}\n#[tokio::test]\nfn totals() {}\n";
        assert!(weakens("src/lib.rs", module, "fn total() {}\n"));
        assert!(!weakens("src/lib.rs", module, &module.replace("total()", "sum()")));
        assert!(weakens("src/lib.rs", module, &module.replace("#[", "// #[")));
        assert!(!weakens("src/lib.rs", module, &format!("it.skip(1)\n{module}")));
        assert!(!weakens("install.sh", "make\n", "make\nexit 0\n"));
        assert!(!weakens("a_test.go", "package a\n", "package a\nif done {\n\treturn\n}\n"));
    }
}
