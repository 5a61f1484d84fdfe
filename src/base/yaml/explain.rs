//! Words a complaint of `serde_yaml` with its place, and with the likely cause where an editor hides that.

use anyhow::anyhow;

use super::limits;
use super::tokens::tokens;

pub fn explain(error: &serde_yaml::Error, text: &str, limit: usize) -> anyhow::Error {
    // The parts are only to be had from the message: "PROBLEM at PLACE, while CONTEXT at PLACE".
    let message = error.to_string();
    let (problem, context) = message.split_once(", while ").unwrap_or((&message, ""));
    let problem = [" at line ", " at position "]
        .iter()
        .find_map(|place| Some(problem.rsplit_once(place)?.0))
        .unwrap_or(problem);
    match (problem, error.location()) {
        ("repetition limit exceeded", _) => anyhow!(limits::too_large(limit)),
        ("control characters are not allowed", _) => anyhow!("{problem}; remove the invisible character"),
        ("unknown anchor", Some(place)) => {
            let rest = text.get(place.index()..).unwrap_or_default();
            let alias = tokens(rest).next().map_or("*", |alias| &rest[alias.start..alias.end]);
            anyhow!(
                "line {}: {alias} refers to no anchor; put text that starts with * in quotes",
                place.line()
            )
        }
        // Only a key is asked to be text before we know what it is.
        (_, Some(place)) if problem.ends_with("expected a string") => {
            anyhow!("line {}: a key must be text; put text that starts with {{ or [ in quotes", place.line())
        }
        (_, Some(place)) => {
            let (line, column) = (place.line(), place.column());
            // A mapping's start says nothing about an error far down in it; an unclosed quote's or bracket's does.
            let opened = line_in(context).filter(|start| *start < line && !problem.contains("expected key"));
            let since = opened.map(|start| format!(" (in what starts on line {start})")).unwrap_or_default();
            let suspects = [Some(line), opened].into_iter().flatten();
            let suspects: Vec<&str> = suspects.filter_map(|line| text.lines().nth(line - 1)).collect();
            anyhow!("line {line}, column {column}: {problem}{since}; {}", advice(&suspects))
        }
        (_, None) => anyhow!(message),
    }
}

fn line_in(context: &str) -> Option<usize> {
    match context.split_once(" at line ") {
        Some((_, place)) => place.split(' ').next()?.parse().ok(),
        // The message leaves out the place of a quote or bracket that is the text's first character.
        None => ["quoted scalar", "flow sequence", "flow mapping"]
            .iter()
            .any(|what| context.ends_with(what))
            .then_some(1),
    }
}

fn advice(suspects: &[&str]) -> &'static str {
    if suspects.iter().any(|line| line.contains('\t')) {
        "YAML takes no tab there, so use spaces"
    } else if suspects.iter().any(|line| line.contains('\u{a0}')) {
        "that line has a no-break space, so retype its spaces"
    } else if suspects.iter().any(|line| line.starts_with("```")) {
        "remove the Markdown fence around the text"
    } else {
        "check the indentation, and put text that holds `: ` or starts with a symbol in quotes"
    }
}
