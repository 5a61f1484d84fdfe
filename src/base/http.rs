//! The HTTP client, as webhooks and forges use it. Its errors are worded here from their kind alone, because they may
//! quote a URL that is a secret.

use std::time::Duration;

use ureq::Error;
use ureq::tls::TlsConfig;

/// It follows no redirect, and takes any status for an answer.
pub fn client(timeout: Duration, tls: TlsConfig) -> ureq::Agent {
    ureq::Agent::config_builder()
        .timeout_global(Some(timeout))
        .http_status_as_error(false)
        .max_redirects(0)
        .tls_config(tls)
        .user_agent(concat!("karr-foundation/", env!("CARGO_PKG_VERSION")))
        .build()
        .into()
}

/// Whether the host answers, but not with a certificate or a protocol that we accept.
pub fn is_insecure(error: &Error) -> bool {
    matches!(error, Error::Rustls(_))
        || matches!(error, Error::Io(error) if error.kind() == std::io::ErrorKind::InvalidData)
}

/// `called` is such as `webhook`.
pub fn describe(error: &Error, called: &str, timeout: Duration) -> String {
    match error {
        Error::Timeout(_) => format!("no answer within {} s", timeout.as_secs()),
        Error::HostNotFound => format!("the {called}'s host is unknown"),
        Error::BadUri(_) | Error::Http(_) => format!("the {called}'s URL is malformed; copy it again"),
        _ if is_insecure(error) => {
            "no secure connection: the certificate or the protocol is not accepted".to_owned()
        }
        Error::Io(error) => format!("the connection failed: {}", error.kind()),
        _ => "the connection failed".to_owned(),
    }
}
