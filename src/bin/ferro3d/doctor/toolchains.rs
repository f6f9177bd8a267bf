//! Finds the copies of nvcc and libtorch on this machine, without loading either.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fmt, fs};

use super::libtorch::{libtorch_version, tch_for};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version {
    pub(super) major: u32,
    pub(super) minor: u32,
}

impl Version {
    /// The `major.minor` at the start of `text`.
    fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split(|letter: char| !letter.is_ascii_digit()).map(str::parse);
        Some(Self { major: numbers.next()?.ok()?, minor: numbers.next()?.ok()? })
    }
}

impl From<(u32, u32)> for Version {
    fn from((major, minor): (u32, u32)) -> Self {
        Self { major, minor }
    }
}

pub(super) struct Nvcc {
    pub(super) path: PathBuf,
    pub(super) version: Option<Version>,
}

/// One installed copy of libtorch.
pub(super) struct Libtorch {
    pub(super) root: PathBuf,
    /// What pointed to it, such as an environment variable, for the report.
    pub(super) found_by: &'static str,
    pub(super) version: String,
    pub(super) cuda: CudaBuild,
    /// The version of tch that builds against it, if a supported one does.
    pub(super) tch: Option<&'static str>,
}

/// Whether a libtorch was built for CUDA, and for which version.
#[derive(Clone, Copy)]
pub(super) enum CudaBuild {
    None,
    Unknown,
    For(Version),
}

/// Finds each distinct nvcc on the `PATH` and under `CUDA_HOME` and `CUDA_PATH`, and asks it for its version.
pub(super) fn find_nvcc() -> Vec<Nvcc> {
    // A relative entry would run whatever the current folder holds under that name.
    let search_path = env::var_os("PATH").unwrap_or_default();
    let mut folders = Vec::from_iter(env::split_paths(&search_path).filter(|folder| folder.is_absolute()));
    for home in ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os) {
        folders.push(Path::new(&home).join("bin"));
    }

    let mut seen = HashSet::new();
    let mut found = Vec::new();
    for folder in folders {
        let path = folder.join(format!("nvcc{}", env::consts::EXE_SUFFIX));
        if path.is_file() && seen.insert(path.canonicalize().ok()) {
            let output = output_of(Command::new(&path).arg("--version"));
            let version = output.and_then(|text| Version::parse(text.split_once("release ")?.1));
            found.push(Nvcc { path, version });
        }
    }
    found
}

/// Finds each distinct libtorch in the usual places. The report's advice is about the first.
pub(super) fn find_libtorch() -> Vec<Libtorch> {
    // Finding the package does not import it, and the current folder is kept out of the search.
    const LOCATE: &str = "import sys; sys.path = [entry for entry in sys.path if entry]; import importlib.util; \
                          print(importlib.util.find_spec('torch').submodule_search_locations[0])";
    let in_python = ["python3", "python"]
        .into_iter()
        .find_map(|python| output_of(Command::new(python).args(["-c", LOCATE])));
    let candidates = [
        ("LIBTORCH", env::var_os("LIBTORCH").map(PathBuf::from)),
        (
            "this build",
            option_env!("FERRO3D_LIBTORCH_LIB").and_then(|lib| Path::new(lib).parent()).map(PathBuf::from),
        ),
        ("Python", in_python.map(|root| root.trim().into())),
        ("CONDA_PREFIX", env::var_os("CONDA_PREFIX").map(PathBuf::from)),
        ("the system", Some("/usr".into())),
        ("the system", Some("/usr/local".into())),
    ];

    let mut seen = HashSet::new();
    let inspect = |(found_by, root): (&'static str, Option<PathBuf>)| {
        let root = root.filter(|root| seen.insert(root.canonicalize().ok()))?;
        let version = libtorch_version(&root)?;
        Some(Libtorch { cuda: cuda_build(&root), tch: tch_for(&version), found_by, version, root })
    };
    candidates.into_iter().filter_map(inspect).collect()
}

/// Tells from the files under `root` which CUDA, if any, that libtorch was built for.
fn cuda_build(root: &Path) -> CudaBuild {
    let library = format!("{}torch_cuda{}", env::consts::DLL_PREFIX, env::consts::DLL_SUFFIX);
    if !root.join("lib").join(library).exists() {
        return CudaBuild::None;
    }
    let read = |name| fs::read_to_string(root.join(name)).unwrap_or_default();

    // A Python wheel has a line such as `cuda = '12.8'`.
    let version_in_line = |line: &str| Version::parse(line.strip_prefix("cuda")?.split_once('\'')?.1);
    if let Some(version) = read("version.py").lines().find_map(version_in_line) {
        return CudaBuild::For(version);
    }

    // An archive has a version such as `2.11.0+cu128`, whose last digit is CUDA's minor version.
    if let Some((_, digits)) = read("build-version").split_once("+cu")
        && let Ok(code) = digits.trim().parse::<u32>()
    {
        return CudaBuild::For(Version { major: code / 10, minor: code % 10 });
    }
    CudaBuild::Unknown
}

/// The standard output of a command, if it runs and succeeds.
fn output_of(command: &mut Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

impl fmt::Display for Nvcc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let version = self.version.map_or("unknown version".to_owned(), |version| version.to_string());
        write!(f, "{version} at {}", self.path.display())
    }
}

impl fmt::Display for CudaBuild {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => write!(f, "CPU"),
            Self::Unknown => write!(f, "CUDA"),
            Self::For(version) => write!(f, "CUDA {version}"),
        }
    }
}

impl fmt::Display for Libtorch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { root, found_by, version, cuda, tch } = self;
        let tch = tch.map_or("no supported tch".to_owned(), |tch| format!("tch {tch}"));
        write!(f, "{version}, {cuda} build, for {tch}, at {} (from {found_by})", root.display())
    }
}
