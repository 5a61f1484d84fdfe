//! The source keeps to the layers on the architecture page, and within a module no two files need each other.

mod imports;

use std::path::{Path, PathBuf};

use imports::{circle_through, uses, without_tests};

fn sources(dir: &Path) -> Vec<PathBuf> {
    let entries = dir.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

#[test]
fn imports_point_one_way_and_only_the_top_layer_prints() {
    let page = include_str!("../../docs/architecture.md");
    let table = page
        .lines()
        .skip_while(|line| !line.starts_with("| Module"))
        .skip(2)
        .take_while(|line| line.starts_with('|'));
    let rows: Vec<&str> = table.map(|row| row.split('|').nth(1).unwrap()).collect();
    let row_of = |module: &str| rows.iter().position(|row| row.contains(&format!("`{module}`")));
    let import = regex::Regex::new(r"crate::(?:\{([\w, ]+)\}|(\w+))").unwrap();
    let printing = regex::Regex::new(r"\b(e?print(ln)?|dbg)!").unwrap();
    let modules = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("src")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    for dir in modules.filter(|path| path.is_dir() && !path.ends_with("fuzz")) {
        let module = dir.file_name().unwrap().to_str().unwrap();
        let row = row_of(module).unwrap_or_else(|| panic!("`{module}` is not on the architecture page"));
        for file in
            sources(&dir).iter().filter(|file| file.extension().is_some_and(|extension| extension == "rs"))
        {
            let text = std::fs::read_to_string(file).unwrap();
            let used = import.captures_iter(&text).flat_map(|found| found.extract::<1>().1[0].split(", "));
            let upward: Vec<&str> =
                used.filter(|other| *other != module && row_of(other) <= Some(row)).collect();
            assert!(upward.is_empty(), "{} uses {upward:?}", file.display());
            let product = without_tests(&text);
            assert!(module == "cli" || !printing.is_match(product), "{} prints", file.display());
        }
    }
}

#[test]
fn no_file_uses_a_file_that_uses_it() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut files = Vec::new();
    for path in sources(&src) {
        let name = path.strip_prefix(&src).unwrap().to_str().unwrap().to_owned();
        if name.ends_with(".rs") && !name.starts_with("fuzz/") {
            files.push((name, std::fs::read_to_string(path).unwrap()));
        }
    }
    let graph = uses(files.iter().map(|(name, text)| (name.as_str(), text.as_str())));
    // The first names `Hold` through a re-export, so this fails if the source is no longer understood.
    assert!(graph["run/result.rs"].contains("run/gate/hold.rs"));

    let circles = Vec::from_iter(graph.keys().filter_map(|file| circle_through(&graph, file)));
    assert!(
        circles.is_empty(),
        "these files use each other; move what they share into a file that uses neither:\n{}",
        circles.join("\n")
    );
}

#[test]
fn a_circle_is_found_through_re_exports_and_through_a_parent() {
    let circle = |parent: &str, till: &str, price: &str| {
        let files = [("shop/mod.rs", parent), ("shop/till.rs", till), ("shop/stock/price.rs", price)];
        let stock = ("shop/stock/mod.rs", "mod price; pub use price::Price;");
        circle_through(&uses(files.into_iter().chain([stock])), "shop/till.rs")
    };
    let parent = "mod stock; mod till; pub use stock::Price; pub use till::Till; pub struct Shop;";
    let till = "use super::{Price, Shop as Owner}; pub struct Till(Price, Owner);";
    assert_eq!(circle(parent, till, "pub struct Price;"), None);

    let only_mentions = "/// See [`crate::shop::Till`].\nconst NAME: &str = \"crate::shop::Till\";";
    assert_eq!(circle(parent, till, only_mentions), None);

    for price in ["use crate::shop::{self, Till};", "use crate::shop::till; fn ring() { till::open() }"] {
        let found = circle(parent, till, price);
        assert_eq!(found.as_deref(), Some("shop/till.rs -> shop/stock/price.rs -> shop/till.rs"), "{price}");
    }

    let found = circle(&format!("{parent} fn open() -> Till {{}}"), till, "pub struct Price;");
    assert_eq!(found.as_deref(), Some("shop/till.rs -> shop/mod.rs -> shop/till.rs"));
}
