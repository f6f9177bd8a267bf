//! The pages of the manual, which are the Markdown files in `docs/`. Their examples are compiled as tests.

/// Makes each page a module.
macro_rules! pages {
    ($($(#[$meta:meta])* $name:ident: $path:literal,)+) => {$(
        $(#[$meta])*
        #[doc = include_str!(concat!("../docs/", $path))]
        #[doc = ""]
        #[doc = include_str!("manual.html")]
        pub mod $name {}
    )+};
}

pages! {
    architecture: "architecture.md",
    captures: "captures.md",
    command_line: "command-line.md",
    conventions: "conventions.md",
    datasets: "datasets.md",
    devices: "devices.md",
    #[cfg(any(feature = "torch", not(doctest)))]
    distributed: "distributed.md",
    examples: "examples.md",
    files: "files.md",
    geometry: "geometry.md",
    getting_started: "getting-started.md",
    installing: "installing.md",
    meshes: "meshes.md",
    performance: "performance.md",
    python: "python.md",
    pytorch3d: "pytorch3d.md",
    rendering: "rendering.md",
    sparse: "sparse.md",
    splats: "splats.md",
    #[cfg(any(feature = "torch", not(doctest)))]
    tch: "tch.md",
    testing: "testing.md",
    volumes: "volumes.md",
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}
