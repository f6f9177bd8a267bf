//! The four formats of splats.

use std::io::Read;

use ferro3d::glam::{Vec3, Vec4};
use ferro3d::io::{Format, ReadOptions};
use ferro3d::*;

use super::{assemble, random_parts};
use crate::Outcome;
use crate::checks::*;
use crate::harness::at_case;

const FORMATS: [Format; 4] = [Format::Ply, Format::CompressedPly, Format::Splat, Format::Spz];

fn scene(count: usize, coefficients: usize) -> Result<Gaussians> {
    assemble(&random_parts(&mut seeded(330), count, &[coefficients, 3], &Device::cpu())?)
}

fn written(model: &impl io::Savable, format: Format) -> Result<(Vec<u8>, Vec<String>)> {
    let mut file = Vec::new();
    let lost = io::write(&mut file, model, format)?;
    Ok((file, lost))
}

fn read(file: &[u8], format: Format) -> Result<io::Model> {
    io::read_with(file, &ReadOptions::default().with_format(format), &Device::cpu())
}

/// Compares each splat with the one that is nearest to it, since one format reorders them.
fn assert_same_splats(got: &Gaussians, want: &Gaussians, tolerance: f32) -> Outcome {
    let [got_cloud, want_cloud] = [got, want].map(|scene| Pointclouds::new(scene.means_packed()));
    let nearest = knn_points(&got_cloud?, &want_cloud?, 1)?.idx;
    let nearest = nearest.reshape(&[nearest.len()])?;
    assert_eq!(got.num_gaussians_per_scene(), want.num_gaussians_per_scene());
    for field in [Gaussians::means_packed, Gaussians::scales_packed, Gaussians::opacities_packed] {
        assert_close(field(got), &field(want).gather(&nearest)?.to_vec()?, tolerance);
    }
    let kept = want.colors_packed().narrow(1, 0, got.colors_packed().shape()[1])?;
    assert_close(got.colors_packed(), &kept.gather(&nearest)?.to_vec()?, 2.0 * tolerance);
    let rotations = |quaternions: &Array| transforms::quaternion_to_matrix(quaternions);
    assert_close(
        &rotations(got.quaternions_packed())?,
        &rotations(&want.quaternions_packed().gather(&nearest)?)?.to_vec()?,
        2.0 * tolerance,
    );
    Ok(())
}

#[apply(host_test!)]
fn each_format_keeps_what_it_can_and_says_what_it_cannot() -> Outcome {
    let folder = tempfile::tempdir()?;
    for (name, tolerance) in [("a.ply", 1e-6), ("a.compressed.ply", 0.01), ("a.splat", 0.01), ("a.SPZ", 0.01)]
    {
        for coefficients in [1, 4, 9, 16] {
            at_case(format!("{name} with {coefficients}"));
            let (path, want) =
                (folder.path().join(name), scene(300, coefficients)?.with_antialiasing(coefficients == 16));
            let lost = io::save(&path, &want)?;
            let got = io::load_gaussians(&path, &Device::cpu())?;
            assert_same_splats(&got, &want, tolerance)?;

            let keeps_all = name != "a.splat" || coefficients == 1;
            assert_eq!(lost.is_empty(), keeps_all, "{lost:?}");
            assert!(
                !keeps_all || (got.degree(), got.is_antialiased()) == (want.degree(), want.is_antialiased())
            );
            assert!(io::load_pointcloud(&path, &Device::cpu())?.features_packed().is_some());
        }
    }
    Ok(())
}

#[apply(host_test!)]
fn a_ply_has_the_usual_properties_and_is_saved_again_as_it_was() -> Outcome {
    let want = scene(5, 4)?;
    let (file, _) = written(&want, Format::Ply)?;
    let model = read(&file, Format::Ply)?;
    assert_eq!(written(&model, Format::Ply)?.0, file);

    let names = Vec::from_iter(model.vertex_properties.iter().map(|property| &property.name[..])).join(" ");
    assert!(
        names.starts_with("f_dc_0 f_dc_1 f_dc_2 f_rest_0")
            && names.ends_with("f_rest_8 opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3")
    );
    // Red's three coefficients come first, so the fourth is green's first.
    assert_eq!(model.vertex_properties[6].values[0] as f32, want.colors_packed().to_vec::<f32>()?[3 + 1]);
    assert!(!String::from_utf8_lossy(&file).contains("property uchar"));
    Ok(())
}

#[apply(host_test!)]
fn every_version_of_spz_is_read() -> Outcome {
    let header = |version: u8| [&b"NGSP"[..], &[version, 0, 0, 0, 1, 0, 0, 0, 1, 8, 1]].concat();
    let position: &[u8] = &[0, 1, 0, 0x80, 0xff, 0xff, 0, 0, 0];
    let middle: [&[u8]; 3] = [&[51], &[128, 166, 0], &[160, 144, 0]];
    let rest: &[u8] = &[192, 128, 128, 128, 64, 128, 128, 128, 0];
    // This is a turn of 60 degrees about y, whose largest part is w.
    let rotation = (3u32 << 30 | 361 << 10).to_le_bytes();

    let gzipped = |version: u8, position: &[u8], rotation: &[u8]| -> Outcome<Vec<u8>> {
        let plain = [&header(version)[..], &[0], position, &middle.concat(), rotation, rest].concat();
        gzip(&plain)
    };
    let arrays = [position, middle[0], middle[1], middle[2], &rotation, rest];
    let streams = arrays
        .map(|array| ruzstd::encoding::compress_to_vec(array, ruzstd::encoding::CompressionLevel::Fastest));
    let sizes = streams.iter().zip(arrays).flat_map(|(stream, array)| [stream.len(), array.len()]);
    let table = Vec::from_iter(sizes.flat_map(|size| (size as u64).to_le_bytes()));
    let files = [
        gzipped(1, &[0, 0x3c, 0, 0xb8, 0, 0], &[128, 191, 127])?,
        gzipped(2, position, &[128, 191, 127])?,
        gzipped(3, position, &rotation)?,
        [&header(4)[..], &[6, 32], &[0; 15], &table, &streams.concat()].concat(),
    ];
    for file in files {
        let got = io::read(&file[..], &Device::cpu())?.gaussians()?;
        assert!(got.is_antialiased());
        assert_close(got.means_packed(), &[1.0, -0.5, 0.0], 0.0);
        assert_close(got.opacities_packed(), &[0.2], 1e-6);
        assert_close(got.scales_packed(), &Vec3::new(0.0, -1.0, -10.0).exp().to_array(), 1e-6);
        assert_close(got.quaternions_packed(), &Vec4::new(0.866, 0.0, 0.5, 0.0).to_array(), 5e-3);
        assert_close(
            got.colors_packed(),
            &[0.013, 1.007, -3.333, 0.5, 0.0, 0.0, 0.0, -0.5, 0.0, 0.0, 0.0, -1.0],
            1e-3,
        );
        for len in 1..file.len() {
            assert!(read(&file[..len], Format::Spz).is_err(), "{len} of {} bytes were read", file.len());
        }
    }
    Ok(())
}

#[apply(host_test!)]
fn damaged_files_and_other_models_are_refused() -> Outcome {
    let rng = &mut seeded(331);
    for format in FORMATS {
        at_case(format!("{format:?}"));
        let (file, _) = written(&scene(3, 4)?, format)?;
        assert!(read(&file[..file.len() - 5], format).is_err());
        let few = ReadOptions::default().with_format(format).with_max_vertices(2);
        assert_fails(io::read_with(&file[..], &few, &Device::cpu()), "max_vertices");
        // Whatever still loads can be saved or is refused, and nothing panics.
        for _ in 0..300 {
            let mut damaged = file.clone();
            damaged[rng.usize(..file.len())] = rng.u8(..);
            if let Ok(model) = read(&damaged, format) {
                let _ = (model.gaussians(), written(&model, FORMATS[rng.usize(..4)]));
            }
        }
    }

    let sphere = ico_sphere(0, &Device::cpu())?;
    assert_fails(written(&sphere, Format::Spz), "no Gaussian splats");
    assert_fails(io::load_gaussians("assets/pawn.obj", &Device::cpu()), "it is a mesh");
    assert_fails(read(&[7; 64], Format::Splat), "no .splat file");
    assert_fails(written(&scene(2, 1)?.with_scenes(&[1, 1])?, Format::Ply), "batch of 2");
    Ok(())
}

#[apply(host_test!)]
fn extreme_values_are_kept_or_reported() -> Outcome {
    let cpu = &Device::cpu();
    let mut parts = random_parts(&mut seeded(332), 3, &[3], cpu)?;
    parts[0] = parts[0].affine(1000.0, 5000.0)?;
    parts[1] = Array::from_rows(&[[0.0; 4], [1e-30, 0.0, 0.0, 0.0], [f32::NAN; 4]], cpu)?;
    parts[2] = Array::from_rows(&[[0.0, 1.0, -1.0]; 3], cpu)?;
    parts[3] = Array::from_slice(&[0.0, 1.0, 0.5], &[3], cpu)?;
    for format in &FORMATS[1..] {
        let (file, lost) = written(&assemble(&parts)?, *format)?;
        assert_eq!(lost[0], "not saved: 1 splats with values that are NaN or infinite");
        assert_eq!(lost[1..].iter().any(|what| what.contains("precision")), *format == Format::Spz);
        let got = read(&file, *format)?.gaussians()?;
        assert_close(&got.means_packed().sum()?, &[parts[0].narrow(0, 0, 2)?.sum()?.item()?], 1e-3);
        assert_close(got.quaternions_packed(), &[1.0, 0.0, 0.0, 0.0].repeat(2), 0.01);
        assert_close(got.scales_packed(), &[0.0, 1.0, 1.0].repeat(2), 1e-4);
        assert_close(&got.opacities_packed().sum()?, &[1.0], 1e-9);
    }

    parts[0] = Array::from_rows(&[[0.0; 3], [f32::NAN; 3], [1.0; 3]], cpu)?;
    let (file, lost) = written(&assemble(&parts)?, Format::Ply)?;
    assert_eq!(lost, ["not saved: 1 splats whose means are NaN or infinite"]);
    assert_eq!(read(&file, Format::Ply)?.gaussians()?.num_gaussians_per_scene(), [2]);
    Ok(())
}

#[apply(host_test!)]
fn harmonics_that_are_announced_without_properties_are_none() -> Outcome {
    let (mut file, _) = written(&scene(3, 1)?, Format::CompressedPly)?;
    let end = file.windows(10).position(|word| word == b"end_header").ok_or("the header has no end")?;
    file.splice(end..end, *b"element sh 3\n");
    assert_eq!(read(&file, Format::Ply)?.gaussians_degree(), Some(0));
    Ok(())
}

#[apply(host_test!)]
fn only_splats_are_compressed_under_the_name_of_a_compressed_ply() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a.Compressed.ply");
    assert_eq!(Format::from_path(&path), Some(Format::Ply));

    let splats = scene(3, 1)?;
    io::save(&path, &splats)?;
    assert_eq!(std::fs::read(&path)?, written(&splats, Format::CompressedPly)?.0);

    let sphere = ico_sphere(0, &Device::cpu())?;
    io::save(&path, &sphere)?;
    assert_eq!(std::fs::read(&path)?, written(&sphere, Format::Ply)?.0);
    let cloud = Pointclouds::new(sphere.verts_packed())?;
    io::save(&path, &cloud)?;
    assert_eq!(std::fs::read(&path)?, written(&cloud, Format::Ply)?.0);
    assert_fails(written(&cloud, Format::CompressedPly), "no Gaussian splats");
    Ok(())
}

fn gzip(plain: &[u8]) -> Outcome<Vec<u8>> {
    let mut file = Vec::new();
    flate2::read::GzEncoder::new(plain, flate2::Compression::fast()).read_to_end(&mut file)?;
    Ok(file)
}

#[apply(host_test!)]
fn only_extensions_may_follow_the_arrays_of_spz_and_the_checksum_covers_them() -> Outcome {
    const COUNT_AT: usize = 8;
    const FLAGS_AT: usize = 14;

    let (file, _) = written(&scene(3, 1)?, Format::Spz)?;
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(&file[..]).read_to_end(&mut plain)?;

    let mut undercounted = plain.clone();
    undercounted[COUNT_AT] = 2;
    assert_fails(read(&gzip(&undercounted)?, Format::Spz), "more than its header's 2 splats");
    assert_fails(read(&undercounted, Format::Spz), "more than its header's 2 splats");

    plain[FLAGS_AT] |= 2;
    plain.extend([7; 100]);
    let mut extended = gzip(&plain)?;
    assert_eq!(read(&extended, Format::Spz)?.warnings, ["the file's extensions were not read"]);
    let checksum_at = extended.len() - 8;
    extended[checksum_at] ^= 1;
    assert_fails(read(&extended, Format::Spz), "damaged");
    Ok(())
}

#[apply(host_test!)]
fn columns_of_whole_numbers_are_still_saved_as_floats() -> Outcome {
    let mut model = io::load("tests/suite/splats/two.ply", &Device::cpu())?;
    for property in &mut model.vertex_properties {
        *property = io::Property::new(property.name.clone(), vec![1.0; 2]);
    }
    let mut bytes = Vec::new();
    io::write(&mut bytes, &model, io::Format::Ply)?;
    let text = String::from_utf8_lossy(&bytes);
    assert!(text.contains("property float rot_0") && !text.contains("property int"), "{text}");
    Ok(())
}
