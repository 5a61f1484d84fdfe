//! The caller's side: a queue of jobs, each started under a supervisor as soon as the limits allow. A scheduler
//! waits for its own jobs to make room, and never for another tick's.

use std::collections::{HashSet, VecDeque};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tracing::{info, warn};

use super::{Limits, Message, Order, SUPERVISE};
use crate::config::{BASE_VARIABLE, CONFIG_VARIABLE, KarrFile, Workspace};
use crate::exec::Progress;
use crate::process;
use crate::run::{Hold, Job, JobResult, Machine, Plan, Reason, enter_board, preview, record};

/// How long supervisors get to clean up after a signal.
const GRACE: Duration = Duration::from_secs(8);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct Scheduler<'a, Tag> {
    machine: &'a Machine,
    limits: Limits,
    queue: VecDeque<Task<Tag>>,
    running: Vec<Running<Tag>>,
    finished: VecDeque<(Tag, JobResult)>,
    /// The slots that other ticks had filled when we last tried: the machine's (`None`) or an agent's.
    taken: HashSet<Option<String>>,
    /// How many of our passes have ended, each of which may have freed a slot.
    ended: u64,
    answers: (Sender<Answer>, Receiver<Answer>),
    signals_passed_on: u32,
    stopping_since: Option<Instant>,
}

/// A supervisor's process id, and its result unless it died without one.
type Answer = (u32, Option<JobResult>);

struct Task<Tag> {
    tag: Tag,
    job: Job,
    rank: usize,
    /// The agent that it would start and that agent's limit, once known.
    agent: Option<(String, u32)>,
}

struct Running<Tag> {
    task: Task<Tag>,
    supervisor: Child,
    /// The scheduler's `ended` when this one was started.
    ended_before: u64,
}

/// Has one job done under a supervisor, and waits for its result.
pub fn run_job(machine: &Machine, job: Job) -> JobResult {
    let mut scheduler = Scheduler::new(machine, Limits::default());
    scheduler.add((), job);
    scheduler.next().map_or(JobResult::Interrupted, |((), result)| result)
}

impl<'a, Tag> Scheduler<'a, Tag> {
    pub fn new(machine: &'a Machine, limits: Limits) -> Self {
        Scheduler {
            machine,
            limits,
            queue: VecDeque::new(),
            running: Vec::new(),
            finished: VecDeque::new(),
            taken: HashSet::new(),
            ended: 0,
            answers: mpsc::channel(),
            signals_passed_on: 0,
            stopping_since: None,
        }
    }

    pub fn add(&mut self, tag: Tag, job: Job) {
        self.add_ranked(usize::MAX, tag, job);
    }

    /// Queues a job ahead of those with a greater rank.
    pub fn add_ranked(&mut self, rank: usize, tag: Tag, job: Job) {
        self.enqueue(Task { tag, job, rank, agent: None });
    }

    /// Whether this scheduler's own jobs leave room to start `job` at once.
    pub fn has_room(&mut self, job: &Job) -> bool {
        self.start_what_fits();
        let agent = || preview(self.machine, job).ok().and_then(|plan| self.limit_of(&plan));
        self.queue.is_empty()
            && self.has_free_slot()
            && self.fits_on_board(job)
            && self.fits_agent(agent().as_ref())
    }

    pub fn is_idle(&self) -> bool {
        self.queue.is_empty() && self.running.is_empty() && self.finished.is_empty()
    }

    /// Works until a job has an answer, or there are no jobs left.
    pub fn next(&mut self) -> Option<(Tag, JobResult)> {
        while !self.is_idle() {
            if let Some(answer) = self.poll(POLL_INTERVAL) {
                return Some(answer);
            }
        }
        None
    }

    /// Like [`Scheduler::next`], but waits at most `patience`.
    pub fn poll(&mut self, patience: Duration) -> Option<(Tag, JobResult)> {
        self.pass_on_signals();
        self.start_what_fits();
        if self.finished.is_empty()
            && !self.running.is_empty()
            && let Ok((pid, result)) = self.answers.1.recv_timeout(patience)
        {
            self.collect(pid, result);
        }
        self.finished.pop_front()
    }

    fn enqueue(&mut self, task: Task<Tag>) {
        self.queue.insert(self.queue.partition_point(|queued| queued.rank <= task.rank), task);
    }

    fn start_what_fits(&mut self) {
        let mut index = 0;
        while index < self.queue.len() && (self.has_free_slot() || self.running.is_empty()) {
            let task = &self.queue[index];
            let fits = || self.fits_agent(task.agent.as_ref()) && self.fits_on_board(&task.job);
            if !self.running.is_empty() && !fits() {
                index += 1;
            } else if let Some(task) = self.queue.remove(index)
                && let Some(waiting) = self.start(task)
            {
                self.queue.insert(index, waiting);
                index += 1;
            }
        }
    }

    /// Gives the task back if it has to wait for one of ours.
    fn start(&mut self, mut task: Task<Tag>) -> Option<Task<Tag>> {
        let plan = if self.machine.stop.signal().is_some() {
            Err(JobResult::Interrupted)
        } else {
            preview(self.machine, &task.job).map_err(JobResult::Held)
        };
        task.agent = plan.as_ref().ok().and_then(|plan| self.limit_of(plan));
        if !self.running.is_empty() && !self.fits_agent(task.agent.as_ref()) {
            return Some(task);
        }
        let wanted = [None, task.agent.clone().map(|(name, _)| name)];
        let taken = wanted.into_iter().find(|slot| self.taken.contains(slot));
        match (plan, taken) {
            (Err(result), _) => self.finish(task, result),
            (Ok(_), Some(slot)) => self.finish(task, JobResult::Held(Reason::Busy(slot).into())),
            (Ok(_), None) => match self.spawn(&task.job) {
                Ok(supervisor) => self.running.push(Running { task, supervisor, ended_before: self.ended }),
                Err(error) => self.finish(task, JobResult::Failed(format!("{error:#}"))),
            },
        }
        None
    }

    fn limit_of(&self, plan: &Plan) -> Option<(String, u32)> {
        if let Plan::Agent { agent, .. } = plan { self.limits.of_agent(agent) } else { None }
    }

    fn has_free_slot(&self) -> bool {
        self.running.len() < self.limits.ceiling(&self.machine.config) as usize
            && (self.running.is_empty() || !self.taken.contains(&None))
    }

    fn fits_agent(&self, agent: Option<&(String, u32)>) -> bool {
        agent.is_none_or(|(name, limit)| {
            let ours = self.running.iter().filter(|running| running.task.agent.as_ref() == agent).count();
            self.running.is_empty() || (ours < *limit as usize && !self.taken.contains(&Some(name.clone())))
        })
    }

    fn fits_on_board(&self, job: &Job) -> bool {
        let is_card = |job: &Job| job.work.is_on_cards();
        let there: Vec<&Job> = self
            .running
            .iter()
            .map(|running| &running.task.job)
            .filter(|other| other.board == job.board)
            .collect();
        let lanes = || {
            let (settings, _) = KarrFile::read(&job.board).ok()?.settings(&self.machine.config).ok()?;
            (settings.workspace == Workspace::Worktree).then_some(settings.parallel as usize)
        };
        there.is_empty()
            || (is_card(job)
                && there.iter().all(|other| is_card(other))
                && lanes().is_some_and(|lanes| there.len() < lanes))
    }

    fn spawn(&self, job: &Job) -> Result<Child> {
        let machine = self.machine;
        machine.stop.catch_signals()?;
        let order = Order {
            job: job.clone(),
            limits: self.limits.clone(),
            command: machine.command.clone(),
            shows_output: machine.shows_output,
        };
        let order = serde_json::to_vec(&order)?;
        let (answers, output) = std::io::pipe()?;
        let mut command = Command::new(process::own_binary()?);
        command
            .arg(SUPERVISE)
            .env(CONFIG_VARIABLE, &machine.config.path)
            .env(BASE_VARIABLE, &machine.config.surroundings.base);
        command.stdin(Stdio::piped()).stdout(output.try_clone()?).stderr(output);
        let mut supervisor =
            process::in_own_session(&mut command).spawn().context("cannot start a supervisor")?;
        let (pid, stdin) = (supervisor.id(), supervisor.stdin.take());
        let (sender, observer) = (self.answers.0.clone(), machine.observer.clone());
        let board = job.board.clone();
        std::thread::spawn(move || {
            let _board = enter_board(&board);
            // If the order cannot be written the supervisor is dead, which the end of its answers shows.
            let _ = stdin.map(|mut stdin| stdin.write_all(&order));
            let mut result = None;
            for line in BufReader::new(answers).lines().map_while(Result::ok) {
                match serde_json::from_str(&line) {
                    Ok(Message::Done(answer)) => result = Some(answer),
                    Ok(Message::Progress(progress)) => observer(progress),
                    Ok(Message::Detail(text)) => info!("{text}"),
                    Ok(Message::Warning(text)) => warn!("{text}"),
                    Err(_) => warn!("a supervisor says: {line}"),
                }
            }
            let _ = sender.send((pid, result));
        });
        Ok(supervisor)
    }

    fn collect(&mut self, pid: u32, result: Option<JobResult>) {
        let Some(index) = self.running.iter().position(|running| running.supervisor.id() == pid) else {
            return;
        };
        let Running { task, mut supervisor, ended_before } = self.running.remove(index);
        let _ = supervisor.wait();
        if result.is_none() {
            record::end_orphans_at(&self.machine.config, &task.job.board);
        }
        let result = result.unwrap_or(if self.machine.stop.signal().is_some() {
            JobResult::Interrupted
        } else {
            JobResult::Killed
        });
        let summary = if let JobResult::Ran(ran) = &result { Some(ran.to_string()) } else { None };
        (self.machine.observer)(Progress::Ended { pass: pid, summary });
        let JobResult::Held(Hold { reason: Reason::Busy(slot), .. }) = result else {
            self.ended += 1;
            self.taken.clear();
            return self.finish(task, result);
        };
        // If one of ours ended meanwhile, the slot may have been that one's.
        if ended_before == self.ended {
            self.taken.insert(slot.clone());
        }
        if self.running.is_empty() && ended_before == self.ended {
            self.finish(task, JobResult::Held(Reason::Busy(slot).into()));
        } else {
            self.enqueue(task);
        }
    }

    fn finish(&mut self, task: Task<Tag>, result: JobResult) {
        if let JobResult::Held(hold) = &result {
            self.machine.announce(&task.job.board, hold);
        }
        self.finished.push_back((task.tag, result));
    }

    fn pass_on_signals(&mut self) {
        let Some(signal) = self.machine.stop.signal().and_then(|signal| Signal::try_from(signal).ok()) else {
            return;
        };
        let is_overdue = self.stopping_since.get_or_insert_with(Instant::now).elapsed() > GRACE;
        let received = self.machine.stop.count();
        if std::mem::replace(&mut self.signals_passed_on, received) < received || is_overdue {
            for running in &self.running {
                let _ = kill(
                    Pid::from_raw(running.supervisor.id() as i32),
                    if is_overdue { Signal::SIGKILL } else { signal },
                );
            }
        }
    }
}
