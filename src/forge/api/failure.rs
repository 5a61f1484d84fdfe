//! The ways in which a call to a forge fails, and what its owner is told. Pure.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use ureq::http::HeaderMap;

use super::Access;
use crate::base::clock::{self, Time};
use crate::base::{secrets, text};
use crate::config::ForgeKind;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub fault: Fault,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// It gave no answer, or had an error of its own. That passes by itself.
    Away,
    /// The rate limit is reached. It may have said when that ends.
    Limited(Option<Time>),
    BadToken,
    /// With the status.
    Refused(u16),
    Malformed,
}

impl Failure {
    pub fn new(fault: Fault, message: String) -> Failure {
        Failure { fault, message }
    }

    /// `None` for an error that is not the forge's.
    pub fn fault_of(error: &anyhow::Error) -> Option<Fault> {
        error.downcast_ref::<Failure>().map(|failure| failure.fault)
    }

    /// Turns a refusal with one of these statuses into `None`.
    pub(super) fn allow<T>(result: Result<T>, statuses: &[u16]) -> Result<Option<T>> {
        match result {
            Err(error) if matches!(Failure::fault_of(&error), Some(Fault::Refused(status)) if statuses.contains(&status)) => {
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    /// For an answer that is no success. `call` is such as `POST pulls`.
    pub(super) fn of_answer(
        access: &Access,
        call: &str,
        (status, headers, body): (u16, &HeaderMap, &[u8]),
        now: Time,
    ) -> Failure {
        let (Access { api_url, token_source, .. }, said) = (access, what_it_says(body, &access.token));
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let number = |name: &str| header(name).and_then(|value| value.trim().parse::<u32>().ok());
        let retry = number("retry-after").map(|seconds| now + Duration::from_secs(seconds.into()));
        let is_used_up = number("x-ratelimit-remaining") == Some(0);
        let reset = number("x-ratelimit-reset")
            .filter(|_| is_used_up)
            .and_then(|reset| clock::from_epoch(reset.into()));
        let is_limited = retry.is_some() || is_used_up || said.to_lowercase().contains("rate limit");
        let (fault, message) = match status {
            403 | 429 if is_limited || status == 429 => {
                (Fault::Limited(retry.or(reset)), format!("the rate limit of {api_url} is reached"))
            }
            401 => (
                Fault::BadToken,
                format!(
                    "{api_url} does not accept the token of {token_source}, which may have expired; make a new one"
                ),
            ),
            403 => {
                let rights = match (header("x-accepted-github-permissions"), access.kind) {
                    (Some(named), _) => text::one_line(text::head(named, 100)),
                    (None, ForgeKind::GitHub) => {
                        "write access to contents, issues and pull requests".to_owned()
                    }
                    (None, ForgeKind::Gitea) => "write:issue, write:repository and read:user".to_owned(),
                };
                let problem = format!(
                    "the token of {token_source} lacks a right for {call} ({said}); give it {rights}"
                );
                (Fault::Refused(status), problem)
            }
            408 | 500.. => (Fault::Away, format!("{api_url} answers with the error {status}")),
            _ => (Fault::Refused(status), format!("{api_url} refuses {call} with {status}: {said}")),
        };
        Failure { fault, message }
    }
}

/// GitHub has the useful part of a refusal in its list of errors.
pub fn what_it_says(body: &[u8], token: &str) -> String {
    let answer: Value = serde_json::from_slice(body).unwrap_or_default();
    let details = answer["errors"].as_array().into_iter().flatten().map(|error| &error["message"]);
    let parts = Vec::from_iter([&answer["message"]].into_iter().chain(details).filter_map(Value::as_str));
    let said = secrets::mask_variables(&parts.join(": ").replace(token, "***"));
    if said.is_empty() { "it gives no reason".to_owned() } else { text::one_line(text::head(&said, 300)) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::SECOND;

    const NOW: Time = Time::UNIX_EPOCH;

    fn failure(status: u16, headers: &[(&'static str, &str)], body: &str) -> Failure {
        let access = Access {
            kind: ForgeKind::GitHub,
            api_url: "https://forge.example".into(),
            repository: "jo/shop".into(),
            token: "sesame".into(),
            token_source: "$GH_TOKEN".into(),
        };
        let headers =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        Failure::of_answer(&access, "POST pulls", (status, &headers, body.as_bytes()), NOW)
    }

    #[test]
    fn a_limit_is_told_from_a_missing_right_and_ends_when_the_forge_says() {
        let (left, reset) = ("x-ratelimit-remaining", ("x-ratelimit-reset", "900"));
        let after = |seconds| Fault::Limited(Some(NOW + seconds * SECOND));
        assert_eq!(failure(403, &[("retry-after", "70"), (left, "0"), reset], "").fault, after(70));
        assert_eq!(failure(403, &[(left, "0"), reset], "").fault, after(900));
        assert_eq!(failure(429, &[(left, "9"), reset], "").fault, Fault::Limited(None));
        assert_eq!(failure(403, &[], r#"{"message": "a secondary rate limit"}"#).fault, Fault::Limited(None));
        assert_eq!(failure(403, &[(left, "9"), reset], "").fault, Fault::Refused(403));
    }

    #[test]
    fn a_refusal_has_the_forges_reason_and_never_the_token() {
        let body = r#"{"message": "Validation Failed", "errors": [{"message": "sesame is\nwrong"}]}"#;
        assert!(failure(422, &[], body).to_string().ends_with("422: Validation Failed: *** is wrong"));
        assert!(failure(422, &[], r#"{"message": "No", "errors": null}"#).to_string().ends_with("422: No"));
    }
}
