//! What a single word is: part of what went wrong, or part of where and when.

pub fn among(word: &str, list: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

/// Whether the text speaks of something going wrong.
pub fn complains(text: &str) -> bool {
    const STEMS: &str = "error exception fail fatal panic denied refused cannot can't couldn't unable invalid \
        timeout abort crash killed fault expired unreachable unavailable forbidden unauthori missing corrupt \
        exceed reject illegal unexpected unknown overflow violat deadlock broken";
    const WORDS: &str = "err not no out full reset lost bad locked disabled down";
    let lower = text.to_ascii_lowercase().replace("default", "");
    STEMS.split(' ').any(|stem| lower.contains(stem))
        || lower.split(|c: char| !c.is_alphanumeric()).any(|word| among(word, WORDS))
        || text.split(|c: char| !c.is_alphanumeric()).any(is_errno)
}

/// `ENOSPC`, `ECONNRESET`, `SIGSEGV`.
pub fn is_errno(word: &str) -> bool {
    word.len() >= 5
        && (word.starts_with('E') || word.starts_with("SIG"))
        && word.bytes().all(|b| b.is_ascii_uppercase())
}

/// Whether the value under this key says what went wrong, rather than to whom.
pub fn names_a_cause(key: &str) -> bool {
    let last = key.rsplit(['_', '.', '-']).next().unwrap_or(key);
    among(last, "error err errno errors exception msg message reason cause detail code status signal")
}

/// A unit or time zone, which changes with the number before it.
pub fn is_unit(word: &str) -> bool {
    const UNITS: &str = "ns us µs ms s sec secs second seconds millisecond milliseconds m min mins minute \
        minutes h hr hrs hour hours d day days b byte bytes kb mb gb tb kib mib gib tib time times";
    const ZONES: &str =
        "am pm utc gmt bst cet cest eet eest ist jst kst aest aedt est edt cst cdt mst mdt pst pdt";
    among(word, UNITS) || among(word, ZONES)
}

pub fn is_calendar(word: &str) -> bool {
    const NAMES: &str = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday January February March April \
                         May June July August September October November December";
    NAMES.split(' ').any(|name| name == word || name[..3] == *word)
}

/// Whether a name is due after the words `before` and `last`, as in "for user deploy" or "on host orion".
pub fn introduces_a_name(before: &str, last: &str) -> bool {
    let names_a_kind = among(last, "user username account host hostname server node tenant customer");
    (names_a_kind && among(before, "for invalid illegal unknown such resolve on by as of from to"))
        || (before == "getaddrinfo" && last.starts_with('E'))
}

/// Whether `name:1234` or `db-primary` after this word is an address.
pub fn introduces_an_address(word: &str) -> bool {
    among(word, "to from at on via host server node pod tcp udp connect reach") || is_errno(word)
}

/// Whether what follows this word and a colon is somebody's or something's name.
pub fn labels_an_instance(word: &str) -> bool {
    among(word, "id key name user username host hostname file")
}

/// Rules out verbs, and the words that join others.
pub fn can_be_a_name(word: &str) -> bool {
    let is_verb = word.len() > 5 && word.ends_with("ed");
    !is_verb && !among(word, "a an the to from at on in of for by with is was has and or after while because")
}

/// Whether the word by its shape alone is an instance: a number, id, hash, address, host, path or file.
pub fn is_variable(word: &str) -> bool {
    if word.contains(['/', '\\', '@']) {
        return !among(word, "i/o read/write input/output");
    }
    if names_an_error(word) {
        return false;
    }
    word.contains(char::is_numeric)
        || among(word, "localhost null nil")
        || word.bytes().all(|b| b == b'*')
        || is_hex(word)
        || is_generated(word)
        || (word.contains('.') && !is_code_name(word))
}

/// `psycopg2.OperationalError`, `ERR_HTTP2_STREAM_ERROR`.
fn names_an_error(word: &str) -> bool {
    word.starts_with(char::is_alphabetic)
        && (word.starts_with("ERR_")
            || ["Error", "Exception", "_ERROR"].iter().any(|end| word.ends_with(end)))
}

/// Hex that happens to have no digit, such as `ffffffff`.
fn is_hex(word: &str) -> bool {
    (word.len() >= 6 || word.eq_ignore_ascii_case("ffff")) && word.bytes().all(|b| b.is_ascii_hexdigit())
}

/// Random letters change case far more often than a camel-case name does.
fn is_generated(word: &str) -> bool {
    let word = word.rsplit(['_', '-']).next().unwrap_or(word);
    let humps = word
        .as_bytes()
        .windows(2)
        .filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    let humps = humps.count();
    word.len() >= 8 && humps >= 3 && humps * 4 > word.len()
}

/// `Cart.addItem` and `Status.NOT_FOUND` are code; `db.example.org` and `Report.pdf` are not.
fn is_code_name(word: &str) -> bool {
    let last = word.rsplit('.').next().unwrap_or(word);
    last.contains(char::is_uppercase) && (last.len() > 5 || last.contains(char::is_lowercase))
}
