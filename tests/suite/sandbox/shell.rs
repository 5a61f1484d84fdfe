//! `shell`.

use super::*;

#[test]
fn a_command_starts_on_the_base_exits_as_it_did_and_leaves_nothing_behind() {
    let (world, board) = shop(json!({}));
    write(&board.path.join("draft"), "");
    let before = board.git(&["for-each-ref"]);
    let script = r#"ls >> /dev/stdout; cat; pwd > "$OUT/place"; git commit -qam Lost --allow-empty; setsid sleep 600 & exit 7"#;
    assert_eq!(inside(&world, script).run_with("typed\n").exits(7).stdout, "README\ntyped\n");
    let place = world.read("place");
    assert!(place.starts_with('/') && !Path::new(place.trim()).exists(), "{place}");
    until(|| world.processes().is_empty());
    assert_eq!((board.git(&["for-each-ref"]), world.runs().len()), (before, 0));
}

#[test]
fn without_arguments_it_is_the_owners_shell_on_the_board_that_one_is_in() {
    let (_world, board) = shop(json!({}));
    let done =
        board.command(BINARY).arg("shell").env("SHELL", "/bin/sh").run_with("cat README; exit 3").exits(3);
    assert_eq!(done.stdout, "shop\n");
    assert_says(&done.stderr, "confined as its agent is");
}

#[test]
fn it_is_not_confined_where_the_agent_is_not() {
    let (world, _) = shop(json!({"sandbox": "off"}));
    assert_eq!(inside(&world, "cat ~/.ssh/id").run().ok().stdout, KEY);
}

#[test]
fn a_board_or_a_program_that_is_not_there_is_named() {
    let (world, _) = shop(json!({}));
    assert_says(&world.foundation(&["shell", "shap", "--", "true"]).run().exits(1).stderr, "shap");
    assert_says(&world.foundation(&["shell", "--", "true"]).run().exits(1).stderr, "give its name");
    assert_says(&world.foundation(&["shell", "shop", "--", "nonesuch"]).run().exits(127).stderr, "nonesuch");
}
