//! Reads any bytes as the format in `FUZZ_FORMAT`. What loads must also save and load again.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use ferro3d::Device;
use ferro3d::io::{self, Format, ReadOptions};

const WITH_MATERIALS: &str = "mtllib fuzz.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl a\nf 1/1 2/1 3/1\nusemtl b\nf 1 2 3\n";

static EXTENSION: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ_FORMAT").expect("scripts/fuzz.sh sets it"));
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| std::env::var("FUZZ_FOLDER").expect("scripts/fuzz.sh sets it").into());

/// libFuzzer aborts at the start of any panic, even one that is then caught. The LAZ reader catches those of its
/// decoder, so this lets them unwind. One that nobody catches still fails the run.
fn let_the_laz_decoder_panic() {
    let abort = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if *EXTENSION != "laz" {
            abort(panic);
        }
    }));
}

libfuzzer_sys::fuzz_target!(init: let_the_laz_decoder_panic(), |bytes: &[u8]| {
    // A few bytes can stand for a large image or scene, so those limits are set to fit the memory cap.
    let options = ReadOptions::default().with_max_texture_pixels(1 << 18).with_max_vertices(1 << 18).with_max_faces(1 << 18);
    let (options, cpu) = (options.with_max_instances(1 << 12), Device::cpu());
    if *EXTENSION == "binvox" {
        let path = FOLDER.join("fuzz.binvox");
        std::fs::write(&path, bytes).expect("the folder is writable");
        assert!(!io::load_binvox(path, &cpu).is_err_and(|error| error.to_string().contains('\n')));
        return;
    }
    let name = match EXTENSION.as_str() {
        "colmap" => "points3D.bin".to_owned(),
        "kitti" => "000000.bin".to_owned(),
        extension => format!("model.{extension}"),
    };
    let model = match Format::from_path(name) {
        Some(format) => io::read_with(bytes, &options.with_format(format), &cpu),
        None => {
            std::fs::write(FOLDER.join("fuzz.mtl"), bytes).expect("the folder is writable");
            io::read_with(WITH_MATERIALS.as_bytes(), &options.with_folder(&*FOLDER), &cpu)
        }
    };
    match model {
        Err(error) => assert!(!error.to_string().contains('\n')),
        Ok(model) => {
            let (formats, mut saved) = ([Format::Obj, Format::Ply, Format::Off, Format::Glb], Vec::new());
            let format = formats[bytes.len() % formats.len()];
            io::write(&mut saved, &model, format).expect("a loaded model saves");
            io::read_with(&saved[..], &ReadOptions::default().with_format(format), &cpu).expect("a saved model loads");
        }
    }
});
