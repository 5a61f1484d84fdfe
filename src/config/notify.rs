//! The channels under `notify:`, and the events that they can ask for.

use std::fmt;

use anyhow::{Result, bail};

use super::Surroundings;
use super::section::{self, Section};
use crate::base::yaml::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Triage,
    Breaker,
    AutoBlock,
    Question,
    Delivered,
    AgentFailing,
    AgentRecovered,
    Budget,
    StepFailed,
    Deviation,
}

impl Event {
    pub const NAMED: [(&str, Event); 10] = [
        ("triage", Event::Triage),
        ("breaker", Event::Breaker),
        ("auto-block", Event::AutoBlock),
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

pub(super) fn read(config: &mut Section, around: &Surroundings) -> Result<Vec<Channel>> {
    let Some(node) = config.node("notify") else { return Ok(Vec::new()) };
    let items = node.as_list().unwrap_or(std::slice::from_ref(node));
    let read =
        |(n, item)| config.within(&format!("notify.{n}"), item, |channel| read_channel(channel, around));
    (1..).zip(items).map(read).collect()
}

fn read_channel(channel: &mut Section, around: &Surroundings) -> Result<Channel> {
    let named = |node: &Node| {
        let variable = section::string(node)?;
        Ok(Webhook::Variable { url: (around.variable)(&variable), variable })
    };
    let destinations = [
        channel.get("discord", url)?.map(Destination::Discord),
        channel.get("discord_env", named)?.map(Destination::Discord),
        channel.get("slack", url)?.map(Destination::Slack),
        channel.get("slack_env", named)?.map(Destination::Slack),
        channel.get("command", section::string)?.map(Destination::Command),
    ];
    let Ok([destination]) =
        <[Destination; 1]>::try_from(destinations.into_iter().flatten().collect::<Vec<_>>())
    else {
        bail!(
            "{}*: give exactly one of discord, discord_env, slack, slack_env and command",
            channel.path("")
        );
    };
    let events = |node: &Node| {
        section::names(node)?.into_iter().map(|name| section::choice(&name.into(), &Event::NAMED)).collect()
    };
    let every_event = || Event::NAMED.iter().map(|(_, event)| *event).collect();
    Ok(Channel { destination, events: channel.get("on", events)?.unwrap_or_else(every_event) })
}

fn url(node: &Node) -> Result<Webhook> {
    let url = section::string(node)?.trim().to_owned();
    if !url.starts_with("https://") && !url.starts_with("http://") {
        bail!("expected the webhook's whole URL, starting with https://");
    }
    Ok(Webhook::Url(url))
}
