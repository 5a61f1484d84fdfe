//! Input past each limit, given to a process that may have 200 MB of address space.

use crate::measure::{Report, cost_and_code};
use crate::world::*;

pub fn refusals(report: &mut Report) {
    let aliases = format!("a: &a [{}]\nb: [{}]\n", "x,".repeat(2000), "*a,".repeat(2000));
    let documents = [
        ("20 MB", format!("a: {}\n", "x".repeat(20_000_000))),
        ("expanding aliases", aliases),
        ("nesting 30,000 deep", format!("a: {}\n", "[".repeat(30_000))),
    ];
    for (kind, text) in &documents {
        let mut refuse = |what: &str, arguments: &str, prepare: &dyn Fn(&World, &Repo)| {
            let world = World::new();
            let board = world.board("shop", &cards(1), json!({"command": COUNT}));
            world.config(json!({"hub": world.repo("hub").path}));
            prepare(&world, &board);
            refusal(report, &world, &format!("{what} with {kind}"), arguments);
        };
        refuse("a config", "", &|world, _| write(&world.config_file, text));
        refuse("a .karr", "", &|_, board| write(&board.path.join(".karr"), text));
        refuse("a card", "", &|_, board| {
            board.put(&[(
                "refs/karr/tasks/1/data",
                format!("---\nid: 1\ntitle: x\nstatus: todo\n{text}---\n"),
            )])
        });
        refuse("a plan", "plan --input plan.yml", &|world, _| write(&world.root.join("plan.yml"), text));
    }
    let world = World::new();
    world.config(json!({"hub": world.repo("hub").path}));
    for (kind, item) in [("numbers", "1,"), ("objects", r#"{"a":1},"#)] {
        write(&world.root.join("plan.yml"), &format!("[{}1]", item.repeat(15_000_000 / item.len())));
        refusal(report, &world, &format!("a JSON plan with 15 MB of {kind}"), "plan --input plan.yml");
    }
    let step = |n: usize| {
        format!(
            "- {{id: s{n}, kind: shell, repo: /srv/shop, command: make, needs: [{}]}}\n",
            if n > 0 { format!("s{}", n - 1) } else { String::new() }
        )
    };
    write(&world.root.join("plan.yml"), &(0..10_001).map(step).collect::<String>());
    refusal(report, &world, "a plan of 10,001 steps", "plan --input plan.yml");
    write(&world.root.join("plan.yml"), &(0..10_000).map(step).collect::<String>());
    let validation =
        crate::measure::cost(&mut world.foundation(&["plan", "--dry-run", "--input", "plan.yml"]));
    report.seconds("validating 10,000 steps in one line of dependencies", validation.time, 1.0);
}

fn refusal(report: &mut Report, world: &World, what: &str, arguments: &str) {
    let capped = format!(r#"ulimit -v 195312; exec '{BINARY}' {arguments} 2> "$OUT/said""#);
    let (cost, code) = cost_and_code(world.command("sh").args(["-c", &capped]));
    let said = world.read("said");
    let names_the_limit = ["limit", "nested", "10,000", "10000"].iter().any(|word| said.contains(word));
    assert!(
        matches!(code, Some(0 | 1)) && names_the_limit && world.runs().is_empty(),
        "{what}: exit {code:?}: {said}"
    );
    report.seconds(&format!("refusing {what}"), cost.time, 1.0);
}
