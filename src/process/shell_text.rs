//! What can be told of shell text without running it.

use std::sync::LazyLock;

use regex::Regex;

/// Each of these starts the program that follows it.
const WRAPPERS: [&str; 11] =
    ["env", "exec", "time", "timeout", "nice", "ionice", "chrt", "nohup", "setsid", "stdbuf", "npx"];
const KEYWORDS: [&str; 9] = ["if", "then", "elif", "else", "while", "until", "do", "!", "{"];
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ksh", "zsh", "fish"];
const OTHER_INTERPRETERS: [&str; 4] = ["python", "node", "perl", "ruby"];

/// A file that shell text starts, as it is spelt there. One in the home directory starts with `~/`.
#[derive(Clone, Debug, PartialEq)]
pub enum Started {
    Program(String),
    /// It is given to an interpreter, and need not be executable.
    Script(String),
}

/// What the text starts in any of its commands, as far as that is spelt out.
pub fn started_by(text: &str) -> Vec<Started> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let word = r#"(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()<>'"\\])+"#;
        Regex::new(&format!(r"(?s)#[^\n]*|[<>]+&?\s*{word}|(?<word>{word})|(?<end>[;&|()\n])"))
            .expect("the pattern is valid")
    });
    let mut commands = vec![Vec::new()];
    for token in TOKEN.captures_iter(text) {
        match (token.name("word"), commands.last_mut()) {
            (Some(word), Some(words)) => words.extend(shlex::split(word.as_str()).unwrap_or_default()),
            _ if token.name("end").is_some() => commands.push(Vec::new()),
            _ => {}
        }
    }
    commands.iter().flat_map(|words| started_by_words(words)).collect()
}

/// The same for one command that is already split into words.
fn started_by_words(words: &[String]) -> Vec<Started> {
    // Before the program stand assignments, and the options of a wrapper with their numbers and variables.
    let is_prelude = |word: &str| {
        KEYWORDS.contains(&word)
            || WRAPPERS.contains(&file_name(word))
            || is_assignment(word)
            || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
            || word.chars().all(|c| c.is_ascii_uppercase() || c == '_')
    };
    let mut words = words.iter().skip_while(|word| is_prelude(word));
    let Some(program) = words.next() else { return Vec::new() };
    let mut started = vec![Started::Program(with_tilde(program))];
    let options = Vec::from_iter(words.clone().take_while(|word| word.starts_with('-')));
    let interpreter = file_name(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let last_option = options.last().map_or("", |option| option.as_str());
    // The word after `-o`, as in `bash -euo pipefail`, is its value.
    match words.nth(options.len() + usize::from(is_shell(program) && last_option.ends_with('o'))) {
        // This may be a value too, such as a file of secrets.
        _ if last_option.starts_with("--") && !last_option.contains('=') => {}
        Some(text) if is_shell(program) && options.iter().any(|option| option.ends_with('c')) => {
            started.extend(started_by(text));
        }
        Some(script) if is_shell(program) || OTHER_INTERPRETERS.contains(&interpreter) => {
            started.push(Started::Script(with_tilde(script)));
        }
        _ => {}
    }
    started
}

pub fn is_shell(program: &str) -> bool {
    SHELLS.contains(&file_name(program))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| !name.contains('/'))
}

fn with_tilde(path: &str) -> String {
    path.replacen("${HOME}/", "~/", 1).replacen("$HOME/", "~/", 1)
}

/// The program that has to exist for the text to work. One in the home directory starts with `~/`. `None` if only
/// running the text could tell.
pub fn first_program(command: &str) -> Option<String> {
    let is_prelude =
        |word: &str| matches!(word, "exec" | "env") || (is_assignment(word) && !word.contains(['(', '`']));
    let word = shlex::Shlex::new(command).find(|word| !is_prelude(word))?;
    let program = with_tilde(word.split([';', '&', '|', '<', '>']).next()?);
    let is_literal =
        !program.is_empty() && !program.starts_with('-') && !program.contains(['$', '`', '(', '*', '=']);
    (is_literal && !command.contains("PATH=")).then_some(program)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_started_is_told_from_what_is_only_an_argument() {
        for (text, expected) in [
            ("timeout -k 5 30m claude -p 'a; codex' > ~/log 2>&1", "claude"),
            (
                "# don't\nset -e\nif env -u A B=1 \"$HOME/my tool\"; then nice ./b | c; fi",
                "set,~/my tool,./b,c,fi",
            ),
            ("sh -e ~/check.sh ~/data && python3.12 -u x.py", "sh,<~/check.sh>,python3.12,<x.py>"),
            ("bash -euo pipefail ~/a; node --env-file ~/.env b.js", "bash,<~/a>,node"),
            ("bash -lc 'cd x; ~/go' name", "bash,cd,~/go"),
            ("timeout 5 cat ~/.ssh/id; sh < ~/.ssh/id; aider --model codex", "cat,sh,aider"),
        ] {
            let shown = started_by(text).into_iter().map(|started| match started {
                Started::Program(name) => name,
                Started::Script(name) => format!("<{name}>"),
            });
            assert_eq!(Vec::from_iter(shown).join(","), expected);
        }
    }

    #[test]
    fn the_first_program_is_found_only_where_the_text_settles_it() {
        for (command, program) in [
            ("claude -p \"$PROMPT\"", Some("claude")),
            ("# note\nA=1 exec env B='x y' 'my agent'; other", Some("my agent")),
            ("\"$HOME/bin/agent\" go", Some("~/bin/agent")),
            ("make>log", Some("make")),
            ("\"$AGENT\" go", None),
            ("(cd x && go)", None),
            ("A=$(date +%s) go", None),
            ("PATH=/opt/bin:$PATH agent", None),
        ] {
            assert_eq!(first_program(command).as_deref(), program, "{command}");
        }
    }
}
