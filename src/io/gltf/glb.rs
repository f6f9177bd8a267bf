//! GLB, the binary container: a header, a chunk of JSON, and usually a chunk with the first buffer.

use std::io::{self, Write};

use crate::io::{Parsed, problems};

pub(super) const SIGNATURE: &[u8; 4] = b"glTF";
const VERSION: u32 = 2;
const JSON: &[u8; 4] = b"JSON";
const BINARY: &[u8; 4] = b"BIN\0";
/// The file's header is the signature, the version and the file's length.
const HEADER_LEN: usize = 12;
/// A chunk's header is its length and its type.
const CHUNK_HEADER_LEN: usize = 8;

/// Returns the JSON of a GLB file, and its binary chunk if it has one.
pub(super) fn split(file: &[u8]) -> Parsed<(&[u8], Option<&[u8]>)> {
    let version = word(file, 4)?;
    if version != VERSION {
        return Err(format!("glTF version {version} is not supported, only 2"));
    }
    let stated = word(file, 8)? as usize;
    let whole = file
        .get(..stated)
        .ok_or_else(|| format!("the file is truncated: it has {} of {stated} bytes", file.len()))?;

    let json = chunk(whole, HEADER_LEN, JSON)?.ok_or("bad GLB: its first chunk is not JSON")?;
    // Any chunk but these two belongs to an extension, and is skipped.
    let binary = chunk(whole, HEADER_LEN + CHUNK_HEADER_LEN + json.len(), BINARY)?;
    Ok((json, binary))
}

/// The contents of the chunk at `start`, if there is one of this type.
fn chunk<'a>(file: &'a [u8], start: usize, kind: &[u8; 4]) -> Parsed<Option<&'a [u8]>> {
    if file.get(start + 4..start + CHUNK_HEADER_LEN) != Some(kind) {
        return Ok(None);
    }
    let len = word(file, start)? as usize;
    file[start + CHUNK_HEADER_LEN..].get(..len).map(Some).ok_or_else(problems::truncated)
}

fn word(file: &[u8], start: usize) -> Parsed<u32> {
    let bytes = file.get(start..).and_then(<[u8]>::first_chunk).ok_or_else(problems::truncated)?;
    Ok(u32::from_le_bytes(*bytes))
}

/// Writes a GLB file. The length of `buffer` must be a multiple of four.
pub(super) fn write(mut json: Vec<u8>, buffer: &[u8], out: &mut dyn Write) -> io::Result<()> {
    json.resize(json.len().next_multiple_of(4), b' ');
    let len = u32::try_from(HEADER_LEN + 2 * CHUNK_HEADER_LEN + json.len() + buffer.len())
        .map_err(|_| io::Error::other("a GLB file holds at most 4 GiB"))?;

    out.write_all([*SIGNATURE, VERSION.to_le_bytes(), len.to_le_bytes()].as_flattened())?;
    for (kind, contents) in [(JSON, &json[..]), (BINARY, buffer)] {
        out.write_all([(contents.len() as u32).to_le_bytes(), *kind].as_flattened())?;
        out.write_all(contents)?;
    }
    Ok(())
}
