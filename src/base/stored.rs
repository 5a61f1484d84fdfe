//! Our own records as JSON. Each carries the version of its format, so that one from a newer release is refused
//! and not misread.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::files;

/// Format 1 had no such key.
const VERSION: u64 = 2;

/// `record` must be a struct.
pub fn to_text(record: &impl Serialize) -> Result<String> {
    let mut json = serde_json::to_value(record)?;
    json["version"] = VERSION.into();
    Ok(json.to_string())
}

pub fn from_text<T: DeserializeOwned>(text: impl AsRef<[u8]>) -> Result<T> {
    let json: Value = serde_json::from_slice(text.as_ref()).context("it is damaged")?;
    let version = json.get("version").and_then(Value::as_u64).unwrap_or(1);
    ensure!(version <= VERSION, "a newer release wrote it (format {version}); upgrade karr-foundation");
    T::deserialize(json).context("it is damaged")
}

pub fn save(path: &Path, record: &impl Serialize) -> Result<()> {
    path.parent().map(files::make_dir).transpose()?;
    files::replace(path, to_text(record)?)
}

/// `None` if there is no such file.
pub fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    files::read_own(path)?
        .map(from_text)
        .transpose()
        .with_context(|| format!("cannot read {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_from_a_newer_release_is_refused() {
        assert!(from_text::<Value>("{}").is_ok() && from_text::<Value>(r#"{"version":2}"#).is_ok());
        assert!(from_text::<Value>(r#"{"version":3}"#).unwrap_err().to_string().contains("newer release"));
    }
}
