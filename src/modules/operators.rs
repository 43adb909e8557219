//! Decides which forms of C++'s `operator new` and `delete` must call a replacement of a plainer form.

use std::cmp::Reverse;
use std::ffi::CString;
use std::iter;

use super::imports::{Binding, Importer, Origin};
use super::namespace::Namespace;
use crate::base::error::Result;
use crate::base::platform::Os;
use crate::read::ObjectSymbols;
use crate::runtime::companions;
use crate::runtime::operators::Form;
use crate::sys;

/// Who would supply a name. The greater is searched first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Provider {
    /// The process, a library's dependency, or nothing.
    System,
    /// With its position among those that the JIT has loaded.
    Library(Reverse<usize>),
    /// With its number.
    Module(u64),
    Host,
    Resolver,
}

impl Provider {
    /// The provider of an operator that neither the resolver nor the host defines.
    pub fn of(name: &[u8], binding: Option<&Binding>, namespace: &Namespace) -> Self {
        match (binding, CString::new(name)) {
            (Some(Binding::Export(module, _)), _) => Self::Module(module.number),
            (Some(&Binding::Address(address, _)), Ok(name)) => {
                let libraries = namespace.libraries();
                let position =
                    libraries.iter().position(|(_, library)| library.find_own(&name) == Some(address));
                position.map_or(Self::System, |position| Self::Library(Reverse(position)))
            }
            _ => Self::System,
        }
    }
}

/// Whether a name has been bound to anything but the process's own definition.
pub(super) fn is_replacement(name: &[u8], binding: Option<&Binding>) -> bool {
    binding.is_some_and(|binding| match binding {
        Binding::Address(address, _) => {
            CString::new(name).ok().and_then(|name| sys::find_in_process(&name)) != Some(*address)
        }
        Binding::Export(..) => true,
    })
}

/// The operators that some objects define.
pub(super) fn defined_in(objects: &[(&str, &[u8])]) -> Vec<Form> {
    let defined = objects.iter().flat_map(|(_, object)| ObjectSymbols::read(object, sys::HOST).defined);
    defined.filter_map(|name| Form::of(&name)).collect()
}

/// The form that `name` is under this platform's C++ ABI.
pub(super) fn form_of(name: &[u8]) -> Option<Form> {
    Form::of(name).filter(|form| form.is_msvc == (sys::HOST.os == Os::Windows))
}

/// The IR of a form's companion. The plainest forms only have one on Windows.
pub(super) fn source(form: Form) -> Option<String> {
    form.forwarder().or_else(|| companions::source(form.name().as_bytes()))
}

/// Whether a module's import of `form` gets a companion. It does if a plainer form comes from somewhere that
/// is searched earlier, since memory must go back to the allocator that it came from. `is_replaced` tells
/// which forms the module defines, or has already bound to a replacement.
pub(super) fn needs_companion(
    form: Form,
    is_replaced: &dyn Fn(Form) -> bool,
    importer: &mut Importer<'_>,
) -> Result<bool> {
    let own = importer.provider(form.name().as_bytes())?;
    for plainer in iter::successors(form.plainer(), |form| form.plainer()) {
        if is_replaced(plainer) {
            return Ok(true);
        }
        let name = plainer.name();
        if importer.provider(name.as_bytes())? > own {
            // Left to the companion's link, it would count as a call that LLVM made up, and skip the modules.
            importer.bind(name.as_bytes(), Origin::Declared)?;
            return Ok(true);
        }
    }
    // Microsoft's are linked into each program, so no DLL has them.
    Ok(form.is_msvc && own == Provider::System)
}
