//! The points of a LAZ file, which are compressed in independent chunks.
//!
//! The `laz` crate decodes them. It reserves whatever a file's counts and sizes ask for, so each is checked here first.

use std::io::Cursor;
use std::panic::{AssertUnwindSafe, catch_unwind};

use laz::laszip::ChunkTable;
use laz::record::{LayeredPointRecordDecompressor, RecordDecompressor, SequentialPointRecordDecompressor};
use laz::{LazItem, LazItemRecordBuilder, LazItemType, LazVlr};

use crate::device::{host, parallel};
use crate::io::Parsed;
use crate::io::columns::Scalar;
use crate::io::context::ReadContext;
use crate::io::memory::OrNoMemory;

/// The longest record. The decoder keeps several kilobytes of statistics for each of its bytes.
const MAX_RECORD_LEN: usize = 2048;
/// The number of the oldest compressor, which writes all points as one chunk and no table.
const UNCHUNKED: [u8; 2] = [1, 0];
/// The arithmetic decoder starts from 4 bytes, and indexes out of bounds if they are these, which no encoder writes.
const IMPOSSIBLE_START: [u8; 4] = [0xff; 4];

struct Chunk<'a> {
    bytes: &'a [u8],
    points: usize,
}

/// Decompresses `count` records that begin at `start` in the file. `description` is the LASzip record.
pub(super) fn records(
    file: &[u8],
    start: usize,
    description: &[u8],
    count: usize,
    record_len: usize,
    context: &ReadContext<'_>,
) -> Parsed<Vec<u8>> {
    context.ensure_within_limits(count, 0)?;
    context.ensure_unpacked_within_limits(count.saturating_mul(record_len))?;
    let layout = LazVlr::from_buffer(description)
        .map_err(|cause| format!("the LASzip record cannot be read: {cause}"))?;
    ensure_items_fit(layout.items(), record_len)?;
    let chunks = if description.starts_with(&UNCHUNKED) {
        vec![Chunk { bytes: &file[start..], points: count }]
    } else {
        chunks(file, start, &layout, count, record_len)?
    };

    // The system provides these zeros only as they are written, so a false count costs no memory.
    let mut records = host::zeros(count * record_len).or_no_memory()?;
    let mut unfilled = &mut records[..];
    let tasks = chunks.iter().map(|chunk| {
        (
            chunk.bytes,
            unfilled.split_off_mut(..chunk.points * record_len).expect("the chunks add up to the count"),
        )
    });
    let outcomes =
        parallel::map(tasks, |(bytes, records)| decode(bytes, layout.items(), record_len, records));
    match outcomes.iter().position(Option::is_none) {
        Some(chunk) => Err(format!("chunk {chunk} of the compressed points is damaged or truncated")),
        None => Ok(records),
    }
}

/// Checks that the items, which are the parts of a record, have their proper sizes and make up a whole one.
fn ensure_items_fit(items: &[LazItem], record_len: usize) -> Parsed<()> {
    if record_len > MAX_RECORD_LEN {
        return Err(format!(
            "compressed points of {record_len} bytes are over the limit of {MAX_RECORD_LEN}"
        ));
    }
    let has_proper_size = |item: &LazItem| {
        let proper = LazItemRecordBuilder::new().add_item(item.item_type()).build();
        item.size() > 0 && item.size() == proper[0].size()
    };
    let total: usize = items.iter().map(|item| usize::from(item.size())).sum();
    if total == record_len && items.iter().all(has_proper_size) {
        Ok(())
    } else {
        Err(format!("the LASzip record does not describe points of {record_len} bytes"))
    }
}

/// Splits the data into chunks that hold exactly `count` points, by the table that follows it.
fn chunks<'a>(
    file: &'a [u8],
    start: usize,
    layout: &LazVlr,
    count: usize,
    record_len: usize,
) -> Parsed<Vec<Chunk<'a>>> {
    let damaged = || "the file is truncated, or its table of compressed chunks is damaged".to_owned();
    let (table_offset, _) = file[start..].split_first_chunk().ok_or_else(damaged)?;
    let data_start = start + table_offset.len();
    // A writer that cannot seek back leaves -1 here, and puts the offset at the end of the file.
    let table_offset =
        if *table_offset == [0xff; 8] { file.last_chunk().ok_or_else(damaged)? } else { table_offset };
    let (before_table, table) =
        file.split_at_checked(u64::from_le_bytes(*table_offset) as usize).ok_or_else(damaged)?;
    let mut data = before_table.get(data_start..).ok_or_else(damaged)?;

    // The table has a version and a count. Each chunk starts with a whole record, except that the last may be empty.
    let stated_chunks = Scalar::U32.decode(table.get(4..8).ok_or_else(damaged)?, false) as usize;
    if stated_chunks > data.len() / record_len + 1 || table[8..].starts_with(&IMPOSSIBLE_START) {
        return Err(damaged());
    }
    let has_counts = layout.uses_variable_size_chunks();
    let table =
        without_panic(|| ChunkTable::read(&mut Cursor::new(table), has_counts).ok()).ok_or_else(damaged)?;

    let mut chunks = Vec::new();
    let mut points_left = count;
    for entry in &table {
        let capacity = if has_counts { entry.point_count as usize } else { layout.chunk_size() as usize };
        let points = capacity.min(points_left);
        let bytes = data.split_off(..entry.byte_count as usize).ok_or_else(damaged)?;
        if points > 0 {
            chunks.push(Chunk { bytes, points });
        }
        points_left -= points;
    }
    if points_left > 0 {
        return Err(format!(
            "the header counts {count} points, and the chunks hold at most {}",
            count - points_left
        ));
    }
    Ok(chunks)
}

/// Decodes one chunk into `records`. It returns `None` if the chunk is damaged.
fn decode(chunk: &[u8], items: &Vec<LazItem>, record_len: usize, records: &mut [u8]) -> Option<()> {
    let after_first_record = chunk.get(record_len..)?;
    // Version 3, which came with LAS 1.4, compresses each field as a layer of its own.
    let mut decoder: Box<dyn RecordDecompressor<_>> = if items[0].version() >= 3 {
        check_layers(after_first_record, items, records.len() / record_len)?;
        Box::new(LayeredPointRecordDecompressor::new(Cursor::new(chunk)))
    } else if after_first_record.starts_with(&IMPOSSIBLE_START) {
        return None;
    } else {
        Box::new(SequentialPointRecordDecompressor::new(Cursor::new(chunk)))
    };
    decoder.set_fields_from(items).ok()?;
    without_panic(|| decoder.decompress_many(records).ok())
}

/// Checks what follows the first record of a layered chunk: its count of points, its layers' sizes, and the layers.
fn check_layers(mut rest: &[u8], items: &[LazItem], points: usize) -> Option<()> {
    let layers_of = |item: &LazItem| match item.item_type() {
        LazItemType::Point14 => 9,
        LazItemType::RGBNIR14 => 2,
        LazItemType::Byte14(bytes) => usize::from(bytes),
        _ => 1,
    };
    let layer_count: usize = items.iter().map(layers_of).sum();
    let numbers = rest.split_off(..(1 + layer_count) * size_of::<u32>())?.as_chunks().0;
    let mut numbers = numbers.iter().map(|&number| u32::from_le_bytes(number) as usize);
    if numbers.next()? < points {
        return None;
    }
    numbers
        .all(|size| rest.split_off(..size).is_some_and(|layer| !layer.starts_with(&IMPOSSIBLE_START)))
        .then_some(())
}

/// Runs the decoder, which on damaged data can overflow or index out of bounds in ways that no check can foresee.
fn without_panic<T>(decode: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(decode)).ok().flatten()
}
