//! A card as a Markdown file: the file's name, and how its text is read.

use anyhow::Result;

use crate::base::text;
use crate::board::legacy::Encoding;
use crate::board::{Card, slug};

/// `009-export-add-csv.md`
pub fn file_name(card: &Card) -> String {
    let slug = slug(&card.title);
    let slug = text::head(&slug, 50).trim_end_matches('-');
    format!("{:03}-{}.md", card.id, if slug.is_empty() { "task" } else { slug })
}

/// A card's file, as any editor on any system saves it.
pub fn parse_card(file: &str) -> Result<Card> {
    // With plain line ends around it, a carriage return in the body is the author's own.
    let is_crlf = file.split_once("\n---").is_some_and(|(frontmatter, _)| frontmatter.contains('\r'));
    let file = if is_crlf { &file.replace("\r\n", "\n") } else { file };
    let (first_line, rest) = file.trim_start().split_once('\n').unwrap_or((file, ""));
    Card::parse(&format!("{}\n{rest}", first_line.trim_end()), Encoding::Single)
}
