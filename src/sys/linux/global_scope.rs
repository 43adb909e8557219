//! The loader's global scope, for a process whose program is a module.

use std::ffi::{CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process;

use super::shared_object::{BoundWord, SharedObject};
use super::symbol_library::SymbolLibrary;
use crate::sys::sync::Lock;
use crate::sys::unix::library::{Library, find_in_process};

pub(crate) struct GlobalScope {
    /// The base of each object that was loaded before the program's libraries.
    earlier: Vec<usize>,
    /// Each defines one name that is not known yet.
    placeholders: Lock<Vec<(Box<[u8]>, SymbolLibrary)>>,
}

/// A library's use of a symbol.
pub(crate) struct Reference {
    pub symbol: Box<[u8]>,
    /// Whether the library was loaded for the program. Otherwise it is the C library.
    pub is_users: bool,
    object: SharedObject,
    word: BoundWord,
}

impl Reference {
    /// # Safety
    /// The library is still loaded, no thread runs its code, and `address` can stand for the symbol.
    pub unsafe fn rebind(&self, address: usize) {
        let BoundWord { address: word, addend, is_in_got, symbol } = self.word;
        if !word.is_multiple_of(size_of::<usize>()) || !self.object.is_data(word) {
            return;
        }
        // SAFETY: the word is aligned, and in the data of a library that is loaded.
        unsafe {
            // A constructor may have given a pointer another value.
            let bound = find_in_process(symbol).unwrap_or(0).wrapping_add_signed(addend);
            if is_in_got || *(word as *const usize) == bound {
                self.object.redirect(word, address.wrapping_add_signed(addend));
            }
        }
    }
}

/// Where a promised name points until the program is linked.
extern "C" fn called_too_early() {
    eprintln!(
        "error: a library's constructor has called the program, which is only linked after its libraries\n  \
         help: open that library with dlopen, or add its IR or its objects to the program"
    );
    process::exit(1)
}

impl Default for GlobalScope {
    fn default() -> Self {
        // SAFETY: only the addresses are kept.
        let earlier = unsafe { SharedObject::all() }.iter().map(|object| object.base).collect();
        Self { earlier, placeholders: Lock::default() }
    }
}

impl GlobalScope {
    /// # Safety
    /// The library's constructors and destructors are safe to run.
    pub unsafe fn open(&self, path: &Path) -> Result<Library, String> {
        // SAFETY: the caller's promise.
        unsafe { Library::open_for_all(path) }
    }

    /// The symbol that `open` failed for want of, if that is what its error says.
    pub fn missing_symbol(reason: &str) -> Option<Box<[u8]>> {
        let (_, symbol) = reason.rsplit_once(": undefined symbol: ")?;
        (!symbol.contains(", version ")).then(|| symbol.as_bytes().into())
    }

    /// Defines a name, so that a library which uses it can be loaded. Returns false if that cannot be done.
    pub fn promise(&self, symbol: &[u8]) -> bool {
        let library = SymbolLibrary::load(&[(symbol.into(), called_too_early as *const () as usize)]);
        library.map(|library| self.placeholders.lock().push((symbol.into(), library))).is_some()
    }

    /// All references of the program's libraries, and of the C library. No library may be unloading.
    pub fn references(&self) -> Vec<Reference> {
        // SAFETY: the C library is never unloaded, and a program's libraries stay for the process's life.
        let (objects, libc) =
            unsafe { (SharedObject::all(), SharedObject::holding(libc::gnu_get_libc_version() as usize)) };
        let mut references = Vec::new();
        for object in objects {
            let is_users = !self.earlier.contains(&object.base);
            if is_users || libc.is_some_and(|libc| libc.base == object.base) {
                let words = object.bound_words();
                references.extend(words.map(|word| Reference {
                    symbol: word.symbol.to_bytes().into(),
                    is_users,
                    object,
                    word,
                }));
            }
        }
        references
    }

    /// Shows names to the libraries that are opened from now on, and keeps the promises that are among them.
    pub fn publish(&self, symbols: &[(Box<[u8]>, usize)]) {
        for (name, library) in self.placeholders.lock().iter() {
            symbols
                .iter()
                .filter(|(known, _)| known == name)
                .for_each(|(_, address)| library.set_first(*address));
        }
        if !symbols.is_empty() {
            // Where no library can be loaded, a plugin gets the loader's own error.
            SymbolLibrary::load(symbols);
        }
    }
}

/// # Safety
/// No other thread reads the program's name.
pub(crate) unsafe fn set_program_name(name: &OsStr) {
    unsafe extern "C" {
        static mut program_invocation_name: *mut c_char;
        static mut program_invocation_short_name: *mut c_char;
    }
    let Ok(text) = CString::new(name.as_bytes()) else { return };
    let folder = name.as_bytes().iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
    // SAFETY: the caller's promise. The text is never freed, and `folder` is within it.
    unsafe {
        program_invocation_name = text.into_raw();
        program_invocation_short_name = program_invocation_name.add(folder);
    }
}
