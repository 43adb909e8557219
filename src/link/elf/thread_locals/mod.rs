//! Turns native thread-locals into [emulated ones](crate::runtime::tls).
//!
//! Only the loader can give a module native storage. So all native variables of a link are laid out in one
//! emulated variable, the [block], and the code that would ask the loader for an address [asks us](access).
//! A global `x` gets the control variable `__emutls_v.x`, which is its name in IR too. So objects, IR, other
//! modules and libraries share thread-locals in every direction.

mod access;
mod block;
mod initial_exec;
mod table;

use std::collections::HashMap;

use object::LittleEndian as LE;
use object::elf::{self, SHF_ALLOC, SHF_TLS, SHF_WRITE};
use object::read::elf::SectionHeader;

use self::block::Block;
use self::table::Table;
use super::editor::{Editor, Place, Symbol, View};
use super::{Edited, sections};
use crate::base::error::Result;
use crate::base::platform::Arch;
use crate::runtime::tls;

pub(super) fn are_in(view: &View<'_>) -> bool {
    view.sections.iter().any(|section| section.sh_flags(LE).contains(SHF_TLS))
        || view.symbols.iter().any(|symbol| symbol.st_type() == elf::STT_TLS)
}

fn is_native(editor: &Editor<'_>, symbol: &Symbol<'_>) -> bool {
    match symbol.place {
        Place::Section(section) => editor.sections[section].has(SHF_TLS),
        _ => symbol.kind == elf::STT_TLS,
    }
}

fn quoted(name: &[u8]) -> String {
    format!("`{}`", String::from_utf8_lossy(name).escape_debug())
}

fn control_name(variable: &[u8]) -> Vec<u8> {
    [tls::PREFIX, variable].concat()
}

/// A global thread-local's definition, native or emulated.
#[derive(Clone, Copy)]
struct Definition {
    object: usize,
    symbol: usize,
    is_native: bool,
}

/// The definition that wins each name: a strong one, or else the largest common one, or else the first.
fn winners(editors: &[Editor<'_>]) -> HashMap<Vec<u8>, Definition> {
    let rank = |Definition { object, symbol, .. }| {
        let symbol: &Symbol<'_> = &editors[object].symbols[symbol];
        (symbol.is_strong(), (symbol.place == Place::Common).then_some(symbol.size))
    };
    let mut winners = HashMap::new();
    for (object, editor) in editors.iter().enumerate() {
        for (index, symbol) in editor.symbols.iter().enumerate().filter(|(_, it)| it.is_global_definition()) {
            let new = Definition { object, symbol: index, is_native: is_native(editor, symbol) };
            if let Some(name) =
                if new.is_native { Some(&*symbol.name) } else { symbol.name.strip_prefix(tls::PREFIX) }
            {
                let old = winners.entry(name.to_vec()).or_insert(new);
                if rank(new) > rank(*old) {
                    *old = new;
                }
            }
        }
    }
    winners
}

pub(super) fn emulate(arch: Arch, editors: &mut [Editor<'_>]) -> Result<()> {
    let (winners, mut block) = (winners(editors), Block::new(arch));
    for (object, editor) in editors.iter_mut().enumerate() {
        define_controls(arch, editor, object, &winners, &mut block).map_err(|it| it.of(editor.name))?;
    }
    // Code may reach a hidden variable by its offset in the block, though IR defines it.
    for user in 0..editors.len() {
        for name in
            access::used_by_offset(arch, &mut editors[user]).map_err(|it| it.of(editors[user].name))?
        {
            if let Some(winner) = winners.get(&name).filter(|_| block.offset_of(&name).is_none()) {
                let editor = &mut editors[winner.object];
                block.adopt(editor, winner.symbol, name).map_err(|it| it.of(editor.name))?;
            }
        }
    }
    for (object, editor) in editors.iter_mut().enumerate() {
        access::rewrite(arch, editor, object, &mut block).map_err(|it| it.of(editor.name))?;
        remove_natives(editor);
    }
    block.write(&mut editors[0]);
    Ok(())
}

/// Gives a control variable to each native definition that wins its name.
fn define_controls(
    arch: Arch,
    editor: &mut Editor<'_>,
    object: usize,
    winners: &HashMap<Vec<u8>, Definition>,
    block: &mut Block,
) -> Edited {
    let (mut controls, mut replacements) = (None, HashMap::new());
    for index in 0..editor.symbols.len() {
        let symbol = editor.symbols[index].clone();
        if !symbol.is_global_definition() {
            continue;
        }
        if !is_native(editor, &symbol) {
            // The graph would prefer an earlier weak definition to a common one, whose control is weak too.
            let winner = symbol.name.strip_prefix(tls::PREFIX).and_then(|name| winners.get(name));
            if winner.is_some_and(|winner| winner.is_native) && !symbol.is_strong() {
                replacements.insert(index, editor.import(&symbol.name, false));
            }
            continue;
        }
        // A second strong definition stays, for the graph to report.
        let wins = winners.get(&*symbol.name).is_some_and(|it| (it.object, it.symbol) == (object, index));
        if wins || symbol.is_strong() {
            let offset = block.place(editor, object, index)?;
            block.name(symbol.name.to_vec(), offset);
            let controls =
                controls.get_or_insert_with(|| Table::new(arch, editor, b"$tls.controls", SHF_WRITE));
            let start = controls.size();
            controls.words(&tls::member_head(offset));
            controls.pointer(editor.import(block::NAME, false), 0);
            editor.add_symbol(Symbol {
                name: control_name(&symbol.name).into(),
                binding: if symbol.is_strong() { elf::STB_GLOBAL } else { elf::STB_WEAK },
                kind: elf::STT_OBJECT,
                other: symbol.other,
                place: Place::Section(controls.section),
                value: start,
                size: controls.size() - start,
            });
        }
    }
    controls.into_iter().for_each(|controls| controls.finish(editor));
    editor.replace_symbols(&replacements)
}

/// Leaves only the initial values, as plain constants.
fn remove_natives(editor: &mut Editor<'_>) {
    for index in 0..editor.symbols.len() {
        let symbol = &editor.symbols[index];
        if is_native(editor, symbol) && !block::is_piece(&symbol.name) {
            editor.remove_symbol(index);
        }
    }
    for section in editor.sections.iter_mut().filter(|section| section.has(SHF_TLS)) {
        section.flags = SHF_ALLOC;
        sections::make_optional(section);
    }
}
