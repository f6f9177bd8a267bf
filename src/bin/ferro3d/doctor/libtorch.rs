//! Which libtorch goes with which tch.

use std::path::Path;

/// Each supported tch, with the one libtorch it builds against.
pub(super) const PAIRS: [(&str, &str); 3] = [("0.24", "2.11"), ("0.26", "2.13"), ("0.27", "2.15")];

/// The major and minor version of the libtorch whose `include` folder is in `root`.
pub(super) fn libtorch_version(root: &Path) -> Option<String> {
    let headers = ["include/torch/headeronly/version.h", "include/torch/csrc/api/include/torch/version.h"];
    let text: String =
        headers.iter().filter_map(|header| std::fs::read_to_string(root.join(header)).ok()).collect();
    let number =
        |name: &str| text.split_once(&format!("#define TORCH_VERSION_{name} "))?.1.split_whitespace().next();
    Some(format!("{}.{}", number("MAJOR")?, number("MINOR")?))
}

pub(super) fn tch_for(libtorch: &str) -> Option<&'static str> {
    PAIRS.into_iter().find(|pair| pair.1 == libtorch).map(|pair| pair.0)
}
