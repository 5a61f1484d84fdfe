//! Writes the tree in Perl's layout: a `---` line, sorted keys, list items not indented.

use anyhow::Result;
use libyaml_safer::{Emitter, Encoding, Event, MappingStyle, ScalarStyle, SequenceStyle};

use super::{Node, looks_typed};

/// One document, ending in a newline. No later line of it is `---`, so it can serve as frontmatter.
pub fn emit(node: &Node) -> Result<String> {
    let mut bytes = Vec::new();
    let mut emitter = Emitter::new();
    emitter.set_output_string(&mut bytes);
    emitter.set_unicode(true);
    emitter.set_width(-1);
    emitter.emit(Event::stream_start(Encoding::Utf8))?;
    emitter.emit(Event::document_start(None, &[], false))?;
    emit_node(&mut emitter, node)?;
    emitter.emit(Event::document_end(true))?;
    emitter.emit(Event::stream_end())?;
    emitter.flush()?;
    drop(emitter);
    Ok(String::from_utf8(bytes)?)
}

fn emit_node(emitter: &mut Emitter, node: &Node) -> Result<()> {
    match node {
        Node::Bare(text) => {
            emitter.emit(scalar(if text.is_empty() { "~" } else { text }, ScalarStyle::Plain))?
        }
        Node::Text(text) => emitter.emit(scalar(text, style_for(text)))?,
        Node::List(items) => {
            emitter.emit(Event::sequence_start(None, None, true, SequenceStyle::Block))?;
            items.iter().try_for_each(|item| emit_node(emitter, item))?;
            emitter.emit(Event::sequence_end())?;
        }
        Node::Map(map) => {
            emitter.emit(Event::mapping_start(None, None, true, MappingStyle::Block))?;
            for (key, value) in map {
                emitter.emit(scalar(key, style_for(key)))?;
                emit_node(emitter, value)?;
            }
            emitter.emit(Event::mapping_end())?;
        }
    }
    Ok(())
}

fn scalar(text: &str, style: ScalarStyle) -> Event {
    Event::scalar(None, None, text, true, true, style)
}

/// The style to ask for. libyaml falls back to quotes where the text does not allow it.
fn style_for(text: &str) -> ScalarStyle {
    // Readers turn these line breaks into newlines unless they are escaped.
    let has_odd_break = text.contains(['\r', '\u{85}', '\u{2028}', '\u{2029}']);
    // A block that keeps blank lines at its end would need a `...` line after it.
    let ends_blank = text == "\n" || text.ends_with("\n\n");
    if has_odd_break || ends_blank {
        ScalarStyle::DoubleQuoted
    } else if text.contains('\n') {
        ScalarStyle::Literal
    } else if looks_typed(text) {
        ScalarStyle::SingleQuoted
    } else {
        ScalarStyle::Plain
    }
}
