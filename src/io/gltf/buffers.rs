//! The bytes behind a glTF file: its binary chunk, data URIs and side files.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Read;

use base64::Engine;

use super::schema::{self, Buffer};
use crate::io::context::ReadContext;
use crate::io::{Parsed, text};

/// What a URI names.
pub(super) enum Target {
    Data(Vec<u8>),
    File(String),
}

/// Decodes a URI into the bytes that it embeds or the name of a local file.
pub(super) fn resolve(uri: &str) -> Parsed<Target> {
    if let Some(data) = uri.strip_prefix("data:") {
        let (_, encoded) = data.split_once(";base64,").ok_or("a data URI is not base64")?;
        // Exporters differ in whether they pad.
        let encoded = encoded.trim_end_matches('=');
        let bytes = base64::prelude::BASE64_STANDARD_NO_PAD.decode(encoded);
        return bytes.map(Target::Data).map_err(|error| format!("in a data URI: {error}"));
    }
    if uri.contains("://") {
        return Err(format!("{} is not a local file, and nothing is fetched", text::quote(uri.as_bytes())));
    }
    Ok(Target::File(percent_encoding::percent_decode_str(uri).decode_utf8_lossy().into_owned()))
}

/// The contents of a glTF file's buffers.
pub(super) struct Buffers<'a> {
    /// The distinct contents. A file is here once, however many buffers name it.
    stores: Vec<Cow<'a, [u8]>>,
    /// For each buffer, its index in `stores` or why it could not be read. That is an error only if the buffer is used.
    store_of_buffer: Vec<Parsed<usize>>,
}

impl<'a> Buffers<'a> {
    /// Reads every buffer. `chunk` is the binary chunk of a GLB file, which belongs to the first buffer without a URI.
    ///
    /// The URIs are taken out of `buffers` and freed, since data URIs can be most of the file.
    pub(super) fn read(
        buffers: &mut [Buffer],
        mut chunk: Option<&'a [u8]>,
        context: &ReadContext<'_>,
    ) -> Self {
        let mut stores = Vec::new();
        let mut store_of_file = HashMap::new();
        // No more of a file is read than some buffer claims to hold.
        let longest = buffers.iter().map(|buffer| buffer.byte_length).max().unwrap_or(0);

        let read_buffer = |buffer: &mut Buffer| {
            // A fallback repeats compressed data, for readers that cannot decode that.
            if buffer.extensions.meshopt.as_ref().is_some_and(|meshopt| meshopt.fallback) {
                return Err("it is only a fallback for compressed data".to_owned());
            }
            let target = buffer.uri.take().as_deref().map(resolve).transpose()?;
            let contents = match target {
                None => chunk.take().ok_or("it has no URI and no binary chunk")?.into(),
                Some(Target::Data(bytes)) => bytes.into(),
                Some(Target::File(name)) => {
                    let path = context.find(name.as_bytes(), None).and_then(|path| path.canonicalize().ok());
                    let path = path.ok_or_else(|| format!("{name:?} was not found"))?;
                    if let Some(&store) = store_of_file.get(&path) {
                        return Ok(store);
                    }

                    let mut bytes = Vec::new();
                    let read = std::fs::File::open(&path)
                        .and_then(|file| file.take(longest).read_to_end(&mut bytes));
                    read.map_err(|error| format!("{name:?}: {error}"))?;
                    store_of_file.insert(path, stores.len());
                    bytes.into()
                }
            };
            stores.push(contents);
            Ok(stores.len() - 1)
        };
        let store_of_buffer = buffers.iter_mut().map(read_buffer).collect();
        Self { stores, store_of_buffer }
    }

    pub(super) fn get(&self, index: usize) -> Parsed<&[u8]> {
        let store = schema::get(&self.store_of_buffer, "buffer", index)?;
        let store = store.as_ref().map_err(|problem| format!("buffer {index}: {problem}"))?;
        Ok(&self.stores[*store])
    }

    /// The total number of bytes.
    pub(super) fn size(&self) -> usize {
        self.stores.iter().map(|store| store.len()).sum()
    }
}
