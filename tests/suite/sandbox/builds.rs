//! Usual projects install their dependencies, build and test with nothing but `setup` and `verify`. The dependencies
//! are files in the project, so no registry is asked.

use super::*;

/// Commits the project and has a card delivered, by an agent that runs the tests too.
fn delivers(world: &World, board: &Repo, setup: &str, verify: &str) {
    board.git(&["add", "-A"]);
    board.git(&["commit", "-qm", "Project"]);
    let command = format!("{verify} && {{ {COMMIT}{FINISH_TASK}}}");
    board.settings(json!({"mode": "ticket", "workspace": "worktree", "command": command, "setup": setup, "verify": verify}));
    world.config(json!({"sandbox": null}));
    // The scratch home has no toolchains, so these say where this machine's are.
    let real_home = std::env::home_dir().unwrap();
    let toolchains = [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")]
        .map(|(name, dir)| (name, std::env::var_os(name).map_or(real_home.join(dir), Into::into)));
    let said = world.foundation(&[]).envs(toolchains).run().ok().stderr;
    assert_eq!(board.statuses(), ["review"], "{said}{}", world.kf(&["logs", "shop", "--card", "1"]).stdout);
}

fn project(files: &[(&str, &str)]) -> (World, Repo) {
    let world = World::new();
    let board = board(&world, 1, json!({}));
    write(&board.path.join(".git/info/exclude"), ".karr*\n");
    files.iter().for_each(|(name, text)| write(&board.path.join(name), text));
    (world, board)
}

#[test]
fn a_rust_project_builds() {
    let manifest = |name: &str| format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
    let (world, board) = project(&[
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", &(manifest("shop") + "[dependencies]\nprice = '1'\n")),
        ("build.rs", "fn main() { std::fs::write(std::env::temp_dir().join(\"probe\"), \"\").unwrap() }"),
        ("src/lib.rs", "#[test] fn costs() { assert_eq!(price::of(), 3) }"),
        (
            ".cargo/config.toml",
            "[source.crates-io]\nreplace-with = 'here'\n[source.here]\ndirectory = 'vendor'\n",
        ),
        ("vendor/price/Cargo.toml", &manifest("price")),
        ("vendor/price/.cargo-checksum.json", r#"{"files": {}}"#),
        ("vendor/price/src/lib.rs", "pub fn of() -> u8 { 3 }"),
    ]);
    // Cargo reads this from every directory below the home, and the worktrees are there.
    write(&world.home.join(".cargo/config.toml"), "[term]\ncolor = 'never'\n");
    delivers(&world, &board, "cargo fetch", "cargo test");
}

#[test]
#[ignore = "needs Node.js and npm"]
fn a_node_project_builds() {
    let (world, board) = project(&[
        (".gitignore", "node_modules\n"),
        (
            "package.json",
            r#"{"scripts": {"test": "node --test"}, "dependencies": {"price": "file:price-1.0.0.tgz"}}"#,
        ),
        (
            "shop.test.js",
            "require('node:test')('costs', () => require('node:assert').equal(require('price'), 3))",
        ),
        (
            "price/package.json",
            r#"{"name": "price", "version": "1.0.0", "scripts": {"install": "cp in.js index.js"}}"#,
        ),
        ("price/in.js", "module.exports = 3"),
    ]);
    let pack = "npm pack --offline ./price && npm install --offline --package-lock-only";
    board.command("sh").args(["-c", pack]).run().ok();
    delivers(&world, &board, "npm ci --offline", "npm test");
}

#[test]
#[ignore = "needs Python with venv"]
fn a_python_project_builds() {
    let test = "import multiprocessing, tempfile, unittest, price\n\
        class Shop(unittest.TestCase):\n    def test_costs(self):\n        \
        with tempfile.TemporaryFile(), multiprocessing.get_context('fork').Pool(1) as pool:\n            \
        self.assertEqual(pool.apply(abs, [price.OF]), 3)\n";
    let (world, board) = project(&[
        (".gitignore", ".venv\n__pycache__\nwheel\n"),
        ("test_shop.py", test),
        ("wheel/price.py", "OF = 3\n"),
        ("wheel/price-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: price\nVersion: 1.0\n"),
        ("wheel/price-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("wheel/price-1.0.dist-info/RECORD", ""),
    ]);
    board
        .command("sh")
        .args(["-c", "cd wheel && python3 -m zipfile -c ../price-1.0-py3-none-any.whl *"])
        .run()
        .ok();
    let setup = "python3 -m venv .venv && .venv/bin/pip install --no-index --find-links . price";
    delivers(&world, &board, setup, ".venv/bin/python -m unittest");
}
