//! Parses `cameras.txt` and `images.txt`.

use super::records::{CameraModel, CameraRecord, ImageRecord};
use crate::ImageSize;
use crate::io::Parsed;
use crate::io::context::ensure_within;
use crate::io::text::{at_line, data_lines, keyword, lines, number, quote, words};

pub(super) fn cameras(text: &[u8], limit: usize) -> Parsed<Vec<CameraRecord>> {
    ensure_within("cameras", data_lines(text).count(), "max_views", limit)?;
    data_lines(text).map(|(line_number, line)| camera(line).map_err(at_line(line_number))).collect()
}

fn camera(line: &[u8]) -> Parsed<CameraRecord> {
    let mut words = words(line);
    let mut next = || words.next().ok_or("expected CAMERA_ID, MODEL, WIDTH, HEIGHT and the parameters");
    let id = whole(next()?)?;
    let name = next()?;
    let model =
        CameraModel::named(name).ok_or_else(|| format!("the camera model {} is not known", quote(name)))?;
    let size = ImageSize { width: whole(next()?)? as usize, height: whole(next()?)? as usize };

    let count = words.clone().count();
    if count != model.params {
        return Err(format!("{} has {} parameters, and the line has {count}", model.name, model.params));
    }
    Ok(CameraRecord { id, model, size, params: words.map(number).collect::<Parsed<_>>()? })
}

/// Each image has a second line, of observations. That may be empty, and scripts often leave it out, so it is told by
/// what it looks like.
pub(super) fn images(text: &[u8], limit: usize, warnings: &mut Vec<String>) -> Parsed<Vec<ImageRecord>> {
    let mut images = Vec::new();
    let mut stated_count = None;
    let mut follows_image = false;
    for (line_number, line) in lines(text).filter(|(_, line)| !line.is_empty()) {
        if let Some(comment) = line.strip_prefix(b"#") {
            stated_count = stated_count.or_else(|| stated_count_in(comment));
        } else if follows_image && is_observations(line) {
            follows_image = false;
        } else {
            ensure_within("images", images.len() + 1, "max_views", limit)?;
            images.push(image(line).map_err(at_line(line_number))?);
            follows_image = true;
        }
    }
    // People delete images by hand and leave the comment, so this is no error.
    if let Some(stated) = stated_count.filter(|&stated| stated as usize != images.len()) {
        warnings.push(format!("images.txt says that it has {stated} images, and has {}", images.len()));
    }
    Ok(images)
}

/// The count in COLMAP's comment `Number of images: N, mean observations per image: M`.
fn stated_count_in(comment: &[u8]) -> Option<u32> {
    let rest = comment.trim_ascii_start().strip_prefix(b"Number of images:")?;
    whole(rest.split(|&byte| byte == b',').next()?.trim_ascii()).ok()
}

/// Whether a line starts with triples of numbers. An image's line has nine numbers and a name.
fn is_observations(line: &[u8]) -> bool {
    let first_words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).take(12);
    first_words.clone().count() % 3 == 0 && first_words.map(number).all(|parsed| parsed.is_ok())
}

fn image(line: &[u8]) -> Parsed<ImageRecord> {
    let mut rest = line;
    let fields: [&[u8]; 9] = std::array::from_fn(|_| {
        let (word, after) = keyword(rest);
        rest = after;
        word
    });
    if rest.is_empty() {
        return Err("expected IMAGE_ID, QW, QX, QY, QZ, TX, TY, TZ, CAMERA_ID and NAME".to_owned());
    }
    let mut pose = [0.0; 7];
    for (value, word) in pose.iter_mut().zip(&fields[1..]) {
        *value = number(word)?;
    }
    // The name is the rest of the line, as it may have spaces.
    Ok(ImageRecord { id: whole(fields[0])?, pose, camera_id: whole(fields[8])?, name: rest.to_vec() })
}

/// An id or a size, which may be spelt as any whole number, such as `2.0`.
fn whole(word: &[u8]) -> Parsed<u32> {
    let value = number(word)?;
    if f64::from(value as u32) == value {
        Ok(value as u32)
    } else {
        Err(format!("{} is not a whole number from 0 to {}", quote(word), u32::MAX))
    }
}
