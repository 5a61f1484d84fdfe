use super::*;

#[test]
fn scalars_keep_their_spelling_and_the_last_key_wins() {
    let node =
        parse("\u{feff}a: 0x1F\r\nb: 1.10\r\nc: yes\r\nc: 007\r\nd: ~\r\ne: 'null'\r\nf: 4\r\n").unwrap();
    let expected = serde_json::json!({"a": "0x1F", "b": "1.10", "c": "007", "d": null, "e": "null", "f": 4});
    assert_eq!(node.to_json(), expected);
}

#[test]
fn any_text_survives_a_round_trip() {
    let pieces = [
        "yes",
        "null",
        "~",
        "1",
        "e3",
        ".",
        ":",
        " ",
        "#",
        "\n",
        "\r",
        "\t",
        "'",
        "\"",
        "\\",
        "-",
        "---",
        "...",
        "ö",
        "🚀",
        "\u{85}",
        "\u{2028}",
        "\u{feff}",
        "\0",
        "\x7f",
        "[",
        "{",
        "&",
        "*",
        "!",
        "|",
        ">",
        "%",
        "?",
        ",",
        "\u{ffff}",
        "\u{fdd0}",
        "\u{1fffe}",
        "0x",
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let text: String = (0..rng.usize(..6)).filter_map(|_| rng.choice(pieces)).collect();
        let list = Node::List(vec![text.as_str().into()]);
        let node = Node::Map(Map::from([(text.clone(), list), ("z".to_owned(), text.as_str().into())]));
        let written = emit(&node).unwrap();
        assert_eq!(parse(&written).unwrap(), node, "{written}");
        assert!(!written.lines().skip(1).any(|line| ["---", "..."].contains(&line.trim_end())), "{written}");
    }
}

#[test]
fn a_missing_last_newline_changes_nothing() {
    assert_eq!(parse("command: |\n  make").unwrap(), parse("command: |\n  make\n").unwrap());
}

#[test]
fn a_tag_before_a_comma_is_an_error_that_names_the_remedy() {
    assert!(parse("a: [!urgent, b]").unwrap_err().to_string().contains("in quotes"));
}

#[test]
fn the_layout_is_perls() {
    let text = "---\ncreated: 2026-02-03T08:15:00Z\nid: 9\ntags:\n- a\n- '007'\ntitle: 'Export: Größe'\n";
    assert_eq!(emit(&parse(text).unwrap()).unwrap(), text);
}

#[test]
fn expanding_aliases_and_deep_nesting_are_refused() {
    let wide = format!("a: &a [{}]\nb: [{}]\n", "x,".repeat(2000), "*a,".repeat(2000));
    assert!(parse(&wide).unwrap_err().to_string().contains("aliases"));
    assert!(parse(&"[".repeat(30_000)).unwrap_err().to_string().contains("nested"));
}

#[test]
fn a_syntax_error_names_its_line_and_a_hidden_cause() {
    let error = parse("a:\n\t- b\n").unwrap_err().to_string();
    assert!(error.contains("line 2") && error.contains("tab"), "{error}");
    assert!(parse("a: 1\nb:\u{a0}2\nc: 3\n").unwrap_err().to_string().contains("no-break space"));
}

#[test]
fn a_scalar_is_written_quoted_or_bare_as_it_came() {
    let spellings = "7 007 +7 -0 0x1F 0o7 0b1 1.10 1e3 .inf 1:30 yes true True FALSE ~ null Null \
                     123456789012345678901234567890";
    for spelling in spellings.split(' ') {
        let text = format!("---\nbare: {spelling}\nid: 1\nlist:\n- '{spelling}'\n- {spelling}\n");
        assert_eq!(emit(&parse(&text).unwrap()).unwrap(), text);
    }
}

#[test]
fn aliases_and_tags_keep_the_spelling_of_their_values() {
    let node = parse("a: &a [1.10, '2']\nb: *a\nc: !note 0x1F\nd: !!str 007\n1.0: {\"e\"}").unwrap();
    assert_eq!(
        emit(&node).unwrap(),
        "---\n'1.0':\n  e: ~\na:\n- 1.10\n- '2'\nb:\n- 1.10\n- '2'\nc: 0x1F\nd: '007'\n"
    );
}

#[test]
fn nested_values_and_blocks_of_text_are_laid_out_as_perl_does() {
    let text = "---\na:\n- - x\n  - {}\n- b: |-\n    one\n\n    two\n  c: []\nd:\n  e: |2\n     indented\n\
                ? \"f\\rg\"\n: - \"tab\\t\"\n";
    assert_eq!(emit(&parse(text).unwrap()).unwrap(), text);
}

#[test]
fn every_noncharacter_is_written_escaped() {
    let plane_ends = (0..=16).flat_map(|plane| [plane << 16 | 0xfffe, plane << 16 | 0xffff]);
    for c in (0xfdd0..=0xfdef).chain(plane_ends).filter_map(char::from_u32) {
        let node = Node::Map(Map::from([(format!("key{c}"), format!("two\nlines{c}").into())]));
        let written = emit(&node).unwrap();
        assert!(written.is_ascii(), "{written}");
        assert_eq!(parse(&written).unwrap(), node);
    }
    assert_eq!(emit(&"\u{fdcf}\u{fdf0}\u{1fffd}".into()).unwrap(), "--- \u{fdcf}\u{fdf0}\u{1fffd}\n");
}

#[test]
fn brackets_in_text_are_not_nesting() {
    let brackets = "[{".repeat(100);
    for form in
        ["a: 'it''s B'", "a: \"\\\"B\"", "a: x B\n  B", "a: x # B", "- a: |\n    B\n\n    B", "a: ['B']"]
    {
        assert!(parse(&form.replace('B', &brackets)).is_ok(), "{form}");
    }
}

#[test]
fn nesting_is_refused_before_the_parser_sees_it_whatever_precedes_it() {
    let openings =
        ["a: ", "a: it's\nb: ", "a: |\n  \"\nb: ", "- a: x\n    'y\n  b: ", "# '\u{85}a: ", "a: !<'> "];
    for opening in openings {
        for level in ["[", "{a: ", "[']', ", "[ # ]\n"] {
            let complaint = limits::screen(&format!("{opening}{}", level.repeat(70)), 1).unwrap_err();
            assert!(complaint.to_string().contains("nested"), "{opening}{level}");
        }
    }
}

#[test]
fn values_may_be_nested_64_deep_and_no_more() {
    for nested in [|n| "[".repeat(n) + "x" + &"]".repeat(n), |n| "- ".repeat(n) + "x"] {
        assert!(parse(&nested(64)).is_ok());
        assert!(parse(&nested(65)).unwrap_err().to_string().contains("nested more than 64 deep"));
    }
}

#[test]
fn too_many_values_are_refused_before_the_parser_loads_them() {
    for text in ["- a: b\n".repeat(60_000), format!("[{}]", "a: ,".repeat(60_000))] {
        assert!(limits::screen(&text, 1).unwrap_err().to_string().contains("use fewer"));
    }
}

#[test]
fn each_mistake_is_told_with_its_line_and_remedy() {
    for (text, expected) in [
        ("a: 1\nb: *.rs\n", "line 2, column 5: did not find expected alphabetic"),
        ("a: 1\nb: *all\n", "line 2: *all refers to no anchor"),
        ("a: &x 1\nb: &x 2\nc: &y 3\nd: *x\n", "line 2: the anchor &x is defined twice"),
        ("a: 1\n---\nb: 2\n", "line 3: a second document"),
        ("a: 1\nb: {{name}}\n", "line 2: a key must be text"),
        ("```yaml\na: 1\n```\n", "remove the Markdown fence"),
        ("a: 1\nb: 'open\nc: 3\n", "(in what starts on line 2)"),
        ("{a: 1,\nb: 2\n", "(in what starts on line 1)"),
        ("a: \x1b\n", "remove the invisible character"),
    ] {
        let complaint = parse(text).unwrap_err().to_string();
        assert!(complaint.contains(expected), "{complaint}");
    }
}

#[test]
fn empty_documents_around_the_one_do_not_count() {
    assert_eq!(parse("---\n---\na: 1.0\n---\n").unwrap(), parse("a: 1.0").unwrap());
}
