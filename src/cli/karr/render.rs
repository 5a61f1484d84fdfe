//! Text for people: columns that line up whatever the script, and colour.

use console::{Alignment, Style, Term, measure_text_width, pad_str, truncate_str};

use super::flags::Flags;
use crate::base::text::one_line;
use crate::board::{BoardConfig, Card};

/// What a piece of text means, and so how it is coloured.
#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Heading,
    Faint,
    Active,
    Finished,
    Urgent,
    Trouble,
}

impl Tone {
    pub fn of_status(config: &BoardConfig, status: &str) -> Tone {
        match config.position(status) {
            _ if config.is_terminal(status) => Tone::Finished,
            _ if config.is_held_back(status) => Tone::Faint,
            _ if Some(status) == config.promotion_status() => Tone::Plain,
            _ => Tone::Active,
        }
    }

    /// The more urgent half of the priorities stands out.
    pub fn of_priority(config: &BoardConfig, priority: &str) -> Tone {
        if config.priority_rank(priority) < config.priorities.len() / 2 { Tone::Urgent } else { Tone::Faint }
    }

    /// The text on one line, safe for a terminal.
    pub fn paint(self, text: &str, flags: Flags) -> String {
        let style = Style::new().force_styling(flags.color && !text.is_empty());
        let style = match self {
            Tone::Plain => style,
            Tone::Heading => style.bold(),
            Tone::Faint => style.dim(),
            Tone::Active => style.cyan(),
            Tone::Finished => style.green(),
            Tone::Urgent => style.yellow(),
            Tone::Trouble => style.red(),
        };
        style.apply_to(one_line(text)).to_string()
    }
}

/// Pads every cell but the last of its row to the width of its column.
pub fn align(rows: &[Vec<String>], separator: &str) -> Vec<String> {
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in rows {
        widths
            .iter_mut()
            .zip(&row[..row.len().saturating_sub(1)])
            .for_each(|(width, cell)| *width = measure_text_width(cell).max(*width));
    }
    let line = |row: &Vec<String>| {
        let cells: Vec<_> = row
            .iter()
            .zip(&widths)
            .map(|(cell, &width)| pad_str(cell, width, Alignment::Left, None))
            .collect();
        cells.join(separator).trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// On a terminal, a title cut so that it leaves `reserved` columns for the rest of its line.
pub fn fit(title: &str, reserved: usize, flags: Flags) -> String {
    let title = one_line(title);
    if !flags.on_terminal {
        return title;
    }
    let columns = usize::from(Term::stdout().size().1);
    truncate_str(&title, columns.saturating_sub(reserved).max(24), "…").into_owned()
}

/// `in-progress` as `In Progress`.
pub fn title_case(name: &str) -> String {
    let capitalised =
        |word: &str| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect();
    name.split(['-', '_', ' ']).map(capitalised).collect::<Vec<String>>().join(" ")
}

/// `#9         todo Export`
pub fn compact_line(card: &Card) -> String {
    let status = one_line(&card.status);
    format!("#{:<4} {} {}", card.id, pad_str(&status, 10, Alignment::Right, None), one_line(&card.title))
}

/// `blocked`, with the reason after `separator` if there is one.
pub fn blocked_label(card: &Card, separator: &str) -> String {
    card.block_reason.as_ref().map_or("blocked".to_owned(), |reason| format!("blocked{separator}{reason}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_and_colour_do_not_shift_a_column() {
        let rows =
            ["漢字🚀", "Größe", "\x1b[31mab\x1b[0m"].map(|title| vec![title.to_owned(), "x".to_owned()]);
        assert_eq!(align(&rows, "|"), ["漢字🚀|x", "Größe |x", "\x1b[31mab\x1b[0m    |x"]);
    }
}
