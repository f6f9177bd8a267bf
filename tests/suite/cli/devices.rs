//! What the command says about devices and toolchains.

use ferro3d::Backend;
use serde_json::Value;

use super::ferro3d;
use crate::{Outcome, support};

#[test]
#[cfg(feature = "cuda")]
fn a_missing_or_old_cuda_driver_is_explained() -> Outcome {
    use super::assert_one_line_error;

    let folder = tempfile::tempdir()?;
    let attempt = |variable: &str, value: &str| {
        ferro3d()
            .args(["render", "assets/knot.obj", "--device", "cuda", "-o"])
            .arg(folder.path().join("out.png"))
            .env(variable, value)
            .output()
    };
    match support::device(Backend::Cuda) {
        Some(device) if device.info().is_software => {
            for (variable, value, message) in [
                ("LD_LIBRARY_PATH", "", "no NVIDIA driver was found"),
                ("STANDIN_DRIVER_VERSION", "10020", "supports CUDA 10.2, which is too old"),
                ("STANDIN_CAPABILITY", "52", "has compute capability 5.2"),
                ("STANDIN_INIT_STATUS", "100", "sees no GPU"),
                ("STANDIN_INIT_STATUS", "803", "did not start (CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)"),
                ("STANDIN_INIT_STATUS", "34", "did not start (CUDA_ERROR_STUB_LIBRARY)"),
            ] {
                assert_one_line_error(&attempt(variable, value)?, message);
            }
        }
        _ => assert_one_line_error(&attempt("CUDA_VISIBLE_DEVICES", "-1")?, "NVIDIA driver"),
    }
    Ok(())
}

#[test]
#[cfg(unix)]
fn doctor_reports_devices_and_toolchains() -> Outcome {
    use std::os::unix::fs::PermissionsExt;

    let folder = tempfile::tempdir()?;
    for (name, text) in [
        ("bin/nvcc", "#!/bin/sh\necho 'Cuda compilation tools, release 99.1, V99.1.2'\n"),
        (
            "include/torch/headeronly/version.h",
            "#define TORCH_VERSION_MAJOR 2\n#define TORCH_VERSION_MINOR 13\n",
        ),
        (&format!("lib/libtorch_cuda{}", std::env::consts::DLL_SUFFIX), ""),
        ("build-version", "2.13.0+cu990\n"),
    ] {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().ok_or("no parent")?)?;
        std::fs::write(&path, text)?;
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755))?;
    }
    let output = ferro3d()
        .args(["doctor", "--json"])
        .env("CUDA_HOME", folder.path())
        .env("LIBTORCH", folder.path())
        .output()?;
    assert!(output.status.success());
    let report: Value = serde_json::from_slice(&output.stdout)?;
    let list = |name: &str| report[name].as_array().into_iter().flatten();

    for backend in support::BACKENDS {
        let mut rows = list("devices").filter(|row| row["backend"] == backend.to_string());
        match support::device(backend) {
            Some(device) => assert!(
                rows.any(|row| row["device"] == device.to_string() && row["self_test"] == "passed"),
                "{report}"
            ),
            None => assert!(
                rows.any(|row| row["self_test"] == "not run" && row["problem"].is_string()),
                "{report}"
            ),
        }
    }
    assert!(list("nvcc").any(|nvcc| nvcc["version"] == "99.1"), "{report}");
    let libtorch = &report["libtorch"][0];
    assert_eq!([&libtorch["version"], &libtorch["build"], &libtorch["tch"]], ["2.13", "CUDA 99.0", "0.26"]);
    let warns = list("findings")
        .any(|finding| finding["matters"] == true && finding["text"].to_string().contains("needs CUDA 99.0"));
    assert_eq!(warns, support::device(Backend::Cuda).is_some(), "{report}");
    Ok(())
}

#[test]
fn bench_times_every_job_on_each_device() -> Outcome {
    let devices = Vec::from_iter(
        support::BACKENDS.into_iter().filter_map(support::device).map(|device| device.to_string()),
    );
    let bench = || {
        let mut command = ferro3d();
        command.args(["bench", "--shrink", "1000"]);
        command
    };
    let output = bench().arg("--json").args(devices.iter().flat_map(|name| ["--device", name])).output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let report: Value = serde_json::from_slice(&output.stdout)?;
    let table = String::from_utf8(bench().args(["--device", "cpu"]).output()?.stdout)?;
    for (column, name) in devices.iter().enumerate() {
        assert_eq!(report["devices"][column]["device"], *name);
        let jobs = report["devices"][column]["jobs"].as_array().ok_or("no jobs")?;
        assert_eq!(jobs.len(), 6);
        for job in jobs {
            assert!(
                job["milliseconds"].as_f64() > Some(0.0)
                    && job["job"].as_str().is_some_and(|job| table.contains(job)),
                "{job}"
            );
        }
    }
    Ok(())
}
