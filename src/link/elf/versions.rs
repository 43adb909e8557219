//! Symbol versions, which an object spells as `name@VERSION`, or `name@@VERSION` for a default.
//!
//! An import that is left with its version is bound by the caller, to that version in a library.

use std::collections::{HashMap, HashSet};

use object::read::elf::SectionHeader;
use object::{LittleEndian as LE, elf};

use super::editor::{Editor, Place, Symbol, View};
use crate::base::error::Result;
use crate::runtime::companions;

pub(super) fn may_be_in(view: &View<'_>) -> bool {
    let names = view.sections.section(view.symbols.string_section()).and_then(|it| it.data(LE, view.bytes));
    names.is_ok_and(|names| names.contains(&b'@'))
}

/// Splits a symbol at `separator`, if what follows could be named in a version script. IR can have an `@` in
/// any name.
fn split<'a>(symbol: &'a [u8], separator: &str) -> Option<(&'a [u8], &'a [u8])> {
    let (name, rest) = symbol.split_at(symbol.iter().position(|&byte| byte == b'@')?);
    let version = rest.strip_prefix(separator.as_bytes())?;
    let is_tag = !version.first()?.is_ascii_digit()
        && version.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._$".contains(byte));
    (is_tag && !name.is_empty()).then_some((name, version))
}

fn definitions<'e, 'a>(editor: &'e Editor<'a>) -> impl Iterator<Item = &'e Symbol<'a>> {
    editor.symbols.iter().filter(|symbol| symbol.is_global_definition())
}

pub(super) fn resolve(editors: &mut [Editor<'_>]) -> Result<()> {
    let all = || editors.iter().flat_map(definitions);
    let written: HashSet<_> = all().map(|symbol| symbol.name.clone()).collect();
    let mut strong: HashSet<_> = all().filter(|it| it.is_strong()).map(|it| it.name.to_vec()).collect();

    // A default version also defines the bare name, and the name by which that version is imported.
    let mut implied = HashSet::new();
    for editor in &mut *editors {
        let mut aliases = Vec::new();
        for symbol in definitions(editor) {
            let Some((name, version)) = split(&symbol.name, "@@") else { continue };
            for alias in [name.to_vec(), [name, b"@", version].concat()] {
                // `.symver f, f@@V` leaves both names in the object.
                if !strong.contains(&alias) {
                    strong.extend(symbol.is_strong().then(|| alias.clone()));
                    implied.insert(alias.clone());
                    aliases.push(Symbol { name: alias.into(), ..symbol.clone() });
                }
            }
        }
        editor.symbols.extend(aliases);
    }

    // A definition with no version stands in for every version, as it does under the loader. But an object
    // that defines a name and imports a version of it is wrapping the library's.
    for editor in editors {
        let own: HashSet<_> = definitions(editor).map(|symbol| symbol.name.clone()).collect();
        let mut replacements = HashMap::new();
        for index in 0..editor.symbols.len() {
            let symbol = &editor.symbols[index];
            let Some((name, _)) = split(&symbol.name, "@") else { continue };
            let is_open = symbol.is_global()
                && symbol.place == Place::Undefined
                && !written.contains(&symbol.name)
                && !implied.contains(&*symbol.name);
            if is_open
                && !own.contains(name)
                && (written.contains(name) || companions::source(name).is_some())
            {
                let (name, kind, is_weak) = (name.to_vec(), symbol.kind, symbol.binding == elf::STB_WEAK);
                let bare = editor.import(&name, is_weak);
                editor.symbols[bare].kind = kind;
                replacements.insert(index, bare);
            }
        }
        editor.replace_symbols(&replacements).map_err(|refusal| refusal.of(editor.name))?;
    }
    Ok(())
}
