//! Compiles the libtorch shim for the `torch` feature. Without it there is nothing to build: the
//! PTX ships in the crate, and nvcc is never called.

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

        let mut shim = cc::Build::new();
        shim.cpp(true).std("c++20").warnings(false).file("src/torch/shim.cpp");
        shim.include(root.join("include")).include(root.join("include/torch/csrc/api/include"));
        if shim.get_compiler().is_like_msvc() {
            shim.flag("/EHsc").flag("/bigobj").define("NOMINMAX", None);
        } else {
            shim.define("_GLIBCXX_USE_CXX11_ABI", "1");
        }
        shim.try_compile("ferro3d_torch_shim")
            .map_err(|error| {
            format!("the libtorch shim did not compile; `ferro3d doctor` says which tch fits this libtorch: {error}")
        })?;

        println!("cargo::rustc-env=FERRO3D_LIBTORCH_LIB={}", lib.display());
        println!("cargo::metadata=libtorch_lib={}", lib.display());
        // This reaches only our own binaries. Dependents add theirs from the metadata above.
        if env::var_os("CARGO_CFG_UNIX").is_some() {
            println!("cargo::rustc-link-arg=-Wl,-rpath,{}", lib.display());
        }
        Ok(())
    }
}
