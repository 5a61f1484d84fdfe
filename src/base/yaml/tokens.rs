//! Finds where a text's brackets, dashes, colons and scalars stand, which `serde_yaml` does not tell. It
//! builds no values and reports no errors: past a mistake in the text, its tokens mean nothing.

/// What YAML takes for the end of a line.
pub const BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// `---`, `...` or a `%` line.
    Boundary,
    /// `[` or `{`.
    Open,
    /// `]` or `}`.
    Close,
    Comma,
    Dash,
    Question,
    Colon,
    Anchor,
    Alias,
    Tag,
    Scalar,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    /// In bytes, as are `end` and `column`.
    pub start: usize,
    pub end: usize,
    pub column: usize,
    /// How many brackets and levels of indentation are open after it.
    pub depth: usize,
}

pub fn tokens(text: &str) -> impl Iterator<Item = Token> {
    Tokens { text, at: 0, line_start: 0, brackets: 0, indents: Vec::new(), key_column: None }
}

struct Tokens<'a> {
    text: &'a str,
    at: usize,
    line_start: usize,
    brackets: usize,
    /// The column of each list and mapping that is open outside brackets.
    indents: Vec<usize>,
    /// Where this line's key starts, should a colon follow.
    key_column: Option<usize>,
}

impl Iterator for Tokens<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        self.skip_blanks_and_comments();
        let (start, column) = (self.at, self.at - self.line_start);
        let (kind, length) = self.token(&self.text[start..], column)?;
        self.at += length;
        if self.brackets == 0 {
            self.follow_indentation(kind, column);
        }
        match kind {
            Kind::Open => self.brackets += 1,
            Kind::Close => self.brackets = self.brackets.saturating_sub(1),
            _ => {}
        }
        Some(Token { kind, start, end: self.at, column, depth: self.indents.len() + self.brackets })
    }
}

impl Tokens<'_> {
    fn skip_blanks_and_comments(&mut self) {
        while let Some(next) = self.text[self.at..].chars().next() {
            match next {
                ' ' | '\t' => self.at += 1,
                '#' => self.at += line_length(&self.text[self.at..]),
                // At the start of a line, the parser takes a byte order mark for one column of indentation.
                '\u{feff}' if self.at == self.line_start => {
                    self.at += next.len_utf8();
                    self.line_start = self.at - 1;
                }
                _ if BREAKS.contains(&next) => {
                    self.at += next.len_utf8();
                    (self.line_start, self.key_column) = (self.at, None);
                }
                _ => break,
            }
        }
        if self.brackets == 0 {
            while self.indents.pop_if(|indent| *indent > self.at - self.line_start).is_some() {}
        }
    }

    fn follow_indentation(&mut self, kind: Kind, column: usize) {
        let indent = match kind {
            Kind::Boundary => return self.indents.clear(),
            Kind::Dash | Kind::Question => column,
            Kind::Colon => self.key_column.take().unwrap_or(column),
            _ => return self.key_column = self.key_column.or(Some(column)),
        };
        if self.indents.last() < Some(&indent) {
            self.indents.push(indent);
        }
    }

    /// The kind and length of the token that `rest` starts with.
    fn token(&self, rest: &str, column: usize) -> Option<(Kind, usize)> {
        let until = |is_end: fn(char) -> bool| rest[1..].find(is_end).map_or(rest.len(), |length| length + 1);
        let name = || until(|c| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
        Some(match rest.chars().next()? {
            '%' if column == 0 => (Kind::Boundary, line_length(rest)),
            _ if column == 0 && is_boundary(rest) => (Kind::Boundary, 3),
            '[' | '{' => (Kind::Open, 1),
            ']' | '}' => (Kind::Close, 1),
            ',' => (Kind::Comma, 1),
            '-' if is_word_end(&rest[1..]) => (Kind::Dash, 1),
            '?' if self.brackets > 0 || is_word_end(&rest[1..]) => (Kind::Question, 1),
            ':' if self.brackets > 0 || is_word_end(&rest[1..]) => (Kind::Colon, 1),
            '&' => (Kind::Anchor, name()),
            '*' => (Kind::Alias, name()),
            '!' if rest.starts_with("!<") => (Kind::Tag, rest.find('>').map_or(rest.len(), |end| end + 1)),
            '!' => (Kind::Tag, until(|c| c == ',' || is_blank(c))),
            '\'' | '"' => (Kind::Scalar, quoted_length(rest)),
            '|' | '>' if self.brackets == 0 => (Kind::Scalar, self.block_length(rest)),
            _ => (Kind::Scalar, self.plain_length(rest)),
        })
    }

    /// A block of text takes every line that is indented further than its list or mapping.
    fn block_length(&self, rest: &str) -> usize {
        let parent = self.indents.last().copied().unwrap_or(0);
        let (mut length, mut offset) = (0, 0);
        for line in rest.split_inclusive(BREAKS) {
            let content = line.trim_end_matches(BREAKS);
            match content.find(|c| c != ' ') {
                Some(indent) if offset > 0 && indent <= parent => break,
                Some(_) => length = offset + content.len(),
                None => {}
            }
            offset += line.len();
        }
        length
    }

    /// Unquoted text ends at a comment, at `: `, or with the last line that is indented enough to belong to it.
    fn plain_length(&self, rest: &str) -> usize {
        let (mut length, mut line_start) = (0, None);
        for (at, c) in rest.char_indices() {
            if is_blank(c) {
                if BREAKS.contains(&c) {
                    line_start = Some(at + c.len_utf8());
                }
                continue;
            }
            let is_outdented = line_start.take().is_some_and(|start| {
                (self.brackets == 0 && self.indents.last() >= Some(&(at - start)))
                    || (at == start && is_boundary(&rest[at..]))
            });
            let is_end = match c {
                '#' => at > length,
                ':' => is_word_end(&rest[at + 1..]),
                ',' | '[' | ']' | '{' | '}' => self.brackets > 0,
                _ => false,
            };
            if is_outdented || is_end {
                break;
            }
            length = at + c.len_utf8();
        }
        length
    }
}

fn quoted_length(rest: &str) -> usize {
    let bytes = rest.as_bytes();
    let mut at = 1;
    while at < bytes.len() {
        match (bytes[0], &bytes[at..]) {
            (b'"', [b'\\', ..]) | (b'\'', [b'\'', b'\'', ..]) => at += 2,
            (quote, [next, ..]) if quote == *next => return at + 1,
            _ => at += 1,
        }
    }
    rest.len()
}

fn line_length(rest: &str) -> usize {
    rest.find(BREAKS).unwrap_or(rest.len())
}

fn is_blank(c: char) -> bool {
    c == ' ' || c == '\t' || BREAKS.contains(&c)
}

fn is_word_end(rest: &str) -> bool {
    rest.chars().next().is_none_or(is_blank)
}

fn is_boundary(rest: &str) -> bool {
    rest.strip_prefix("---").or_else(|| rest.strip_prefix("...")).is_some_and(is_word_end)
}
