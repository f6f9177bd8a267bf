//! The PTX that ships in the crate.

/// The name and the text of each PTX file.
const MODULES: &[(&str, &str)] = &include!("../../../kernels/generated/index.rs");

pub(super) fn module(name: &str) -> Option<&'static str> {
    MODULES.iter().find(|(module, _)| *module == name).map(|(_, ptx)| *ptx)
}

/// The size in bytes of each parameter of an entry point. The driver does not check a launch's arguments, so every
/// launch is compared with this.
pub(super) fn parameter_sizes(ptx: &str, entry: &str) -> Option<Vec<usize>> {
    let (_, rest) = ptx.split_once(&format!(".entry {entry}("))?;
    let (list, _) = rest.split_once(')')?;

    // A struct is declared as an array of bytes, such as `.b8 name[12]`, and a pointer as `.u64`.
    let size = |parameter: &str| match parameter.split_once('[') {
        Some((_, length)) => length.trim().strip_suffix(']')?.parse().ok(),
        None => parameter.contains(".u64").then_some(size_of::<u64>()),
    };
    list.split(',').map(size).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_pointers_and_structs() {
        let ptx =
            ".visible .entry add(\n\t.param .u64 add_param_0,\n\t.param .align 4 .b8 add_param_1[12]\n)";
        assert_eq!(parameter_sizes(ptx, "add"), Some(vec![8, 12]));
        assert_eq!(parameter_sizes(ptx, "ad"), None);
    }
}
