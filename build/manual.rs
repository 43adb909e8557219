//! Turns the pages in `docs` into modules, so that rustdoc shows the manual.

use std::path::Path;
use std::{fs, io};

/// Rust for one empty module for each page, with the page as its documentation.
pub fn modules(docs: &Path) -> io::Result<String> {
    let mut paths = fs::read_dir(docs)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    let names: Vec<_> =
        paths.iter().map(|path| path.file_stem().unwrap_or_default().to_string_lossy()).collect();
    let module = |(path, name)| {
        let relink =
            |page: String, other| page.replace(&format!("]({other}.md"), &format!("](../{other}/index.html"));
        let page = names
            .iter()
            .fold(fs::read_to_string(path)?, relink)
            .replace("](../README.md", "](../../index.html");
        Ok(format!("#[doc = {page:?}]\npub mod r#{name} {{}}\n"))
    };
    paths.iter().zip(&names).map(module).collect()
}
