//! Shows what the lower layers report. On a terminal each running pass has a live line below the scrolling
//! text; anywhere else there are only warnings, results, and what `--verbose` adds.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use tracing::Level;

use super::console::{err, errln, out, outln};
use super::events;
use crate::base::text;
use crate::exec::Progress;

/// An unfinished line of output is shown once it is this long.
const LONGEST_LINE: usize = 4096;

static SCREEN: LazyLock<Mutex<Screen>> = LazyLock::new(|| {
    Mutex::new(Screen {
        live_lines: MultiProgress::with_draw_target(ProgressDrawTarget::stdout()),
        passes: HashMap::new(),
    })
});

struct Screen {
    live_lines: MultiProgress,
    passes: HashMap<u32, Pass>,
}

struct Pass {
    board: String,
    live_line: Option<ProgressBar>,
    unfinished_line: String,
}

static STDOUT_IS_RESERVED: AtomicBool = AtomicBool::new(false);

pub fn is_watched() -> bool {
    std::io::stdout().is_terminal() && !STDOUT_IS_RESERVED.load(Ordering::Relaxed)
}

/// Keeps stdout for a command's JSON. Everything shown here then goes to stderr.
pub fn reserve_stdout() {
    STDOUT_IS_RESERVED.store(true, Ordering::Relaxed);
}

fn show(text: String) {
    if STDOUT_IS_RESERVED.load(Ordering::Relaxed) { err(text) } else { out(text) }
}

pub fn show_events(verbose: bool) {
    events::listen(move |level, message| match level {
        Level::ERROR | Level::WARN => {
            screen().live_lines.suspend(|| errln!("karr-foundation: {}", text::printable(message)))
        }
        _ if verbose => screen().live_lines.suspend(|| show(format!("{}\n", text::printable(message)))),
        Level::DEBUG if super::console::shows_progress() => {
            screen().live_lines.suspend(|| errln!("{}", text::printable(message)))
        }
        _ => {}
    });
}

/// With `side_by_side`, each line of output says whose it is.
pub fn show_progress(progress: Progress, side_by_side: bool) {
    let Screen { live_lines, passes } = &mut *screen();
    match progress {
        Progress::Said(line) => live_lines.suspend(|| show(format!("{}\n", text::printable(&line)))),
        Progress::Doing { pass, board, what } => {
            let pass = passes.entry(pass).or_insert_with(|| Pass::new(live_lines, text::one_line(&board)));
            pass.live_line.iter().for_each(|line| line.set_message(text::one_line(&what)));
        }
        Progress::Output { pass, text } => {
            let Some(pass) = passes.get_mut(&pass) else { return };
            pass.unfinished_line.push_str(&text);
            let pending = &pass.unfinished_line;
            let whole = pending.rfind('\n').map_or(0, |end| end + 1);
            pass.print(
                live_lines,
                if pending.len() - whole > LONGEST_LINE { pending.len() } else { whole },
                side_by_side,
            );
        }
        Progress::OutputEnded { pass } => {
            passes
                .get_mut(&pass)
                .into_iter()
                .for_each(|pass| pass.print(live_lines, pass.unfinished_line.len(), side_by_side));
        }
        Progress::Ended { pass, summary } => {
            let Some(Pass { board, live_line: Some(line), .. }) = passes.remove(&pass) else { return };
            line.finish_and_clear();
            let took = crate::base::clock::span(line.elapsed());
            let summary = text::one_line(summary.as_deref().unwrap_or("stopped"));
            live_lines.suspend(|| outln!("{}: {summary}, after {took}", console::style(board).bold()));
        }
    }
}

/// For a command that has done its work in this process, and prints the result by itself.
pub fn end_live_lines() {
    screen().passes.drain().filter_map(|(_, pass)| pass.live_line).for_each(|line| line.finish_and_clear());
}

impl Pass {
    fn new(live_lines: &MultiProgress, board: String) -> Pass {
        let live_line = is_watched().then(|| {
            let style =
                ProgressStyle::with_template("{spinner:.cyan} {prefix:.bold} {elapsed:.dim} {wide_msg}");
            let line = live_lines.add(ProgressBar::new_spinner().with_prefix(board.clone()));
            line.set_style(style.expect("the template is valid"));
            line.enable_steady_tick(Duration::from_millis(120));
            line
        });
        Pass { board, live_line, unfinished_line: String::new() }
    }

    /// Prints the first `length` bytes of the pending output as whole lines.
    fn print(&mut self, live_lines: &MultiProgress, length: usize, with_name: bool) {
        if length == 0 {
            return;
        }
        let whose = if with_name { format!("{} | ", self.board) } else { String::new() };
        let output: String = self.unfinished_line.drain(..length).collect();
        let plain = console::strip_ansi_codes(&output);
        // A progress bar redraws its line after a carriage return; only its last state is worth showing.
        let last_state =
            |line: &'_ str| line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default().to_owned();
        let lines: String =
            plain.lines().map(|line| format!("{whose}{}\n", text::printable(&last_state(line)))).collect();
        live_lines.suspend(|| show(lines));
    }
}

fn screen() -> MutexGuard<'static, Screen> {
    SCREEN.lock().unwrap_or_else(PoisonError::into_inner)
}
