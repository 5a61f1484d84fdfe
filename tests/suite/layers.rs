//! The source keeps to the layers on the architecture page.

use std::path::{Path, PathBuf};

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
            let product = text.split("\nmod tests {").next().unwrap();
            assert!(module == "cli" || !printing.is_match(product), "{} prints", file.display());
        }
    }
}
