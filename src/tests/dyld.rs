//! The end of a thread, with Rust's thread-locals treated as dyld treats them.
//!
//! dyld makes a key for an image when it loads it, and that key's destructor frees the image's
//! thread-locals. The model makes its key as early, and puts this program's thread-locals back to
//! their initial values in every round of destructors.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::{ptr, slice};

use crate::Jit;
use crate::runtime::tls;
use crate::sys::keys;

static IMAGE_KEY: AtomicU32 = AtomicU32::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn create_image_key() {
        // SAFETY: the destructor ignores its value.
        IMAGE_KEY.store(unsafe { keys::create(Some(reset_thread_locals)) }.unwrap(), SeqCst);
    }
    create_image_key
};

fn arm(key: keys::PthreadKey) {
    // SAFETY: no key here is deleted, and their destructors ignore their values.
    unsafe { keys::set(key, ptr::dangling()) };
}

extern "C" fn reset_thread_locals(_: *mut c_void) {
    unsafe extern "C" fn reset(image: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        // SAFETY: the loader describes this program first, with this thread's block and its template.
        // No Rust frame on this thread is using a thread-local.
        unsafe {
            let image = &*image;
            let headers = slice::from_raw_parts(image.dlpi_phdr, image.dlpi_phnum.into());
            let template = headers.iter().find(|header| header.p_type == libc::PT_TLS).unwrap();
            let block = image.dlpi_tls_data.cast::<u8>();
            block.write_bytes(0, template.p_memsz as usize);
            block.copy_from((image.dlpi_addr + template.p_vaddr) as *const u8, template.p_filesz as usize);
        }
        1
    }
    // SAFETY: `reset` has the type of a callback, and ignores its data.
    unsafe { libc::dl_iterate_phdr(Some(reset), ptr::null_mut()) };
    arm(IMAGE_KEY.load(SeqCst));
}

/// Runs `body` on a thread that has none of std's own state, and waits until it has ended.
fn on_a_thread_of_dyld(mut body: impl FnMut() + Send) {
    extern "C" fn start(body: *mut c_void) -> *mut c_void {
        arm(IMAGE_KEY.load(SeqCst));
        // SAFETY: this is the closure below, whose owner is waiting for this thread.
        unsafe { (*body.cast::<&mut dyn FnMut()>())() };
        ptr::null_mut()
    }
    let (mut thread, mut body) = (0, &mut body as &mut dyn FnMut());
    // SAFETY: the closure is `Send`, and outlives the thread.
    unsafe {
        assert_eq!(libc::pthread_create(&mut thread, ptr::null(), start, (&raw mut body).cast()), 0);
        assert_eq!(libc::pthread_join(thread, ptr::null_mut()), 0);
    }
}

/// The control: state in a Rust thread-local never reaches a key's destructor.
#[test]
fn the_model_loses_rusts_thread_locals() {
    thread_local!(static VALUE: Cell<u64> = const { Cell::new(1) });
    static SEEN: AtomicU64 = AtomicU64::new(0);
    extern "C" fn destructor(_: *mut c_void) {
        SEEN.store(VALUE.get(), SeqCst);
    }
    // SAFETY: the destructor ignores its value.
    let key = unsafe { keys::create(Some(destructor)) }.unwrap();
    let body = move || {
        VALUE.set(2);
        arm(key);
    };
    std::thread::spawn(body).join().unwrap();
    assert_eq!(SEEN.load(SeqCst), 2);
    on_a_thread_of_dyld(body);
    assert_eq!(SEEN.load(SeqCst), 1);
}

#[test]
fn a_thread_keeps_its_state_for_key_destructors_and_then_frees_it() {
    let ir = r#"
        @value = thread_local global i64 1
        @key = global i32 0
        @llvm.global_dtors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @count, ptr null}]
        declare i32 @pthread_key_create(ptr, ptr)  declare i32 @pthread_setspecific(i32, ptr)  declare void @report(i64)
        define void @count() {
          %old = atomicrmw volatile add ptr @value, i64 1 monotonic  call void @report(i64 %old)  ret void
        }
        define void @destructor(ptr %unused) { call void @count()  ret void }
        define void @start() {
          store volatile i64 40, ptr @value
          call i32 @pthread_key_create(ptr @key, ptr @destructor)
          %key = load i32, ptr @key
          call i32 @pthread_setspecific(i32 %key, ptr @key)
          ret void
        }"#;
    static REPORTED: Mutex<Vec<u64>> = Mutex::new(Vec::new());
    let jit = Jit::new().unwrap();
    jit.define_closure("report", |value: u64| REPORTED.lock().unwrap().push(value)).unwrap();
    let module = jit.add_ir("keys", ir).unwrap();
    // SAFETY: the module's destructor only reports.
    unsafe { module.run_constructors() }.unwrap();
    let mut start = Some(module.function::<unsafe extern "C" fn()>("start").unwrap());
    drop(module);

    let mut slots = None;
    on_a_thread_of_dyld(|| {
        // SAFETY: the function is sound. From here on, only the key's value keeps its module.
        unsafe { start.take().unwrap().call() };
        slots = Some(tls::watch_slots());
    });
    // The key's destructor and then the module's saw the thread's own copy.
    assert_eq!(*REPORTED.lock().unwrap(), [40, 41]);
    assert_eq!(slots.unwrap().strong_count(), 0);
}
