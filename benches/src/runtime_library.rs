//! A filter that calls a runtime library's helper for each row. All times are the thread's CPU time.

use orcjit::{Function, Input, Jit};

use crate::record::{Operation, Record, cpu_timed, header};

/// A column of decimals, as `%column` in the IR.
#[repr(C)]
struct Column {
    values: *const i64,
    nulls: *const bool,
    scale: i64,
}

type Filter = unsafe extern "C" fn(&Column, i64) -> i64;

const ROWS: i64 = 1 << 14;

/// The helper uses an internal function and an internal table, which must come along with it.
const HELPER: &str = "
    %column = type { ptr, ptr, i64 }
    @powers = internal constant [5 x i64] [i64 1, i64 10, i64 100, i64 1000, i64 10000]
    define internal i64 @rescale(i64 %whole, i64 %scale) {
      %at = getelementptr inbounds i64, ptr @powers, i64 %scale  %power = load i64, ptr %at
      %scaled = mul nsw i64 %whole, %power
      ret i64 %scaled
    }
    define i1 @decimal_between(ptr %column, i64 %row, i64 %low, i64 %high) {
      %values = load ptr, ptr %column
      %nulls.at = getelementptr inbounds %column, ptr %column, i64 0, i32 1  %nulls = load ptr, ptr %nulls.at
      %scale.at = getelementptr inbounds %column, ptr %column, i64 0, i32 2  %scale = load i64, ptr %scale.at
      %value.at = getelementptr inbounds i64, ptr %values, i64 %row  %value = load i64, ptr %value.at
      %null.at = getelementptr inbounds i8, ptr %nulls, i64 %row  %null = load i8, ptr %null.at
      %from = call i64 @rescale(i64 %low, i64 %scale)  %to = call i64 @rescale(i64 %high, i64 %scale)
      %above = icmp sge i64 %value, %from  %below = icmp slt i64 %value, %to  %known = icmp eq i8 %null, 0
      %within = and i1 %above, %below  %result = and i1 %within, %known
      ret i1 %result
    }";

const FILTER: &str = "
    define i64 @filter(ptr %column, i64 %rows) {
    entry: br label %loop
    loop:
      %row = phi i64 [0, %entry], [%next, %loop]
      %count = phi i64 [0, %entry], [%sum, %loop]
      %matches = call i1 @decimal_between(ptr %column, i64 %row, i64 20, i64 70)
      %one = zext i1 %matches to i64  %sum = add i64 %count, %one
      %next = add nuw nsw i64 %row, 1  %more = icmp slt i64 %next, %rows
      br i1 %more, label %loop, label %exit
    exit: ret i64 %sum
    }";

/// A function in the manner of a database's operators. It counts its calls, checks its argument, raises an
/// error with a message of its own, loops over a column, and calls an earlier function.
fn operator(n: usize) -> String {
    let message = format!("operator {n}: the number of rows is out of range");
    let linkage = if n % 4 == 1 { "internal" } else { "" };
    let (step, earlier) = (["add", "xor", "mul", "sub", "or"][n % 5], n / 2);
    format!(
        r#"@message{n} = private unnamed_addr constant [{length} x i8] c"{message}\00"
        @calls{n} = {linkage} global i64 0
        define {linkage} i64 @operator{n}(ptr %column, i64 %rows) {{
        entry:
          %calls = load i64, ptr @calls{n}  %counted = add i64 %calls, 1  store i64 %counted, ptr @calls{n}
          %values = load ptr, ptr %column
          %valid = icmp ult i64 %rows, {limit}
          br i1 %valid, label %loop, label %fail
        fail: call i32 @puts(ptr @message{n})  call void @abort()  unreachable
        loop:
          %row = phi i64 [0, %entry], [%next, %loop]
          %state = phi i64 [{n}, %entry], [%new, %loop]
          %at = getelementptr inbounds i64, ptr %values, i64 %row  %value = load i64, ptr %at
          %scaled = call i64 @rescale(i64 %value, i64 {scale})  %new = {step} i64 %state, %scaled
          %next = add i64 %row, 1  %more = icmp ult i64 %next, %rows
          br i1 %more, label %loop, label %done
        done: %overflowed = icmp slt i64 %new, 0  br i1 %overflowed, label %slow, label %exit
        slow: %half = lshr i64 %rows, 1  %again = call i64 @operator{earlier}(ptr %column, i64 %half)  ret i64 %again
        exit: ret i64 %new
        }}
        "#,
        length = message.len() + 1,
        limit = 1000 + n,
        scale = n % 5,
    )
}

/// The helper among 5,000 other functions, with a catalogue that points to them all.
fn large_runtime() -> String {
    const FUNCTIONS: usize = 5000;
    let catalogue: Vec<_> = (0..FUNCTIONS).map(|n| format!("ptr @operator{n}")).collect();
    format!(
        "{HELPER}\ndeclare i32 @puts(ptr)  declare void @abort()\n{}@catalogue = constant [{FUNCTIONS} x ptr] [{}]",
        (0..FUNCTIONS).map(operator).collect::<String>(),
        catalogue.join(", ")
    )
}

fn with_runtime(runtime: &str) -> Jit {
    let jit = Jit::new().unwrap();
    jit.add_inlinable(Input::ir("runtime", runtime)).unwrap();
    jit
}

fn compile(jit: &Jit, query: &str) -> Function<Filter> {
    jit.add_ir("query", query).unwrap().function("filter").unwrap()
}

fn compiles<'a>(jit: &'a Jit, query: &'a str) -> Operation<'a> {
    Box::new(move || cpu_timed(|| compile(jit, query)).0)
}

/// A scan is repeated, so that the clock's own cost does not count.
fn scans(filter: Function<Filter>, column: &Column, expected: i64) -> Operation<'_> {
    const SCANS: u32 = 20;
    // SAFETY: the column has that many rows, and the filter only reads it.
    let scan = move || assert_eq!(unsafe { filter.call(column, ROWS) }, expected);
    Box::new(move || cpu_timed(|| (0..SCANS).for_each(|_| scan())).0 / SCANS)
}

pub fn tables(record: &mut Record) -> String {
    let values: Vec<i64> = (0..ROWS).map(|row| row * 7919 % 10_000).collect();
    let nulls: Vec<bool> = (0..ROWS).map(|row| row % 11 == 0).collect();
    let column = Column { values: values.as_ptr(), nulls: nulls.as_ptr(), scale: 2 };
    let matching = values.iter().zip(&nulls).filter(|&(value, null)| !null && (2000..7000).contains(value));
    let expected = matching.count() as i64;

    let query = format!("declare i1 @decimal_between(ptr, i64, i64, i64)\n{FILTER}");
    let merged = HELPER.replace("define i1", "define internal i1") + FILTER;
    let large = large_runtime();
    let (plain, linked) = (Jit::new().unwrap(), Jit::new().unwrap());
    let _helper = linked.add_ir("runtime", HELPER).unwrap();
    let (with_small, with_large) = (with_runtime(HELPER), with_runtime(&large));
    let ways = [
        ("by hand", &plain, &merged),
        ("linked", &linked, &query),
        ("inlinable", &with_small, &query),
        ("large", &with_large, &query),
    ];
    let scanning = ways.map(|(name, jit, ir)| (name, scans(compile(jit, ir), &column, expected)));
    record.compare("runtime/run", scanning.into());
    record.compare("runtime/compile", ways.map(|(name, jit, ir)| (name, compiles(jit, ir))).into());

    let (runtimes, query) = ([("inlinable", HELPER), ("large", &*large)], &*query);
    let first = |runtime| -> Operation<'_> { Box::new(move || compiles(&with_runtime(runtime), query)()) };
    record.compare("runtime/first", runtimes.map(|(name, runtime)| (name, first(runtime))).into());
    let add = |runtime| -> Operation<'_> {
        Box::new(move || {
            let jit = Jit::new().unwrap();
            cpu_timed(|| jit.add_inlinable(Input::ir("runtime", runtime)).unwrap()).0
        })
    };
    record.compare("runtime/add", runtimes.map(|(name, runtime)| (name, add(runtime))).into());

    let others = &["linked", "inlinable", "large"][..];
    let columns =
        ["Measure", "Linked by hand", "Only linked", "`add_inlinable`", "The same, with 5,000 functions"];
    header("A filter that calls a helper for each row", &columns)
        + &record.line("Scanning 16,384 rows", &[("runtime/run", "by hand", others)])
        + &record.line("Compiling the filter", &[("runtime/compile", "by hand", others)])
        + &header("The size of the runtime library", &["Measure", "Only the helper", "With 5,000 functions"])
        + &record.line("Compiling the filter", &[("runtime/compile", "inlinable", &["large"])])
        + &record.line("The same, as a JIT's first module", &[("runtime/first", "inlinable", &["large"])])
        + &record.line("`add_inlinable` itself, from text", &[("runtime/add", "inlinable", &["large"])])
}
