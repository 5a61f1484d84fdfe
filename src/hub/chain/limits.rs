//! The limits on simultaneous runs that a plan sets. They are stored unchecked, so a bad one warns and is ignored.

use tracing::warn;

use super::Header;
use crate::base::yaml::Node;
use crate::config::Config;
use crate::supervisor::Limits;

impl Header {
    /// A limit on an agent that this machine does not define is left out.
    pub(in crate::hub) fn limits(&self, config: &Config) -> Limits {
        let stored = |key| self.fields.get("limits")?.get(key);
        let mut limits = Limits::default();
        if let Some(agents) = stored("per_agent") {
            if agents.as_map().is_none() {
                self.warn_ignored("per_agent", "mapping");
            }
            for (name, value) in agents.as_map().into_iter().flatten() {
                if config.agents.contains_key(name)
                    && let Some(limit) = self.positive(&format!("per_agent.{name}"), value)
                {
                    limits.per_agent.insert(name.clone(), limit);
                }
            }
        }
        limits.concurrent = stored("concurrent").and_then(|value| self.positive("concurrent", value));
        limits
    }

    fn positive(&self, key: &str, value: &Node) -> Option<u32> {
        let number = value.as_str().and_then(|text| text.trim().parse().ok()).filter(|number| *number > 0);
        if number.is_none() {
            self.warn_ignored(key, "positive integer");
        }
        number
    }

    fn warn_ignored(&self, key: &str, should_be: &str) {
        warn!("chain {}: limits.{key} is ignored, as it is no {should_be}", self.id);
    }
}
