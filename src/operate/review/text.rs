//! `review` for a terminal. The colours go by themselves where the output is something else.

use console::{Alignment, Style, measure_text_width, pad_str, style, truncate_str};

use super::Waiting;
use crate::base::text::{one_line, printable};
use crate::config::{Config, own_command};
use crate::delivery::{Finding, Tone};
use crate::git::{FileChange, FileKind};
use crate::operate::wording::counted;

/// `waiting` is in the order to show. Lines of evidence are cut at `width`.
pub fn list_text(config: &Config, (waiting, on_their_way): (&[Waiting], &[String]), width: usize) -> String {
    let on_their_way: String = on_their_way.iter().map(|line| one_line(line) + "\n\n").collect();
    if waiting.is_empty() {
        return on_their_way + "Nothing waits for review.\n";
    }
    let doubtful = waiting.iter().filter(|each| !each.is_clear()).count();
    let headline = match doubtful {
        0 => format!("{} in review", counted(waiting.len(), "card")),
        _ => format!("{} in review, {doubtful} to look at", counted(waiting.len(), "card")),
    };
    let findings = Vec::from_iter(waiting.iter().map(|each| each.evidence.findings()));
    let grades = widest(waiting.iter().map(|each| each.evidence.grade().name().to_owned()));
    let places = widest(waiting.iter().map(place));
    let labels = widest(findings.iter().flatten().map(|finding| finding.label.to_owned()));
    let mut lines = vec![style(headline).bold().to_string(), String::new()];
    for (each, findings) in waiting.iter().zip(&findings) {
        lines.push(cut(&heading(each, grades, places), width));
        for finding in findings {
            let line = format!("{:grades$}  {}", "", row(finding, labels, &one_line(&finding.text)));
            // Neither what is in the way nor an address is any use by halves.
            let is_kept_whole = finding.tone == Tone::Bad || finding.label == Finding::LINK;
            lines.push(if is_kept_whole { line } else { cut(&line, width) });
        }
        lines.push(String::new());
    }
    format!("{}\n{on_their_way}{}\n", lines.join("\n"), commands(config, &next_steps(waiting)).join("\n"))
}

/// To read the worst card, and to land all that nothing speaks against.
fn next_steps(waiting: &[Waiting]) -> Vec<(&'static str, String)> {
    let can_land = |each: &&Waiting| {
        let is_clear = |id| {
            waiting
                .iter()
                .any(|other| (&other.address, other.evidence.card) == (&each.address, id) && other.is_clear())
        };
        each.is_clear() && each.evidence.beneath.iter().copied().all(is_clear)
    };
    let mut clear = Vec::from_iter(waiting.iter().filter(can_land));
    clear.sort_by_key(|each| (&each.board, each.evidence.card));
    let read = ("To read one:", format!("review {}", waiting[0].card_address()));
    let addresses = Vec::from_iter(clear.iter().map(|each| each.card_address())).join(" ");
    match clear.len() {
        0 => vec![read],
        all if all == waiting.len() => vec![
            read,
            (if all == 1 { "To land it:" } else { "To land them:" }, format!("accept {addresses}")),
        ],
        _ => vec![read, ("To land the good ones:", format!("accept {addresses}"))],
    }
}

/// All of one card's evidence, and then its diff.
pub fn one_text(config: &Config, waiting: &Waiting, diff: &str) -> String {
    let evidence = &waiting.evidence;
    let commit = evidence.commit.as_ref().zip(evidence.base.as_ref()).map(|(commit, base)| Finding {
        label: "commit",
        text: format!("{commit}, for {base}"),
        tone: Tone::Plain,
    });
    let findings = Vec::from_iter(evidence.warnings().into_iter().chain(evidence.details()).chain(commit));
    let labels = widest(findings.iter().map(|finding| finding.label.to_owned()));
    let whole = |finding: &Finding| printable(&finding.text).replace('\n', &format!("\n  {:labels$}  ", ""));
    let mut lines = vec![heading(waiting, 0, 0), String::new()];
    lines.extend(findings.iter().map(|finding| format!("  {}", row(finding, labels, &whole(finding)))));
    if !evidence.files.is_empty() {
        let digits = evidence
            .files
            .iter()
            .map(|file| file.added.max(file.removed).to_string().len())
            .max()
            .unwrap_or(0);
        lines.extend([String::new(), format!("  {}", style(evidence.size()).dim())]);
        lines.extend(evidence.files.iter().map(|file| file_line(file, digits + 1)));
    }
    let address = waiting.card_address();
    let steps = [
        (if evidence.obstacle.is_some() { "To go on:" } else { "To land it:" }, waiting.next_step()),
        ("To send it back:", format!("revise {address} -m TEXT")),
        ("To drop it:", format!("reject {address}")),
    ];
    lines.push(String::new());
    lines.extend(commands(config, &steps));
    if !diff.is_empty() {
        lines.push(String::new());
        lines.extend(coloured(&printable(diff)));
    }
    lines.join("\n") + "\n"
}

fn place(waiting: &Waiting) -> String {
    one_line(&waiting.card_address())
}

fn heading(waiting: &Waiting, grades: usize, places: usize) -> String {
    let (grade, title) = (waiting.evidence.grade(), one_line(&waiting.evidence.title));
    let grade = paint(grade.tone()).bold().apply_to(padded(grade.name(), grades));
    format!("{grade}  {}  {}", style(padded(&place(waiting), places)).cyan(), style(title).bold())
}

fn row(finding: &Finding, labels: usize, text: &str) -> String {
    format!("{}  {}", style(padded(finding.label, labels)).dim(), paint(finding.tone).apply_to(text))
}

fn file_line(file: &FileChange, digits: usize) -> String {
    let [added, removed] =
        [format!("+{}", file.added), format!("-{}", file.removed)].map(|count| format!("{count:>digits$}"));
    let kind = match file.kind {
        FileKind::Text => "",
        FileKind::NewBinary | FileKind::OldBinary => " (binary)",
        FileKind::Submodule => " (submodule)",
    };
    format!("  {} {}  {}{kind}", style(added).green(), style(removed).red(), one_line(&file.path))
}

fn commands(config: &Config, steps: &[(&str, String)]) -> Vec<String> {
    let width = widest(steps.iter().map(|(purpose, _)| (*purpose).to_owned()));
    let line = |(purpose, arguments): &(&str, String)| {
        format!(
            "{}  {}",
            style(padded(purpose, width)).dim(),
            style(one_line(&own_command(config, arguments))).bold()
        )
    };
    steps.iter().map(line).collect()
}

/// A line that is added or removed may look like a heading, so it counts as one only before a file's first hunk.
fn coloured(diff: &str) -> Vec<String> {
    let mut is_in_heading = false;
    let colour = |line: &str| {
        is_in_heading = line.starts_with("diff --git ") || (is_in_heading && !line.starts_with("@@"));
        let look = match line.chars().next() {
            _ if is_in_heading => Style::new().bold(),
            Some('+') => Style::new().green(),
            Some('-') => Style::new().red(),
            Some('@') => Style::new().cyan(),
            _ => Style::new(),
        };
        look.apply_to(line).to_string()
    };
    diff.lines().map(colour).collect()
}

fn paint(tone: Tone) -> Style {
    match tone {
        Tone::Bad => Style::new().red(),
        Tone::Doubtful => Style::new().yellow(),
        Tone::Good => Style::new().green(),
        Tone::Plain => Style::new(),
    }
}

fn widest(texts: impl Iterator<Item = String>) -> usize {
    texts.map(|text| measure_text_width(&text)).max().unwrap_or(0)
}

fn padded(text: &str, width: usize) -> String {
    pad_str(text, width, Alignment::Left, None).into_owned()
}

fn cut(line: &str, width: usize) -> String {
    if measure_text_width(line) > width {
        truncate_str(line, width, "…").into_owned()
    } else {
        line.to_owned()
    }
}
