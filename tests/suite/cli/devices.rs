//! What the command says about devices and toolchains.

use ferro3d::Backend;

#[cfg(feature = "cuda")]
use super::assert_one_line_error;
use super::{ferro3d, json_of};
use crate::{Outcome, harness, support};

#[cfg(feature = "cuda")]
#[apply(host_test!)]
fn a_missing_or_old_cuda_driver_is_explained() -> Outcome {
    let folder = tempfile::tempdir()?;
    let attempt = |variable: &str, value: &str| {
        ferro3d()
            .args(["render", "assets/knot.obj", "--device", "cuda", "-o"])
            .arg(folder.path().join("out.png"))
            .env(variable, value)
            .output()
    };
    match harness::shared_device(Backend::Cuda) {
        Ok(device) if device.info().is_software => {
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

#[apply(host_test!)]
fn doctor_reports_devices_and_toolchains() -> Outcome {
    let folder = tempfile::tempdir()?;
    for (name, text) in [
        ("bin/nvcc", "#!/bin/sh\necho 'Cuda compilation tools, release 99.1, V99.1.2'\n"),
        (
            "include/torch/headeronly/version.h",
            "#define TORCH_VERSION_MAJOR 2\n#define TORCH_VERSION_MINOR 13\n",
        ),
        (&format!("lib/{}torch_cuda{}", std::env::consts::DLL_PREFIX, std::env::consts::DLL_SUFFIX), ""),
        ("build-version", "2.13.0+cu990\n"),
    ] {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().ok_or("no parent")?)?;
        std::fs::write(&path, text)?;
        #[cfg(unix)]
        std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    }
    let output = ferro3d()
        .args(["doctor", "--json"])
        .env("CUDA_HOME", folder.path())
        .env("LIBTORCH", folder.path())
        .output()?;
    let report = json_of(output)?;
    let list = |name: &str| report[name].as_array().into_iter().flatten();

    for backend in support::BACKENDS {
        let mut rows = list("devices").filter(|row| row["backend"] == backend.to_string());
        match harness::shared_device(backend) {
            Ok(device) => assert!(
                rows.any(|row| row["device"] == device.to_string() && row["self_test"] == "passed"),
                "{report}"
            ),
            Err(_) => assert!(
                rows.any(|row| row["self_test"] == "not run" && row["problem"].is_string()),
                "{report}"
            ),
        }
    }
    // The imitation of nvcc is a shell script.
    assert!(cfg!(windows) || list("nvcc").any(|nvcc| nvcc["version"] == "99.1"), "{report}");
    let libtorch = &report["libtorch"][0];
    assert_eq!([&libtorch["version"], &libtorch["build"], &libtorch["tch"]], ["2.13", "CUDA 99.0", "0.26"]);
    let warns = list("findings")
        .any(|finding| finding["matters"] == true && finding["text"].to_string().contains("needs CUDA 99.0"));
    assert_eq!(warns, harness::shared_device(Backend::Cuda).is_ok(), "{report}");
    Ok(())
}

#[apply(host_test!)]
fn bench_times_every_job_on_each_device() -> Outcome {
    let devices = Vec::from_iter(
        support::BACKENDS.into_iter().flat_map(harness::shared_device).map(|device| device.to_string()),
    );
    let bench = || {
        let mut command = ferro3d();
        command.args(["bench", "--shrink", "1000"]);
        command
    };
    let output = bench().arg("--json").args(devices.iter().flat_map(|name| ["--device", name])).output()?;
    let report = json_of(output)?;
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

/// The device that `auto` takes, with these variables set.
#[cfg(all(feature = "wgpu", feature = "cuda"))]
fn chosen_by_auto(variables: &[(&str, &str)]) -> Outcome<String> {
    let arguments = ["bench", "--shrink", "1000", "--json", "--device", "auto"];
    let report = json_of(ferro3d().args(arguments).envs(variables.iter().copied()).output()?)?;
    Ok(report["devices"][0]["device"].as_str().ok_or("no device")?.to_owned())
}

#[cfg(all(feature = "wgpu", feature = "cuda"))]
#[apply(host_test!)]
fn auto_prefers_hardware_and_passes_over_an_adapter_below_our_limits() -> Outcome {
    let Ok(shim) = std::env::var("FERRO3D_VULKAN_SHIM") else {
        return harness::skip("vulkan-shim", "scripts/env.sh builds it");
    };
    if !harness::device_or_skip(Backend::Cuda)?.info().is_software {
        return harness::skip("stand-in", "auto always takes a real CUDA GPU");
    }
    let discrete = [("VK_DRIVER_FILES", &*shim), ("VULKAN_DEVICE_TYPE", "2")];
    let with = |variable, value| [&discrete[..], &[(variable, value)]].concat();
    assert_eq!(chosen_by_auto(&discrete[..1])?, "cpu");
    assert_eq!(chosen_by_auto(&with("VULKAN_STORAGE_BUFFERS", "8"))?, "wgpu:0");
    assert_eq!(chosen_by_auto(&with("STANDIN_MULTIPROCESSORS", "132"))?, "cuda:0");

    let too_small = with("VULKAN_STORAGE_BUFFERS", "7");
    assert_eq!(chosen_by_auto(&too_small)?, "cpu");
    let refusal = ferro3d().args(["bench", "--device", "wgpu"]).envs(too_small).output()?;
    assert_one_line_error(&refusal, "max_storage_buffers_per_shader_stage is 7, and 8 is needed");
    Ok(())
}
