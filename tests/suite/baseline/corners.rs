//! What the random programs never contain.

use super::registers::call_guarded;
use super::{add_baseline, baseline, quick};

/// The module's `i64 @entry()` must give this, twice over, from both generators.
#[track_caller]
fn gives(expected: i64, ir: &str) {
    let reference = quick().build().unwrap().add_ir("reference", ir).unwrap();
    for module in [reference, add_baseline(&baseline().build().unwrap(), ir)] {
        assert_eq!([(); 2].map(|()| call_guarded(&module, "entry")), [expected; 2]);
    }
}

#[test]
fn data_holds_every_kind_of_constant() {
    gives(
        0x1ff,
        r#"%Mixed = type {i1, i24, i128, float, [2 x ptr], <{i8, i64}>, {}, i100}
        @bytes = private unnamed_addr constant [4 x i8] c"abc\00"
        @mixed = global %Mixed {i1 1, i24 -2, i128 -3, float 1.5,
          [2 x ptr] [ptr getelementptr (i8, ptr @bytes, i64 2), ptr inttoptr (i32 -1 to ptr)],
          <{i8, i64}> <{i8 7, i64 add (i64 ptrtoint (ptr @bytes to i64), i64 4294967297)}>, {} undef, i100 -5}
        @relative = constant [2 x i32] [i32 0,
          i32 trunc (i64 sub (i64 ptrtoint (ptr @bytes to i64), i64 ptrtoint (ptr @relative to i64)) to i32)]
        @inner = alias i8, getelementptr (i8, ptr @bytes, i64 1)
        @common = common global i64 0
        @absent = extern_weak global i8
        define internal i64 @push(i64 %bits, i1 %bit) {
          %moved = shl i64 %bits, 1  %low = zext i1 %bit to i64  %r = or i64 %moved, %low  ret i64 %r
        }
        define i64 @entry() {
          %all = load volatile %Mixed, ptr @mixed
          %a = extractvalue %Mixed %all, 1  %a.ok = icmp eq i24 %a, -2  %1 = call i64 @push(i64 0, i1 %a.ok)
          %b = extractvalue %Mixed %all, 2  %b.ok = icmp eq i128 %b, -3  %2 = call i64 @push(i64 %1, i1 %b.ok)
          %c.p = extractvalue %Mixed %all, 4, 0  %c = load i8, ptr %c.p  %c.ok = icmp eq i8 %c, 99
          %3 = call i64 @push(i64 %2, i1 %c.ok)
          %d = extractvalue %Mixed %all, 4, 1  %d.ok = icmp eq ptr %d, inttoptr (i64 4294967295 to ptr)
          %4 = call i64 @push(i64 %3, i1 %d.ok)
          %e.n = extractvalue %Mixed %all, 5, 1  %e = inttoptr i64 %e.n to ptr
          %e.back = getelementptr i8, ptr %e, i64 -4294967296  %e.ok = icmp eq ptr %e.back, @inner
          %5 = call i64 @push(i64 %4, i1 %e.ok)
          %f = extractvalue %Mixed %all, 7  %f.ok = icmp eq i100 %f, -5  %6 = call i64 @push(i64 %5, i1 %f.ok)
          %g = call ptr @llvm.load.relative.i32(ptr @relative, i32 4)  %g.ok = icmp eq ptr %g, @bytes
          %7 = call i64 @push(i64 %6, i1 %g.ok)
          %h = load volatile i64, ptr @common  %h.ok = icmp eq i64 %h, 0  %8 = call i64 @push(i64 %7, i1 %h.ok)
          %i.ok = icmp eq ptr @absent, null  %9 = call i64 @push(i64 %8, i1 %i.ok)
          ret i64 %9
        }"#,
    );
}

#[test]
fn an_interpreter_jumps_through_a_table_of_labels() {
    gives(
        21,
        "@labels = internal constant [4 x ptr] [ptr blockaddress(@entry, %swap), ptr blockaddress(@entry, %add),
           ptr blockaddress(@entry, %stop), ptr blockaddress(@entry, %dead)]
         @code = internal constant [8 x i8] [i8 1, i8 0, i8 1, i8 1, i8 0, i8 1, i8 0, i8 2]
         define i64 @entry() {
         start: br label %next
         next: %at = phi i32 [0, %start], [%on, %swap], [%on, %add]
           %a = phi i64 [1, %start], [%y, %swap], [%sum, %add]  %b = phi i64 [10, %start], [%x, %swap], [%b, %add]
           %p = getelementptr i8, ptr @code, i32 %at  %op = load i8, ptr %p  %on = add i32 %at, 1
           %q = getelementptr ptr, ptr @labels, i8 %op  %to = load ptr, ptr %q
           indirectbr ptr %to, [label %swap, label %add, label %stop]
         swap: %x = phi i64 [%a, %next]  %y = phi i64 [%b, %next]  br label %next
         add: %sum = add i64 %a, %b  br label %next
         dead: %self = add i64 %self, 1  ret i64 %self
         stop: %r = sub i64 %b, %a  %less = sub i64 %r, -10  ret i64 %less }",
    );
}

#[test]
fn tail_calls_take_no_stack() {
    gives(
        3_000_000,
        "@next = global ptr @odd
         define i64 @even(i64 %left, i64 %sum, double %unused) {
           %ends = icmp eq i64 %left, 0  br i1 %ends, label %end, label %on
         end: ret i64 %sum
         on: %less = sub i64 %left, 1  %more = add i64 %sum, 3  %callee = load ptr, ptr @next
           %r = musttail call i64 %callee(i64 %more, i64 %less, double 1.0)  ret i64 %r }
         define i64 @odd(i64 %sum, i64 %left, double %unused) {
           %room = alloca [40 x i64]  store volatile i64 %sum, ptr %room
           %r = musttail call i64 @even(i64 %left, i64 %sum, double %unused)  ret i64 %r }
         define i64 @entry() { %r = call i64 @even(i64 1000000, i64 0, double 0.0)  ret i64 %r }",
    );
}

#[test]
fn values_with_no_bits_or_no_definition_take_no_room() {
    gives(
        12,
        "define internal {} @nothing({} %a, i64 %b, [0 x i64] %c, ptr %out) { store i64 %b, ptr %out  ret {} %a }
         define i64 @entry() {
         start: %out = alloca i64  %none = alloca {}  %never = alloca i32  %junk = load i32, ptr %never
           %a = load {}, ptr %none  %b = call {} @nothing({} %a, i64 12, [0 x i64] zeroinitializer, ptr %out)
           store {} %b, ptr %none  %c = select i1 undef, {} %a, {} %b
           %frozen = freeze i32 %junk  %zero = and i32 %frozen, 0  %is_zero = icmp eq i32 %zero, 0
           br i1 %is_zero, label %end, label %end
         end: %d = phi {} [%c, %start], [%c, %start]  %e = phi {i8, {}} [undef, %start], [undef, %start]
           %r = load i64, ptr %out  ret i64 %r }",
    );
}

#[test]
#[cfg(unix)]
fn volatile_variables_and_unchanged_values_outlive_longjmp() {
    gives(
        4321,
        "declare i32 @_setjmp(ptr) returns_twice  declare void @_longjmp(ptr, i32) noreturn
         @seed = global i64 1000
         define i64 @entry() {
           %buffer = alloca [64 x i64], align 16  %count = alloca i64  store volatile i64 0, ptr %count
           %kept = load volatile i64, ptr @seed  %also = mul i64 %kept, 3
           %got = call i32 @_setjmp(ptr %buffer) returns_twice
           %sum = add i64 %kept, %also  %old = load volatile i64, ptr %count
           %tens = mul i64 %old, 10  %digit = zext i32 %got to i64  %new = add i64 %tens, %digit
           store volatile i64 %new, ptr %count  %next = add i32 %got, 3  %wrapped = urem i32 %next, 4
           %ends = icmp eq i32 %got, 1  br i1 %ends, label %end, label %again
         again: call void @_longjmp(ptr %buffer, i32 %wrapped)  unreachable
         end: %r = add i64 %sum, %new  ret i64 %r }",
    );
}

#[test]
fn each_thread_has_its_own_thread_locals() {
    let ir = "@count = thread_local global i64 40  @zeroed = internal thread_local global [3 x i64] zeroinitializer, align 64
        define i64 @entry() {
          %a = atomicrmw add ptr @count, i64 1 monotonic
          %b = atomicrmw add ptr getelementptr (i64, ptr @zeroed, i64 2), i64 100 monotonic
          %r = add i64 %a, %b  ret i64 %r }";
    let module = add_baseline(&baseline().build().unwrap(), ir);
    let twice = || [(); 2].map(|()| call_guarded(&module, "entry"));
    assert_eq!(twice(), [40, 141]);
    assert_eq!(std::thread::scope(|scope| scope.spawn(twice).join().unwrap()), [40, 141]);
}

/// Windows commits a stack page by page, so there every test with a large frame needs the probes.
#[test]
#[cfg(target_os = "linux")]
fn no_frame_steps_over_a_guard_page() {
    use std::ffi::c_void;
    use std::{mem, ptr};

    use crate::support::{fails_in_child, passes_in_child};

    const HALF: usize = 1 << 20;

    /// Calls `entry` on a stack that has one guard page, and writable memory below that.
    fn overflow(module: orcjit::JitModule) {
        // SAFETY: the stack is our own mapping, and `entry` ignores a thread's argument and returns a word.
        unsafe {
            let (access, kind) =
                (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            let guard = libc::mmap(ptr::null_mut(), 2 * HALF, access, kind, -1, 0).byte_add(HALF);
            assert_eq!(libc::mprotect(guard, 1, libc::PROT_NONE), 0);
            let (mut attributes, mut thread) = (mem::zeroed(), mem::zeroed());
            libc::pthread_attr_init(&mut attributes);
            assert_eq!(libc::pthread_attr_setstack(&mut attributes, guard, HALF), 0);
            let entry = module.address("entry").unwrap();
            let entry = mem::transmute::<usize, extern "C" fn(*mut c_void) -> *mut c_void>(entry);
            assert_eq!(libc::pthread_create(&mut thread, &attributes, entry, ptr::null_mut()), 0);
            libc::pthread_join(thread, ptr::null_mut());
        }
    }
    let ir = |count: &str| {
        format!(
            "@size = global i64 1500000
             define i64 @entry() {{
               %size = load i64, ptr @size  %room = alloca i8, i64 {count}  store volatile i8 1, ptr %room  ret i64 0 }}"
        )
    };
    for count in ["1500000", "%size"] {
        fails_in_child(count, &["SIGSEGV"], || {
            overflow(add_baseline(&baseline().build().unwrap(), &ir(count)))
        });
    }
    passes_in_child("LLVM, with no probes", || {
        overflow(quick().build().unwrap().add_ir("m", ir("%size")).unwrap())
    });
}
