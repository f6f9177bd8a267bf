//! Text tables with the headers, ids, labels and errors that scripts and spreadsheets put in them.

use ferro3d::io::Format;

use super::{Content, assert_near, assert_warns, property, read, read_as};
use crate::Outcome;
use crate::checks::assert_fails;

const POINTS: [[f32; 3]; 2] = [[1.5, 2.0, -3.0], [4.0, 5.0, 6.0]];

#[apply(host_test!)]
fn headers_are_understood_however_they_are_spelt() -> Outcome {
    for text in [
        "# id x y z\n7 1.5 2 -3\n8 4 5 6\n",
        "# Scan 3\n# Columns: t, z, y, x\n0,-3,2,1.5\n0,6,5,4\n",
        "# x y z in metres, from the total station\n1.5 2 -3\n4 5 6\n",
        ",x,y,z\n0,1.5,2,-3\n1,4,5,6\n",
        "Time (s),X (m),Y (m),Z (m)\n0,1.5,2,-3\n0,4,5,6\n",
        "t [s] x [mm] y [mm] z [mm]\n0 1.5 2 -3\n0 4 5 6\n",
        "Point ID\tx_m\ty_m\tz_m\n7\t1.5\t2\t-3\n8\t4\t5\t6\n",
        "\"t\",\"Points:0\",\"Points:1\",\"Points:2\"\n0,1.5,2,-3\n0,4,5,6\n",
        "Northing;Easting;Elevation\nm;m;m\n2;1.5;-3\n5;4;6\n",
        "t\tx\ty\tz\ti\n0\t1.5\t2\t-3\t7\n\t4\t5\t6\t9\n",
        "x,y,z,intensity\n1.5,2,-3,\n4,5,6,9\n",
        "x\ty\tz\tintensity\n1.5\t2\t-3\t\n4\t5\t6\t9\n",
    ] {
        crate::harness::at_case(format_args!("{text:?}"));
        let model = read(text)?;
        assert_eq!(Content::of(&model)?.verts, POINTS);
        assert_eq!(model.warnings, [""; 0]);
    }
    Ok(())
}

#[apply(host_test!)]
fn what_a_table_loses_or_leaves_in_doubt_is_a_warning() -> Outcome {
    for (text, warning) in [
        ("x,y,z,label\n1.5,2,-3,north wall; by door\n4,5,6,\"a, \"\"b\"\" #2\"\n", "\"label\" holds text"),
        ("name\tx\ty\tz\nwall; north\t1.5\t2\t-3\nfloor\t4\t5\t6\n", "\"name\" holds text"),
        ("x,y,z,tint\n1.5,2,-3,#ff0000\n4,5,6,#00ff00\n", "\"tint\" holds text"),
        ("P1,1.5,2,-3\nP2,4,5,6\n", "column 1 holds text"),
        ("x,y,z,slope\n1.5,2,-3,1\n4,5,6,#DIV/0!\n", "line 3: column \"slope\" holds text among its numbers"),
        ("1.5 2 -3\n1.#QNAN -1.#IND 1.#QNAN\n4 5 6\n", "1 of 3 points"),
        ("u,v,w\n1.5,2,-3\n4,5,6\n", "\"u,v,w\" does not name x, y and z"),
        ("1\n1.5 2 -3\n4 5 6\n", "counts 1 points"),
    ] {
        crate::harness::at_case(format_args!("{text:?}"));
        let model = read_as(text, Format::Xyz)?;
        assert_eq!(Content::of(&model)?.verts, POINTS);
        assert_warns(&model, warning);
    }

    let with_ids = read([3, 4, 6, 7].map(|id| format!("{id} 0.5 1.5 2.5\n")).concat())?;
    assert_eq!(Content::of(&with_ids)?.verts, [[0.5, 1.5, 2.5]; 4]);
    assert_eq!(property(&with_ids, "id")?, [3.0, 4.0, 6.0, 7.0]);
    assert_warns(&with_ids, "column 1 was read as an id");
    Ok(())
}

#[apply(host_test!)]
fn a_table_whose_positions_are_unclear_is_refused() -> Outcome {
    for (text, cause) in [
        ("x,y,z\n1,2,3\n#N/A,1,2\n", "line 3: \"#N/A\" is not a number"),
        ("x,y,z\n#VALUE!,#VALUE!,#VALUE!\n1,2,3\n", "line 2: \"#VALUE!\""),
        ("1;2;3\n4;5;#WERT!\n", "line 2: \"#WERT!\""),
        ("1,2,3\n####,5,6\n", "line 2: \"####\""),
        ("1 two 3 4\n5 6 7 8\n", "line 1: \"two\" is not a number"),
        ("id,lat,lon,alt\n1,2,3,4\n", "\"id,lat,lon,alt\" does not name x, y and z"),
        ("x (m),y (m),z (m),x (px)\n1,2,3,4\n", "either \"x (m)\" or \"x (px)\" could be x"),
        ("2\n1 2 3\n1\n4 5 6\n", "line 3: the file is truncated: it holds 1 of 2 points"),
    ] {
        assert_fails(read_as(text, Format::Xyz), cause);
    }
    Ok(())
}

#[apply(host_test!)]
fn pts_has_an_intensity_before_its_colour_and_a_count_before_each_scan() -> Outcome {
    let model = read_as("1\n1.5 2 -3 40 255 0 51\n0\n1\n4 5 6 77 0 255 102\n", Format::Pts)?;
    let content = Content::of(&model)?;
    assert_eq!(content.verts, POINTS);
    assert_eq!(content.colors, [[1.0, 0.0, 0.2], [0.0, 1.0, 0.4]]);
    assert_eq!(property(&model, "intensity")?, [40.0, 77.0]);
    assert_eq!(model.warnings, [""; 0]);
    assert_eq!(Content::of(&read_as("1.5 2 -3\n4 5 6\n", Format::Pts)?)?.verts, POINTS);
    Ok(())
}

#[apply(host_test!)]
fn a_large_table_keeps_its_order_and_its_line_numbers() -> Outcome {
    const COUNT: usize = 100_000;
    let text = String::from_iter((0..COUNT).map(|row| format!("{row}.5 0.125 0.25\r\n# a remark\r\n")));
    assert!(text.len() > 2 << 20);
    let verts = Content::of(&read(&text)?)?.verts;
    assert!(verts.into_iter().eq((0..COUNT).map(|row| [row as f32 + 0.5, 0.125, 0.25])));
    assert_fails(read(text + "1 2 x\n"), "line 200001: \"x\"");
    Ok(())
}

#[apply(host_test!)]
fn the_greatest_finite_value_tells_the_range_of_colours() -> Outcome {
    let csv = |rows: &str| format!("x,y,z,red,green,blue\n{rows}\n");
    let ply = |kind: &str, color: &str| {
        let position = ["x", "y", "z"].map(|name| format!("property float {name}\n")).concat();
        let channels = ["red", "green", "blue"].map(|name| format!("property {kind} {name}\n")).concat();
        format!("ply\nformat ascii 1.0\nelement vertex 1\n{position}{channels}end_header\n0 0 0 {color}\n")
    };
    for (file, want) in [
        (csv("0,0,0,65535,13107,0"), [1.0, 0.2, 0.0]),
        (csv("0,0,0,1,0.2,0\nnan,0,0,inf,0,0"), [1.0, 0.2, 0.0]),
        (ply("int", "65535 13107 0"), [1.0, 0.2, 0.0]),
        (ply("uint", "4294967295 858993459 0"), [1.0, 0.2, 0.0]),
        (ply("int", "306 51 0"), [1.2, 0.2, 0.0]),
        (ply("float", "1020 127.5 0"), [4.0, 0.5, 0.0]),
    ] {
        crate::harness::at_case(format_args!("{file:?}"));
        assert_near(&Content::of(&read(&file)?)?.colors, &[want], 1e-6);
    }
    Ok(())
}
