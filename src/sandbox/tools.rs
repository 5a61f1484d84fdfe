//! Where the programs are that a build needs: the system, the `PATH`, and the toolchains in the owner's home.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::bounds::Bounds;
use crate::base::files::{self, MEGABYTE};
use crate::config::Surroundings;

/// The last three are links into other directories on some systems.
const SYSTEM: [&str; 17] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/opt",
    "/nix",
    "/gnu",
    "/snap",
    "/proc",
    "/sys",
    "/etc/resolv.conf",
    "/etc/ssl/certs",
    "/etc/ssl/ca-bundle.pem",
];

/// `/dev/tty` is a command's own terminal, and a run has none. `/dev/pts` would be all of the owner's.
pub(super) const DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/shm", "/dev/tty"];

/// Version managers keep their compilers in the owner's home, and find them by these variables in another.
const TOOLCHAINS: [(&str, &str); 11] = [
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("NVM_DIR", ".nvm"),
    ("FNM_DIR", ".local/share/fnm"),
    ("VOLTA_HOME", ".volta"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("SDKMAN_DIR", ".sdkman"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("JAVA_HOME", ".sdkman/candidates/java/current"),
    ("GOROOT", "sdk/go"),
];

/// These are found without a variable.
const OTHER_TOOLCHAINS: [&str; 2] = [".cargo/bin", ".local/share/uv/python"];

/// The directory above a `bin` is one installation if it has one of these: a virtual environment, conda, Homebrew,
/// Go or a JDK.
const INSTALLATION_MARKS: [&str; 5] = ["pyvenv.cfg", "conda-meta", "Cellar", "pkg/tool", "lib/modules"];

/// Tools look for these in every directory above their own, and fail on one that they see and cannot read.
const LOOKED_UP: [&str; 11] = [
    ".cargo/config.toml",
    ".cargo/config",
    "rust-toolchain.toml",
    "rust-toolchain",
    ".rustfmt.toml",
    ".editorconfig",
    ".tool-versions",
    ".python-version",
    ".ruby-version",
    ".node-version",
    ".nvmrc",
];

pub(super) fn system(bounds: &Bounds) -> Vec<PathBuf> {
    let found = SYSTEM.iter().filter_map(|dir| Path::new(dir).canonicalize().ok());
    found.flat_map(|dir| bounds.around_the_guarded(dir)).collect()
}

/// The toolchains that the owner has, each with the variable that names it.
pub(super) fn toolchains(around: &Surroundings) -> Vec<(&'static str, PathBuf)> {
    let place =
        |(name, usual)| (name, (around.variable)(name).map_or_else(|| around.home.join(usual), Into::into));
    TOOLCHAINS.into_iter().map(place).filter(|(_, dir)| dir.is_absolute() && dir.is_dir()).collect()
}

pub(super) fn other_toolchains(home: &Path) -> impl Iterator<Item = PathBuf> {
    OTHER_TOOLCHAINS.into_iter().map(|dir| home.join(dir))
}

/// What the programs in a directory of the `PATH` need, with the directory itself. Installers such as pipx and npm
/// put only links there.
pub(super) fn behind(dir: &Path, bounds: &Bounds) -> Vec<PathBuf> {
    let links = dir.read_dir().into_iter().flatten().flatten();
    let links = links.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    let programs = links.filter_map(|link| program_at(&link.path(), bounds));
    let installations = programs.map(|program| installation(&program).unwrap_or(program));
    installations.chain(installation(&dir.join("any"))).chain([dir.to_owned()]).collect()
}

/// The real path of an executable file.
pub(super) fn program_at(path: &Path, bounds: &Bounds) -> Option<PathBuf> {
    let real = bounds.resolve(path).real()?.to_owned();
    let found = real.metadata().ok()?;
    (found.is_file() && found.permissions().mode() & 0o111 != 0).then_some(real)
}

/// The directory with the libraries of a program, if its layout shows which that is.
pub(super) fn installation(program: &Path) -> Option<PathBuf> {
    let packages = program.ancestors().filter(|dir| dir.ends_with("node_modules")).last();
    let is_marked = |root: &&Path| INSTALLATION_MARKS.iter().any(|mark| root.join(mark).exists());
    let above_bin = || program.parent().filter(|dir| dir.ends_with("bin"))?.parent().filter(is_marked);
    packages.or_else(above_bin).map(Path::to_owned)
}

/// The directories that belong to the CLI `name`, whose real path is `program`. Any other directory that it lies in may
/// be one where the owner keeps all sorts of files.
pub(super) fn installed_with(program: &Path, name: &str, home: &Path) -> Vec<PathBuf> {
    let Some(dir) = program.parent() else { return Vec::new() };
    if dir.ends_with("bin") && dir.parent() != Some(home) {
        return ["bin", "lib", "libexec"].map(|part| dir.with_file_name(part)).into();
    }
    let its_names = [name.to_owned(), format!(".{name}"), format!("{name}-code"), format!("{name}-cli")];
    let mut steps = dir.strip_prefix(home).unwrap_or(dir).iter();
    let is_named_after_it = steps.any(|step| its_names.iter().any(|name| step == name.as_str()));
    if is_named_after_it { vec![dir.to_owned()] } else { Vec::new() }
}

/// The settings above `dir` that its tools will look at. Cargo's may hold a registry's token, and then stay closed.
pub(super) fn looked_up_from(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let places = dir.ancestors().skip(1).flat_map(|above| LOOKED_UP.map(|name| above.join(name)));
    places.filter(|file| {
        let is_harmless = |text: String| crate::base::secrets::mask(&text) == text;
        file.is_file() && files::read(file, MEGABYTE).ok().flatten().is_some_and(is_harmless)
    })
}
