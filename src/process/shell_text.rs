//! What can be told of shell text without running it.

/// A program in the home directory starts with `~/`. `None` if only running the text could tell.
pub fn first_program(command: &str) -> Option<String> {
    let is_assignment = |word: &str| word.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
    let is_prelude =
        |word: &str| matches!(word, "exec" | "env") || (is_assignment(word) && !word.contains(['(', '`']));
    let word = shlex::Shlex::new(command).find(|word| !is_prelude(word))?;
    let program = word.split([';', '&', '|', '<', '>']).next()?;
    let program = program.replacen("${HOME}/", "~/", 1).replacen("$HOME/", "~/", 1);
    let is_literal =
        !program.is_empty() && !program.starts_with('-') && !program.contains(['$', '`', '(', '*', '=']);
    (is_literal && !command.contains("PATH=")).then_some(program)
}

#[cfg(test)]
mod tests {
    use super::*;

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
