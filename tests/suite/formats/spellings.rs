//! Each way of typing or saving a file gives what the clean file gives, in every format.

use ferro3d::io::{self, Encoding, Format};
use ferro3d::{Device, Meshes, torus};

use super::{Content, assert_near, fixture, read, read_as, written};
use crate::Outcome;

const TEXTS: [Format; 5] = [Format::Obj, Format::Ply, Format::Off, Format::Stl, Format::Xyz];

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

/// Respells each number that has a fraction.
fn each_fraction(text: &str, change: impl Fn(f64) -> String) -> String {
    let word = |word: &str| {
        word.parse().ok().filter(|number: &f64| number.fract() != 0.0).map_or(word.to_owned(), &change)
    };
    each_line(text, |line| Vec::from_iter(line.split(' ').map(word)).join(" "))
}

fn encodings(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect();
    vec![
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("CR", text.replace('\n', "\r").into()),
        ("BOM", format!("\u{feff}{text}").into()),
        ("UTF-16 LE", utf16(u16::to_le_bytes)),
        ("UTF-16 BE", utf16(u16::to_be_bytes)),
        ("no last line end", text.trim_end().into()),
        ("blank lines", format!("\n{}", text.replace('\n', "\n\n \t\n")).into()),
    ]
}

fn spellings(text: &str, format: Format) -> Vec<(&'static str, Vec<u8>)> {
    let (first, rest) = text.split_once('\n').expect("there are several lines");
    let remark: &[u8] = if format == Format::Ply { b"\ncomment mod\xe8le\n" } else { b"\n# mod\xe8le\n" };
    let texts = [
        ("tabs", text.replace(' ', "\t")),
        ("indents", each_line(text, |line| format!("  {}  ", line.replace(' ', "   ")))),
        ("upper case", text.to_uppercase()),
        ("lower case", text.to_lowercase()),
        (
            "comments",
            format!(
                "{first}\n{}",
                each_line(rest, |line| line.to_owned() + if line == "end_header" { "" } else { " # 1 2 3" })
            ),
        ),
        ("exponents", each_fraction(text, |number| format!("{:+}E-01", number * 10.0))),
        (
            "no leading zero",
            each_fraction(text, |number| number.to_string().trim_start_matches('0').to_owned()),
        ),
    ];
    let latin1 = ("Latin-1", [first.as_bytes(), remark, rest.as_bytes()].concat());
    texts.into_iter().map(|(name, text)| (name, text.into())).chain([latin1]).chain(encodings(text)).collect()
}

#[apply(host_test!)]
fn text_formats_take_every_spelling_by_name_and_by_content() -> Outcome {
    let model = fixture("colors_0_255.obj")?;
    for format in TEXTS.into_iter().chain([Format::Gltf]) {
        let clean = String::from_utf8(written(&model, format, Encoding::Ascii)?)?;
        let want = Content::of(&read_as(&clean, format)?)?;
        let variants = if format == Format::Gltf {
            encodings(&clean.replace(",\"", ",\n\t\""))
        } else {
            spellings(&clean, format)
        };
        for (name, bytes) in variants {
            crate::harness::at_case(format_args!("{format:?}, {name}"));
            for model in [read_as(&bytes, format)?, read(&bytes)?] {
                assert_eq!((Content::of(&model)?, model.warnings), (want.clone(), vec![]));
            }
        }
    }
    Ok(())
}

#[apply(host_test!)]
fn decimal_commas_are_refused_in_every_format() -> Outcome {
    for format in TEXTS {
        let clean = String::from_utf8(written(&fixture("vertex_order.obj")?, format, Encoding::Ascii)?)?;
        let commas = each_fraction(&clean, |number| number.to_string().replace('.', ","));
        crate::checks::assert_fails(read_as(commas, format), "decimal points");
    }
    Ok(())
}

#[apply(host_test!)]
fn content_counts_where_the_extension_is_absent_or_wrong() -> Outcome {
    let (folder, model) = (tempfile::tempdir()?, fixture("vertex_order.obj")?);
    for format in [Format::Ply, Format::Stl, Format::Glb, Format::Npy] {
        let bytes = written(&model, format, Encoding::Binary)?;
        for name in ["model", "model.txt", "model.OBJ"] {
            std::fs::write(folder.path().join(name), &bytes)?;
            assert_eq!(
                Content::of(&io::load(folder.path().join(name), &Device::cpu())?)?,
                Content::of(&read_as(&bytes, format)?)?
            );
        }
    }
    let mut solid = written(&model, Format::Stl, Encoding::Binary)?;
    solid[..6].copy_from_slice(b"solid ");
    assert_eq!(Content::of(&read(solid)?)?.triangles(), Content::of(&model)?.triangles());
    Ok(())
}

#[apply(host_test!)]
fn tables_of_points_come_from_scanners_and_spreadsheets() -> Outcome {
    let (verts, colors) = ([[1.5, 2.0, -3.0], [4.0, 5.0, 6.0]], [[1.0, 0.0, 0.2], [0.0, 1.0, 0.4]]);
    for text in [
        "1.5,2,-3,255,0,51\n4,5,6,0,255,102\n",
        "1.5, 2, -3, 1, 0, .2\n4, 5, 6, 0, 1, .4\n",
        "Scan 7\n\"X\";\"Y\";\"Z\";R;G;B\n1.5;2;-3;255;0;51;\n;;;\n4;5;6;0;255;102;\n",
        "//Red Green Blue X Y Z\n2\n255 0 51 1.5 2 -3\n0 255 102 4 5 6\n",
        "2\n1.5 2 -3 -1200 255 0 51\n4 5 6 -900 0 255 102\n",
    ] {
        let content = Content::of(&read_as(text, Format::Xyz)?)?;
        assert_eq!(content.verts, verts, "{text}");
        assert_near(&content.colors, &colors, 1e-6);
    }
    let normals = Content::of(&read("1 2 3 0 -0.6 0.8\n4 5 6 1 0 0\n")?)?;
    assert_eq!((normals.normals, normals.colors.len()), (vec![[0.0, -0.6, 0.8], [1.0, 0.0, 0.0]], 0));
    assert!(read("1 2 3 0 1 0\n4 5 6 1 0 0\n")?.warnings[0].contains("could be colours"));
    Ok(())
}

#[apply(host_test!)]
fn concave_polygons_keep_their_area_in_every_format() -> Outcome {
    // A dart, whose fan from the first corner would cover its notch.
    let corners = "0 0 0\n2 1 0\n4 0 0\n2 4 0\n";
    let ply = "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n\
               element face 1\nproperty list uchar int vertex_indices\nend_header\n";
    let obj = each_line(corners, |line| format!("v {line}")) + "f -4 -3 -2 -1\n";
    for text in [obj, format!("OFF\n4 1 0\n{corners}4 0 1 2 3\n"), format!("{ply}{corners}4 0 1 2 3\n")] {
        assert_eq!(Content::of(&read(text)?)?.area(), 6.0);
    }
    let strips = format!("{}{corners}8 0 1 3 2 -1 0 1 2\n", ply.replace("face", "tristrips"));
    assert_eq!(Content::of(&read(strips)?)?.faces, [[0, 1, 3], [3, 1, 2], [0, 1, 2]]);
    Ok(())
}

#[apply(host_test!)]
fn a_large_obj_is_the_same_in_pieces_as_in_one_go() -> Outcome {
    let mesh: Meshes = torus(0.3, 1.0, 150, 200, &Device::cpu())?;
    let plain = String::from_utf8(written(&mesh, Format::Obj, Encoding::Ascii)?)?;
    assert!(plain.len() > 2 << 20);
    let want = Content::of(&read(&plain)?)?;
    assert_eq!(
        (&want.verts, &want.faces),
        (&mesh.verts_packed().to_rows()?, &mesh.faces_packed()?.to_rows()?)
    );
    assert_eq!(Content::of(&read(plain.replace(' ', " \\\r\n"))?)?, want);

    let tail = "v 0 0 0 1 0 0\nv 2 1 0\nv 4 0 0\nv 2 4 0\nvt 0.5 0.25\n";
    let in_pieces = Content::of(&read(format!("{plain}{tail}f 30001/1 30002/1 30003/1 30004/1\n"))?)?;
    assert_eq!(in_pieces, Content::of(&read(format!("{plain}{tail}f -4/-1 -3/-1 -2/-1 -1/-1\n"))?)?);
    assert_eq!(
        (in_pieces.colors[30_000], in_pieces.face_uvs[60_001]),
        ([1.0, 0.0, 0.0], Some([[0.5, 0.25]; 3]))
    );
    let bad = io::read(format!("{plain}f 1 2 30001\n").as_bytes(), &Device::cpu());
    crate::checks::assert_fails(bad, "line 90001: index 30001 is out of range");
    Ok(())
}
