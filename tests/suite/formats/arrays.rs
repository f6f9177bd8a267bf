//! Images and NumPy arrays.

use ferro3d::*;

use super::{Content, read};
use crate::Outcome;
use crate::checks::*;

#[apply(device_test!)]
fn images_round_trip_and_a_failed_save_loses_nothing(device: &Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    let (path, image) =
        (folder.path().join("image.PNG"), random(&mut seeded(2), &[5, 7, 3], 0.0, 1.0, device)?);
    io::save_image(&path, &image)?;
    assert_fails(
        io::save_image(&path, &Array::from_slice(&[0.0, f32::NAN], &[2, 1, 1], device)?),
        "row 1, column 0 is NaN",
    );
    assert_fails(io::save_image(&path, &Array::zeros(&[2, 4, 4, 3], device)?), "expected shape");
    assert_fails(io::save_image(folder.path().join("image.jpg"), &image), "must end in .png");
    assert_fails(io::save_image(folder.path().join("absent/image.png"), &image), "image.png");
    assert_close(&io::load_image(&path, device)?, &image.to_vec()?, 0.5 / 255.0);
    assert_eq!(folder.path().read_dir()?.count(), 1);
    Ok(())
}

#[apply(host_test!)]
fn a_gif_whose_frames_fail_leaves_the_old_file() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (path, frame) = (folder.path().join("old.gif"), |width| Array::zeros(&[2, width, 3], &Device::cpu()));
    std::fs::write(&path, "old")?;
    assert_fails(io::save_gif(&path, [frame(2), frame(3)], 10.0), "frame 1 is 3x2, and frame 0 is 2x2");
    assert_fails(
        io::save_gif(&path, [frame(2), Err(Error::invalid("frame", "failed"))], 10.0),
        "frame: failed",
    );
    assert_fails(io::save_gif::<Array>(&path, [], 10.0), "at least one");
    assert_fails(io::save_gif(&path, [frame(2)], 0.0), "frames_per_second");
    assert_fails(io::save_gif(&path, [frame(70_000)], 10.0), "old.gif");
    assert_eq!(std::fs::read(&path)?, b"old");
    Ok(())
}

/// A file as `numpy.save` writes it.
fn npy(descr: &str, order: &str, shape: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let header =
        format!("{:117}\n", format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}"));
    b"\x93NUMPY\x01\x00\x76\x00".iter().copied().chain(header.bytes()).chain(data).collect()
}

#[apply(host_test!)]
fn npy_files_of_any_type_and_order_are_arrays_and_clouds() -> Outcome {
    let (folder, cpu) = (tempfile::tempdir()?, &Device::cpu());
    let path = folder.path().join("array.npy");
    let load = |bytes: &[u8]| io::save_bytes(&path, bytes).and_then(|()| io::load_npy(&path, cpu));
    let by_columns =
        npy("'>f8'", "True", "(2, 3)", [1.0, 4.0, 2.0, 5.0, 3.0, 6.0].into_iter().flat_map(f64::to_be_bytes));
    let integers = npy("'<i8'", "False", "(1, 2, 3)", (1..7).flat_map(i64::to_le_bytes));
    let want = [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
    assert_eq!(load(&by_columns)?.to_rows::<f32, 3>()?, want);
    assert_eq!(load(&integers)?.to_vec::<i32>()?, [1, 2, 3, 4, 5, 6]);
    assert_eq!([Content::of(&read(by_columns)?)?.verts, Content::of(&read(integers)?)?.verts], [want; 2]);

    for shape in [&[][..], &[0, 3], &[7], &[2, 3, 4]] {
        let array = random(&mut seeded(3), shape, -1.0, 1.0, cpu)?;
        io::save_npy(&path, &array)?;
        let back = io::load_npy(&path, cpu)?;
        assert_eq!((back.shape(), back.to_vec::<f32>()?), (shape, array.to_vec()?));
    }
    assert_fails(load(&npy("'<i8'", "False", "(1,)", i64::MAX.to_le_bytes())), "does not fit 32 bits");
    assert_fails(load(&npy("'<c8'", "False", "(1,)", [0; 8])), "not supported");
    assert_fails(load(&npy("'|O'", "False", "(1,)", [0; 8])), "array.npy");
    assert_fails(load(&npy("'<f4'", "False", "(4000000000, 3)", [])), "too short for shape [4000000000, 3]");
    assert_fails(read(npy("'<f4'", "False", "(3, 2)", [0; 24])), "this array has [3, 2]");
    Ok(())
}

#[apply(host_test!)]
fn half_floats_and_arrays_with_their_channels_first_are_clouds() -> Outcome {
    let halves =
        |count: usize| (0..count).flat_map(|value| half::f16::from_f32(value as f32 / 4.0).to_be_bytes());
    let folder = tempfile::tempdir()?;
    io::save_bytes(folder.path().join("half.npy"), &npy("'>f2'", "False", "(3,)", halves(3)))?;
    assert_eq!(
        io::load_npy(folder.path().join("half.npy"), &Device::cpu())?.to_vec::<f32>()?,
        [0.0, 0.25, 0.5]
    );

    // The shape and the order, the second point, and whether the other axis could be that of the points.
    for (shape, order, second, is_in_doubt) in [
        ("(300, 3)", "False", [3.0, 4.0, 5.0], false),
        ("(3, 300)", "False", [1.0, 301.0, 601.0], false),
        ("(1, 3, 300)", "True", [3.0, 4.0, 5.0], false),
        ("(4, 300)", "False", [1.0, 301.0, 601.0], false),
        ("(3, 100)", "False", [1.0, 101.0, 201.0], true),
        ("(3, 4)", "False", [4.0, 5.0, 6.0], true),
    ] {
        let model = read(npy("'>f2'", order, shape, halves(1200)))?;
        assert_eq!(Content::of(&model)?.verts[1], second.map(|value| value / 4.0), "{shape}");
        assert_eq!(model.warnings.len(), usize::from(is_in_doubt), "{shape}");
    }
    Ok(())
}
