//! A step's precheck: one comparison of a fact with a text. A fact that cannot be measured fails it,
//! whichever the operator.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fact {
    BoardActionable,
    TicketStatus,
    TicketBlocked,
    TicketClaimed,
    TicketLinks,
    QuestionState,
}

impl Fact {
    /// Each with its name and the values that it takes.
    pub const ALL: [(Fact, &str, &str); 6] = [
        (Fact::BoardActionable, "board_actionable", "yes or no"),
        (Fact::TicketStatus, "ticket_status", "the card's status"),
        (Fact::TicketBlocked, "ticket_blocked", "yes or no"),
        (Fact::TicketClaimed, "ticket_claimed", "the claim name, or \"\""),
        (Fact::TicketLinks, "ticket_links", "settled, open or missing"),
        (Fact::QuestionState, "question_state", "open, overdue or answered"),
    ];
}

#[derive(Clone, Debug, PartialEq)]
pub struct Precheck {
    expression: String,
    pub name: String,
    equal: bool,
    value: String,
}

impl FromStr for Precheck {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Precheck> {
        let parse = || {
            let expression = Some(text.trim()).filter(|line| !line.contains('\n'))?;
            let end = expression.find(|c: char| !c.is_ascii_alphanumeric() && !"_.".contains(c))?;
            let (name, rest) = expression.split_at(end);
            let (operator, value) = rest.trim_start().split_at_checked(2)?;
            let value = value.trim_start();
            let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
            let unquoted =
                ['"', '\''].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote));
            (is_name && matches!(operator, "==" | "!=") && !value.is_empty()).then(|| Precheck {
                expression: expression.to_owned(),
                name: name.to_owned(),
                equal: operator == "==",
                value: unquoted.unwrap_or(value).to_owned(),
            })
        };
        parse().with_context(|| format!("the precheck {text:?} is not `FACT == VALUE` or `FACT != VALUE`"))
    }
}

impl fmt::Display for Precheck {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.expression)
    }
}

impl Precheck {
    /// `None` for a name that is no fact.
    pub fn fact(&self) -> Option<Fact> {
        Fact::ALL.iter().find(|(_, name, _)| *name == self.name).map(|(fact, ..)| *fact)
    }

    /// Why it does not hold for this value of its fact.
    pub fn failure(&self, measured: Option<&str>) -> Option<String> {
        let name = &self.name;
        match measured {
            Some(value) if (value == self.value) == self.equal => None,
            Some(value) => Some(format!("precheck '{self}' failed: {name} is '{value}'")),
            None => Some(format!("precheck '{self}' failed: {name} cannot be measured for this step")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(expression: &str, measured: Option<&str>) -> bool {
        expression.parse::<Precheck>().unwrap().failure(measured).is_none()
    }

    #[test]
    fn the_value_is_the_rest_of_the_line_less_one_pair_of_quotes() {
        assert!(holds("  ticket_status==in progress ", Some("in progress")));
        assert!(holds("ticket_claimed == \"\"", Some("")));
        assert!(holds("a.b != ''x''", Some("x")) && holds("a == 'x\"", Some("'x\"")));
        assert!(!holds("a == b and c == d", Some("b")));
    }

    #[test]
    fn an_absent_fact_fails_both_operators() {
        assert!(!holds("ticket_status == todo", None) && !holds("ticket_status != todo", None));
    }

    #[test]
    fn anything_but_one_comparison_is_refused() {
        for text in ["todo", "a = b", "a ==", "1a == b", "== b", "a < b", "a b == c", "a == b\nc == d", "aé"]
        {
            assert!(text.parse::<Precheck>().is_err(), "{text}");
        }
    }
}
