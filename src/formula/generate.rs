//! Writes the CUDA C++ of every formula, from which `scripts/generate.sh` makes the PTX.

use std::collections::BTreeMap;
use std::path::Path;

use super::text::cuda;
use super::{Formula, Module, Pass, Shared};

/// Something that has generated CUDA C++. In test builds, the macros that declare one register it with `inventory`.
pub(crate) enum Generated {
    Formula(&'static Formula),
    Module(&'static Module),
}

inventory::collect!(Generated);

impl Generated {
    /// The file's name and text.
    fn file(&self) -> (String, String) {
        match self {
            Self::Formula(formula) => {
                let forward = formula.record(Pass::Forward, None);
                let mut text = cuda::header(&forward, &Shared::default()) + &cuda::kernel(&forward);
                if formula.differentiable {
                    text += &cuda::kernel(&formula.record(Pass::Backward, None));
                }
                (format!("{}.cu", formula.name), text)
            }
            Self::Module(module) => {
                let (program, shared) = module.record(None);
                (format!("{}.cuh", module.name), cuda::header(&program, &shared))
            }
        }
    }
}

/// With `FERRO3D_GENERATE` set, this also writes the files into `kernels/generated/`, where git ignores them.
#[test]
fn every_formula_has_cuda_source_and_ptx() -> std::io::Result<()> {
    let mut sources = BTreeMap::new();
    for (name, text) in inventory::iter::<Generated>().map(Generated::file) {
        assert!(sources.insert(name.clone(), text).is_none(), "two formulas would write {name}");
    }

    let folder = Path::new("kernels/generated");
    if std::env::var_os("FERRO3D_GENERATE").is_some() {
        return replace_sources(folder, &sources);
    }
    for name in sources.keys() {
        let ptx = folder.join(name).with_extension("ptx");
        assert!(ptx.exists(), "run scripts/generate.sh, as {} is missing", ptx.display());
    }
    Ok(())
}

fn replace_sources(folder: &Path, sources: &BTreeMap<String, String>) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "cu" || extension == "cuh") {
            std::fs::remove_file(path)?;
        }
    }
    sources.iter().try_for_each(|(name, text)| std::fs::write(folder.join(name), text))
}
