//! A long list on the page, of which only the start is shown until the reader opens it.

use maud::{Markup, html};

/// The first `open` items, and the rest behind a line that says how many there are.
pub fn folded<T>(items: &[T], open: usize, more: &str, item: impl Fn(&T) -> Markup) -> Markup {
    // A fold that hides one item saves nothing.
    let (shown, rest) = items.split_at(if items.len() > open + 1 { open } else { items.len() });
    let list = |items: &[T]| html! { @if !items.is_empty() { ul { @for each in items { (item(each)) } } } };
    html! {
        (list(shown))
        @if !rest.is_empty() { details { summary { (rest.len()) " " (more) } (list(rest)) } }
    }
}
