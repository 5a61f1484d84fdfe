//! What the kernel does for us: Landlock for files, sockets and signals, and a seccomp filter for what an older
//! Landlock lets through. Neither needs a privilege, and neither can be undone by the command or its children.

use std::collections::BTreeMap;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope,
};
use nix::libc;
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::Rules;

/// Asks Landlock for no more than this version, to show what an older kernel does.
const CEILING_VARIABLE: &str = "KARR_LANDLOCK_ABI";

/// The versions that gave us something: renames between directories, truncation, scopes, and sockets with a path.
const RENAMES: ABI = ABI::V2;
const TRUNCATION: ABI = ABI::V3;
const SCOPES: ABI = ABI::V6;
const SOCKETS: ABI = ABI::V9;

/// A kernel that can confine.
#[derive(Clone, Copy)]
pub struct Kernel(ABI);

impl Kernel {
    pub fn find() -> Result<Kernel> {
        let ceiling = std::env::var(CEILING_VARIABLE).ok().and_then(|text| text.parse::<i32>().ok());
        let mut asked = [SOCKETS, SCOPES, TRUNCATION, RENAMES]
            .into_iter()
            .filter(|abi| ceiling.is_none_or(|ceiling| *abi as i32 <= ceiling));
        let is_offered = |abi| {
            Ok::<_, anyhow::Error>(Kernel(abi).ruleset(Scope::from_all(abi), BitFlags::EMPTY)?.create()?)
        };
        match asked.find(|abi| is_offered(*abi).is_ok()) {
            Some(abi) => Ok(Kernel(abi)),
            None => bail!(
                "this kernel cannot confine commands, which takes Linux 5.19 with Landlock enabled; use such a \
                 kernel, or write `sandbox: off` to run them with all of your rights"
            ),
        }
    }

    /// Whether a confined command can use the unix sockets that it has made itself.
    pub fn allows_own_sockets(self) -> bool {
        self.0 >= SOCKETS
    }

    /// Restricts this process, which must have one thread, for good.
    pub fn restrict(self, rules: &Rules) -> Result<()> {
        let (abi, mut scopes, mut exempt) = (self.0, Scope::from_all(self.0), BitFlags::EMPTY);
        if rules.unix_sockets {
            scopes.remove(Scope::AbstractUnixSocket);
            exempt.insert(AccessFs::ResolveUnix);
        }
        let mut ruleset = self.ruleset(scopes, exempt)?.create()?;
        let all = AccessFs::from_all(abi) & !exempt;
        for (paths, rights) in [(&rules.read, AccessFs::from_read(abi)), (&rules.write, all)] {
            for path in paths {
                if let Some(rule) = self.rule(path, rights) {
                    ruleset = ruleset.add_rule(rule).with_context(|| format!("for {}", path.display()))?;
                }
            }
        }
        // With its capabilities, root could read the environment of every process.
        let none = CapabilitySet::empty();
        set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })
            .context("cannot drop the capabilities")?;
        // This also keeps every later program from gaining privileges.
        ruleset.restrict_self()?;
        self.filter_calls(rules).context("cannot filter system calls")
    }

    /// It fails rather than do less than it is asked to.
    fn ruleset(self, scopes: BitFlags<Scope>, exempt: BitFlags<AccessFs>) -> Result<Ruleset> {
        let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        let ruleset = ruleset.handle_access(AccessFs::from_all(self.0) & !exempt)?;
        Ok(if scopes.is_empty() { ruleset } else { ruleset.scope(scopes)? })
    }

    /// `None` if the path is gone, or if another run has put a link into it since it was resolved.
    fn rule(self, path: &Path, rights: BitFlags<AccessFs>) -> Option<PathBeneath<std::fs::File>> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let file =
            std::fs::File::from(openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS).ok()?);
        let kind = file.metadata().ok()?.file_type();
        let rights = if kind.is_dir() { rights } else { rights & AccessFs::from_file(self.0) };
        // A directory that may be written, such as /tmp, does not open the sockets that others keep in it.
        let rights = if kind.is_socket() { rights } else { rights & !AccessFs::ResolveUnix };
        Some(PathBeneath::new(file, rights))
    }

    fn filter_calls(self, rules: &Rules) -> Result<()> {
        let (mut refused, mut absent) = (Calls::new(), Calls::new());
        if self.0 < SOCKETS && !rules.unix_sockets {
            refused.insert(libc::SYS_socket, vec![when(0, u32::MAX.cast_signed(), libc::AF_UNIX)?]);
            // A pair of datagram sockets can send to any address, and a raw one is the same under another name.
            let pairs = [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| when(1, 0xf, kind));
            refused.insert(libc::SYS_socketpair, pairs.into_iter().collect::<Result<_>>()?);
        }
        if self.0 < TRUNCATION {
            let truncating = |flags| when(flags, libc::O_TRUNC | libc::O_ACCMODE, libc::O_TRUNC);
            let without_access =
                |flags| when(flags, libc::O_TRUNC | libc::O_ACCMODE, libc::O_TRUNC | libc::O_ACCMODE);
            refused.insert(libc::SYS_truncate, Vec::new());
            refused.insert(libc::SYS_openat, vec![truncating(2)?, without_access(2)?]);
            #[cfg(target_arch = "x86_64")]
            refused.insert(libc::SYS_open, vec![truncating(1)?, without_access(1)?]);
            // A filter cannot see its flags. Programs that find it missing use `openat`.
            absent.insert(libc::SYS_openat2, Vec::new());
        }
        if refused.is_empty() {
            return Ok(());
        }
        // Through io_uring, all of the above can be done without its system call.
        absent.insert(libc::SYS_io_uring_setup, Vec::new());
        install(refused, libc::EACCES)?;
        install(absent, libc::ENOSYS)
    }
}

/// System calls, each with the arguments that it is refused with. One with no rule is always refused.
type Calls = BTreeMap<libc::c_long, Vec<SeccompRule>>;

fn when(argument: u8, mask: i32, value: i32) -> Result<SeccompRule> {
    let (mask, value) = (mask.cast_unsigned().into(), value.cast_unsigned().into());
    let condition =
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(mask), value)?;
    Ok(SeccompRule::new(vec![condition])?)
}

/// The filter also ends a program of another architecture, whose calls have other numbers.
fn install(mut calls: Calls, error: i32) -> Result<()> {
    if cfg!(target_arch = "x86_64") {
        // The same calls as the x32 interface numbers them, which counts as the same architecture.
        calls.extend(calls.clone().into_iter().map(|(number, rules)| (number | 0x4000_0000, rules)));
    }
    let refusal = SeccompAction::Errno(error.cast_unsigned());
    let filter =
        SeccompFilter::new(calls, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
