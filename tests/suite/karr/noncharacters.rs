//! Unicode noncharacters, which Perl reads only when they are escaped.

use super::assert_says;
use crate::world::*;

#[test]
fn frontmatter_log_and_backup_escape_them_and_the_body_keeps_them() {
    let world = World::new();
    let shop = world.board("shop", &[], Value::Null);
    shop.does("create 'a\u{fdd0}' --body 'b\u{fdd1}' --status todo");
    shop.does("pick --claim 'c\u{1fffe}'");
    let card = shop.blob("refs/karr/tasks/1/data");
    for expected in [r#"title: "a\uFDD0""#, r#"claimed_by: "c\U0001FFFE""#, "\n\nb\u{fdd1}"] {
        assert_says(&card, expected);
    }
    let log: String = shop.refs("refs/karr/log/").iter().map(|name| shop.blob(name)).collect();
    assert_says(&log, r#""agent":"c\ud83f\udffe""#);
    assert!(shop.does("backup").stdout.is_ascii());
    assert_eq!(shop.answers("show 1")["title"], "a\u{fdd0}");
}
