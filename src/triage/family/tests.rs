use super::*;

fn print(message: &str) -> String {
    fingerprint("shop", "sync", &of(message))
}

/// Each list is one family, and no two lists are the same family. New ones go at the end.
const FAMILIES: &[&[&str]] = &[
    &["connection refused", "Connection refused.", "\x1b[31mconnection refused\x1b[0m\r\n"],
    &["permission denied"],
    &[
        "TypeError: Cannot read properties of undefined (reading 'a')",
        "TypeError: Cannot read properties of undefined (reading 'the failed rooms')",
        "/app/cart.js:3\n  x.y;\n  ^\n\nTypeError: Cannot read properties of undefined (reading 'y')\n    \
         at total (/app/cart.js:3:5)\n    at Array.map (<anonymous>)\n\nNode.js v22.1.0",
    ],
    &[
        "Execution timed out after 30s",
        "Execution timed out after 2 minutes",
        "Execution timed out after 1m5.2s",
    ],
    &[
        r#"sync failed: {"key":"kitchen"}"#,
        r#"sync failed: {"key":"a } b","scene":{"name":"mor"#,
        r#"sync failed: [{"error":"no such room"}]"#,
        r#"sync failed: {\"key\":\"hall\"}"#,
        "sync failed: {'key': 'hall'}",
        "sync failed: {\n  \"key\": \"hall\",\n  \"on\": true\n}",
        "sync failed: {",
    ],
    &[r#"payload {"a":"b"} is too large"#],
    &[r#"payload {"a":"b"} is not signed"#],
    &[r#"{"time":1,"msg":"queue is full","user":"ann"}"#, r#"{"msg":"queue is full","user":"bob"}"#],
    &[r#"{"time":1,"msg":"queue is closed","user":"ann"}"#],
    &[r#"level=error user=ann err="no route""#, r#"level=error user=bob err="no route""#],
    &[r#"level=error user=ann err="disk quota""#],
    &[
        "cannot reach https://a.example.org/x?y=1 from 10.0.0.1 on Mon Feb 2 08:15:00 CET 2026",
        "cannot reach db.internal:5432 from fe80::abcd:1 on 2026-02-03T08:15:00+01:00",
        "cannot reach cache:6379 from aa:bc:0d:ee:ff:ab on Tue, 03 Mar 2026 08:15:00 GMT",
    ],
    &[
        "lost /srv/a/report.pdf in 6f9619ff-8b86-d011-b42d-00c04fc964ff",
        r"lost C:\Data\b.txt in deadbeef",
        "lost Summary.csv in web-7d9f8-xkqpz",
    ],
    &["login failed for user ann", "login failed for user bob"],
    &["Could not resolve host: orion", "Could not resolve host: vega.example.org"],
    &["connect ECONNRESET 10.0.0.1:80"],
    &["connect ETIMEDOUT 10.0.0.1:80"],
    &["psycopg2.OperationalError: closed"],
    &["psycopg2.InterfaceError: closed"],
    &["rpc ended with StatusCode.NOT_FOUND"],
    &["rpc ended with StatusCode.UNAVAILABLE"],
    &[
        "KeyError: 'price'",
        "Traceback (most recent call last):\n  File \"a.py\", line 3, in <module>\n    fail()\nKeyError: 'a'",
        "loading\nTraceback (most recent call last):\n  File \"b.py\", line 9, in f\n    x[k]\nKeyError: 'b'\n",
    ],
    &[
        "Traceback (most recent call last):\n  File \"a.py\", line 3, in <module>\n    fail()\nValueError: 'a'",
    ],
    &[
        "java.lang.IllegalStateException: no cart\n\tat a.B.c(B.java:1)\nCaused by: java.io.EOFException\n\tat d.E.f(E.java:2)",
        "java.lang.IllegalStateException: no cart\n\tat x.Y.z(Y.java:7)\nCaused by: java.io.EOFException\n\t... 9 more",
    ],
    &["java.lang.IllegalStateException: no cart\n\tat a.B.c(B.java:1)\nCaused by: java.net.BindException"],
    &[
        "panic: index out of range [5]\n\ngoroutine 1 [running]:\nmain.add(0x1)\n\t/a.go:3 +0x1d\nexit status 2",
        "panic: index out of range [9]\n\ngoroutine 7 [running]:\nmain.(*T).get(...)\n\t/b.go:8\nmain.main()",
    ],
    &["thread 'main' panicked at src/a.rs:3:5:\nno config\nnote: run with `RUST_BACKTRACE=1`"],
    &["thread 'main' panicked at src/a.rs:3:5:\nempty list\nnote: run with `RUST_BACKTRACE=1`"],
    &[
        "copying apples\nerror: tape is torn\nmake: *** [all] Error 1",
        "error: tape is torn\nmake: *** [all] Error 2",
    ],
    &["copying apples\nerror: tape is blank\nmake: *** [all] Error 1"],
    &["error: no field `a`\n3 | fail(a)\nerror: aborting\nbuild failed\nmake: *** Error 1"],
    &["error: type mismatch\n3 | fail(a)\nerror: aborting\nbuild failed\nmake: *** Error 1"],
    &["Error: boom\n    at a (/x.js:1:1)", "Error: boom    at b (/y.js:2:2)    at c (/z.js:3:3)"],
    &["connection to db-primary lost, 1 file left", "connection to db-replica lost, 20 files left"],
    &["getaddrinfo ENOTFOUND redis, id: hall", "getaddrinfo ENOTFOUND mail.example.org, id: attic"],
    &["connection to server closed"],
    &["connection to server terminated"],
    &["failed to re-index"],
    &["failed to re-connect"],
    &["error: 'AccessDenied'"],
    &["error: 'Throttled'"],
    &["连接超时30秒", "连接超时90秒"],
    &["磁盘已满30次"],
];

#[test]
fn instances_fall_together_and_different_failures_stay_apart() {
    let mut seen = std::collections::HashMap::new();
    for messages in FAMILIES {
        for message in *messages {
            assert_eq!(print(message), print(messages[0]), "{:?} and {:?}", of(message), of(messages[0]));
        }
        assert_eq!(seen.insert(print(messages[0]), messages[0]), None, "{:?}", of(messages[0]));
    }
}

#[test]
fn fingerprints_are_for_ever() {
    assert_eq!(of("job 17 failed after 250 ms: see /var/log/job.log"), "job * failed after *: see *");
    assert_eq!(print("disk full"), "84b61962311939a3");
    let released = FAMILIES[..43].iter().map(|messages| print(messages[0]));
    assert_eq!(hex::encode(digest(released)), "8484da36ff827196");
}

#[test]
fn a_status_or_an_exit_code_is_part_of_the_family() {
    let statuses = "HTTP # from /orders|HTTP/1.1 #|< HTTP/2 #|upstream sent status #|status code: #|statusCode=#|\
        curl: (22) The requested URL returned error: #|http.status_code=# path=/a|HTTP Error #: no|API Error: # {\"a\":1}|\
        Request failed with status code #|server responded with a # error|GET /orders # 12ms|# Client Error: for url|\
        \"GET / HTTP/1.1\" # 512|{\"msg\":\"upstream failed\",\"status\":#}|{\"status\": \"#\"}|Error code: # - no|\
        the server returned # after 3 tries|request failed (HTTP #)|got HTTP # fetching it|HTTP #\nretrying later";
    let exits = "exit status #|exit code #|exit #|exited with #|exit=# took=3s|Exited (#) 2 hours ago|rc=#|exitCode: #|\
        Command 'x' returned non-zero exit status #.|Process completed with exit code #.|exited with code # (oom)|\
        returned a non-zero code: #|code=exited, status=#/FAILURE|returncode=-#|exit code #\ncopying apples|\
        failed with status #|{\"msg\":\"job failed\",\"exit_code\":#}";
    for (spellings, codes) in [(statuses, ["404", "500"]), (exits, ["1", "137"])] {
        for spelling in spellings.split('|') {
            let [one, other] = codes.map(|code| spelling.replace('#', code));
            assert_ne!(print(&one), print(&other), "{spelling:?} is {:?}", of(&one));
        }
    }
    assert_eq!(
        of("pod 7 got no page: 503 Service Unavailable in 503 ms"),
        "pod * got no page: 503 Service Unavailable in *"
    );
}

#[test]
fn every_other_number_stays_variable() {
    let spellings = "timed out after # ms|status # ms late|order # not found|returned # rows|exited with # errors|\
        exit after # seconds|port # is in use|cannot reach http://db:#/|error at line #|failed: # of 900|got #,000|\
        pid # exited|job # failed|status_id=#|exit_time=#|/api/status # times|error: # files are missing|\
        bad status. # left|HTTP request # failed|received # bytes|{\"msg\":\"failed\",\"id\":#}|sync failed: {\"status\":#}";
    for spelling in spellings.split('|') {
        let [one, other] = ["404", "500"].map(|number| of(&spelling.replace('#', number)));
        assert!(one == other && !has_a_code(&one), "{spelling:?} is {one:?}");
    }
}

#[test]
fn among_several_lines_a_code_counts_if_it_says_more_than_the_others() {
    for (message, family) in [
        ("GET /health HTTP/1.1 200\ndisk full", "disk full"),
        ("exit code 1\ncopying", "copying"),
        ("exit code 3\ncopying", "exit code 3 | copying"),
        ("exit code 3\ndisk full", "disk full"),
        ("exit code 137\ndisk full", "exit code 137 | disk full"),
    ] {
        assert_eq!(of(message), family);
    }
}

#[test]
fn owner_and_surface_are_part_of_the_fingerprint() {
    let prints =
        [("a", "bc"), ("ab", "c"), ("a", "b")].map(|(owner, surface)| fingerprint(owner, surface, "x"));
    assert_eq!(std::collections::HashSet::from(prints).len(), 3);
}

#[test]
fn a_wrapper_is_akin_to_what_it_wraps_and_to_nothing_else() {
    let akin = |one: &str, other: &str| {
        let (families, samples) = ([of(one), of(other)], [[one.to_owned()], [other.to_owned()]]);
        let [one, other] = [0, 1].map(|n| Failure { family: &families[n], samples: &samples[n] });
        assert_eq!(one.is_akin_to(other), other.is_akin_to(one));
        one.is_akin_to(other)
    };
    assert!(akin("disk full", "job 7 failed: export: disk full"));
    assert!(akin("disk full", r#"export failed: {"id":7,"error":"disk full"}"#));
    assert!(!akin("export failed: disk full", "import failed: disk full"));
    assert!(!akin("disk full", "ram disk full"));
    assert!(!akin("timeout", "export failed: timeout"));
    assert!(!akin("500", "/srv/a"));
}

#[test]
fn any_text_has_a_short_family_on_one_line() {
    let pieces: Vec<&str> =
        "{|[|]|}|\"|'|\\|\n|\r|\t| |:|=|.|..|/|://|é|“|”|字|7|at |Mon|user|a|E|\x1b|\0|(|)|*|exit |404"
            .split('|')
            .collect();
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..5000 {
        let message: String = (0..random.usize(..40)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let family = of(&message);
        assert!(family.len() < LONGEST && !family.contains(char::is_control), "{message:?}");
        payload::complaints(&message);
    }
}
