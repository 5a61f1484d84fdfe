//! Receives what the lower layers say through `tracing` and hands it to one function that shows it. A warning
//! that is raised within a board's span names that board.

use std::fmt;

use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use super::asking::serving;

/// Sends every event of this crate, with its level, to `show`. The first listener of a process stays, but a request
/// gets one for its own thread.
pub fn listen(show: impl Fn(Level, &str) + Send + Sync + 'static) {
    let listener = tracing_subscriber::registry().with(Listener(show));
    if serving::asker().is_some() {
        serving::keep_listener(tracing::subscriber::set_default(listener));
    } else {
        let _ = tracing::subscriber::set_global_default(listener);
    }
}

struct Listener<F>(F);

/// The directory of a span's board.
struct Board(String);

impl<S: Subscriber + for<'a> LookupSpan<'a>, F: Fn(Level, &str) + 'static> Layer<S> for Listener<F> {
    fn enabled(&self, metadata: &Metadata, _: Context<S>) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let (Some(span), Some(board)) = (context.span(id), fields.board) {
            span.extensions_mut().insert(Board(board));
        }
    }

    fn on_event(&self, event: &Event, context: Context<S>) {
        let (level, mut fields) = (*event.metadata().level(), Fields::default());
        event.record(&mut fields);
        // Only the innermost span counts, so work that is no board's can be set apart by a span of its own.
        if level <= Level::WARN
            && let Some(span) = context.event_span(event)
            && let Some(Board(board)) = span.extensions().get()
            && !mentions(&fields.message, board)
        {
            fields.message.insert_str(0, &format!("{board}: "));
        }
        self.0(level, &fields.message);
    }
}

/// Whether the message has this directory or a file in it, and not just a path that starts or ends alike.
fn mentions(message: &str, dir: &str) -> bool {
    let is_in_a_name = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_');
    message.match_indices(dir).any(|(at, _)| {
        let after = message[at + dir.len()..].trim_start_matches('.');
        !message[..at].ends_with(is_in_a_name) && !after.starts_with(is_in_a_name)
    })
}

#[derive(Default)]
struct Fields {
    message: String,
    board: Option<String>,
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        match field.name() {
            "message" => self.message = format!("{value:?}"),
            "board" => self.board = Some(format!("{value:?}")),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::mentions;

    #[test]
    fn a_path_that_only_looks_like_the_boards_does_not_name_it() {
        for message in ["error in /srv/shop: no", "removed /srv/shop/.git/x.lock", "look in /srv/shop."] {
            assert!(mentions(message, "/srv/shop"), "{message}");
        }
        for message in ["cannot reach /srv/shop.git", "/srv/shop-2 is gone", "in /old/srv/shop", "the shop"] {
            assert!(!mentions(message, "/srv/shop"), "{message}");
        }
    }
}
