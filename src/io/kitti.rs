//! Lidar scans as bare 32-bit floats: KITTI's `x y z intensity`, and nuScenes' `x y z intensity ring`.
//!
//! Such a file has no header, and many other things are called `.bin` too. So the layout is checked against the values.

use super::Parsed;
use super::columns::{Column, Scalar};
use super::context::ReadContext;
use super::parts::Parts;
use super::table::Table;

const NAMES: [&str; 5] = ["x", "y", "z", "intensity", "ring"];
const KITTI_WIDTH: usize = 4;
const NUSCENES_WIDTH: usize = 5;
/// The numbers of floats in a point that data sets are known to use.
const WIDTHS: std::ops::RangeInclusive<usize> = 3..=8;
/// The number of floats that are sampled in one place. Each of [`WIDTHS`] divides it, so it is whole points.
const RUN_LEN: usize = 840;
/// About the most places that are sampled.
const MAX_RUNS: usize = 16;
/// Fewer floats than this show no pattern that can be told from chance.
const FEWEST_FOR_A_PATTERN: usize = 256;

pub(super) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let width = floats_per_point(file).map_err(|cause| {
        format!(
            "it is not a lidar scan of KITTI (4 floats a point) or nuScenes (5), or it is truncated: {cause}"
        )
    })?;
    let column = |(index, name): (usize, &&str)| {
        let column =
            Column::of_records(file, width * size_of::<f32>(), index * size_of::<f32>(), Scalar::F32)?;
        Ok((name.to_string(), column))
    };
    let columns = NAMES[..width].iter().enumerate().map(column).collect::<Parsed<_>>()?;
    Parts::from_points(Table(columns), context)
}

fn floats_per_point(file: &[u8]) -> Parsed<usize> {
    let (words, []) = file.as_chunks::<4>() else {
        return Err(format!("its {} bytes are not a whole number of floats", file.len()));
    };
    let runs = words.chunks(RUN_LEN).step_by((words.len() / RUN_LEN / MAX_RUNS).max(1));
    let sample = Vec::from_iter(runs.flatten().map(|&word| f32::from_le_bytes(word)));
    // Small integers, such as labels, counts and the indices of a glTF buffer, have the bits of subnormal floats.
    if sample.iter().any(|value| value.is_subnormal()) {
        return Err("it holds integers or other data besides floats".to_owned());
    }

    let column =
        |width: usize, index: usize| sample.iter().skip(index).step_by(width).filter(|value| !value.is_nan());
    let has_intensities_up_to = |width: usize, greatest: f32| {
        words.len() % width == 0
            && column(width, 3).all(|value| (0.0..=greatest).contains(value))
            && likelier_width(&sample, width).is_none()
    };
    let has_rings = column(NUSCENES_WIDTH, 4).all(|&ring| Scalar::U8.holds(ring.into()));
    let is_nuscenes = has_rings && has_intensities_up_to(NUSCENES_WIDTH, 255.0);
    match (has_intensities_up_to(KITTI_WIDTH, 1.0), is_nuscenes) {
        (true, false) => return Ok(KITTI_WIDTH),
        (false, true) => return Ok(NUSCENES_WIDTH),
        (true, true) => return Err("its values fit both layouts".to_owned()),
        // Other data sets keep KITTI's layout with their sensor's own range of intensities.
        (false, false) if has_intensities_up_to(KITTI_WIDTH, 65_535.0) => return Ok(KITTI_WIDTH),
        (false, false) => {}
    }

    let cause = match likelier_width(&sample, KITTI_WIDTH) {
        Some(width) => format!("it seems to have {width} floats a point, of unknown meaning"),
        None if words.len() % KITTI_WIDTH != 0 => format!("it has {} floats", words.len()),
        None => "the fourth float of its points is not an intensity".to_owned(),
    };
    Err(format!("{cause}; an .npy file of the same values would state their shape"))
}

/// Another number of floats a point that fits the values clearly better than `width`, if there is one.
///
/// Values of one column are closer to each other than to those of other columns. So the mean difference between values
/// at some distance in the file is least where that distance is the length of a point.
fn likelier_width(sample: &[f32], width: usize) -> Option<usize> {
    /// A distance is clearly better if its mean difference is below this share of the other's.
    const CLEARLY_LESS: f64 = 0.8;
    /// The same for a multiple of the width. It is stricter, as some lidars fire high and low beams in turn, which
    /// makes every second point the most similar.
    const FAR_LESS: f64 = 0.1;

    if sample.len() < FEWEST_FOR_A_PATTERN {
        return None;
    }
    let mean_difference = |distance: usize| {
        let differences = sample.iter().zip(&sample[distance..]).map(|(a, b)| f64::from(a - b).abs());
        let finite = differences.filter(|difference| difference.is_finite());
        finite.clone().sum::<f64>() / finite.count() as f64
    };
    let own_difference = mean_difference(width);
    let is_better = |&(other, difference): &(usize, f64)| {
        difference < own_difference * if other % width == 0 { FAR_LESS } else { CLEARLY_LESS }
    };
    let better = Vec::from_iter(WIDTHS.map(|other| (other, mean_difference(other))).filter(is_better));
    // The multiples of the true width fit about as well as it does, so the first that is near the best is taken.
    let least = better.iter().map(|&(_, difference)| difference).fold(f64::INFINITY, f64::min);
    better.into_iter().find(|&(_, difference)| difference * CLEARLY_LESS <= least).map(|(other, _)| other)
}
