//! Plays a runner of Gitea's Actions. It runs nothing, but Gitea makes real statuses, jobs and logs of what it reports.

use super::*;

pub struct Runner<'a> {
    site: &'a Site,
    identity: Value,
}

impl Runner<'_> {
    pub fn register(site: &Site) -> Runner<'_> {
        let token = site.api("owner", "POST actions/runners/registration-token", Value::Null)["token"].take();
        let unknown = Runner { site, identity: Value::Null };
        let mut answer = unknown.call("Register", json!({"name": "ci", "token": token, "labels": ["here"]}));
        Runner { site, identity: answer["runner"].take() }
    }

    /// Waits for the next job, and ends it with this log. `result` is `SUCCESS` or `FAILURE`.
    pub fn finish_job(&self, result: &str, log: &str) {
        let mut task = Value::Null;
        until(|| {
            task = self.call("FetchTask", json!({}))["task"]["id"].take();
            !task.is_null()
        });
        let rows = Value::from_iter(log.lines().map(|line| json!({"time": stamp(0), "content": line})));
        self.call("UpdateLog", json!({"taskId": task, "rows": rows, "noMore": true}));
        let state = json!({"id": task, "result": format!("RESULT_{result}"), "stoppedAt": stamp(0)});
        self.call("UpdateTask", json!({"state": state}));
    }

    fn call(&self, name: &str, body: Value) -> Value {
        let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let request = client
            .post(format!("{}/api/actions/runner.v1.RunnerService/{name}", self.site.url()))
            .header("x-runner-uuid", self.identity["uuid"].as_str().unwrap_or_default())
            .header("x-runner-token", self.identity["token"].as_str().unwrap_or_default())
            .content_type("application/json");
        serde_json::from_reader(request.send(body.to_string()).unwrap().body_mut().as_reader()).unwrap()
    }
}
