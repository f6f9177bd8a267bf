//! Reads any bytes as the file of a capture that `FUZZ_FORMAT` names. What loads must also give cameras and save.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use ferro3d::Device;
use ferro3d::io::{self, CaptureFormat};

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| std::env::var("FUZZ_FOLDER").expect("scripts/fuzz.sh sets it").into());
/// The file that is replaced. The other files of a COLMAP model are already beside it.
static FILE: LazyLock<PathBuf> = LazyLock::new(|| FOLDER.join(std::env::var("FUZZ_FORMAT").expect("scripts/fuzz.sh sets it")));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    std::fs::write(&*FILE, bytes).expect("the folder is writable");
    match io::load_capture(&*FILE, &Device::cpu()) {
        Err(error) => assert!(!error.to_string().contains('\n')),
        Ok(capture) => {
            // Cameras and saves may be refused, as for lenses of mixed kinds, but must not panic.
            let _ = capture.cameras(&Device::cpu());
            let saved = FOLDER.join("saved");
            if io::save_capture(&saved, &capture, CaptureFormat::ColmapBinary).is_ok() {
                let _ = io::load_capture(&saved, &Device::cpu());
            }
        }
    }
});
