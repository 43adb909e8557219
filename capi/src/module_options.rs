//! Options for one module.

use std::ffi::{CString, c_char, c_void};
use std::sync::Arc;

use orcjit::ModuleBuilder;

use crate::boundary::{free, guard, handle, required, text};
use crate::error::{Error, Result};
use crate::options::checked_level;

/// Gives the address of `name`, or null to leave the name to the JIT's usual search. `name` lasts for the
/// call. A resolver may use the JIT, and several threads may call it at once. It must return: it may not
/// throw or `longjmp`.
pub type Resolver = Option<unsafe extern "C" fn(data: *mut c_void, name: *const c_char) -> *const c_void>;

/// Frees a callback's data. It may be called on any thread, and it must return.
pub type Release = Option<unsafe extern "C" fn(data: *mut c_void)>;

/// Options for one module, for `orcjit_jit_add_with`. What is not set is as the JIT has it. They can be
/// used for any number of modules and JITs.
#[derive(Default)]
pub struct ModuleOptions {
    level: Option<u32>,
    passes: Option<String>,
    resolver: Option<Arc<Callback>>,
}

/// A resolver, and the data that it owns.
struct Callback {
    resolver: Resolver,
    data: *mut c_void,
    release: Release,
}

// SAFETY: the header tells the host that both functions may be called with `data` on any thread.
unsafe impl Send for Callback {}
// SAFETY: the header tells the host that several threads may call a resolver at once.
unsafe impl Sync for Callback {}

impl Callback {
    fn resolve(&self, name: &str) -> Option<*const ()> {
        let name = CString::new(name).ok()?;
        // SAFETY: the host gave the function for this use, and `data` is only released when `self` goes.
        let address = unsafe { self.resolver?(self.data, name.as_ptr()) };
        (!address.is_null()).then_some(address.cast())
    }
}

impl Drop for Callback {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: the host gave the function for this use, and nothing can use `data` afterwards.
            unsafe { release(self.data) }
        }
    }
}

impl ModuleOptions {
    pub fn builder<'j>(options: Option<&Self>, jit: &'j orcjit::Jit) -> ModuleBuilder<'j> {
        let mut builder = jit.module();
        let Some(Self { level, passes, resolver }) = options else { return builder };
        if let Some(level) = *level {
            builder = builder.opt_level(level);
        }
        if let Some(passes) = passes {
            builder = builder.passes(passes);
        }
        if let Some(callback) = resolver.clone() {
            builder = builder.resolver(move |name| callback.resolve(name));
        }
        builder
    }
}

/// # Safety
/// `options` is null, or a handle that lasts for `'a` and that no other thread is using.
unsafe fn borrow<'a>(options: *mut ModuleOptions) -> Result<&'a mut ModuleOptions> {
    // SAFETY: the caller's promise.
    required("options", unsafe { options.as_mut() })
}

/// Options with nothing set. Never null.
#[unsafe(no_mangle)]
pub extern "C" fn orcjit_module_options_new() -> *mut ModuleOptions {
    handle(ModuleOptions::default())
}

/// Frees options. The modules that were added with them are not affected.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_module_options_free(options: *mut ModuleOptions) {
    // SAFETY: the header's rules.
    unsafe { free(options) }
}

/// As `orcjit_options_set_opt_level`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_module_options_set_opt_level(
    options: *mut ModuleOptions,
    level: u32,
) -> *mut Error {
    guard(|| {
        // SAFETY: the header's rules.
        unsafe { borrow(options) }?.level = Some(checked_level(level)?);
        Ok(())
    })
}

/// As `orcjit_options_set_passes`. The pipeline is checked when a module is added.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_module_options_set_passes(
    options: *mut ModuleOptions,
    passes: *const c_char,
) -> *mut Error {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        borrow(options)?.passes = Some(text("passes", passes)?.to_owned());
        Ok(())
    })
}

/// Sets a resolver, which is asked first for each name that the module uses and does not define. A lazy
/// module keeps it, and asks it for the code generator's own helpers, such as `memcpy`, when a lookup
/// compiles their caller.
///
/// `data` is passed on, and may be null. Unless `release` is null, it is called once with `data`, when
/// neither the options nor a module has the resolver any more. If this call fails, that is before it returns.
/// A module can outlast its resolver, so `release` must not free what the answers point to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_module_options_set_resolver(
    options: *mut ModuleOptions,
    resolver: Resolver,
    data: *mut c_void,
    release: Release,
) -> *mut Error {
    guard(|| {
        let callback = Arc::new(Callback { resolver, data, release });
        required("resolver", resolver)?;
        // SAFETY: the header's rules.
        let earlier = unsafe { borrow(options) }?.resolver.replace(callback);
        // The host's `release` runs only once the options are no longer borrowed.
        drop(earlier);
        Ok(())
    })
}
