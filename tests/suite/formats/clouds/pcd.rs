//! PCD files in the forms that PCL, ROS and Open3D give them.

use ferro3d::Device;
use ferro3d::io::{self, ReadOptions};

use super::{Content, assert_warns, property, read};
use crate::Outcome;
use crate::checks::assert_fails;

/// An organized cloud of 2 by 2 points, with padding and a field of two values.
const FIELDS: &str = "VERSION .7\nFIELDS x y z _ rgba normal_x normal_y normal_z pair\nSIZE 4 4 4 1 4 4 4 4 2\n\
                      TYPE F F F U U F F F I\nCOUNT 1 1 1 4 1 1 1 1 2\nWIDTH 2\nHEIGHT 2\nPOINTS 4\n";

/// The bytes of each field of a point of that cloud. Point 1 was not measured.
fn fields_of(point: u8) -> Vec<Vec<u8>> {
    let x = if point == 1 { f32::NAN } else { point.into() };
    let float = |value: f32| value.to_le_bytes().to_vec();
    let pair = [-1, i16::from(point)].map(i16::to_le_bytes).concat();
    vec![
        float(x),
        float(2.0),
        float(3.0),
        vec![9; 4],
        vec![0, 51, 255, 7],
        float(0.0),
        float(1.0),
        float(0.0),
        pair,
    ]
}

fn compressed(fields: &[usize]) -> Vec<u8> {
    let plane = |&field: &usize| (0..4).flat_map(move |point| fields_of(point).swap_remove(field));
    packed(&Vec::from_iter(fields.iter().flat_map(plane)))
}

/// The two sizes, and then `planes` as LZF that has only literal runs.
fn packed(planes: &[u8]) -> Vec<u8> {
    let literals = Vec::from_iter(planes.chunks(32).flat_map(|run| [&[run.len() as u8 - 1], run].concat()));
    let sizes = [literals.len(), planes.len()].map(|len| (len as u32).to_le_bytes()).concat();
    [sizes, literals].concat()
}

#[apply(host_test!)]
fn every_storage_of_pcd_gives_the_same_cloud() -> Outcome {
    let line = |point: u8| {
        let x = if point == 1 { "nan".to_owned() } else { point.to_string() };
        format!("{x} 2 3 9 9 9 9 {} 0 1 0 -1 {point}\r\n", 0x07ff_3300)
    };
    let bodies = [
        ("ascii", (0..4).map(line).collect::<String>().into_bytes()),
        ("binary", (0..4).flat_map(|point| fields_of(point).concat()).chain([0; 100]).collect()),
        ("binary_compressed", compressed(&[0, 1, 2, 4, 5, 6, 7, 8])),
        ("binary_compressed", compressed(&[0, 1, 2, 3, 4, 5, 6, 7, 8])),
    ];
    for (storage, body) in bodies {
        let model = read([format!("{FIELDS}DATA {storage}\n").as_bytes(), &body].concat())?;
        let content = Content::of(&model)?;
        assert_eq!(content.verts, [0.0, 2.0, 3.0].map(|x| [x, 2.0, 3.0]), "{storage}");
        assert_eq!(content.colors, [[1.0, 0.2, 0.0]; 3]);
        assert_eq!(content.normals, [[0.0, 1.0, 0.0]; 3]);
        assert_eq!(property(&model, "alpha")?, [7.0; 3]);
        assert_eq!(property(&model, "pair_0")?, [-1.0; 3]);
        assert_eq!(property(&model, "pair_1")?, [0.0, 2.0, 3.0]);
        assert_warns(&model, "1 of 4 points");
    }
    Ok(())
}

#[apply(host_test!)]
fn a_packed_colour_in_text_may_be_a_float_or_an_integer() -> Outcome {
    let bits = 0x00ff_3300;
    let opaque = f32::from_bits(0xff00_0000 | 0x0033_ff00);
    let rows = format!("0 0 0 {bits}\n0 0 0 {:e}\n0 0 0 {opaque:e}\n", f32::from_bits(bits));
    let model = read(format!("FIELDS x y z rgb\nPOINTS 3\nDATA ascii\n{rows}"))?;
    assert_eq!(Content::of(&model)?.colors, [[1.0, 0.2, 0.0], [1.0, 0.2, 0.0], [0.2, 1.0, 0.0]]);
    Ok(())
}

#[apply(host_test!)]
fn pcd_errors_name_the_place_and_the_cause() -> Outcome {
    for (rest, cause) in [
        ("POINTS 2\nDATA ascii\n1 2 3\n", "it holds 1 of 2 points"),
        ("POINTS 1\nDATA ascii\n1 2\n", "line 4: the point ends before its \"z\""),
        ("POINTS 1\nDATA ascii\n1 2 3 4\n", "line 4: the line has more values"),
        ("POINTS 1\nDATA ascii\n1,5 2 3\n", "decimal points"),
        ("SIZE 4 4\nPOINTS 1\nDATA ascii\n", "3 FIELDS, and its SIZE has 2"),
        ("SIZE 4 4 3\nPOINTS 1\nDATA ascii\n", "field \"z\": no number has TYPE"),
        ("COUNT 1 1 4000000000\nPOINTS 1\nDATA binary\n", "4000000002 values"),
        ("WIDTH 2\nHEIGHT 2\nPOINTS 3\nDATA ascii\n", "its WIDTH and HEIGHT make 4"),
        ("POINTS 4000000000\nDATA binary\n", "too short for 4000000000 points"),
        ("POINTS 1\nDATA zstd\n", "DATA is \"zstd\""),
        ("POINTS 1\nDATA binary_compressed\n\x02\0\0\0\x0c\0\0\0\x20\x05", "does not unpack to 12 bytes"),
        ("POINTS 1\nDATA binary_compressed\n\x02\0\0\0\0\0\0\x7f\0\0", "the header's points take 12"),
    ] {
        assert_fails(read(format!("FIELDS x y z\n{rest}")), cause);
    }
    Ok(())
}

#[apply(host_test!)]
fn values_of_one_byte_count_toward_the_limit_on_unpacked_points() -> Outcome {
    const POINTS: usize = 5000;
    let read_with_bytes = |count: usize| {
        let header = format!(
            "FIELDS x y z more\nSIZE 4 4 4 1\nTYPE F F F U\nCOUNT 1 1 1 {count}\n\
             POINTS {POINTS}\nDATA binary_compressed\n"
        );
        let file = [header.into_bytes(), packed(&vec![0; POINTS * (12 + count)])].concat();
        io::read_with(&file[..], &ReadOptions::default().with_max_vertices(POINTS), &Device::cpu())
    };
    assert_eq!(read_with_bytes(61)?.vertex_properties.len(), 61);
    assert_fails(read_with_bytes(62), "values of unpacked points");
    Ok(())
}
