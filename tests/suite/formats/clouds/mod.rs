//! The formats of point clouds. `samples/` holds one cloud as other libraries write it; see `record_samples.py`.

mod pcd;
mod scans;
mod tables;

use ferro3d::Device;
use ferro3d::io::{self, Format, Model, ReadOptions};

use super::{Content, assert_near, read, read_as};
use crate::Outcome;
use crate::checks::*;

const SAMPLES: &str = "tests/suite/formats/clouds/samples";
const POINT_COUNT: usize = 24;
/// The samples that hold the whole cloud, with its colours.
pub(super) const WHOLE_SAMPLES: [(&str, Format); 11] = [
    ("binary.pcd", Format::Pcd),
    ("compressed.pcd", Format::Pcd),
    ("bytes_in_words.las", Format::Las),
    ("extended.las", Format::Las),
    ("pointwise.laz", Format::Las),
    ("layered.laz", Format::Las),
    ("stored.npz", Format::Npz),
    ("deflated.npz", Format::Npz),
    ("records.npy", Format::Npy),
    ("points3D.bin", Format::Colmap),
    ("points3D.txt", Format::Colmap),
];

pub(super) fn sample_bytes(name: &str) -> Outcome<Vec<u8>> {
    Ok(std::fs::read(format!("{SAMPLES}/{name}"))?)
}

fn sample(name: &str) -> ferro3d::Result<Model> {
    io::load(format!("{SAMPLES}/{name}"), &Device::cpu())
}

fn each_row<T>(value: impl Fn(usize) -> T) -> Vec<T> {
    (0..POINT_COUNT).map(value).collect()
}

fn points() -> Vec<[f32; 3]> {
    each_row(|row| [row as f32 * 0.25 - 3.0, (row % 5) as f32 * 1.5, (row % 3) as f32 * -0.5])
}

fn colors() -> Vec<[f32; 3]> {
    each_row(|row| [row * 10, 255 - row, row % 2 * 128].map(|byte| byte as f32 / 255.0))
}

fn property<'a>(model: &'a Model, name: &str) -> Outcome<&'a [f64]> {
    let found = model.vertex_properties.iter().find(|property| property.name == name);
    Ok(&found.ok_or(format!("there is no property {name}"))?.values)
}

#[track_caller]
fn assert_warns(model: &Model, text: &str) {
    assert!(matches!(&model.warnings[..], [warning] if warning.contains(text)), "{:?}", model.warnings);
}

#[apply(host_test!)]
fn clouds_read_as_other_libraries_wrote_them() -> Outcome {
    for (name, format) in WHOLE_SAMPLES {
        crate::harness::at_case(format_args!("{name}"));
        let model = sample(name)?;
        let content = Content::of(&model)?;
        assert_near(&content.verts, &points(), 1e-6);
        assert_near(&content.colors, &colors(), 1e-6);
        assert_eq!(model.warnings, [""; 0]);
        if format != Format::Colmap {
            assert_eq!(property(&model, "intensity")?, each_row(|row| row as f64 * 7.0));
        }
        // Only COLMAP's binary file has no signature.
        if name != "points3D.bin" {
            assert_eq!(Content::of(&read(sample_bytes(name)?)?)?, content);
        }
    }
    Ok(())
}

#[apply(host_test!)]
fn las_fields_become_properties_unless_they_are_unused() -> Outcome {
    for (name, _) in WHOLE_SAMPLES.into_iter().filter(|&(_, format)| format == Format::Las) {
        let model = sample(name)?;
        assert_eq!(property(&model, "classification")?, each_row(|row| row as f64));
        assert_eq!(property(&model, "withheld")?, each_row(|row| (row % 2) as f64));
        assert_eq!(property(&model, "number_of_returns")?, each_row(|row| (row % 7) as f64));
        assert_eq!(property(&model, "gps_time")?, each_row(|row| row as f64 + 3e8));
        assert_eq!(property(&model, "height")?, each_row(|row| row as f64 + 0.5));
        assert!(property(&model, "user_data").is_err());
    }
    Ok(())
}

#[apply(host_test!)]
fn a_las_survey_keeps_its_precision_with_an_origin() -> Outcome {
    assert_warns(&sample("survey.laz")?, "far from the origin");
    let options = ReadOptions::default().with_auto_origin(true);
    let model = io::read_with(&sample_bytes("survey.laz")?[..], &options, &Device::cpu())?;
    let shift =
        ferro3d::glam::DVec3::from(model.origin) - ferro3d::glam::dvec3(500_000.125, 5_000_000.125, 0.0);
    let restored = Content::of(&model)?
        .verts
        .into_iter()
        .map(|point| (ferro3d::glam::Vec3::from(point) + shift.as_vec3()).to_array());
    assert_near(&Vec::from_iter(restored), &points(), 1e-6);
    assert_eq!(model.warnings, [""; 0]);
    Ok(())
}

#[apply(host_test!)]
fn a_laz_file_of_several_chunks_keeps_its_order() -> Outcome {
    const COUNT: u32 = 120_000;
    let mut header = las::Builder::from((1, 2));
    header.point_format.is_compressed = true;
    let mut writer = las::Writer::new(std::io::Cursor::new(Vec::new()), header.into_header()?)?;
    for row in 0..COUNT {
        writer.write_point(las::Point { x: row.into(), ..las::Point::default() })?;
    }
    let content = Content::of(&read(writer.into_inner()?.into_inner())?)?;
    assert!(content.verts.into_iter().eq((0..COUNT).map(|row| [row as f32, 0.0, 0.0])));
    Ok(())
}

#[apply(host_test!)]
fn false_counts_in_compressed_files_are_refused() -> Outcome {
    const LAS_COUNT_AT: usize = 107;
    let with_count = |count: u32| {
        let mut file = sample_bytes("pointwise.laz")?;
        file[LAS_COUNT_AT..][..4].copy_from_slice(&count.to_le_bytes());
        Outcome::Ok(file)
    };
    assert_fails(read(with_count(u32::MAX)?), "max_vertices");
    assert_fails(read(with_count(100_000_000)?), "the chunks hold at most 50000");
    assert_fails(read(with_count(1000)?), "chunk 0 of the compressed points is damaged");

    let mut archive = sample_bytes("stored.npz")?;
    let shape_at = archive.windows(7).position(|bytes| bytes == b"(24, 3)").ok_or("there is no shape")?;
    archive[shape_at + 100] ^= 1;
    assert_fails(read(&archive), "damaged");
    archive[shape_at + 1] = b'9';
    assert_fails(read(&archive), "its shape [94, 3] is wrong");
    Ok(())
}

#[apply(host_test!)]
fn an_archive_must_make_clear_which_array_is_the_points() -> Outcome {
    assert_fails(sample("two_clouds.npz"), r#"any of the arrays ["source", "target"] could be the points"#);
    let axes = sample("axes.npz")?;
    assert_eq!(Content::of(&axes)?.verts, points());
    assert_warns(&axes, r#"["pose"]"#);
    Ok(())
}

#[apply(host_test!)]
fn unmeasured_points_are_dropped_with_their_values() -> Outcome {
    let names = ["x", "y", "z", "red", "green", "blue", "label"];
    let properties = names.map(|name| format!("property float {name}\n")).concat();
    let rows = "1 2 3 1 0 0 7\nnan nan nan nan nan nan 8\n4 5 inf 0 1 0 9\n4 5 6 0 0 1 10\n";
    let ply = format!("ply\nformat ascii 1.0\nelement vertex 4\n{properties}");
    for text in [format!("{ply}end_header\n{rows}"), format!("{}\n{rows}", names.join(" "))] {
        let model = read(text)?;
        let content = Content::of(&model)?;
        assert_eq!(content.verts, [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
        assert_eq!(content.colors, [[1.0, 0.0, 0.0], [0.0, 0.0, 1.0]]);
        assert_eq!(property(&model, "label")?, [7.0, 10.0]);
        assert_warns(&model, "2 of 4 points");
    }
    let faces = "element face 1\nproperty list uchar int vertex_indices\n";
    assert_fails(read(format!("{ply}{faces}end_header\n{rows}3 0 1 2\n")), "vertex 1 is NaN");
    Ok(())
}

#[apply(host_test!)]
fn splats_get_colours_and_keep_their_coefficients() -> Outcome {
    let properties =
        ["x", "y", "z", "f_dc_0", "f_dc_1", "f_dc_2"].map(|name| format!("property float {name}\n"));
    let ply =
        format!("ply\nformat ascii 1.0\nelement vertex 1\n{}end_header\n0 0 0 1 -9 0\n", properties.concat());
    let model = read_as(ply, Format::Ply)?;
    assert_near(&Content::of(&model)?.colors, &[[0.782_095, 0.0, 0.5]], 1e-6);
    assert_eq!(property(&model, "f_dc_1")?, [-9.0]);
    Ok(())
}

#[apply(host_test!)]
fn formats_that_are_only_read_refuse_to_be_saved() -> Outcome {
    let folder = tempfile::tempdir()?;
    let model = sample("binary.pcd")?;
    for name in ["a.pcd", "a.las", "a.LAZ", "a.pts", "a.npz", "000000.bin", "points3D.txt"] {
        assert_fails(io::save(folder.path().join(name), &model), "can be read but not written");
        let mut stream = Vec::new();
        let format = Format::from_path(name).ok_or("the name has no format")?;
        assert_fails(io::write(&mut stream, &model, format), "can be read but not written");
        assert!(stream.is_empty());
    }
    assert_eq!(folder.path().read_dir()?.count(), 0);
    for name in ["scene.bin", "0.bin", "notes.txt", "cameras.bin", "labels.csv"] {
        assert_eq!(Format::from_path(name), None);
    }
    Ok(())
}
