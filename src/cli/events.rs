//! Receives what the lower layers say through `tracing` and hands it to one function that shows it.

use std::fmt;

use tracing::field::{Field, Visit};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// Sends every event of this crate, with its level, to `show`. The first listener of a process stays.
pub fn listen(show: impl Fn(Level, &str) + Send + Sync + 'static) {
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Listener(show)));
}

struct Listener<F>(F);

impl<S: Subscriber, F: Fn(Level, &str) + 'static> Layer<S> for Listener<F> {
    fn enabled(&self, metadata: &Metadata, _: Context<S>) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut message = Message(String::new());
        event.record(&mut message);
        self.0(*event.metadata().level(), &message.0);
    }
}

struct Message(String);

impl Visit for Message {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if field.name() == "message" {
            self.0 = format!("{value:?}");
        }
    }
}
