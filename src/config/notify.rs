//! The channels under `notify:`, and the events that they can ask for.

use std::fmt;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::Surroundings;
use super::value::{self, kinds, or};
use crate::base::yaml::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Triage,
    Breaker,
    AutoBlock,
    Blocked,
    Question,
    Delivered,
    AgentFailing,
    AgentRecovered,
    Budget,
    StepFailed,
    Deviation,
}

impl Event {
    pub const NAMED: [(&str, Event); 11] = [
        ("triage", Event::Triage),
        ("breaker", Event::Breaker),
        ("auto-block", Event::AutoBlock),
        ("blocked", Event::Blocked),
        ("question", Event::Question),
        ("delivered", Event::Delivered),
        ("agent-failing", Event::AgentFailing),
        ("agent-recovered", Event::AgentRecovered),
        ("budget", Event::Budget),
        ("step-failed", Event::StepFailed),
        ("deviation", Event::Deviation),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }
}

/// Where a webhook is. Its URL is a secret, so `Debug` leaves it out.
#[derive(Clone)]
pub enum Webhook {
    Url(String),
    /// `variable` names it; `url` is `None` if that is not set in this process.
    Variable {
        variable: String,
        url: Option<String>,
    },
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Webhook")
    }
}

#[derive(Clone, Debug)]
pub enum Destination {
    Discord(Webhook),
    Slack(Webhook),
    Command(String),
}

#[derive(Clone, Debug)]
pub struct Channel {
    pub destination: Destination,
    pub events: Vec<Event>,
}

#[derive(Deserialize)]
pub(super) struct ChannelKeys {
    discord: Option<Url>,
    discord_env: Option<String>,
    slack: Option<Url>,
    slack_env: Option<String>,
    command: Option<String>,
    on: Option<Events>,
}

pub(super) fn resolve(channels: Vec<ChannelKeys>, around: &Surroundings) -> Result<Vec<Channel>> {
    let resolve = |(number, keys): (usize, ChannelKeys)| {
        keys.resolve(around).with_context(|| format!("notify.{number}.*"))
    };
    (1..).zip(channels).map(resolve).collect()
}

impl ChannelKeys {
    fn resolve(self, around: &Surroundings) -> Result<Channel> {
        let named = |variable: String| Webhook::Variable { url: (around.variable)(&variable), variable };
        let destinations = [
            self.discord.map(Webhook::from).map(Destination::Discord),
            self.discord_env.map(named).map(Destination::Discord),
            self.slack.map(Webhook::from).map(Destination::Slack),
            self.slack_env.map(named).map(Destination::Slack),
            self.command.map(Destination::Command),
        ];
        let mut given = destinations.into_iter().flatten();
        let (Some(destination), None) = (given.next(), given.next()) else {
            bail!("give exactly one of discord, discord_env, slack, slack_env and command");
        };
        Ok(Channel { destination, events: or(self.on, Event::NAMED.map(|(_, event)| event).to_vec()) })
    }
}

kinds! {
    Url(Webhook) = url;
    Events(Vec<Event>) = events;
}

fn events(node: &Node) -> Result<Vec<Event>> {
    value::names(node)?.into_iter().map(|name| value::choice(&name.into(), &Event::NAMED)).collect()
}

fn url(node: &Node) -> Result<Webhook> {
    let url = value::string(node)?.trim().to_owned();
    if !url.starts_with("https://") && !url.starts_with("http://") {
        bail!("expected the webhook's whole URL, starting with https://");
    }
    Ok(Webhook::Url(url))
}
