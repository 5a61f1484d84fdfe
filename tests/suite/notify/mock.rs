//! Discord and Slack on loopback. A request that breaks a service's rules is refused as the service would,
//! and fails the test when the mock is dropped.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tiny_http::{Header, Response, Server};

use crate::world::{Value, json};

pub const TOKEN: &str = "t0p-sekrit";

pub struct Chat {
    server: Arc<Server>,
    state: Arc<Mutex<State>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Service {
    Discord,
    Slack,
}

#[derive(Default)]
struct State {
    /// As a reader sees them now; `None` once deleted.
    messages: Vec<Option<String>>,
    /// `METHOD STATUS` of every request.
    requests: Vec<String>,
    scripted: VecDeque<(u16, f64)>,
    /// The status and body with which every request is answered.
    refusal: Option<(u16, Value)>,
    limited_until: Option<Instant>,
    violations: Vec<String>,
}

impl Chat {
    pub fn discord() -> Chat {
        Chat::start(Service::Discord)
    }

    pub fn slack() -> Chat {
        Chat::start(Service::Slack)
    }

    fn start(service: Service) -> Chat {
        let chat = Chat { server: Arc::new(Server::http("127.0.0.1:0").unwrap()), state: Arc::default() };
        let (server, state) = (Arc::clone(&chat.server), Arc::clone(&chat.state));
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let is_json = request
                    .headers()
                    .iter()
                    .any(|h| h.field.equiv("Content-Type") && h.value == "application/json");
                let body = serde_json::from_reader(request.as_reader())
                    .ok()
                    .filter(|_| is_json)
                    .unwrap_or(Value::Null);
                let (method, mut state) = (request.method().to_string(), state.lock().unwrap());
                let (status, reply) =
                    state.answer(service, &method, request.url(), &body).unwrap_or_else(|rule| {
                        state.violations.push(format!("{rule}: {method} {body}"));
                        (400, Value::Null)
                    });
                state.requests.push(format!("{method} {status}"));
                drop(state);
                let mut response = Response::from_string(reply.to_string());
                if service == Service::Slack {
                    let wait = reply["retry_after"].as_f64().map(|seconds| seconds.ceil().to_string());
                    response = Response::from_string(reply.as_str().unwrap_or("ok"));
                    wait.into_iter().for_each(|wait| {
                        response.add_header(Header::from_bytes("Retry-After", wait).unwrap())
                    });
                }
                let _ = request.respond(response.with_status_code(status));
            }
        });
        chat
    }

    /// It addresses a thread, which every request must keep to.
    pub fn url(&self) -> String {
        format!("http://{}/hook/{TOKEN}?thread_id=7", self.server.server_addr())
    }

    /// Answers the next requests with these statuses.
    pub fn fail(&self, statuses: &[u16]) {
        self.state.lock().unwrap().scripted.extend(statuses.iter().map(|status| (*status, 0.0)));
    }

    /// Answers every request with this status and body from now on or, given none, works again.
    pub fn refuse(&self, refusal: Option<(u16, Value)>) {
        self.state.lock().unwrap().refusal = refusal;
    }

    /// Answers the next request with a 429 that asks for this wait.
    pub fn limit(&self, seconds: f64) {
        self.state.lock().unwrap().scripted.push_back((429, seconds));
    }

    pub fn delete_messages(&self) {
        self.state.lock().unwrap().messages.fill(None);
    }

    pub fn messages(&self) -> Vec<String> {
        self.state.lock().unwrap().messages.iter().flatten().cloned().collect()
    }

    pub fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().requests.clone()
    }
}

impl State {
    fn answer(
        &mut self,
        service: Service,
        method: &str,
        url: &str,
        body: &Value,
    ) -> Result<(u16, Value), &'static str> {
        let rule = |holds: bool, rule| if holds { Ok(()) } else { Err(rule) };
        rule(self.limited_until.is_none_or(|until| Instant::now() >= until), "a 429 must be waited out")?;
        if let Some((status, wait)) = self.scripted.pop_front() {
            self.limited_until = Some(Instant::now() + Duration::from_secs_f64(wait));
            return Ok((status, if status == 429 { json!({"retry_after": wait}) } else { Value::Null }));
        }
        if let Some(refusal) = &self.refusal {
            return Ok(refusal.clone());
        }
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let has = |pair: &str| query.split('&').any(|given| given == pair);
        rule(has("thread_id=7"), "the URL's query must be kept")?;
        let text =
            body[if service == Service::Discord { "content" } else { "text" }].as_str().ok_or("no text")?;
        if service == Service::Discord {
            rule((1..=2000).contains(&text.chars().count()), "content has 1 to 2,000 characters")?;
            rule(body["allowed_mentions"] == json!({"parse": []}), "mentions must be switched off")?;
        } else {
            let bare = text.replace("&amp;", "").replace("&lt;", "").replace("&gt;", "");
            rule(!bare.contains(['&', '<', '>']), "&, < and > must be escaped")?;
            rule(method == "POST", "an incoming webhook cannot edit")?;
        }
        let Some(rest) = path.strip_prefix(&format!("/hook/{TOKEN}")) else { return Ok((404, Value::Null)) };
        match (method, rest.strip_prefix("/messages/m").and_then(|id| id.parse::<usize>().ok())) {
            ("POST", None) if rest.is_empty() => {
                self.messages.push(Some(text.to_owned()));
                let id = json!({"id": format!("m{}", self.messages.len() - 1)});
                Ok(if has("wait=true") || service == Service::Slack { (200, id) } else { (204, Value::Null) })
            }
            ("PATCH", Some(id)) => {
                let edited = self.messages[id].as_mut().map(|message| text.clone_into(message));
                Ok((if edited.is_some() { 200 } else { 404 }, Value::Null))
            }
            _ => Err("no such endpoint"),
        }
    }
}

impl Drop for Chat {
    fn drop(&mut self) {
        self.server.unblock();
        if !std::thread::panicking() {
            assert_eq!(self.state.lock().unwrap().violations, [""; 0]);
        }
    }
}
