//! The digest for a terminal or a mail.

use super::Digest;
use super::need::Need;
use crate::base::clock::{Time, when};
use crate::delivery::Evidence;
use crate::ledger::runs::Delivery;
use crate::operate::overview::excerpt;
use crate::operate::wording::{block, counted};

pub fn text(digest: &Digest) -> String {
    let Digest { needs, delivered, lanes, total, waiting, .. } = digest;
    let period = digest.period_in_words();
    let runs = lanes.iter().map(|lane| format!("{}: {}", lane.board, lane.total.in_words()));
    let unpriced = (total.cost.is_some() && total.unpriced > 0)
        .then(|| format!("{} reported no cost.", counted(total.unpriced, "run")));
    let or_else = |block: String, nothing: String| if block.is_empty() { nothing + "\n\n" } else { block };
    let blocks = [
        or_else(block(&digest.headline(), needs.iter().flat_map(need_lines)), digest.headline()),
        or_else(
            block(
                &format!("Delivered in {period}"),
                delivered.iter().flat_map(|each| {
                    let findings =
                        digest.evidence_of(each).iter().flat_map(finding_lines).collect::<Vec<_>>();
                    [delivery_line(each, digest.now)]
                        .into_iter()
                        .chain(findings.into_iter().map(|line| format!("{:13}{line}", "")))
                }),
            ),
            format!("Nothing was delivered in {period}"),
        ),
        block("New cards from runs", digest.filed.iter().map(|(place, card)| format!("{place}: {card}"))),
        or_else(
            block(&format!("In all: {}", total.in_words()), runs.chain(unpriced)),
            "No agent ran".to_owned(),
        ),
        block("Waiting", waiting.iter().map(|(board, why)| format!("{board}: {why}"))),
    ];
    blocks.concat().trim_end().to_owned()
}

fn need_lines(need: &Need) -> impl Iterator<Item = String> {
    let findings = need.evidence.as_deref().into_iter().flat_map(finding_lines);
    let below = need
        .detail
        .iter()
        .cloned()
        .chain(findings)
        .chain(need.commands.iter().map(|command| format!("$ {command}")));
    let first = format!("{:10}{}: {}", need.kind.label(), need.place, need.title);
    [first].into_iter().chain(below.map(|line| format!("{:10}{line}", "")))
}

fn finding_lines(evidence: &Evidence) -> Vec<String> {
    evidence.findings().iter().map(|finding| excerpt(&finding.to_string())).collect()
}

fn delivery_line(delivery: &Delivery, now: Time) -> String {
    let Delivery { at, board, card, title, status, branch, .. } = delivery;
    let branch = branch.as_ref().map(|branch| format!(", on {branch}")).unwrap_or_default();
    format!("{:13}{board} #{card}: {} ({status}{branch})", when(*at, now), excerpt(title))
}
