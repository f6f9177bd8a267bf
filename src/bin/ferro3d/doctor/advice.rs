//! Says which version differences matter.

use super::libtorch::PAIRS;
use super::{CudaBuild, Libtorch, Report, Version};

/// One line of advice, which either needs attention or only reassures.
pub(super) struct Finding {
    pub(super) matters: bool,
    pub(super) text: String,
}

fn matters(text: String) -> Finding {
    Finding { matters: true, text }
}

fn harmless(text: impl Into<String>) -> Finding {
    Finding { matters: false, text: text.into() }
}

pub(super) fn findings(report: &Report) -> Vec<Finding> {
    let mut findings = vec![harmless(match report.nvcc.is_empty() {
        true => "There is no nvcc, and ferro3d needs none: its kernels ship as PTX.",
        false => "nvcc need not match the driver or libtorch: neither ferro3d nor tch calls it.",
    })];
    if let Some(path) = std::env::var_os("LIBTORCH")
        && !report.libtorch.iter().any(|found| found.found_by == "LIBTORCH")
    {
        findings.push(matters(format!(
            "LIBTORCH is {}, which has no libtorch headers in its include folder.",
            path.display()
        )));
    }

    let [first, others @ ..] = &report.libtorch[..] else {
        findings.push(harmless("There is no libtorch, and only the `torch` feature needs one."));
        return findings;
    };
    findings.push(against_tch(first));
    findings.extend(against_driver(first, report.driver_cuda));
    findings.extend(others.iter().filter(|other| other.version != first.version).map(|other| {
        let (version, root) = (&other.version, other.root.display());
        harmless(format!(
            "libtorch {version} at {root} is a second copy; keep its lib folder off the library search path."
        ))
    }));
    findings
}

/// Says which tch a libtorch needs.
fn against_tch(libtorch: &Libtorch) -> Finding {
    let version = &libtorch.version;
    matters(match libtorch.tch {
        Some(tch) => format!(
            "libtorch {version} builds only with tch {tch}; another tch gives C++ errors or undefined symbols."
        ),
        None => {
            let pairs = PAIRS.map(|(tch, libtorch)| format!("{libtorch} (tch {tch})")).join(", ");
            format!(
                "libtorch {version} matches no supported tch; for the `torch` feature, install one of {pairs}."
            )
        }
    })
}

/// Compares the CUDA that a libtorch was built for with the newest that the driver supports, if that needs a remark.
fn against_driver(libtorch: &Libtorch, driver: Option<Version>) -> Option<Finding> {
    Some(match (libtorch.cuda, driver) {
        (CudaBuild::None, Some(_)) => matters(
            "libtorch is a CPU build, so tensors cannot use the GPU; install a CUDA build.".to_owned(),
        ),
        (CudaBuild::For(_) | CudaBuild::Unknown, None) => {
            harmless("libtorch is a CUDA build with no GPU to use, and runs on the CPU.")
        }
        (CudaBuild::For(built), Some(driver)) if built.major > driver.major => matters(format!(
            "libtorch needs CUDA {built} and the driver supports {driver}, so tensors cannot use the GPU; \
             update the driver, or install libtorch for CUDA {}.",
            driver.major
        )),
        (CudaBuild::For(built), Some(driver)) if built != driver => {
            harmless(format!("libtorch is built for CUDA {built}, which a driver for {driver} runs."))
        }
        _ => return None,
    })
}
