//! Turns one line into its template, a word at a time: by the word's shape, and by the words next to it.

use super::{codes, words};

/// The line with `*` for each run of variable words.
pub fn of(line: &str) -> String {
    let mut template = Template::default();
    let mut rest = line;
    while let Some(c) = rest.chars().next() {
        let taken = if let Some(length) = template.quoted_name(rest).or_else(|| url(rest)) {
            template.push_variable();
            length
        } else if is_word_start(c) {
            let word = word_at(rest);
            let (before, after) = (&line[..line.len() - rest.len()], &rest[word.len()..]);
            if template.is_variable(word, after) && codes::read(before, word, after).is_none() {
                template.push_variable();
            } else {
                template.push_word(word);
            }
            word.len()
        } else {
            template.push_mark(c);
            c.len_utf8()
        };
        rest = &rest[taken..];
    }
    template.text.trim().to_owned()
}

/// What is compared of a template: only its words, so that a missing value or other punctuation makes no new
/// family. Nor does the plural in `* files`.
pub fn words_of(template: &str) -> impl Iterator<Item = String> {
    template.split("* ").enumerate().flat_map(|(piece, text)| {
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).enumerate();
        words.map(move |(place, word)| {
            let is_counted = piece > 0 && place == 0 && word.len() > 3;
            let singular = if is_counted { word.strip_suffix('s') } else { None };
            singular.unwrap_or(word).to_lowercase()
        })
    })
}

#[derive(Default)]
struct Template<'a> {
    text: String,
    /// The two words before the next; a variable counts as `*`.
    before: &'a str,
    last: &'a str,
    /// Where in `text` the last word ends.
    last_end: usize,
}

impl<'a> Template<'a> {
    /// What stands between the last word and the next.
    fn gap(&self) -> &str {
        &self.text[self.last_end..]
    }

    fn push_word(&mut self, word: &'a str) {
        self.text.push_str(word);
        (self.before, self.last, self.last_end) = (self.last, word, self.text.len());
    }

    fn push_variable(&mut self) {
        if self.last == "*" && matches!(self.gap(), "" | " " | ":" | "::" | "-" | "," | ", " | ".") {
            self.text.truncate(self.last_end);
        } else {
            self.push_word("*");
        }
    }

    fn push_mark(&mut self, mark: char) {
        let mark = if mark.is_whitespace() || mark.is_control() { ' ' } else { mark };
        if !(matches!(mark, ' ' | '.') && self.text.ends_with(mark)) {
            self.text.push(mark);
        }
    }

    fn is_variable(&self, word: &str, after: &str) -> bool {
        if words::is_variable(word) {
            // `ipv4=` and `log.dir=` name what follows.
            let is_key = after.starts_with('=') && self.gap() != "=" && word.starts_with(char::is_alphabetic);
            return !is_key || word.len() >= 32 || word.contains('/');
        }
        self.is_part_of_a_figure(word, after)
            || ((self.is_value(word, after) || self.is_name(word, after)) && !words::complains(word))
    }

    /// A month, a unit, or a group of a hardware or IPv6 address that has only letters.
    fn is_part_of_a_figure(&self, word: &str, after: &str) -> bool {
        let gap = if self.last == "*" { Some(self.gap()) } else { None };
        if words::is_calendar(word) {
            let date_goes_on = |c: char| c.is_ascii_digit() || c.is_uppercase();
            return gap.is_some()
                || word.len() > 5
                || after.trim_start_matches([' ', ',']).starts_with(date_goes_on);
        }
        let is_group = word.len() <= 4 && word.bytes().all(|b| b.is_ascii_hexdigit());
        (is_group && (matches!(gap, Some(":" | "::")) || starts_with_hex_group(after)))
            || (gap == Some(" ") && words::is_unit(word))
    }

    /// The right side of `user=deploy` or `id: kitchen`. A cause or a flag is not a detail.
    fn is_value(&self, word: &str, after: &str) -> bool {
        let is_assigned = match self.gap() {
            "=" | " =" => true,
            " = " => !after.starts_with('='),
            ":" | ": " => words::labels_an_instance(self.last) && !after.starts_with(' '),
            _ => false,
        };
        is_assigned && !matches!(word, "true" | "false") && !words::names_a_cause(self.last)
    }

    /// A user's or a host's name, which only the words around it give away.
    fn is_name(&self, word: &str, after: &str) -> bool {
        let (before, last) = (self.before, self.last);
        if !matches!(self.gap(), " " | ": ") || after.starts_with('=') || !words::can_be_a_name(word) {
            return false;
        }
        // "failed to re-index" names no host.
        let looks_like_a_host = starts_with_port(after) || (word.contains('-') && !words::complains(before));
        words::introduces_a_name(before, last)
            || (looks_like_a_host && words::introduces_an_address(last))
            || (after.starts_with(" from ") && (last == "for" || last.eq_ignore_ascii_case("user")))
            || (after.starts_with(" on ") && last == "lookup")
    }

    /// The length of the quotation that `rest` starts with, if it names a thing. One that says something is
    /// part of the message.
    fn quoted_name(&self, rest: &str) -> Option<usize> {
        let opening = rest.chars().next()?;
        let closes: &[char] = match opening {
            '"' => &['"'],
            '\'' => &['\''],
            '`' => &['`', '\''],
            '‘' => &['’'],
            '“' => &['”'],
            _ => return None,
        };
        // Directly after a word it is an apostrophe, or it closes a quotation that was kept.
        if !self.text.is_empty() && !self.text.ends_with([' ', '(', '[', '{', '<', '=', ':', ',']) {
            return None;
        }
        let inside = &rest[opening.len_utf8()..];
        let (end, closing) = inside.match_indices(closes).next()?;
        let quoted = &inside[..end];
        let is_property =
            matches!(self.last, "reading" | "setting" | "property" | "attribute" | "key" | "column");
        let is_the_end = inside[end + closing.len()..].trim_end_matches([' ', '.']).is_empty();
        let is_cause = (is_the_end && self.text.is_empty())
            || (words::names_a_cause(self.last) && (is_the_end || matches!(self.gap(), "=" | ":")));
        let says_something = match quoted.split_whitespace().count() {
            0 | 1 => words::is_errno(quoted) && !quoted.starts_with("EMAIL"),
            2 => words::complains(quoted) || (self.gap() == ": " && self.last.ends_with("ailed")),
            _ => !quoted.starts_with(['/', '~', '.']),
        };
        (is_property || !(is_cause || says_something)).then_some(opening.len_utf8() + end + closing.len())
    }
}

fn is_word_start(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '/' | '\\' | '_' | '~' | '*')
}

/// Scripts without spaces have no words to tell apart, so each of their characters is one.
fn stands_alone(c: char) -> bool {
    c >= '\u{2e80}' || ('\u{e00}'..='\u{eff}').contains(&c)
}

/// The word that `rest` starts with. Paths, hosts and ids are single words.
fn word_at(rest: &str) -> &str {
    let first = rest.chars().next().map_or(0, char::len_utf8);
    if rest.starts_with(stands_alone) {
        return &rest[..first];
    }
    let has_drive = rest[first..].starts_with(":\\");
    let from = first + usize::from(has_drive);
    let mut in_path = rest.starts_with(['/', '\\']);
    let mut ends = |(at, c): &(usize, char)| {
        in_path |= matches!(c, '/' | '\\');
        let is_leader = *c == '.' && !in_path && rest[from + at..].starts_with("..");
        let belongs = is_word_start(*c)
            || matches!(c, '.' | '-' | '@' | '+' | '%' | '$')
            || (in_path && matches!(c, '?' | '&' | '=' | '#'));
        is_leader || !belongs || (stands_alone(*c) && !in_path)
    };
    let end = rest[from..].char_indices().find(|next| ends(next)).map_or(rest.len(), |(at, _)| from + at);
    rest[..end].trim_end_matches(['.', '-'])
}

/// The length of the URL that `rest` starts with.
fn url(rest: &str) -> Option<usize> {
    let scheme = rest.bytes().take(24).take_while(|b| b.is_ascii_alphanumeric() || *b == b'+').count();
    (scheme > 0 && rest[scheme..].starts_with("://")).then(|| {
        let end =
            rest.find(|c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '>')).unwrap_or(rest.len());
        rest[..end].trim_end_matches([':', ',', '.', ')', ']', ';']).len()
    })
}

fn starts_with_port(after: &str) -> bool {
    after.strip_prefix(':').is_some_and(|port| port.starts_with(|c: char| c.is_ascii_digit()))
}

fn starts_with_hex_group(after: &str) -> bool {
    let bytes = after.as_bytes();
    bytes.len() > 3 && bytes[0] == b':' && bytes[1..3].iter().all(u8::is_ascii_hexdigit) && bytes[3] == b':'
}
