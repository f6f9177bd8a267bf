//! Keeps the CUDA C++ in `kernels/generated/` equal to what the Rust source says.

use std::collections::BTreeMap;
use std::path::Path;

use super::text::cuda;
use super::{Formula, Module, Pass};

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
                let mut text = cuda::header(&forward, &[]) + &cuda::kernel(&forward);
                if formula.differentiable {
                    text += &cuda::kernel(&formula.record(Pass::Backward, None));
                }
                (format!("{}.cu", formula.name), text)
            }
            Self::Module(module) => {
                let (program, functions) = module.record(None);
                (format!("{}.cuh", module.name), cuda::header(&program, &functions))
            }
        }
    }
}

#[test]
fn generated_cuda_is_fresh() -> std::io::Result<()> {
    let folder = Path::new("kernels/generated");
    let mut wanted = BTreeMap::new();
    for (name, text) in inventory::iter::<Generated>().map(Generated::file) {
        assert!(wanted.insert(name.clone(), text).is_none(), "two formulas would write {name}");
    }
    let mut found = BTreeMap::new();
    for entry in folder.read_dir()? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.ends_with(".cu") || name.ends_with(".cuh") {
            found.insert(name.clone(), std::fs::read_to_string(folder.join(name))?);
        }
    }

    let stale: Vec<_> =
        wanted.keys().chain(found.keys()).filter(|name| wanted.get(*name) != found.get(*name)).collect();
    if std::env::var_os("FERRO3D_GENERATE").is_none() {
        assert!(stale.is_empty(), "run scripts/generate.sh, as these are stale: {stale:?}");
    }
    stale.into_iter().try_for_each(|name| match wanted.get(name) {
        Some(text) => std::fs::write(folder.join(name), text),
        None => std::fs::remove_file(folder.join(name)),
    })
}
