//! Requests to a forge: conditional where that is possible, bounded in time and size, and paced as GitHub asks. The
//! token goes to the forge's own host and to no other.

use std::cell::RefCell;
use std::io::Read;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::Body;
use ureq::http::{Method, Request, Response};
use ureq::tls::{RootCerts, TlsConfig};

use super::cache::Answer;
use super::{Access, Cache, Failure, Fault, Pause};
use crate::base::clock::{self, SECOND};
use crate::base::files::MEGABYTE;
use crate::base::http;
use crate::config::ForgeKind;

const TIMEOUT: Duration = Duration::from_secs(15);
const LARGEST_ANSWER: usize = 16 * MEGABYTE;
const MOST_REDIRECTS: usize = 4;
/// Later versions leave out the commit of a merge.
const GITHUB_VERSION: &str = "2022-11-28";

/// A server of one's own often has a certificate that only the system's authorities vouch for.
static CLIENT: LazyLock<ureq::Agent> = LazyLock::new(|| {
    http::client(TIMEOUT, TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
});

/// GitHub wants one request at a time, and a second between writes. This has the time of the last write.
static GITHUB_TURN: Mutex<Option<Instant>> = Mutex::new(None);

pub(super) struct Http {
    pub access: Access,
    pause: Pause,
    pub cache: RefCell<Cache>,
}

impl Http {
    pub fn new(access: Access, pause: Pause, cache: Cache) -> Http {
        Http { access, pause, cache: RefCell::new(cache) }
    }

    pub fn into_cache(self) -> Cache {
        self.cache.into_inner()
    }

    pub fn get<T: Serialize + DeserializeOwned>(&self, path: &str) -> Result<T> {
        Ok(self.page(path)?.0)
    }

    /// Also says whether the answer names a next page.
    pub fn page<T: Serialize + DeserializeOwned>(&self, path: &str) -> Result<(T, bool)> {
        let url = format!("{}/{path}", self.access.api_url);
        let known = self.cache.borrow_mut().get(&url);
        let known = known.and_then(|known| Some((T::deserialize(&known.content).ok()?, known)));
        let mut response =
            self.call(&Method::GET, path, None, known.as_ref().map(|(_, known)| known.etag.as_str()))?;
        if let (304, Some((content, known))) = (response.status().as_u16(), known) {
            return Ok((content, known.has_next_page));
        }
        let (etag, link) = (header(&response, "etag"), header(&response, "link"));
        let has_next_page = link.is_some_and(|link| link.contains(r#"rel="next""#));
        let content: T = self.read(&mut response, &Method::GET, path)?;
        if let Some(etag) = etag {
            self.cache
                .borrow_mut()
                .put(&url, Answer { etag, content: serde_json::to_value(&content)?, has_next_page });
        }
        Ok((content, has_next_page))
    }

    pub fn send<T: DeserializeOwned>(&self, method: Method, path: &str, body: &Value) -> Result<T> {
        Ok(self.read(&mut self.call(&method, path, Some(body), None)?, &method, path)?)
    }

    /// The last megabyte or two of a text of any length.
    pub fn end_of(&self, path: &str) -> Result<String> {
        let (mut reader, mut end) =
            (self.call(&Method::GET, path, None, None)?.into_body().into_reader(), Vec::new());
        loop {
            end.drain(..end.len().saturating_sub(MEGABYTE));
            // A log that takes too long is better than none, as far as it has come.
            if !matches!(reader.by_ref().take(MEGABYTE as u64).read_to_end(&mut end), Ok(MEGABYTE)) {
                return Ok(String::from_utf8_lossy(&end).into_owned());
            }
        }
    }

    /// Returns a success, or an answer that says that nothing has changed.
    fn call(
        &self,
        method: &Method,
        path: &str,
        body: Option<&Value>,
        etag: Option<&str>,
    ) -> Result<Response<Body>> {
        let is_github = self.access.kind == ForgeKind::GitHub;
        let mut turn = is_github.then(|| GITHUB_TURN.lock().unwrap_or_else(PoisonError::into_inner));
        self.pause.check(clock::now())?;
        if let (Some(last_write), Some(_)) = (&mut turn, body) {
            std::thread::sleep(
                last_write.map_or(Duration::ZERO, |last| SECOND.saturating_sub(last.elapsed())),
            );
            **last_write = Some(Instant::now());
        }
        let mut response = self.follow(method, path, body, etag).or_else(|failure| {
            if failure.fault == Fault::Away {
                self.pause.begin(&failure, clock::now())?;
            }
            anyhow::Result::<_>::Err(failure.into())
        })?;
        let status = response.status();
        if status.is_success() || (status == 304 && etag.is_some()) {
            return self.pause.forget(clock::now()).map(|()| response);
        }
        let said = response.body_mut().with_config().limit(MEGABYTE as u64).read_to_vec().unwrap_or_default();
        let answer = (status.as_u16(), response.headers(), &said[..]);
        let failure = Failure::of_answer(&self.access, &self.name_of(method, path), answer, clock::now());
        if matches!(failure.fault, Fault::Limited(_)) {
            self.pause.begin(&failure, clock::now())?;
        }
        Err(failure.into())
    }

    /// A renamed repository redirects within the forge, and a log to another host.
    fn follow(
        &self,
        method: &Method,
        path: &str,
        body: Option<&Value>,
        etag: Option<&str>,
    ) -> Result<Response<Body>, Failure> {
        let Access { api_url, token, kind, .. } = &self.access;
        let own_host = api_url.match_indices('/').nth(2).map_or(api_url.as_str(), |(end, _)| &api_url[..end]);
        let mut url = format!("{api_url}/{path}");
        for _ in 0..=MOST_REDIRECTS {
            let is_own = url.starts_with(&format!("{own_host}/"));
            let headers = [
                ("Authorization", is_own.then(|| format!("Bearer {token}"))),
                ("Accept", Some("application/json".to_owned())),
                ("X-GitHub-Api-Version", (*kind == ForgeKind::GitHub).then(|| GITHUB_VERSION.to_owned())),
                ("If-None-Match", etag.map(str::to_owned)),
                ("Content-Type", body.map(|_| "application/json".to_owned())),
            ];
            let headers = headers.into_iter().filter_map(|(name, value)| Some((name, value?)));
            let request = headers.fold(Request::builder().method(method).uri(&url), |to, (name, value)| {
                to.header(name, value)
            });
            let sent = match body {
                Some(body) => request.body(body.to_string()).map(|request| CLIENT.run(request)),
                None => request.body(()).map(|request| CLIENT.run(request)),
            };
            let response = sent.unwrap_or_else(|error| Err(error.into())).map_err(|error| match is_own {
                true => self.unanswered(&error),
                false => Failure::new(
                    Fault::Refused(404),
                    format!("{api_url} leads to a host that does not answer"),
                ),
            })?;
            let is_redirect = matches!(response.status().as_u16(), 301 | 302 | 307 | 308);
            url = match header(&response, "location").filter(|_| is_redirect) {
                None => return Ok(response),
                Some(to) if to.starts_with('/') => format!("{own_host}{to}"),
                Some(to) if to.starts_with(&format!("{own_host}/")) || path.ends_with("/logs") => to,
                Some(_) => break,
            };
        }
        let problem =
            format!("{api_url} redirects to another address; put the forge's present one into `url`");
        Err(Failure::new(Fault::Malformed, problem))
    }

    fn read<T: DeserializeOwned>(
        &self,
        response: &mut Response<Body>,
        method: &Method,
        path: &str,
    ) -> Result<T, Failure> {
        let (api_url, call) = (&self.access.api_url, self.name_of(method, path));
        let malformed = |how: String| {
            let problem = format!(
                "the answer of {api_url} to {call} {how}; check that `url` and `kind` are the forge's"
            );
            Failure::new(Fault::Malformed, problem)
        };
        let bytes = match response.body_mut().with_config().limit(LARGEST_ANSWER as u64).read_to_vec() {
            Err(ureq::Error::BodyExceedsLimit(_)) => {
                Err(malformed(format!("is larger than {} MB", LARGEST_ANSWER / MEGABYTE)))
            }
            read => read.map_err(|error| self.unanswered(&error)),
        }?;
        // The parser's own words would quote the answer, and differ from one try to the next.
        serde_json::from_slice(if bytes.is_empty() { b"null" } else { &bytes }).map_err(|error| {
            malformed(
                if error.is_data() { "is malformed, as it lacks what we need" } else { "is malformed JSON" }
                    .to_owned(),
            )
        })
    }

    fn unanswered(&self, error: &ureq::Error) -> Failure {
        let fault = if http::is_insecure(error) { Fault::Malformed } else { Fault::Away };
        Failure::new(
            fault,
            format!("cannot reach {}: {}", self.access.api_url, http::describe(error, "forge", TIMEOUT)),
        )
    }

    /// Such as `GET pulls/N/reviews`. Without the numbers, one cause gives one message for all cards.
    fn name_of(&self, method: &Method, path: &str) -> String {
        let path = path.split('?').next().unwrap_or_default();
        let below = path.strip_prefix(&format!("repos/{}/", self.access.repository)).unwrap_or(path);
        let parts =
            below.split('/').map(|part| if part.chars().all(|c| c.is_ascii_hexdigit()) { "N" } else { part });
        format!("{method} {}", Vec::from_iter(parts).join("/"))
    }
}

fn header(response: &Response<Body>, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}
