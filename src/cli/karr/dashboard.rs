//! `karr dashboard`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::flags::Flags;
use super::render::{Tone, align, blocked_label, fit};
use crate::base::text::one_line;
use crate::board::{Board, BoardConfig, Card, Snapshot, Summary};
use crate::cli::console::outln;
use crate::config::board_name;
use crate::git::Repo;

const CARDS_SHOWN: usize = 5;
const BAR_WIDTH: usize = 24;
/// Beyond this many, repositories without a board are only counted.
const BOARDLESS_NAMED: usize = 8;

/// Show the open cards of every board below a directory; never fetches
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr dashboard ~/src --depth 2")]
pub struct Args {
    /// Where to look
    #[arg(default_value = ".")]
    path: PathBuf,
    /// How many directories deep to look
    #[arg(long, value_name = "N", default_value_t = 4)]
    depth: usize,
    /// Say nothing of repositories without a board
    #[arg(long, conflicts_with = "show_no_board")]
    hide_no_board: bool,
    /// Name every repository without a board, however many there are
    #[arg(long)]
    show_no_board: bool,
}

struct Found<'a> {
    /// The path below the root.
    label: &'a str,
    path: &'a Path,
    config: &'a BoardConfig,
    open: Vec<&'a Card>,
    counts: Vec<(&'a str, usize)>,
    blocked: usize,
}

impl<'a> Found<'a> {
    fn new(label: &'a str, path: &'a Path, board: Summary<'a>) -> Found<'a> {
        let (open, counts, blocked) = (board.furthest_first(), board.open_counts(), board.blocked().count());
        Found { label, path, config: board.config, open, counts, blocked }
    }

    fn json(&self) -> Value {
        json!({
            "name": self.label, "path": self.path.to_string_lossy(), "board_name": self.config.name,
            "open": self.open.len(), "blocked": self.blocked, "counts": self.counts.iter().copied().collect::<Value>(),
            "disabled": self.config.disabled().is_some(),
        })
    }

    /// The name, a bar with a block for each card (fewer, if the fullest board would not fit), and the counts.
    fn heading(&self, fullest: usize, flags: Flags) -> Vec<String> {
        let paint = |status: &str, text: String| Tone::of_status(self.config, status).paint(&text, flags);
        let blocks = |(status, count): (&str, usize)| {
            let block = if self.config.is_held_back(status) { "░" } else { "█" };
            paint(status, block.repeat((count * BAR_WIDTH).div_ceil(fullest.max(BAR_WIDTH))))
        };
        let mut counts: Vec<String> =
            self.counts.iter().map(|(status, count)| paint(status, format!("{count} {status}"))).collect();
        counts.extend(self.open.is_empty().then(|| Tone::Finished.paint("nothing open", flags)));
        counts.extend(
            (self.blocked > 0).then(|| Tone::Trouble.paint(&format!("{} blocked", self.blocked), flags)),
        );
        counts.extend(self.config.disabled().map(|_| Tone::Urgent.paint("disabled", flags)));
        vec![
            Tone::Heading.paint(self.label, flags),
            self.counts.iter().copied().map(blocks).collect(),
            counts.join(", "),
        ]
    }

    fn card_row(&self, card: &Card, flags: Flags) -> Vec<String> {
        let claim = card.claimed_by.as_ref().map(|name| Tone::Active.paint(&format!("@{name}"), flags));
        let block =
            card.blocked.then(|| Tone::Trouble.paint(&fit(&blocked_label(card, ": "), 70, flags), flags));
        let status = Tone::of_status(self.config, &card.status).paint(&card.status, flags);
        let notes = claim.into_iter().chain(block).collect::<Vec<_>>().join(" ");
        vec![format!("  #{}", card.id), status, fit(&card.title, 50, flags), notes]
    }
}

pub fn run(args: &Args, flags: Flags) -> Result<()> {
    let root = args.path.canonicalize().with_context(|| format!("cannot look in {}", args.path.display()))?;
    ensure!(root.is_dir(), "{} is not a directory", root.display());
    let (mut snapshots, mut boardless) = (Vec::new(), Vec::new());
    let read_all = repositories(&root, args.depth).into_par_iter().map(|path| (read(&path), path));
    for (read, path) in read_all.collect::<Vec<_>>() {
        let below = path.strip_prefix(&root).ok().filter(|below| !below.as_os_str().is_empty());
        let label = below.map_or_else(|| board_name(&path), |below| below.display().to_string());
        match read {
            Ok(Some(snapshot)) => {
                snapshot.unreadable.iter().for_each(|complaint| tracing::warn!("{label}: {complaint}"));
                snapshots.push((label, path, snapshot));
            }
            Ok(None) => boardless.push(label),
            Err(error) => tracing::warn!("{label}: {error:#}"),
        }
    }
    let boards = Vec::from_iter(
        snapshots.iter().map(|(label, path, board)| Found::new(label, path, Summary::of(board))),
    );
    let (open, blocked) = boards
        .iter()
        .fold((0, 0), |(open, blocked), board| (open + board.open.len(), blocked + board.blocked));
    let repos = boards.len() + boardless.len();
    let summary = json!({"repos": repos, "boards": boards.len(), "open": open, "blocked": blocked});
    boardless.retain(|_| !args.hide_no_board);
    if flags.json {
        let boards: Value = boards.iter().map(Found::json).collect();
        outln!(
            "{}",
            json!({"root": root.to_string_lossy(), "summary": summary, "boards": boards, "no_board": boardless})
        );
    } else if flags.compact {
        for board in &boards {
            let counts: String =
                board.counts.iter().map(|(status, count)| format!(" {status}={count}")).collect();
            outln!(
                "{}",
                one_line(&format!(
                    "{}: open={} blocked={}{counts}",
                    board.label,
                    board.open.len(),
                    board.blocked
                ))
            );
        }
    } else {
        print_boards(&boards, flags);
        match boardless.len() {
            0 => {}
            count if count <= BOARDLESS_NAMED || args.show_no_board => {
                outln!("No board: {}", one_line(&boardless.join(", ")))
            }
            count => outln!("No board: {count} repositories; --show-no-board names them"),
        }
        let footer =
            format!("{} board(s) below {}: {open} open, {blocked} blocked", boards.len(), root.display());
        outln!("{}", Tone::Faint.paint(&footer, flags));
    }
    Ok(())
}

fn print_boards(boards: &[Found], flags: Flags) {
    let fullest = boards.iter().map(|board| board.open.len()).max().unwrap_or(0);
    let headings = align(&boards.iter().map(|board| board.heading(fullest, flags)).collect::<Vec<_>>(), "  ");
    let rows = boards
        .iter()
        .flat_map(|board| board.open.iter().take(CARDS_SHOWN).map(|card| board.card_row(card, flags)));
    let mut rows = align(&rows.collect::<Vec<_>>(), "  ").into_iter();
    for (board, heading) in boards.iter().zip(headings) {
        let mut lines = vec![heading];
        lines.extend(rows.by_ref().take(board.open.len().min(CARDS_SHOWN)));
        if let Some(more @ 1..) = board.open.len().checked_sub(CARDS_SHOWN) {
            lines.push(Tone::Faint.paint(&format!("  and {more} more"), flags));
        }
        outln!("{}\n", lines.join("\n"));
    }
}

fn read(path: &Path) -> Result<Option<Snapshot>> {
    let Some(board) = Repo::open(path)?.map(Board::new) else { return Ok(None) };
    if !board.exists()? {
        return Ok(None);
    }
    let mut snapshot = board.snapshot()?;
    // All boards are held at once, and most of their cards are finished.
    snapshot.cards.retain(|_, card| !snapshot.config.is_terminal(&card.status));
    Ok(Some(snapshot))
}

/// The work trees at or below `dir`, by name. Hidden directories, links and installed packages are not entered.
fn repositories(dir: &Path, depth: usize) -> Vec<PathBuf> {
    let mut found = Vec::from_iter(dir.join(".git").exists().then(|| dir.to_owned()));
    let Some(depth) = depth.checked_sub(1) else { return found };
    let is_entered = |entry: &std::fs::DirEntry| {
        let name = entry.file_name();
        entry.file_type().is_ok_and(|kind| kind.is_dir())
            && !name.as_encoded_bytes().starts_with(b".")
            && name != "node_modules"
    };
    let mut children: Vec<PathBuf> =
        dir.read_dir().into_iter().flatten().flatten().filter(is_entered).map(|entry| entry.path()).collect();
    children.sort();
    found.extend(children.iter().flat_map(|child| repositories(child, depth)));
    found
}
