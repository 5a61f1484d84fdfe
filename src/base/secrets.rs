//! Masks credentials in text that is about to be stored or sent. It goes by the values of this process's secret
//! variables, by shape and by the words around a value. Prose about credentials ("token expired") stays readable,
//! and masking twice changes nothing.

use std::borrow::Cow;
use std::ffi::OsString;
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use regex::{Captures, Regex};

const MASK: &str = "***";

/// A shorter value, such as `true` or `postgres`, is too likely to be an ordinary word as well.
const SHORTEST_VALUE: usize = 12;

/// A known secret: a variable of this process that is named like a key, a token, a secret or a password, or a login.
#[derive(Clone, PartialEq)]
pub struct Variable {
    pub name: String,
    pub value: String,
}

impl Variable {
    /// `None` if the value is too short to be looked for.
    pub fn new(name: String, value: &str) -> Option<Variable> {
        (value.trim().len() >= SHORTEST_VALUE).then(|| Variable { name, value: value.trim().to_owned() })
    }
}

static VARIABLES: LazyLock<RwLock<Arc<[Variable]>>> = LazyLock::new(|| {
    let variable =
        |(name, value): (OsString, OsString)| Variable::new(name.into_string().ok()?, value.to_str()?);
    let variables =
        std::env::vars_os().filter_map(variable).filter(|variable| is_secret_name(&variable.name));
    RwLock::new(longest_first(variables.collect()))
});

pub fn known() -> Arc<[Variable]> {
    VARIABLES.read().unwrap_or_else(PoisonError::into_inner).clone()
}

/// From now on this process treats these as it does its secret variables.
pub fn learn(mut more: Vec<Variable>) {
    let mut variables = VARIABLES.write().unwrap_or_else(PoisonError::into_inner);
    more.retain(|variable| !variables.contains(variable));
    *variables = longest_first([&variables[..], &more].concat());
}

/// A value may contain another, and has to be masked before that.
fn longest_first(mut variables: Vec<Variable>) -> Arc<[Variable]> {
    variables.sort_by_key(|variable| std::cmp::Reverse(variable.value.len()));
    variables.into()
}

pub fn is_secret_name(name: &str) -> bool {
    const ENDINGS: [&str; 7] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "PASS"];
    let is_secret = |word: &str| {
        let singular = word.strip_suffix('S').unwrap_or(word);
        ENDINGS.iter().any(|ending| word.ends_with(ending) || singular.ends_with(ending))
    };
    // Git's `GIT_CONFIG_KEY_0` holds the name of a setting.
    !name.starts_with("GIT_CONFIG_KEY_")
        && name.to_ascii_uppercase().split(|c: char| !c.is_ascii_alphabetic()).any(is_secret)
}

/// How sure a match of a rule is to be a credential.
#[derive(Clone, Copy)]
enum Certainty {
    Always,
    /// It is one unless it reads as the next word of a sentence.
    UnlessProse,
}

/// Each pattern's group `secret` is what goes. A pattern is compiled only once a text holds one of its
/// hints, since compiling them all would be most of the time of a short command.
struct Rule {
    hints: &'static [&'static str],
    certainty: Certainty,
    pattern: LazyLock<Regex>,
}

macro_rules! rule {
    ($hints:expr, $certainty:ident, $($part:expr),+) => {
        Rule {
            hints: $hints,
            certainty: Certainty::$certainty,
            pattern: LazyLock::new(|| Regex::new(concat!($($part),+)).expect("a valid pattern")),
        }
    };
}

/// The endings of the names that hold a credential.
macro_rules! secret_name {
    () => {
        concat!(
            r"(?i-u:pass(?:word|wd|phrase)|[_.-]pass|pwd|secret|token|credentials?|signature|[?&](?:sig|key)",
            r"|(?:api|access|secret|private|account|auth|license|signing|encryption|master|app)[ _.-]?key)"
        )
    };
}

const NAME_HINTS: &[&str] = &["pass", "pwd", "secret", "token", "credential", "sig", "key"];

static RULES: [Rule; 12] = [
    rule!(
        &["private key"],
        Always,
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?<secret>.+?)(?:-----END [A-Z ]*-----|\z)"
    ),
    // A password may hold a slash, but digits before a slash are a port.
    rule!(&["://"], Always, r#"://[^\s/:"']*:(?<secret>[^\s/"]+|[0-9]*[^\s/@"0-9][^\s/@"]*/[^\s@"]*)@"#),
    rule!(&["://"], Always, r"://(?<secret>[A-Za-z0-9_-]{20,})@"),
    rule!(
        &["/webhooks/", "hooks.slack.com"],
        Always,
        r"(?:/api/(?:v[0-9]+/)?webhooks/[0-9]+|hooks\.slack\.com/[a-z]+)/(?<secret>[A-Za-z0-9_/-]+)"
    ),
    rule!(
        &["authorization"],
        UnlessProse,
        r#"(?<name>(?i-u:authorization))\\?["']?(?<sign>[:=]) *\\?["']?"#,
        r"(?<scheme>(?i-u:bearer|basic|token|bot|api-?key) +)?(?<secret>[A-Za-z0-9._~+/=:*-]+)"
    ),
    rule!(&["bearer"], UnlessProse, r"(?<scheme>(?i-u:\bbearer)) +(?<secret>[A-Za-z0-9._~+/=-]+)"),
    rule!(&["cookie:"], Always, r#"(?i-u:cookie): *(?<secret>[A-Za-z0-9_.-]+=[^\r\n"']+)"#),
    rule!(
        NAME_HINTS,
        UnlessProse,
        "(?<name>",
        secret_name!(),
        r#")\\?["']? ?(?<sign>=>|[:=]) ?"#,
        r#"(?<secret>\\"[^"\n]*"?|"(?:[^"\\\n]|\\.)*"?|'[^'\n]*'?|[^\s"'&,;=:(){}\[\]][^\s"'&,;]*)"#
    ),
    rule!(
        NAME_HINTS,
        UnlessProse,
        "(?<flag>--[a-z-]*?)?(?<name>",
        secret_name!(),
        r#") +["']?(?<secret>[A-Za-z0-9][^\s"',;]*)"#
    ),
    rule!(&["curl "], Always, r#" (?:-u|--user) +["']?[^\s:]+:(?<secret>[^\s"']+)"#),
    // Keys that their issuers made recognisable.
    rule!(
        &["sk-", "k_live_", "k_test_", "whsec_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "_pat_", "glpat-"],
        Always,
        r"(?-u:\b)(?<secret>(?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|(?:github|dckr)_pat_|glpat-)",
        r"[A-Za-z0-9_-]{8,})"
    ),
    rule!(
        &["xox", "xapp-", "akia", "asia", "aiza", "ya29.", "npm_", "hf_", "pypi-", "sg.", "eyj"],
        Always,
        r"(?-u:\b)(?<secret>(?:xox[a-z]|xapp)-[A-Za-z0-9-]{8,}|A[KS]IA[A-Z0-9]{16}|(?:npm|hf)_[A-Za-z0-9]{30,}",
        r"|(?:AIza|ya29\.|pypi-Ag|SG\.)[A-Za-z0-9_.-]{20,}|eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_.-]{8,})"
    ),
];

/// The text with bearer tokens, API keys, passwords, private keys and webhook URLs replaced by `***`.
pub fn mask(text: &str) -> String {
    mask_shapes(&mask_variables(text))
}

/// The text without the value of any secret variable.
pub fn mask_variables(text: &str) -> String {
    // A value of several lines may be printed with other line ends, or indented.
    let variables = known();
    let lines = variables
        .iter()
        .filter(|variable| variable.value.contains('\n'))
        .flat_map(|variable| variable.value.lines());
    let lines =
        lines.map(str::trim).filter(|line| line.len() >= SHORTEST_VALUE && !line.starts_with("-----"));
    let values = variables.iter().map(|variable| variable.value.as_str());
    values.chain(lines).fold(text.to_owned(), |text, value| text.replace(value, MASK))
}

fn mask_shapes(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    let rules = RULES.iter().filter(|rule| rule.hints.iter().any(|hint| lower.contains(hint)));
    rules.fold(Cow::Borrowed(text), |text, rule| rule.apply(&text).map_or(text, Cow::Owned)).into_owned()
}

impl Rule {
    /// The masked text, or `None` if this rule finds nothing in it.
    fn apply(&self, text: &str) -> Option<String> {
        let (mut masked, mut copied, mut from) = (String::new(), 0, 0);
        while let Some(found) = self.pattern.captures_at(text, from) {
            let secret = found.name("secret")?;
            if matches!(self.certainty, Certainty::UnlessProse) && is_prose(&found, &text[secret.end()..]) {
                // The word may itself name a credential, as in "invalid token: password=...".
                from = secret.start();
                continue;
            }
            let mut quotes = ["\\\"", "\"", "'"].into_iter();
            let opening = quotes.find(|quote| secret.as_str().starts_with(quote)).unwrap_or_default();
            masked.extend([&text[copied..secret.start()], opening, MASK, opening]);
            (copied, from) = (secret.end(), secret.end());
        }
        (copied > 0).then(|| masked + &text[copied..])
    }
}

fn is_prose(found: &Captures, after: &str) -> bool {
    const AFTER_A_SCHEME: &str = "token tokens auth authentication authorization credentials header scheme \
                                  prefix realm error is was not missing required expired invalid";
    let value = found["secret"].trim_end_matches(['.', ':', '!', '?', ')']);
    let part = |name| found.name(name).map(|part| part.as_str().to_ascii_lowercase());
    let is_word = value.len() < 16
        && value.chars().next().is_some_and(char::is_alphabetic)
        && value.chars().skip(1).all(char::is_lowercase);
    if part("scheme").is_some() {
        let word = value.split('=').next().unwrap_or_default();
        return AFTER_A_SCHEME.split(' ').any(|known| known.eq_ignore_ascii_case(word));
    }
    match part("sign").as_deref() {
        Some(":") => {
            let goes_on = after.strip_prefix(' ').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
            is_word
                && (goes_on
                    || !part("name").is_some_and(|name| name.contains("pass") || name.contains("key")))
        }
        Some(_) => false,
        // With only a space between name and value, the value must be a flag's or look generated.
        None => {
            part("flag").is_none() && !(value.len() >= 16 && value.contains(|c: char| c.is_ascii_digit()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_and_their_surroundings_stay() {
        // Assembled here, so that no scanner takes this file for a leak.
        let issued = |prefix: &str| format!("rejected {prefix}{}.", "A1B2C3D4E5F6G7H8");
        let mut cases: Vec<(String, &str)> = ["sk-ant-api03-", "sk_live_", "ghp_", "glpat-", "xoxb-", "AKIA"]
            .map(|prefix| (issued(prefix), "rejected ***."))
            .into();
        cases.extend(
            [
                ("postgres://app:hunter2@db/shop", "postgres://app:***@db/shop"),
                ("redis://:p@ss@cache:6379", "redis://:***@cache:6379"),
                ("amqp://app:ab/cd+e@mq/", "amqp://app:***@mq/"),
                ("https://0123456789abcdef01234567@git.example.org", "https://***@git.example.org"),
                ("Authorization: Bearer abc.def-1 was refused", "Authorization: Bearer *** was refused"),
                ("authorization: Basic dXNlcjpwdw==", "authorization: Basic ***"),
                ("sent bearer sesame", "sent bearer ***"),
                ("GET /v1?api_key=abc&page=2", "GET /v1?api_key=***&page=2"),
                ("X-Api-Key: sesame", "X-Api-Key: ***"),
                ("AWS_SECRET_ACCESS_KEY=wJal/K7+x größe", "AWS_SECRET_ACCESS_KEY=*** größe"),
                (r#"{"password": "two \" words", "a": 1}"#, r#"{"password": "***", "a": 1}"#),
                (r#"{\"token\":\"abc\"}"#, r#"{\"token\":\"***\"}"#),
                (r#"{"client_secret":"cut of"#, r#"{"client_secret":"***""#),
                ("password: swordfish", "password: ***"),
                ("db --password sesame --host a", "db --password *** --host a"),
                ("invalid API key 0123456789abcdef0", "invalid API key ***"),
                ("curl -u me:sesame https://example.org", "curl -u me:*** https://example.org"),
                ("Cookie: sid=1; theme=dark\nnext", "Cookie: ***\nnext"),
                (
                    "https://discord.com/api/webhooks/1/ab-c?wait=1",
                    "https://discord.com/api/webhooks/1/***?wait=1",
                ),
                ("https://hooks.slack.com/services/T0/B0/x", "https://hooks.slack.com/services/***"),
                ("jwt eyJhbGciOiJub25l.eyJzdWIiOiIx.c2ln", "jwt ***"),
                ("-----BEGIN PRIVATE KEY-----\nMIIB\ncut", "-----BEGIN PRIVATE KEY-----***"),
            ]
            .map(|(text, masked)| (text.to_owned(), masked)),
        );
        for (text, masked) in cases {
            assert_eq!(mask(&text), masked);
            assert_eq!(mask(masked), masked, "masking twice");
        }
    }

    #[test]
    fn a_variable_is_secret_by_a_word_of_its_name() {
        let secret =
            ["GH_TOKEN", "PGPASSWORD", "aws_secret_access_key", "API_KEYS", "DB_PASS", "STRIPE_KEY2"];
        let harmless = ["PWD", "KEYBOARD_LAYOUT", "TOKENIZERS_PARALLELISM", "GIT_CONFIG_KEY_0", "KARR_RUN"];
        assert_eq!((secret.map(is_secret_name), harmless.map(is_secret_name)), ([true; 6], [false; 5]));
    }

    #[test]
    fn prose_about_credentials_stays_readable() {
        for text in [
            "Bearer token has expired",
            "cannot refresh the token: connection refused",
            "invalid token: expired",
            "Unexpected token: }",
            "password authentication failed for user app",
            "authorization: permission denied",
            "max_tokens=4096 in task-12345678901",
            "http://example.org:8080/users/a@example.org",
            "git@example.org:shop.git",
        ] {
            assert_eq!(mask(text), text);
        }
    }

    #[test]
    fn a_value_that_begins_with_two_quotes_does_not_grow_with_each_masking() {
        for text in [r#"password: """#, r#"password: "'a""#] {
            assert_eq!([mask(text), mask(&mask(text))], [r#"password: "***""#; 2]);
        }
    }
}
