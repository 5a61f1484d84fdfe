//! GitHub's published OpenAPI description, as far as the mock needs it. It says which requests and answers are well
//! formed. It says nothing of behaviour, paging or limits.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock, Mutex};

use jsonschema::Validator;

use crate::world::{Value, json, read_json};

const KEPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/github/calls.json");

/// Each is below `/repos/{owner}/{repo}`, unless it starts with `/`.
#[rustfmt::skip]
const CALLS: [&str; 28] = [
    "get /user", "get ", "get collaborators/{username}/permission",
    "get issues", "post issues", "get issues/{issue_number}", "patch issues/{issue_number}",
    "post issues/{issue_number}/labels", "get issues/{issue_number}/events",
    "get issues/{issue_number}/comments", "post issues/{issue_number}/comments",
    "get pulls", "post pulls", "get pulls/{pull_number}", "patch pulls/{pull_number}", "put pulls/{pull_number}/merge",
    "get pulls/{pull_number}/reviews", "post pulls/{pull_number}/reviews",
    "post pulls/{pull_number}/reviews/{review_id}/events", "get pulls/{pull_number}/comments",
    "post statuses/{sha}", "get commits/{ref}/status", "post check-runs", "get commits/{ref}/check-runs",
    "get actions/runs", "get actions/runs/{run_id}/jobs", "get actions/jobs/{job_id}/logs",
    "patch ",
];

static DESCRIPTION: LazyLock<Value> = LazyLock::new(|| read_json(KEPT.as_ref()));

pub struct Call(&'static str);

impl Call {
    pub fn find(method: &str, path: &[&str]) -> Option<Call> {
        let fits = |call: &&str| {
            let (its_method, pattern) = call.split_once(' ').unwrap();
            let parts = Vec::from_iter(pattern.split('/').filter(|part| !part.is_empty()));
            its_method.eq_ignore_ascii_case(method)
                && parts.len() == path.len()
                && parts.iter().zip(path).all(|(part, given)| part.starts_with('{') || part == given)
        };
        CALLS.into_iter().find(fits).map(Call)
    }

    pub fn check_request<'a>(
        &self,
        parameters: impl Iterator<Item = &'a String>,
        body: &Value,
    ) -> Result<(), String> {
        let known = DESCRIPTION["calls"][self.0]["parameters"].as_array().unwrap();
        if let Some(unknown) = parameters.into_iter().find(|name| !known.contains(&json!(name))) {
            return Err(format!("{} takes no parameter {unknown}", self.0));
        }
        let schema = &DESCRIPTION["calls"][self.0]["request"];
        if body.is_null() {
            Ok(())
        } else {
            fill(schema, body).and_then(|_| self.validate("request", schema, body))
        }
    }

    /// The answer with every required field that the mock has no use for.
    pub fn answer(&self, status: u16, given: &Value) -> Result<Value, String> {
        let schema = &DESCRIPTION["calls"][self.0]["answers"][status.to_string()];
        if schema.is_null() {
            return Err(format!("{} has no answer {status}", self.0));
        }
        let whole = fill(schema, given)?;
        self.validate(&status.to_string(), schema, &whole).map(|()| whole)
    }

    fn validate(&self, part: &str, schema: &Value, value: &Value) -> Result<(), String> {
        static COMPILED: LazyLock<Mutex<HashMap<String, Arc<Validator>>>> = LazyLock::new(Mutex::default);
        let compile = || {
            let root = json!({"allOf": [schema], "components": DESCRIPTION["components"]});
            Arc::new(jsonschema::draft4::new(&with_nulls(&root)).unwrap())
        };
        let validator =
            COMPILED.lock().unwrap().entry(format!("{} {part}", self.0)).or_insert_with(compile).clone();
        validator
            .validate(value)
            .map_err(|error| format!("{} {part}: {error} at {}", self.0, error.instance_path()))
    }
}

/// OpenAPI's `nullable` is unknown to JSON Schema.
fn with_nulls(schema: &Value) -> Value {
    match schema {
        Value::Array(items) => items.iter().map(with_nulls).collect(),
        Value::Object(keys) => {
            let plain: Value = keys.iter().map(|(key, value)| (key.clone(), with_nulls(value))).collect();
            if schema["nullable"] == true { json!({"anyOf": [{"type": "null"}, plain]}) } else { plain }
        }
        other => other.clone(),
    }
}

/// Fails for a field that the description does not have, which a validator would let pass.
fn fill(schema: &Value, given: &Value) -> Result<Value, String> {
    if let Some(reference) = schema["$ref"].as_str() {
        return fill(DESCRIPTION.pointer(&reference[1..]).unwrap(), given);
    }
    let forms = ["oneOf", "anyOf", "allOf"].iter().find_map(|key| schema[key].as_array());
    if let (Some(forms), Value::Null) = (forms, &schema["properties"]) {
        let mut tries = forms.iter().map(|form| fill(form, given));
        return tries.find(Result::is_ok).unwrap_or_else(|| Err(format!("no form fits {given}")));
    }
    Ok(match (schema["type"].as_str(), given) {
        (_, Value::Null) if schema["nullable"] == true => Value::Null,
        (Some("array"), _) => {
            let items = given.as_array().into_iter().flatten();
            items.map(|item| fill(&schema["items"], item)).collect::<Result<_, _>>()?
        }
        (Some("object"), Value::Object(_) | Value::Null) => {
            let required =
                schema["required"].as_array().into_iter().flatten().map(|key| key.as_str().unwrap());
            let keys = given.as_object().into_iter().flat_map(|given| given.keys().map(String::as_str));
            let field = |key: &str| match &schema["properties"][key] {
                // The description requires a field or two that it does not describe.
                Value::Null if given[key].is_null() => Ok((key.to_owned(), Value::Null)),
                Value::Null => Err(format!("there is no field {key}")),
                its => Ok((key.to_owned(), fill(its, &given[key])?)),
            };
            Value::Object(required.chain(keys).map(field).collect::<Result<_, String>>()?)
        }
        (_, Value::Null) if !schema["enum"].is_null() => schema["enum"][0].clone(),
        (Some("boolean"), Value::Null) => json!(false),
        (Some("integer" | "number"), Value::Null) => json!(0),
        (_, Value::Null) => json!(""),
        (Some("string"), Value::Object(_)) => return Err(format!("{given} is no text")),
        _ => given.clone(),
    })
}

/// The calls of the whole description, with the schemas that they lead to and without prose.
fn extract(whole: &Value) -> Value {
    let resolved =
        |part: &Value| part["$ref"].as_str().map_or(part, |to| whole.pointer(&to[1..]).unwrap()).clone();
    let schema_of = |part: &Value| without_prose(&resolved(part)["content"]["application/json"]["schema"]);
    let call = |call: &str| {
        let (method, path) = call.split_once(' ').unwrap();
        let path =
            if path.starts_with('/') { path.to_owned() } else { format!("/repos/{{owner}}/{{repo}}/{path}") };
        let its = &whole["paths"][path.trim_end_matches('/')][method];
        let parameters =
            its["parameters"].as_array().into_iter().flatten().map(|each| resolved(each)["name"].clone());
        let successes =
            its["responses"].as_object().unwrap().iter().filter(|(status, _)| status.starts_with('2'));
        let answers: Value = successes.map(|(status, answer)| (status.clone(), schema_of(answer))).collect();
        let request = schema_of(&its["requestBody"]);
        (
            call.to_owned(),
            json!({"parameters": Value::from_iter(parameters), "request": request, "answers": answers}),
        )
    };
    let calls: Value = CALLS.into_iter().map(call).collect();
    let (reference, mut schemas) =
        (regex::Regex::new(r"#/components/schemas/([\w-]+)").unwrap(), BTreeMap::new());
    let mut unread = vec![calls.to_string()];
    while let Some(text) = unread.pop() {
        for name in reference.captures_iter(&text).map(|found| found[1].to_owned()) {
            let schema = without_prose(&whole["components"]["schemas"][&name]);
            if schemas.insert(name, schema.clone()).is_none() {
                unread.push(schema.to_string());
            }
        }
    }
    json!({"source": whole["info"], "calls": calls, "components": {"schemas": schemas}})
}

fn without_prose(schema: &Value) -> Value {
    let part = |(key, value): (&String, &Value)| match (key.as_str(), value) {
        ("description" | "title" | "example" | "examples" | "format" | "discriminator", _) => None,
        ("properties", Value::Object(fields)) => {
            Some((key.clone(), fields.iter().map(|(name, its)| (name.clone(), without_prose(its))).collect()))
        }
        _ => Some((key.clone(), without_prose(value))),
    };
    match schema {
        Value::Object(keys) => Value::Object(keys.iter().filter_map(part).collect()),
        Value::Array(items) => items.iter().map(without_prose).collect(),
        other => other.clone(),
    }
}

/// With `RENEW` set, this writes the file that it compares.
#[test]
#[ignore = "needs GitHub's description, the file api.github.com.json of @octokit/openapi, in $GITHUB_OPENAPI"]
fn the_kept_description_is_an_extract_of_the_published_one() {
    let extract = extract(&read_json(std::env::var("GITHUB_OPENAPI").unwrap().as_ref()));
    if std::env::var_os("RENEW").is_some() {
        std::fs::write(KEPT, format!("{extract}\n")).unwrap();
    }
    assert!(extract == *DESCRIPTION, "they differ");
}

#[test]
fn an_answer_that_github_would_not_give_is_noticed() {
    let pull = Call::find("GET", &["pulls", "1"]).unwrap();
    assert!(pull.answer(200, &json!({"state": "open"})).is_ok());
    for wrong in [json!({"state": "merged"}), json!({"number": "1"}), json!({"head": {"branch": "x"}})] {
        assert!(pull.answer(200, &wrong).is_err(), "{wrong}");
    }
    let merge = Call::find("PUT", &["pulls", "1", "merge"]).unwrap();
    assert!(merge.check_request([].iter(), &json!({"merge_method": "fast"})).is_err());
}
