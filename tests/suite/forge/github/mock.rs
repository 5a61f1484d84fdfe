//! GitHub on loopback, as an Enterprise Server. A request or an answer that GitHub's description does not allow fails
//! the test when the mock is dropped. Paging, conditional requests and limits follow GitHub's documentation.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard};

use percent_encoding::percent_decode_str;
use tiny_http::{Header, Request, Response, Server};

use super::description::Call;
use super::state::State;
use crate::world::{Repo, Value, json};

pub struct Mock {
    pub url: String,
    servers: [Arc<Server>; 2],
    inner: Arc<Mutex<Inner>>,
}

pub struct Inner {
    /// By name, below `owner`.
    pub repositories: BTreeMap<String, State>,
    /// `METHOD PATH STATUS` of each request of the program's.
    pub requests: Vec<String>,
    /// What goes wrong with the program's requests whose `METHOD PATH` has this in it.
    pub faults: Vec<(&'static str, Fault)>,
    /// What every job has logged.
    pub log: String,
    violations: Vec<String>,
    log_url: String,
}

#[derive(Clone)]
pub enum Fault {
    /// With this status, these headers and this body.
    Answers(u16, Vec<(&'static str, String)>, String),
    /// It does what is asked, and a proxy loses the answer.
    LosesTheAnswer,
}

type Answer = (u16, Vec<(&'static str, String)>, String);

pub fn token(user: &str) -> String {
    format!("{user}-made-up-0123456789")
}

impl Mock {
    pub fn start(origin: &Repo) -> Mock {
        let servers = [(); 2].map(|()| Arc::new(Server::http("127.0.0.1:0").unwrap()));
        let [url, log_url] = [0, 1].map(|index| format!("http://{}", servers[index].server_addr()));
        let repositories = [("shop".to_owned(), State::new(origin.clone()))].into();
        let (requests, faults, log, violations) = Default::default();
        let inner = Arc::new(Mutex::new(Inner { repositories, requests, faults, log, violations, log_url }));
        for (server, serve) in servers.iter().zip([Inner::serve, Inner::serve_log]) {
            let (server, inner) = (Arc::clone(server), Arc::clone(&inner));
            std::thread::spawn(move || {
                for mut request in server.incoming_requests() {
                    let (status, headers, body) = serve(&mut inner.lock().unwrap(), &mut request);
                    let headers =
                        headers.into_iter().map(|(name, value)| Header::from_bytes(name, value).unwrap());
                    let response = Response::from_string(body).with_status_code(status);
                    // The program may have been killed, or have read enough.
                    let _ = request.respond(headers.fold(response, Response::with_header));
                }
            });
        }
        Mock { url, servers, inner }
    }

    pub fn inner(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap()
    }

    /// The program's requests since the last call.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.inner().requests)
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.servers.iter().for_each(|server| server.unblock());
        if !std::thread::panicking() {
            assert_eq!(self.inner().violations, [""; 0]);
        }
    }
}

fn header(request: &Request, name: &'static str) -> Option<String> {
    request.headers().iter().find(|header| header.field.equiv(name)).map(|header| header.value.to_string())
}

fn refusal(status: u16, message: &str) -> Answer {
    (status, Vec::new(), json!({"message": message}).to_string())
}

impl Inner {
    pub fn shop(&mut self) -> &mut State {
        self.repositories.get_mut("shop").unwrap()
    }

    fn serve(&mut self, request: &mut Request) -> Answer {
        if !header(request, "User-Agent").is_some_and(|agent| agent.starts_with("karr-foundation/")) {
            return self.answer(request);
        }
        if header(request, "X-GitHub-Api-Version").as_deref() != Some("2022-11-28") {
            self.violations.push(format!("{} names no version", request.url()));
        }
        let call = format!("{} {}", request.method(), request.url());
        let answer = match self.faults.iter().find(|(part, _)| call.contains(part)).cloned() {
            Some((_, Fault::Answers(status, headers, body))) => (status, headers, body),
            Some((_, Fault::LosesTheAnswer)) => (self.answer(request), refusal(502, "Bad Gateway")).1,
            None => self.answer(request),
        };
        self.requests.push(format!("{call} {}", answer.0));
        answer
    }

    /// Logs are kept on another host, which refuses a request that has GitHub's token.
    fn serve_log(&mut self, request: &mut Request) -> Answer {
        if header(request, "Authorization").is_some() {
            self.violations.push("the token was sent to another host".to_owned());
        }
        (200, Vec::new(), self.log.clone())
    }

    fn answer(&mut self, request: &mut Request) -> Answer {
        let given = header(request, "Authorization");
        let Some(user) = ["owner", "writer", "stranger"]
            .into_iter()
            .find(|user| given == Some(format!("Bearer {}", token(user))))
        else {
            return refusal(401, "Bad credentials");
        };
        let (url, method) = (request.url().to_owned(), request.method().to_string());
        let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
        let (path, query) = url.split_once('?').unwrap_or((&url, ""));
        let decode = |text| percent_decode_str(text).decode_utf8().unwrap().into_owned();
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        let query: BTreeMap<String, String> =
            pairs.map(|(name, value)| (name.to_owned(), decode(value))).collect();
        let parts = Vec::from_iter(path.trim_start_matches("/api/v3/").split('/'));
        let (name, path) = match &parts[..] {
            ["repos", "owner", "old-name", _rest @ ..] => {
                let location = ("Location", url.replace("repos/owner/old-name", "repositories/7"));
                return (if method == "GET" { 301 } else { 307 }, vec![location], String::new());
            }
            ["repos", "owner", name, rest @ ..] => (*name, rest),
            ["repositories", "7", rest @ ..] => ("shop", rest),
            other => ("shop", other),
        };
        let (Some(call), Some(state)) = (Call::find(&method, path), self.repositories.get_mut(name)) else {
            return refusal(404, "Not Found");
        };
        if let Err(violation) = call.check_request(query.keys(), &body) {
            // This is how `doctor` asks whether it may write.
            self.violations.extend((body != json!({})).then_some(violation));
            return refusal(422, "Invalid request.");
        }
        if path.last() == Some(&"logs") {
            return (302, vec![("Location", format!("{}/signed", self.log_url))], String::new());
        }
        let (status, mut content) = state.serve(user, (&method, path), &query, &body);
        if status >= 400 {
            return (status, Vec::new(), content.to_string());
        }
        let mut headers = Vec::new();
        if let (Value::Array(items), "GET") = (&mut content, method.as_str()) {
            let number =
                |name: &str, usual: usize| query.get(name).map_or(usual, |value| value.parse().unwrap());
            let (size, page) = (number("per_page", 30).min(100), number("page", 1));
            if items.len() > size * page {
                headers.push((
                    "Link",
                    format!(r#"</api/v3/repositories/7/{}?page={}>; rel="next""#, path.join("/"), page + 1),
                ));
            }
            *items = items.iter().skip(size * (page - 1)).take(size).cloned().collect();
        }
        let mut hasher = DefaultHasher::new();
        content.to_string().hash(&mut hasher);
        let etag = format!(r#"W/"{:x}""#, hasher.finish());
        if header(request, "If-None-Match") == Some(etag.clone()) {
            return (304, Vec::new(), String::new());
        }
        headers.push(("ETag", etag));
        let whole = call.answer(status, &content).map_err(|violation| self.violations.push(violation));
        (status, headers, whole.unwrap_or(content).to_string())
    }
}
