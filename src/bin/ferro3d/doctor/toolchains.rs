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

pub(super) struct Libtorch {
    pub(super) root: PathBuf,
    pub(super) found_by: &'static str,
    pub(super) version: String,
    pub(super) cuda: CudaBuild,
    pub(super) tch: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub(super) enum CudaBuild {
    None,
    Unknown,
    For(Version),
}

pub(super) fn find_nvcc() -> Vec<Nvcc> {
    let on_path: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .filter(|folder| folder.is_absolute())
        .collect();
    let homes = ["CUDA_HOME", "CUDA_PATH"]
        .into_iter()
        .filter_map(env::var_os)
        .map(|home| Path::new(&home).join("bin"));
    let programs = on_path
        .into_iter()
        .chain(homes)
        .map(|folder| folder.join(format!("nvcc{}", env::consts::EXE_SUFFIX)));
    let inspect = |path: PathBuf| {
        let version = output_of(Command::new(&path).arg("--version"));
        Nvcc { version: version.and_then(|text| Version::parse(text.split_once("release ")?.1)), path }
    };
    let mut seen = HashSet::new();
    programs.filter(|path| path.is_file() && seen.insert(path.canonicalize().ok())).map(inspect).collect()
}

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

fn cuda_build(root: &Path) -> CudaBuild {
    if !root
        .join("lib")
        .join(format!("{}torch_cuda{}", env::consts::DLL_PREFIX, env::consts::DLL_SUFFIX))
        .exists()
    {
        return CudaBuild::None;
    }
    // A wheel has `cuda = '12.8'` in one file, and an archive `2.11.0+cu128` in another.
    let read = |name| fs::read_to_string(root.join(name)).unwrap_or_default();
    let in_wheel = read("version.py")
        .lines()
        .find_map(|line| Version::parse(line.strip_prefix("cuda")?.split_once('\'')?.1));
    let in_archive = || {
        read("build-version")
            .split_once("+cu")?
            .1
            .trim()
            .parse()
            .ok()
            .map(|code: u32| (code / 10, code % 10).into())
    };
    in_wheel.or_else(in_archive).map_or(CudaBuild::Unknown, CudaBuild::For)
}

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
