//! Help, completions and the manual page.

use super::*;

/// Each command below `parent` that its help lists, with its own help.
fn commands(w: &World, parent: &[&str]) -> Vec<(String, String)> {
    let help = w.kf(&[parent, &["--help"]].concat()).stdout;
    let after_usage = help.lines().skip_while(|line| !line.starts_with("Usage:"));
    let listed = after_usage.take_while(|line| !line.starts_with("Options") && *line != "Arguments:");
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let below = names
        .filter(|name| !["", "help"].contains(name))
        .flat_map(|name| commands(w, &[parent, &[name]].concat()));
    below.chain([(parent.join(" "), help.clone())]).collect()
}

#[test]
fn every_help_has_an_example_of_its_command() {
    let w = World::new();
    let commands = commands(&w, &[]);
    for name in ["init", "triage sweep", "karr pick"] {
        assert!(commands.iter().any(|(known, _)| known == name), "{name} is not listed");
    }
    let lacks_example = |(name, help): &&(String, String)| {
        let word = name.rsplit(' ').next().unwrap();
        !help.rsplit_once("\nExample").is_some_and(|(_, example)| example.contains(word))
    };
    assert_eq!(
        commands.iter().filter(lacks_example).map(|(name, _)| name).collect::<Vec<_>>(),
        [] as [&String; 0]
    );
}

#[test]
fn the_manual_page_describes_each_command_with_its_flags() {
    let page = World::new().kf(&["man"]).stdout;
    has(
        &page,
        &[".TH karr-foundation 1", ".SS \"triage sweep\"", r"\-\-every", r"karr\-foundation logs shop"],
    );
    assert!(!page.contains("supervise"));
}

#[test]
fn bash_completes_public_commands_and_flags() {
    let w = World::new();
    let script = w.kf(&["completions", "bash"]).stdout;
    let offers = |words: &str| {
        let ask = format!(
            r#"COMP_WORDS=(karr-foundation {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            $(complete -p karr-foundation | sed 's/.*-F \([^ ]*\).*/\1/') karr-foundation "${{COMP_WORDS[-1]}}" ""
            echo "${{COMPREPLY[*]}}""#
        );
        w.command("bash").run_with(format!("{script}\n{ask}")).ok().stdout
    };
    assert_eq!(offers("s"), "status sync stop shell\n");
    assert_eq!(offers("digest --h"), "--html --help\n");
}

#[test]
#[ignore = "needs man, zsh and fish"]
fn man_zsh_and_fish_read_their_files_without_complaint() {
    let w = World::new();
    let page = w.command("man").args(["--warnings", "-l", "-"]).run_with(w.kf(&["man"]).stdout).ok();
    assert_eq!(page.stderr, "");
    for shell in ["zsh", "fish"] {
        w.command(shell).arg("-n").run_with(w.kf(&["completions", shell]).stdout).ok();
    }
}
