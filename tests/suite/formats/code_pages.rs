//! An OBJ file finds its material library and its texture when their names are not spelt in UTF-8.

use std::ffi::OsStr;

use ferro3d::{Array, Device, io};

use super::Content;
use crate::Outcome;
use crate::harness::at_case;

/// A name without its extension, as Unicode and in a code page.
struct Name {
    unicode: &'static str,
    encoded: &'static [u8],
}

const LATIN_1: Name = Name { unicode: "façade_grün", encoded: b"fa\xe7ade_gr\xfcn" };
const GBK: Name = Name { unicode: "木纹", encoded: b"\xc4\xbe\xce\xc6" };

/// Loads a triangle whose OBJ and MTL files spell names as `in_model`, while its side files are called `on_disk`.
fn assert_finds_texture(in_model: &[u8], on_disk: &OsStr) -> Outcome {
    const RED: [f32; 3] = [1.0, 0.0, 0.0];
    const BLUE: [f32; 3] = [0.0, 0.0, 1.0];
    at_case(on_disk.display());
    let cpu = &Device::cpu();
    let folder = tempfile::tempdir()?;
    let side_file = |extension: &str| folder.path().join(on_disk).with_extension(extension);

    let image = |color: [f32; 3]| Array::from_slice([color; 4].as_flattened(), &[2, 2, 3], cpu);
    io::save_image(side_file("png"), &image(RED)?)?;
    // A search that took any image in the folder might find this one.
    io::save_image(folder.path().join("another.png"), &image(BLUE)?)?;
    std::fs::write(side_file("mtl"), [b"newmtl ", in_model, b"\nmap_Kd ", in_model, b".png\n"].concat())?;
    let triangle = b"\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1\n";
    let path = folder.path().join("model.obj");
    std::fs::write(&path, [b"mtllib ", in_model, b".mtl\nusemtl ", in_model, triangle].concat())?;

    let model = io::load(&path, cpu)?;
    assert!(model.warnings.is_empty(), "{:?}", model.warnings);
    assert_eq!(model.texture_files, [side_file("png")]);
    assert_eq!(Content::of(&model)?.face_colors, [RED]);
    Ok(())
}

#[apply(host_test!)]
fn names_in_a_code_page_find_files_with_unicode_names() -> Outcome {
    for name in [LATIN_1, GBK] {
        assert_finds_texture(name.encoded, name.unicode.as_ref())?;
    }
    Ok(())
}

/// Unpacking an archive from Windows can leave such files on Linux. macOS and Windows allow only Unicode names.
#[cfg(target_os = "linux")]
#[apply(host_test!)]
fn names_in_a_code_page_find_files_named_by_the_same_bytes() -> Outcome {
    use std::os::unix::ffi::OsStrExt;

    for name in [LATIN_1, GBK] {
        assert_finds_texture(name.encoded, OsStr::from_bytes(name.encoded))?;
    }
    Ok(())
}

#[apply(host_test!)]
fn a_material_is_found_when_the_two_files_spell_it_differently() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("model.obj");
    let mut pairs: Vec<[&[u8]; 2]> = vec![["red\u{a0}".as_bytes(), "red\u{3000}".as_bytes()]];
    for name in [LATIN_1, GBK] {
        pairs.push([name.encoded, name.unicode.as_bytes()]);
        pairs.push([name.unicode.as_bytes(), name.encoded]);
    }
    for [in_obj, in_mtl] in pairs {
        let library = [b"newmtl ", in_mtl, b"\nKd 1 0 0\nnewmtl other\nKd 0 0 1\n"].concat();
        std::fs::write(folder.path().join("model.mtl"), library)?;
        let triangle = b"\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n";
        std::fs::write(&path, [b"mtllib model.mtl\nusemtl ", in_obj, triangle].concat())?;

        let model = io::load(&path, &Device::cpu())?;
        assert!(model.warnings.is_empty(), "{:?}", model.warnings);
        assert_eq!(Content::of(&model)?.face_colors, [[1.0, 0.0, 0.0]]);
    }
    Ok(())
}
