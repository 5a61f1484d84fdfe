//! The verdict on one run. What the CLI reported is asked first, then how the run ended and what it did,
//! and only then what it printed.

use serde::{Deserialize, Serialize};

use super::{Account, Class, Conclusion, Fault, Report, Window, scan};
use crate::base::clock::Time;
use crate::process::Ending;

/// Whether a run changed a card, which shows that it could work.
#[derive(Clone, Copy, PartialEq)]
pub enum Cards {
    Moved,
    Unchanged,
}

/// What is known when a run is over.
pub struct Evidence<'a> {
    pub ending: Ending,
    pub cards: Cards,
    pub account: Account,
    /// The end of the output. Of a stream, only the lines that are no events.
    pub output: &'a str,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// Makes the run a `common-error`.
    pub fault: Option<Fault>,
    /// The label of an error in the output that is forgiven because the board moved.
    pub excused: Option<String>,
    pub report: Option<Report>,
    /// The run stopped at its cap on turns, money or tokens.
    pub capped: bool,
    pub denied: Vec<String>,
    pub windows: Vec<Window>,
}

enum Finding {
    Clean,
    Capped,
    Excused(Fault),
    Failed(Fault),
}

pub fn judge(evidence: Evidence, error_patterns: &[String], now: Time) -> Verdict {
    let finding = find(&evidence, error_patterns, now);
    let Account { report, denied, windows, .. } = evidence.account;
    let verdict = Verdict { report, denied, windows, ..Verdict::default() };
    match finding {
        Finding::Clean => verdict,
        Finding::Capped => Verdict { capped: true, ..verdict },
        Finding::Excused(fault) => Verdict { excused: Some(fault.label), ..verdict },
        Finding::Failed(fault) => Verdict { fault: Some(fault), ..verdict },
    }
}

fn find(evidence: &Evidence, patterns: &[String], now: Time) -> Finding {
    let &Evidence { ending, cards, ref account, output } = evidence;
    let exit_label = format!("exit={}", ending.exit_code());
    let last_event = || {
        let fault = account.trouble.as_ref().map(|trouble| scan::trouble(trouble, patterns, now));
        fault.filter(|fault| fault.class != Class::Exit)
    };

    let conclusion = match account.report.as_ref().map(|report| &report.conclusion) {
        // The CLI reported while a background command was running, and meant to go on once that was done.
        Some(Conclusion::Success)
            if account.is_waiting && matches!(ending, Ending::TimedOut | Ending::Stalled) =>
        {
            None
        }
        conclusion => conclusion,
    };

    match (ending, conclusion) {
        (Ending::Interrupted(_) | Ending::Vetoed, _) => Finding::Clean,
        (_, Some(Conclusion::Failed { name, trouble })) => {
            let fault = scan::trouble(trouble, patterns, now);
            Finding::Failed(Fault { label: name.clone().unwrap_or(fault.label), ..fault })
        }
        (Ending::Capped | Ending::OverBudget, _)
        | (_, Some(Conclusion::OutOfTurns | Conclusion::OutOfMoney)) => Finding::Capped,
        // An agent that has reported is done, even if it then lingers into its deadline.
        (Ending::Exited(0) | Ending::TimedOut | Ending::Stalled, Some(Conclusion::Success)) => Finding::Clean,
        (_, Some(Conclusion::Success)) => Finding::Failed(Fault::without_evidence(Class::Exit, &exit_label)),

        (Ending::TimedOut, None) => {
            Finding::Failed(last_event().unwrap_or(Fault::without_evidence(Class::Timeout, &exit_label)))
        }
        (Ending::Stalled, None) => {
            Finding::Failed(last_event().unwrap_or(Fault::without_evidence(Class::Stalled, "stalled")))
        }
        (Ending::Exited(126 | 127), None) => {
            Finding::Failed(scan::unexplained(Class::CannotStart, &exit_label, output))
        }
        (Ending::Exited(_), None) if scan::ends_with_cap(output) => Finding::Capped,
        (Ending::Exited(0), None) => match last_event().or_else(|| scan::output(output, patterns, now)) {
            Some(fault) if cards == Cards::Moved => Finding::Excused(fault),
            Some(fault) => Finding::Failed(fault),
            None => Finding::Clean,
        },
        (Ending::Exited(_) | Ending::Signalled(_), None) => {
            let fault = last_event()
                .or_else(|| if cards == Cards::Moved { None } else { scan::refusal(output) })
                .or_else(|| scan::output(output, patterns, now))
                .unwrap_or_else(|| scan::unexplained(Class::Exit, &exit_label, output));
            Finding::Failed(Fault { label: exit_label, ..fault })
        }
    }
}
