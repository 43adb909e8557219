//! Internal visibility, which g++ gives the wrappers of thread-locals and JITLink's reader refuses. Linkers
//! take it to mean hidden.

use object::elf::{STV_HIDDEN, STV_INTERNAL};

use super::editor::{Editor, View};

pub(super) fn has_internal(view: &View<'_>) -> bool {
    view.symbols.iter().any(|symbol| symbol.st_visibility() == STV_INTERNAL)
}

pub(super) fn hide_internal(editor: &mut Editor<'_>) {
    for symbol in editor.symbols.iter_mut().filter(|symbol| symbol.other.visibility() == STV_INTERNAL) {
        symbol.other = symbol.other.with_visibility(STV_HIDDEN);
    }
}
