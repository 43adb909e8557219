//! Does to the ELF objects of a link what a static linker would, and JITLink's reader does not.
//!
//! Most objects need none of it, and are only glanced at. The others are [edited](editor) in a copy.

mod editor;
mod groups;
mod sections;
mod thread_locals;
mod versions;
mod visibility;

use std::borrow::Cow;
use std::collections::HashSet;

use self::editor::{Editor, View};
use crate::base::error::{Error, Result};
use crate::base::platform::Arch;

/// Why an object cannot be linked, as a clause.
struct Refusal(String);

impl From<object::Error> for Refusal {
    fn from(error: object::Error) -> Self {
        Self::damage(&error.to_string())
    }
}

impl Refusal {
    fn damage(cause: &str) -> Self {
        Self(format!("it is damaged: {cause}"))
    }

    fn of(self, object: &str) -> Error {
        Error::link(object, self.0)
    }
}

type Edited<T = ()> = std::result::Result<T, Refusal>;

/// The objects, in their order, as JITLink must read them.
pub(super) fn adapt<'a>(arch: Arch, objects: &[(&'a str, &'a [u8])]) -> Result<Vec<Cow<'a, [u8]>>> {
    let views: Vec<View<'a>> = objects
        .iter()
        .map(|&(name, bytes)| View::new(name, bytes).map_err(|refusal| refusal.of(name)))
        .collect::<Result<_>>()?;
    // These two resolve names across the link, so they look at every object.
    let has_versions = views.iter().any(versions::may_be_in);
    let has_thread_locals = views.iter().any(thread_locals::are_in);

    let (mut signatures, mut editors, mut positions) = (HashSet::new(), Vec::new(), Vec::new());
    for (position, view) in views.iter().enumerate() {
        let blame = |refusal: Refusal| refusal.of(view.name);
        let lost =
            if views.len() > 1 { groups::claim(view, &mut signatures).map_err(blame)? } else { vec![] };
        let has_own_cause = !lost.is_empty() || sections::share_names(view) || visibility::has_internal(view);
        if has_versions || has_thread_locals || has_own_cause {
            let mut editor = Editor::new(view).map_err(blame)?;
            groups::discard(&mut editor, &lost);
            visibility::hide_internal(&mut editor);
            editors.push(editor);
            positions.push(position);
        }
    }
    if has_versions {
        versions::resolve(&mut editors)?;
    }
    if has_thread_locals {
        thread_locals::emulate(arch, &mut editors)?;
    }
    let mut adapted = Vec::from_iter(objects.iter().map(|&(_, bytes)| Cow::Borrowed(bytes)));
    for (position, mut editor) in positions.into_iter().zip(editors) {
        sections::unify(&mut editor);
        adapted[position] = editor.finish().map_err(|refusal| refusal.of(objects[position].0))?.into();
    }
    Ok(adapted)
}
