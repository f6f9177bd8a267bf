//! Lists every WGSL text that the library can produce, and checks that each is within the limits of every GPU.
//!
//! Formulas and kernels register themselves as they are declared. Each is listed with all its flags off
//! and all on, with each choice of the optional features, and with its tables whole and in pages. Other
//! combinations of flags come from the tests: with `FERRO3D_SHADERS` set, wgpu saves what it compiles.

mod translations;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::gpu::{Layout, Sums};
use super::program::{Program, Rows};
use super::{Enlisted, Formula, Generated, Pass, Variant, text};
use crate::device::{GpuFeatures, Kernel, LOOP_PROBE};

/// A GPU with no optional feature, and with WebGPU's default limit on the size of a binding.
const FEATURES: GpuFeatures = GpuFeatures {
    float_atomics: false,
    wide_atomics: false,
    runs_wgsl: true,
    max_window: 1 << 25,
    max_operations: usize::MAX,
};
const ALL_OFF_AND_ALL_ON: [u32; 2] = [0, u32::MAX];

/// Writes every registered shader into `folder`.
fn save_all(folder: &Path) {
    let save =
        |kernel: &Kernel<'_>| kernel.save_shaders(FEATURES, folder).expect("the folder can be written");
    save(&LOOP_PROBE);
    for Enlisted(entry) in inventory::iter {
        for flags in ALL_OFF_AND_ALL_ON {
            entry.with_kernel(flags, save);
        }
    }
    for generated in inventory::iter {
        if let Generated::Formula(formula) = generated {
            for_each_kernel_of(formula, save);
        }
    }
}

fn for_each_kernel_of(formula: &Formula, action: impl Fn(&Kernel<'_>)) {
    let passes: &[Pass] =
        if formula.differentiable { &[Pass::Forward, Pass::Backward] } else { &[Pass::Forward] };
    for &pass in passes {
        for flags in ALL_OFF_AND_ALL_ON {
            let program =
                formula.record(pass, Some(Variant { pass, flags, present: u64::MAX, single_rows: 0 }));
            for layout in layouts_of(&program) {
                action(&Kernel {
                    module: formula.name,
                    entry: &program.entry,
                    variant: [0; 4],
                    group_size: program.group_size(),
                    wgsl: &|features| text::wgsl::kernel(&program, &layout, features),
                });
            }
        }
    }
}

/// The layouts to check: with small tables and with tables too large for one binding, each with every kind of sums.
fn layouts_of(program: &Program) -> Vec<Layout> {
    let slots = program.interface.reads.len() + program.interface.writes.len();
    let mut layouts = Vec::new();
    for table_len in [1, 2 * FEATURES.max_window] {
        let len = |slot| Some(if program.slot(slot).rows == Rows::PerElement { 1 } else { table_len });
        let lens: Vec<_> = (0..slots).map(len).collect();
        let kinds: &[Sums] =
            if program.accumulates() { &[Sums::Floats, Sums::Tiered, Sums::Exact] } else { &[Sums::Floats] };
        for &sums in kinds {
            layouts.push(Layout::new(program, &lens, sums, FEATURES));
        }
    }
    layouts
}

/// The files under `folder` with this extension, at any depth.
fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in folder.read_dir().expect("the folder can be read") {
        let path = entry.expect("the folder can be read").path();
        if path.is_dir() {
            files.extend(files_in(&path, extension));
        } else if path.extension().is_some_and(|found| found == extension) {
            files.push(path);
        }
    }
    files
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).expect("the file can be read")
}

/// The name in the first line of a listed shader.
fn entry_point(shader: &str) -> &str {
    shader.lines().next().and_then(|line| line.strip_prefix("// Entry point: ")).expect("a listed shader")
}

/// With `FERRO3D_SHADERS` set, the translations stay in that folder for the vendors' compilers.
#[test]
fn every_shader_translates_and_keeps_to_the_limits() {
    let temporary = tempfile::tempdir().expect("a temporary folder");
    let folder = std::env::var_os("FERRO3D_SHADERS").map_or(temporary.path().to_owned(), PathBuf::from);
    save_all(&folder);
    let paths = files_in(&folder, "wgsl");
    let shaders: Vec<String> = paths.iter().map(|path| read(path)).collect();
    assert_complete(&shaders);

    let check = |(path, shader): (&PathBuf, &String)| {
        let problem = translations::write_beside(path, shader, entry_point(shader)).err()?;
        Some(format!("{}: {problem}", path.display()))
    };
    let problems: Vec<String> = paths.par_iter().zip(&shaders).filter_map(check).collect();
    assert!(
        problems.is_empty(),
        "{} of {} shaders fail:\n{}",
        problems.len(),
        shaders.len(),
        problems.join("\n")
    );
}

/// Every CUDA kernel must have a twin in the list, and every file in `shaders/` must be part of one.
fn assert_complete(shaders: &[String]) {
    let listed: BTreeSet<&str> = shaders.iter().map(|shader| entry_point(shader)).collect();
    for path in files_in(Path::new("kernels/generated"), "ptx") {
        let ptx = read(&path);
        // A module for a later architecture has instructions that WGSL lacks.
        if !ptx.contains(".target sm_60") {
            continue;
        }
        for (name, _) in ptx.split(".entry ").skip(1).filter_map(|rest| rest.split_once('(')) {
            assert!(listed.contains(name), "the kernel {name} of {} has no WGSL in the list", path.display());
        }
    }
    for path in files_in(Path::new("shaders"), "wgsl") {
        let source = read(&path);
        let heading = source.lines().next().unwrap_or_default();
        assert!(
            shaders.iter().any(|shader| shader.contains(heading)),
            "no listed shader has {}",
            path.display()
        );
    }
}
