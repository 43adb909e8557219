//! A linear layer in half precision that wants every register, while x18 is being overwritten.

use std::error::Error;
use std::fmt::Write;

use orcjit::{Input, JitBuilder};

const ROWS: usize = 24;
const LANES: usize = 8;
const COLUMNS: usize = 4096;

/// The IR of the layer. Each row has a pointer of its own, and all are live in the loop, so the register
/// allocator runs short. The attribute is one that a front end for Linux might write.
pub fn ir() -> String {
    let (mut before, mut sums, mut inside, mut after) = <(String, String, String, String)>::default();
    for row in 0..ROWS {
        let _ = writeln!(
            before,
            "%at{row} = getelementptr ptr, ptr %rows, i64 {row}  %row{row} = load ptr, ptr %at{row}"
        );
        let _ = writeln!(sums, "%sum{row} = phi <8 x half> [zeroinitializer, %entry], [%next{row}, %loop]");
        let _ = writeln!(
            inside,
            "%p{row} = getelementptr half, ptr %row{row}, i64 %k  %w{row} = load <8 x half>, ptr %p{row}, align 2
             %product{row} = fmul <8 x half> %w{row}, %x  %next{row} = fadd <8 x half> %sum{row}, %product{row}"
        );
        let _ = writeln!(
            after,
            "%y{row} = fptosi <8 x half> %next{row} to <8 x i16>  %to{row} = getelementptr <8 x i16>, ptr %out, i64 {row}
             store <8 x i16> %y{row}, ptr %to{row}, align 2"
        );
    }
    format!(
        "define void @linear(ptr %rows, ptr %input, ptr %out) \"target-features\"=\"-reserve-x18\" {{
         entry: {before} br label %loop
         loop: %k = phi i64 [0, %entry], [%after, %loop] {sums}
           %px = getelementptr half, ptr %input, i64 %k  %x = load <8 x half>, ptr %px, align 2
           {inside}
           %after = add i64 %k, {LANES}  %done = icmp eq i64 %after, {COLUMNS}
           br i1 %done, label %exit, label %loop
         exit: {after} ret void
         }}"
    )
}

pub fn names_x18(assembly: &str) -> bool {
    assembly.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| matches!(word, "x18" | "w18"))
}

/// Calls the layer at `address` until `enough` says so, and checks each result.
fn check(address: usize, mut enough: impl FnMut() -> bool) -> Result<(), String> {
    type Linear = unsafe extern "C" fn(*const *const u16, *const u16, *mut [i16; LANES]);
    // With these three values, every sum is exact.
    let value = |row: usize, column: usize| ((column * column / 7 + column * row + row) % 3) as i16 - 1;
    let halves =
        |row| (0..COLUMNS).map(|column| [0xbc00, 0, 0x3c00][(value(row, column) + 1) as usize]).collect();
    let matrix: Vec<Vec<u16>> = (0..=ROWS).map(halves).collect();
    let rows: Vec<_> = matrix.iter().map(|row| row.as_ptr()).collect();
    let sum = |row, lane| (lane..COLUMNS).step_by(LANES).map(|k| value(row, k) * value(ROWS, k)).sum();
    let expected: [[i16; LANES]; ROWS] =
        std::array::from_fn(|row| std::array::from_fn(|lane| sum(row, lane)));
    loop {
        let mut out = [[0; LANES]; ROWS];
        // SAFETY: the caller passes the loaded layer, and the buffers have the sizes in its IR.
        unsafe { std::mem::transmute::<usize, Linear>(address)(rows.as_ptr(), rows[ROWS], out.as_mut_ptr()) };
        if out != expected {
            return Err("the layer's result is corrupted".into());
        }
        if enough() {
            return Ok(());
        }
    }
}

/// Runs the layer while x18 is overwritten. Linux leaves x18 alone, so a signal's handler does what macOS
/// does on an interrupt.
#[cfg(all(target_os = "linux", target_arch = "aarch64"))]
pub fn exercise(address: usize) -> Result<String, String> {
    use std::sync::atomic::Ordering::Relaxed;
    use std::sync::atomic::{AtomicBool, AtomicUsize};

    const WANTED: usize = 100;
    static CODE: AtomicUsize = AtomicUsize::new(0);
    static HITS: AtomicUsize = AtomicUsize::new(0);

    extern "C" fn clobber(_: i32, _: *mut libc::siginfo_t, context: &mut libc::ucontext_t) {
        // The rest of a Linux process does use x18.
        if (context.uc_mcontext.pc as usize).wrapping_sub(CODE.load(Relaxed)) < 4096 {
            context.uc_mcontext.regs[18] = 0;
            HITS.fetch_add(1, Relaxed);
        }
    }

    CODE.store(address, Relaxed);
    HITS.store(0, Relaxed);
    // SAFETY: zeroes are a valid `sigaction`, and the handler has the type that the flag asks for.
    let target = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) =
            (clobber as *const () as usize, libc::SA_SIGINFO | libc::SA_RESTART);
        libc::sigaction(libc::SIGURG, &action, std::ptr::null_mut());
        libc::pthread_self()
    };
    let done = AtomicBool::new(false);
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Relaxed) {
                // SAFETY: the thread is waiting for this scope, so it is alive.
                unsafe { libc::pthread_kill(target, libc::SIGURG) };
                std::thread::sleep(std::time::Duration::from_micros(200));
            }
        });
        let outcome = check(address, || HITS.load(Relaxed) >= WANTED);
        done.store(true, Relaxed);
        outcome
    });
    CODE.store(0, Relaxed);
    outcome.map(|()| format!("right while x18 was zeroed {WANTED} times"))
}

/// Runs the layer, on AArch64 for long enough that the OS overwrites x18 by itself.
#[cfg(not(all(target_os = "linux", target_arch = "aarch64")))]
pub fn exercise(address: usize) -> Result<String, String> {
    let wanted = if cfg!(target_arch = "aarch64") { 5000 } else { 1 };
    let mut calls = 1..;
    check(address, || calls.next() == Some(wanted)).map(|()| "right".into())
}

pub fn run(builder: JitBuilder) -> Result<String, Box<dyn Error>> {
    let (jit, ir) = (builder.reserve_x18(true).build()?, ir());
    let module = jit.add_ir("linear", &ir)?;
    let outcome = exercise(module.address("linear")?)?;
    if cfg!(target_arch = "x86_64") {
        return Ok(format!("{outcome}; this CPU has no x18"));
    }
    if names_x18(&jit.compiler().assembly(Input::ir("linear", &ir))?) {
        return Err("the code uses x18".into());
    }
    Ok(format!("{outcome}, and no instruction names x18"))
}
