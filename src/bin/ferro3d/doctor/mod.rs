//! `ferro3d doctor`: what works on this machine, and what to do about what does not.

mod advice;
mod devices;
mod libtorch;
mod toolchains;

use std::process::ExitCode;

use ferro3d::Backend;
use serde_json::{Value, json};

use devices::Checkup;
use toolchains::{CudaBuild, Libtorch, Nvcc, Version};

/// Tests every back end, and checks the CUDA driver against any nvcc and libtorch
///
/// It exits with 0 if at least the CPU works.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ferro3d doctor
  ferro3d doctor --json")]
pub(crate) struct Args {
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

struct Report {
    devices: Vec<Checkup>,
    /// The newest CUDA that the driver supports.
    driver_cuda: Option<Version>,
    nvcc: Vec<Nvcc>,
    libtorch: Vec<Libtorch>,
}

pub(crate) fn run(args: &Args) -> ferro3d::Result<ExitCode> {
    let devices = devices::check_all();
    let driver_cuda = devices.iter().find_map(|device| device.info.as_ref()?.cuda_version).map(Version::from);
    let report =
        Report { devices, driver_cuda, nvcc: toolchains::find_nvcc(), libtorch: toolchains::find_libtorch() };
    crate::shared::print(if args.json { format!("{:#}", report.to_json()) } else { report.to_text() })?;

    let cpu_works =
        report.devices.iter().any(|device| device.backend == Backend::Cpu && device.problem.is_none());
    Ok(if cpu_works { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Report {
    fn to_json(&self) -> Value {
        let text = |version: Option<Version>| version.map(|version| version.to_string());
        let device = |Checkup { backend, name, info, problem }: &Checkup| {
            let info = info.as_ref();
            json!({
                "backend": backend.to_string(),
                "device": name,
                "available": info.is_some(),
                "self_test": if info.is_none() { "not run" } else if problem.is_none() { "passed" } else { "failed" },
                "problem": problem,
                "adapter": info.map(|info| &info.adapter),
                "driver": info.and_then(|info| info.driver.as_ref()),
                "compute_capability": text(info.and_then(|info| info.compute_capability).map(Version::from)),
                "software": info.map(|info| info.is_software),
            })
        };
        let nvcc =
            |nvcc: &Nvcc| json!({ "path": nvcc.path.to_string_lossy(), "version": text(nvcc.version) });
        let libtorch = |libtorch: &Libtorch| {
            json!({
                "path": libtorch.root.to_string_lossy(),
                "found_by": libtorch.found_by,
                "version": libtorch.version,
                "build": libtorch.cuda.to_string(),
                "tch": libtorch.tch,
            })
        };
        let findings = advice::findings(self);
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "devices": Value::from_iter(self.devices.iter().map(device)),
            "driver_cuda_version": text(self.driver_cuda),
            "nvcc": Value::from_iter(self.nvcc.iter().map(nvcc)),
            "libtorch": Value::from_iter(self.libtorch.iter().map(libtorch)),
            "findings": Value::from_iter(findings.iter().map(|finding| json!({ "matters": finding.matters, "text": finding.text }))),
        })
    }

    fn to_text(&self) -> String {
        let row = |label: &str, text: String| format!("  {label:<9} {text}");
        let mut lines = vec![format!("ferro3d {}\n\nDevices", env!("CARGO_PKG_VERSION"))];
        lines.extend(self.devices.iter().map(|device| row(&device.name, device.describe())));

        lines.push("\nToolchains".to_owned());
        let rows = |label: &str, found: Vec<String>| {
            let found = if found.is_empty() { vec!["none found".to_owned()] } else { found };
            found.into_iter().map(|text| row(label, text)).collect::<Vec<_>>()
        };
        let driver = self.driver_cuda.map(|version| format!("supports CUDA {version}"));
        lines.extend(rows("driver", Vec::from_iter(driver)));
        lines.extend(rows("nvcc", self.nvcc.iter().map(Nvcc::to_string).collect()));
        lines.extend(rows("libtorch", self.libtorch.iter().map(Libtorch::to_string).collect()));

        lines.push("\nFindings".to_owned());
        for finding in advice::findings(self) {
            lines.push(row(if finding.matters { "matters" } else { "harmless" }, finding.text));
        }
        lines.join("\n")
    }
}
