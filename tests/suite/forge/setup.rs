//! Setting a forge up, its token, and what is said when that is wrong.

use super::*;

/// The one line that a poll with this token warns with. `doctor` finds the same, and the next poll is silent.
#[track_caller]
fn complaint(site: &Site, token: &str) -> String {
    let run = |args: &[&str]| {
        site.world.kf(&["wake"]);
        site.command(args).env("SHOP_ACCESS", token).run()
    };
    let (first, second, doctor) =
        (run(&[]).ok().stderr, run(&[]).ok().stderr, run(&["doctor"]).exits(1).stdout);
    assert_eq!((first.lines().count(), second.as_str()), (1, ""), "{first}");
    let cause = first.split_once("forge: ").unwrap().1.split([';', '(']).next().unwrap();
    crate::operate::has(&doctor, &["forge:", cause]);
    crate::operate::has(&site.world.kf(&["digest"]).stdout, &["in trouble", cause]);
    assert!(token.is_empty() || !format!("{first}{doctor}{}", site.board.log()).contains(token));
    first
}

on_both! {
    fn a_bad_token_a_missing_right_and_an_unknown_repository_are_each_told_once_and_stop_no_agent(kind) {
        let site = Site::new(kind, &cards(2), json!({}));
        assert_says(&complaint(&site, ""), "set $SHOP_ACCESS");
        assert_eq!(site.runs(), 2);
        assert_says(&complaint(&site, "not-the-token-at-all"), "does not accept the token of $SHOP_ACCESS");
        assert_says(&complaint(&site, &site.tokens["stranger"]), "may not push to owner/shop");
        site.set_forge(json!({"repo": "owner/shoe"}));
        assert_says(&complaint(&site, &site.tokens["owner"]), "has no repository owner/shoe");
        site.set_forge(json!({}));
        let (token, right) = match kind {
            Kind::Gitea => (site.gitea().token("owner", "write:issue,read:repository,read:user"), "write:repository"),
            Kind::GitHub => {
                let names_it = vec![("X-Accepted-GitHub-Permissions", "pull_requests=write".to_owned())];
                let refusal = github::Fault::Answers(403, names_it, r#"{"message": "Resource not accessible"}"#.into());
                site.mock().inner().faults.push(("POST /api/v3/repos/owner/shop/pulls", refusal));
                (site.tokens["owner"].clone(), "pull_requests=write")
            }
        };
        assert_says(&complaint(&site, &token), right);

        if kind == Kind::GitHub {
            site.mock().inner().faults.clear();
        }
        site.ticks(1);
        assert_eq!(site.targets(), ["open main", "open main"]);
        assert_lacks(&site.command(&["doctor"]).run().stdout, "forge:");
        assert_lacks(&site.world.kf(&["digest"]).stdout, "in trouble");
    }
}

#[test]
fn the_token_reaches_no_run_with_or_without_a_sandbox() {
    for sandbox in [json!("off"), json!({"env": ["SHOP_ACCESS"]})] {
        let look = r#"env >> "$OUT/env""#;
        let owners = r#"printf %s "$SHOP_ACCESS" > "$OUT/on-done""#;
        let settings = json!({"command": agent(look), "setup": look, "verify": look, "on_done": owners, "sandbox": sandbox});
        let site = Site::new(Kind::GitHub, &cards(1), settings);
        site.command(&[]).env("GH_TOKEN", "another-made-up-token").run().ok();
        assert_eq!(
            (site.world.read("env").matches("KARR_ROLE=").count(), site.world.read("on-done")),
            (4, site.tokens["owner"].clone())
        );
        assert_lacks(&site.world.read("env"), "made-up");
    }
}

#[test]
fn a_commit_that_has_the_token_is_not_pushed() {
    let site = Site::new(Kind::GitHub, &cards(1), json!({"command": agent(r#"cp "$OUT/found" card1"#)}));
    write(&site.world.out.join("found"), &site.tokens["owner"]);
    site.poll();
    site.poll();
    assert_eq!(
        (site.branches(), site.board.git(&["ls-remote", "origin", "refs/karr-work/*"])),
        ("main".into(), String::new())
    );
    assert_says(&site.world.kf(&["review"]).stdout, "the value of SHOP_ACCESS");
}

#[test]
fn without_a_variable_the_token_comes_from_gh() {
    let site = Site::new(Kind::GitHub, &cards(1), json!({}));
    site.set_forge(json!({"token_env": null}));
    hook(
        &site.world.root,
        "gh",
        &format!(r#"[ "$*" = 'auth token --hostname 127.0.0.1' ] && echo {}"#, site.tokens["owner"]),
    );
    let path = format!("{}:{}", site.world.root.join("hooks").display(), std::env::var("PATH").unwrap());
    assert_eq!(site.world.foundation(&[]).env("PATH", path).run().ok().stderr, "");
    assert_eq!(site.targets(), ["open main"]);
}

#[test]
fn init_adds_the_forge_of_origin_and_keeps_the_rest() {
    let world = World::new();
    let repo = world.repo("shop");
    repo.commit_file("README", "shop\n");
    assert_says(&kf(&repo, &["init", "--forge", "github"]).exits(1).stderr, "no remote named origin");
    repo.git(&["remote", "add", "origin", "git@forge.example:jo/shop.git"]);
    repo.karr(&["remote", "--none"]);
    assert_says(
        &kf(&repo, &["init", "--forge", "github"]).ok().stdout,
        "`karr` in https://forge.example/jo/shop",
    );
    let karr = || std::fs::read_to_string(repo.path.join(".karr")).unwrap();
    assert_says(&karr(), "\nforge: github\n");
    assert_says(&kf(&repo, &["init", "--forge", "gitea"]).exits(1).stderr, "write `forge: gitea` there");

    let own = "mode: ticket  # mine\nworkspace: worktree";
    write(&repo.path.join(".karr"), own);
    (0..2).for_each(|_| _ = kf(&repo, &["init", "--forge", "gitea"]).ok());
    assert_eq!(karr(), format!("{own}\nforge: gitea\n"));
}

#[test]
fn a_mistake_under_forge_is_named_and_a_pasted_token_is_not_repeated() {
    let world = World::new();
    let board = shop(&world, &[], json!({}));
    let pasted = "0123456789abcdef".repeat(3).replacen('0', "a", 1);
    for (forge, complaint) in [
        (json!("gitlab"), "'gitlab' is unknown"),
        (json!({"kind": "gitea", "token": pasted}), "token"),
        (json!({"kind": "gitea", "token_env": pasted}), "forge.token_env"),
        (json!({"kind": "gitea", "url": format!("https://{pasted}@forge.example")}), "forge.url"),
        (json!({"kind": "gitea", "repo": "shop"}), "OWNER/NAME"),
        (json!({"repo": "jo/shop"}), "kind"),
        (json!("github"), "add `workspace: worktree`"),
    ] {
        board.settings(json!({"command": "true", "forge": forge}));
        let said = world.foundation(&["--dry-run"]).run();
        assert_says(&format!("{}{}", said.stdout, said.stderr), complaint);
        assert_lacks(&format!("{}{}", said.stdout, said.stderr), &pasted);
    }
}
