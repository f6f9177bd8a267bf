//! Compiles the libtorch shim for the `torch` feature. Without it there is nothing to build: the
//! PTX ships in the crate, and nvcc is never called.

#[cfg(feature = "torch")]
#[path = "src/libtorch_versions.rs"]
mod libtorch_versions;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "torch")]
    if let Err(problem) = torch::build() {
        println!("cargo::error={problem}");
    }
}

#[cfg(feature = "torch")]
mod torch {
    use std::env;
    use std::path::{Path, PathBuf};

    use crate::libtorch_versions::{PAIRS, libtorch_version, tch_for};

    pub(crate) fn build() -> Result<(), String> {
        println!("cargo::rerun-if-changed=src/torch/shim.cpp");
        println!("cargo::rerun-if-env-changed=LIBTORCH");
        if env::var_os("DOCS_RS").is_some() {
            println!("cargo::rustc-env=FERRO3D_LIBTORCH_LIB=");
            return Ok(());
        }
        // torch-sys reports the folder on Linux and macOS, but not on Windows.
        let from_libtorch = || env::var_os("LIBTORCH").map(|root| Path::new(&root).join("lib"));
        let lib = env::var_os("DEP_TCH_LIBTORCH_LIB").map(PathBuf::from).or_else(from_libtorch);
        let lib = lib.ok_or("libtorch was not found: set LIBTORCH to the folder with its include and lib")?;
        let root = env::var_os("LIBTORCH_INCLUDE").map_or_else(|| lib.join(".."), PathBuf::from);
        check_versions(&root)?;

        let mut shim = cc::Build::new();
        shim.cpp(true).std("c++20").warnings(false).file("src/torch/shim.cpp");
        shim.include(root.join("include")).include(root.join("include/torch/csrc/api/include"));
        if shim.get_compiler().is_like_msvc() {
            shim.flag("/EHsc").flag("/bigobj").define("NOMINMAX", None);
        } else {
            shim.define("_GLIBCXX_USE_CXX11_ABI", "1");
        }
        shim.try_compile("ferro3d_torch_shim")
            .map_err(|error| format!("the libtorch shim did not compile: {error}"))?;

        println!("cargo::rustc-env=FERRO3D_LIBTORCH_LIB={}", lib.display());
        println!("cargo::metadata=libtorch_lib={}", lib.display());
        // This reaches only our own binaries. Dependents add theirs from the metadata above.
        if env::var_os("CARGO_CFG_UNIX").is_some() {
            println!("cargo::rustc-link-arg=-Wl,-rpath,{}", lib.display());
        }
        Ok(())
    }

    fn check_versions(root: &Path) -> Result<(), String> {
        println!("cargo::rerun-if-env-changed=LIBTORCH_BYPASS_VERSION_CHECK");
        let found = libtorch_version(root).filter(|_| env::var_os("LIBTORCH_BYPASS_VERSION_CHECK").is_none());
        let (Some(found), built @ [(tch, needed), ..]) = (found, &built_pairs()[..]) else { return Ok(()) };
        if built.iter().any(|pair| pair.1 == found) {
            return Ok(());
        }
        let alternative = tch_for(&found).map(|tch| format!(", or depend on tch {tch}")).unwrap_or_default();
        Err(format!(
            "tch {tch} needs libtorch {needed}, but LIBTORCH has {found}: point it at libtorch {needed}{alternative}"
        ))
    }

    /// Cargo does not tell a build script which version of a dependency it chose, but the folder of
    /// torch-sys's own build script names its source.
    fn built_pairs() -> Vec<(&'static str, &'static str)> {
        let list =
            |folder: &Path| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let builds = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("../..");
        let is_torch_sys = |folder: &PathBuf| {
            folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with("torch-sys-"))
        };
        let files = list(&builds).filter(is_torch_sys).flat_map(|folder| list(&folder).collect::<Vec<_>>());
        let dependency_files =
            files.filter(|file| file.extension().is_some_and(|extension| extension == "d"));
        let sources: String =
            dependency_files.filter_map(|file| std::fs::read_to_string(file).ok()).collect();
        PAIRS.into_iter().filter(|(tch, _)| sources.contains(&format!("torch-sys-{tch}."))).collect()
    }
}
