//! Whether one line of output *is* an error, or is only about one.
//!
//! An agent that works on retry code prints "rate limit exceeded" all day, in diffs, test names and
//! summaries. So words alone prove nothing, and their place in the line decides. A line is an error
//! when it has none of the shapes of such material and either opens with a frame ("API Error: ...")
//! or opens with a statement of failure ("You've hit your limit").

use serde_json::Value;

use super::pattern::Pattern;
use super::table::{self, Row, Weight};

/// No message needs more to be recognised, and no line should cost more.
const LONGEST_MESSAGE: usize = 4096;

/// Bullets and box edges, which [`plain`] has turned into `*` and `|`, then a time stamp.
static DECORATION: Pattern = Pattern::new(
    r"^ (?: [\s*|!] | (?-i:[xL])\s )*
      (?: \[? (?:\d{4}[-/]\d\d[-/]\d\d[T\s])? \d\d:\d\d:\d\d [\d.,]* (?:Z|[+-]\d\d:?\d\d)? \]? [\s|:-]+ )?",
);

/// Material that an agent reads, writes or runs.
static MATERIAL: [Pattern; 5] = [
    // Diffs, comments, quotations, lists, prompts and numbered source.
    Pattern::new(
        r#"^ (?: [+\#>$;@`'"<] | -(?:[^-]|--|-\s|$) | // | /\* | diff\s--git | \d+[.)]\s | \[[\sx]\]\s
               | \d+ (?: \t | \s*[|>] | \s+[+-]?\s{2,} | \s[+-][^\s\d] | :\s{2,} | :\S ) )
           | \S\t+\S.*\t | \s\|\s.*\s\|\s.*\|$ "#,
    ),
    // Search hits, compiler messages and stack frames.
    Pattern::new(
        r#"^ (?: [\w./@~-]+ \.(?-i:[a-z]{1,4}) (?: :\d | \(\d | :\S | :\s{2,} | -\d+- | \s+\| ) | \S*/\S+\.\w+:
               | (?-i:at)\s | file\s" | (?:error|warning)(?:\[\w+\d\]|\s(?:ts|cs)\d) | E\s{2,} )
           | \b(?-i:Assertion|Name|Import|ModuleNotFound|Attribute|Key|Syntax|Reference|NotImplemented)(?:Failed)?Error\b
           | \b(?: is\snot\s(?:defined|a\sfunction|assignable) | unused\s\w+ | cannot\s(?:find|read\sprop) | no\s(?:method|field|variant)\b
                 | undefined\s(?:method|variable|reference) | unresolved\s | never\s(?:used|read|constructed) | pathspec\s
                 | must\sbe\s(?:an?|positive|greater|at\sleast|between)\b )"#,
    ),
    // Test runners.
    Pattern::new(
        r"^ (?: (?-i:PASS(?:ED)?|FAIL|SKIP(?:PED)?|XFAIL|RUN|ok|not\sok)\b | ===\s | tests?[\s_:] | (?:it|describe|should|scenario|given|then|expected|received|actual|want)\b
              | assert | \[\s*(?-i:RUN|OK|PASS(?:ED)?|FAILED|INFO|DEBUG|TRACE)\s*\] | (?-i:INFO|DEBUG|TRACE)\b )
          | ::test | \btests?::| \btest_\w | \b(?-i:Test[A-Z]) | \.(?:test|spec)\.[jt]s | \s\.\.\.\s(?:ok|failed|ignored) | \b(?-i:PASSED)\b
          | [(\[]\d+(?:\.\d+)?\s?m?s[)\]]$ | (?:[^nr]|[^i]n|[^e]r)\s\d+ms$ | \bexpected\b.*\b(?:got|but|to\s(?:be|equal|throw)|received)
          | [(\[]\s?(?:as\s)?(?:expected|mock(?:ed)?|simulated|stub(?:bed)?|fake|ignored)\b | \b(?:simulated|mocked|as\sexpected)\b",
    ),
    // Commits, cards and source code.
    Pattern::new(
        r"^ (?: [0-9a-f]{7,40}\s | \[[\w/.-]+\s(?:\(root-commit\)\s)?[0-9a-f]{7,}\]
              | (?:feat|fix|chore|docs|test|refactor|perf|style|ci|build|revert)(?:\([^)]*\))?!?:
              | (?:todo|fixme|note|title|subject|summary|description|example|e\.g\.|tip|hint|task|card|issue|bug|body|block_reason|blocked|\w+ed\stask|step|closes|fixes|release)\b
              | (?:next|plan|thinking|goal|idea|decision|finding|changed?s?|context|background|name|label|text|case|input|fixture):
              | (?-i:raise|throw|return|if|elif|else|case|when|catch|except|rescue|const|let|var|def|fn|func|function|class|pub|import|from|export|echo|grep|rg|git|match|await|new|public|private|interface|struct|enum|type)\b
              | [\w.:!]+\( (?:[^\d]|\d+,) | [\w.\[\]]+\s(?:[:+]?=|=>)\s | (?-i:[a-z_])[\w.]*\((?:\d|$) | \w+:\s[\w\[\]]+\s=\s | (?-i:f)[\x22'] | [\w:]+(?:\(.*\)|\s\{.*\})?\s=> | (?-i:[A-Z_]+)=\S | (?-i:on[A-Z])\w+: | (?-i:[a-z_]\w*):\s+['\x22`] )",
    ),
    // Warnings ahead of a limit, other limits, and services that are not the provider.
    Pattern::new(
        r"\b(?: approaching | nearing | close\sto\syour | heads\sup | \d%\s(?:of|used|left|remaining) | now\susing | automatically\sswitch
              | disk\s?quota | storage\squota | mcp | telemetry | flushing\slog | auto-?update | check(?:ing)?\sfor\supdates
              | psql | postgres\w* | psycopg\w* | mysql\w* | redis | mongo\w* | database | docker\sdaemon | smtp
              | (?:password|peer)\sauthentication )\b
          | \d%\s(?:of|used|left|remaining)\b | :(?:5432|3306|6379|27017|5672|9200)\b
          | (?:localhost|127\.0\.0\.1|::1)\W+(?:port\W)?(?:3000|4200|5000|5173|8000)\b",
    ),
];

/// The openings that agent CLIs and their SDKs keep for a failed call to the provider. Whatever follows
/// is the provider's text, which may look like anything.
static PROVIDER_FRAME: Pattern = Pattern::new(
    r"^ (?: please\srun\s/login\W+ )? \[? (?: api\serror\s?[:(] | unexpected\sstatus\s\d | stream\s(?:error:|disconnected) | litellm\.\w+: | AI_\w+Error:
                                            | ran\sinto\sthis\serror: | model\scall\sfailed: | an\serror\soccurred\s\(\w+\)\swhen\scalling | error\swhen\stalking\sto\s )",
);

/// The ways in which any program opens an error message.
static FRAME: Pattern = Pattern::new(
    r"^ \[? (?:
          (?:[\w.:/'\[\]-]+\s){0,4}? [\w.$:]* (?:error|exception|failed|failure|fatal) \]? (?: \s?[:(\[] | \s-\s | \s\d{3}\b | \swith\s(?:status|code|http|error|\d{3}) | \.\s(?:retrying|last\serror) )
        | (?-i:ERROR|FATAL|CRITICAL|ERR!?) [\]\s]
        | (?:api\serror|unexpected\shttp\sstatus|exceeded\sretry\slimit|reconnecting\.\.\.|error\scode)\b
        | (?:upstream\s|provider\s)?error\s(?:when|while|during|from|in|[a-z]+ing)\s [^:]{0,200} :
        | (?:failed\s(?:to|after)|unable\sto|could\snot)\s [^:]{0,120} (?::|\.\s)
        | (?:curl|wget):\s\(?\d | npm\s(?:err!|error) | \w{1,2}:\s\[\w+\]
        | (?:40[123]|429|50[0234]|529) (?: (?::|\s\w+\.)?\s[{<] | \sstatus\scode )
        | (?-i:Post|Get)\s\x22https?:\S+\x22:
      )",
);

/// Words of someone who tells of an error. None of them stands before a real one.
static NARRATION: Pattern = Pattern::new(
    r#"["`] | \*\* | \s>\s | \bwas: | (?:^|\s)' | \b(?: i | when | once | unless | whether | done | how | why | me | my | let's | if | whenever | should | would | now | previously | earlier | before\sthis | because | e\.g | like | such\sas | about
        | (?:fix|add|handl|implement|updat|test|mock|simulat|cover|document|explain|reproduc|detect|pars|catch|treat|map|show|print|log|return|rais|throw|check|verif|expect|search|investigat|improv|renam|remov|chang|mean|say|read)(?:e|y|s|es|ed|ied|ies|ing|ged|ped)?
        | saw | seen | found | said | wrote | threw | caught | caused | cause | reason\swas )\b"#,
);

/// What may stand before a statement in its own clause: who or what failed, and nothing else.
static SUBJECT: Pattern = Pattern::new(
    r"^ (?: (?: you | your | you've | you're | we're | we\sare | this\s(?:request|account|organi[sz]ation|project|model|key|api|user) | our ) \b [\w\s'.-]{0,50}
          | (?: (?: the | this | an? | all | its | has | have | is | are | was | been | currently | repeated | selected | requested | provided | current | global | team | sorry
                  | api | ai | llm | http | oauth | model | provider'?s? | servers? | service | upstream | request | account | organi[sz]ation | org | project | user | workspace
                  | socket | stream | websocket | sse | tls | ssl | ip | token | key | client | free | tier | plan | premium | pro | max | plus | code | cli | prepayment | prepaid
                  | hourly | daily | weekly | monthly | secondary | individual | unexpected | unknown | network | internal | subscription | usage | model's | connections? | requests | concurrent | number\sof | you've | allocated | hour | status | session | local | remote | cloud
                  | claude | anthropic | opus | sonnet | haiku | openai | chatgpt | codex | gemini | google | vertex | github | copilot | cursor | qwen | aws | bedrock
                  | azure | openrouter | deepseek | groq | mistral | ollama | kimi | grok | amp | kiro | [\w.-]*\d[\w.-]* ) \s ){0,6} ) $",
);

/// How a message goes on after its statement: with punctuation, a name or the circumstances.
static SEQUEL: Pattern = Pattern::new(
    r"^ s? (?: $ | [,:;!|)\]`] | \.(?:\W|$|\d|(?-i:[A-Z])) | \s+[-(\[{|*\d] | \s(?-i:[A-Z]) | \serrors?\W*$
            | \s(?: for | on | by | to | in | at | after | before | while | during | due | with | from | of | provided | found | available | until | please | resets?
                  | environment | right\snow | today | unexpectedly | and | or | limit | trying | has\sbeen | error\s[(-] )\b )",
);

/// A verb in the same clause makes the statement the subject of a sentence about it.
static PREDICATE: Pattern = Pattern::new(
    r"^ (?: \s+ [\w/][\w/'-]* ){0,3}? \s (?: is | are | was | were | means | gets? | becomes? | returns? | gives? | shows? | can | will | only )\b",
);

/// Words of someone who reports on work.
static COMMENTARY: Pattern = Pattern::new(
    r#"^ \w*["'*] | ^\s[-=]> | \b(?: i | i'm | i've | i'll | let\sme | (?:is|are|it|we|they)\snow | now\s\w+s | should | tests? | spec | fixed | handled | covered | instead\sof
        | works | correctly | recovered | succeeded | which\s(?:is|was|explains|means) | so\s(?:the|we|it) )\b"#,
);

/// How lines of source code and questions end.
static OPEN_END: Pattern = Pattern::new(r#"(?: [;,?\\] | ["']\s*[)\]]+ ) $"#);

/// What an error tells its reader to do or to expect. With this after it, a statement may have any subject.
static ADVICE: Pattern = Pattern::new(
    r"(?: [.,:;!(\[-] | ^ ) \s* (?: please | try\s(?:again|later|another|a\sdifferent|switching) | retry(?:ing)?\s?(?:in\b|after|later|\.) | (?:your\s\w+\swill\s)?resets?\s | upgrade | contact\s
        | visit\s | check\syour | wait\s(?:\d|a\s|for|until) | add\s(?:funds|credits|more) | you\scan\s | to\scontinue | switch\sto )",
);

/// File names and code spans: `rate_limit_error.py` is no rate limit error.
static NAME: Pattern = Pattern::new(
    r"`[\w:.-]+` | '[\w.]*[-/][\w./-]*' | [\w./-]+ \.(?:rs|py|[cm]?[jt]sx?|go|rb|java|kt|cs|php|c|cpp|h|md|html?|json|ya?ml|toml|txt|sql|sh|snap)\b",
);

static CLAUSE_END: Pattern = Pattern::new(r"^.* (?: [.:!,;\])]\s+ | \s[-|]\s | [(\[] )");

/// A field of an error body that was printed over several lines.
static MESSAGE_FIELD: Pattern = Pattern::new(r#"^"message":\s*""#);

/// An error body that is not quite JSON: cut short, or printed by Python.
static ERROR_BODY: Pattern =
    Pattern::new(r#"^\[?\{\s*["'] (?: error["']:\s*[{"'] | type["']:\s*["'](?:error|turn\.failed)["'] )"#);

/// The start of `text` in ASCII and on one line: no colours, and one spelling for each kind of
/// quote, dash, bullet and box edge.
pub fn plain(text: &str) -> String {
    let text = &text[..text.floor_char_boundary(LONGEST_MESSAGE)];
    let ascii = |character| match character {
        '\t' | ' '..='~' => character,
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        '·' | '∙' | '–' | '—' => '-',
        '…' => '.',
        '→' | '›' | '❯' => '>',
        // The mark of a test that passed or a step that is done; `+` opens material.
        '✓' | '✔' | '√' | '✅' | '☐' | '☒' | '☑' => '+',
        '│' | '┃' | '║' => '|',
        _ if character.is_whitespace() || character.is_control() => ' ',
        _ if character.is_alphanumeric() && character != 'ℹ' => '_',
        _ => '*',
    };
    console::strip_ansi_codes(text).chars().map(ascii).collect()
}

/// The line without the decoration around it.
pub fn bare(line: &str) -> String {
    let line = plain(line);
    let start = DECORATION.find(&line).map_or(0, |decoration| decoration.end());
    line[start..].trim_end_matches([' ', '\t', '|']).to_owned()
}

/// The row for the error that this line is, if it is one.
pub fn error_in(line: &str) -> Option<&'static Row> {
    if let Some(event) = json_object(line) {
        return error_in_event(&event);
    }
    let line = bare(line);
    if let Some(field) = MESSAGE_FIELD.find(&line) {
        return error_in(line[field.end()..].trim_end_matches([',', '"']));
    }
    let row = table::lookup(&line)?;
    if line.starts_with('{') || line.starts_with("[{") {
        return ERROR_BODY.matches(&line).then_some(row);
    }
    if PROVIDER_FRAME.matches(&line) {
        return Some(row);
    }
    if MATERIAL.iter().any(|shape| shape.matches(&line)) {
        return None;
    }
    if is_framed(&line) {
        return table::lookup(&NAME.remove_all(&line)).or(states_failure(&line).then_some(row));
    }
    states_failure(&line).then_some(row)
}

pub fn json_object(line: &str) -> Option<Value> {
    line.trim_start().starts_with('{').then(|| serde_json::from_str(line).ok())?
}

/// Whether an event in a JSON stream is the program's own error, not the model's or a tool's words.
fn is_error_event(event: &Value) -> bool {
    // Early releases of Codex wrap each event in `msg`.
    let kind = event["type"].as_str().or(event["msg"]["type"].as_str()).unwrap_or_default();
    let from_tool = kind.contains("tool") || kind == "user" || kind.starts_with("item");
    let has_error = matches!(&event["error"], Value::Object(_) | Value::String(_) | Value::Bool(true));
    let failed = kind.ends_with("error") || kind.ends_with("failed") || event["is_error"] == true;
    !from_tool && (has_error || failed)
}

/// Whether this is an event of a stream that only tells what the model or a tool did.
pub fn is_activity(event: &Value) -> bool {
    event["type"].is_string() && !is_error_event(event)
}

fn error_in_event(event: &Value) -> Option<&'static Row> {
    if is_error_event(event) {
        return table::lookup(&plain(&event.to_string()));
    }
    // The bare body of an HTTP error has no `type`, unlike the events of a stream.
    let is_body = event.get("type").is_none() && event.get("role").is_none() && event.get("level").is_none();
    let message = event["message"].as_str().or(event["detail"].as_str()).filter(|_| is_body)?;
    error_in(message)
}

fn is_framed(line: &str) -> bool {
    static TOLD: Pattern = Pattern::new(r"^(?:the|that|this|a|one|no|same|after|on|for|with|when)\b");
    FRAME.find(line).is_some_and(|frame| {
        // Only the opening words count: further on, a real message may say anything.
        let opening = line[..frame.end()].to_ascii_lowercase();
        let before_error = opening.split("error").next().and_then(|lead| lead.split("failed").next());
        let lead = before_error.and_then(|lead| lead.rsplit_once(' ')).map_or("", |(words, _)| words);
        let opens_with_failure = ["unable", "could"].iter().any(|word| lead.starts_with(word));
        opens_with_failure || !(NARRATION.matches(lead) || TOLD.matches(lead))
    })
}

fn states_failure(line: &str) -> bool {
    static NEGATION: Pattern = Pattern::new(r"n't\b|\b(?:not|never|no)\b");
    static PLEA: Pattern = Pattern::new(r"\bplease\s(?:try\sagain|retry|wait)\b");

    let is_stated = |row: &Row| {
        let found = row.pattern.find(line)?;
        // Some patterns take in the character that ends their last word.
        let end = line[..found.end()]
            .trim_end_matches(|c: char| !c.is_ascii_alphanumeric())
            .len()
            .max(found.start());
        let (lead, rest) = (&line[..found.start()], &line[end..]);
        let clause = CLAUSE_END.find(lead).map_or(lead, |earlier| &lead[earlier.end()..]);
        let stands_alone = || SUBJECT.matches(clause) && SEQUEL.matches(rest) && !PREDICATE.matches(rest);
        let addresses_reader = || ADVICE.matches(rest) && !rest.starts_with(" errors");
        let reads_as_error = match row.weight {
            Weight::Topic => PLEA.matches(rest),
            Weight::Statement | Weight::Status => stands_alone() || addresses_reader(),
        };
        Some(
            reads_as_error
                && !NARRATION.matches(lead)
                && !NEGATION.matches(clause)
                && !COMMENTARY.matches(rest),
        )
    };
    !OPEN_END.matches(line) && table::matching(line).any(|row| is_stated(row) == Some(true))
}
