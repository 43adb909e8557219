//! Panics that cross JIT'd frames, while other threads load and unload.

use std::error::Error;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{panic, thread};

use orcjit::{Function, Jit, JitBuilder};

pub type Callback = extern "C-unwind" fn(u64) -> u64;
pub type Relay = unsafe extern "C-unwind" fn(Callback, u64) -> u64;

/// Two frames, of two modules, between the caller and its callback. The result of each is the
/// callback's plus 1.
pub fn relay(jit: &Jit, number: usize) -> orcjit::Result<Function<Relay>> {
    let body =
        |call: &str| format!("(ptr %f, i64 %x) {{ %r = call i64 {call}  %s = add i64 %r, 1  ret i64 %s }}");
    let _inner = jit.add_ir("inner", format!("define i64 @inner{number}{}", body("%f(i64 %x)")))?;
    let outer = format!(
        "declare i64 @inner{number}(ptr, i64)  define i64 @outer{}",
        body(&format!("@inner{number}(ptr %f, i64 %x)"))
    );
    jit.add_ir("outer", outer)?.function("outer")
}

extern "C-unwind" fn throw(value: u64) -> u64 {
    panic::resume_unwind(Box::new(value))
}

pub fn run(builder: JitBuilder, modules: usize) -> Result<String, Box<dyn Error>> {
    let (jit, done) = (builder.build()?, AtomicBool::new(false));
    let crosses = |relay: &Function<Relay>, value| {
        // SAFETY: the code only calls `throw`, and its type allows unwinding.
        let caught = panic::catch_unwind(panic::AssertUnwindSafe(|| unsafe { relay.call(throw, value) }));
        caught.is_err_and(|payload| payload.downcast_ref() == Some(&value))
    };
    let lasting = relay(&jit, 0)?;
    let (fresh, steady) = thread::scope(|scope| {
        let steady = scope.spawn(|| {
            (0..).take_while(|&value| value == 0 || !done.load(Relaxed)).all(|value| crosses(&lasting, value))
        });
        let loaders = [1, 2].map(|thread| {
            let (jit, crosses) = (&jit, &crosses);
            scope.spawn(move || {
                (0..modules as u64 / 4)
                    .all(|value| relay(jit, thread).is_ok_and(|relay| crosses(&relay, value)))
            })
        });
        let fresh = loaders.map(|loader| loader.join().unwrap_or(false));
        done.store(true, Relaxed);
        (fresh, steady.join().unwrap_or(false))
    });
    if fresh == [true; 2] && steady {
        Ok(format!("{modules} modules"))
    } else {
        Err("a panic was lost on its way".into())
    }
}
