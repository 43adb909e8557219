//! A query engine. Filters call a runtime library, and bind their columns with a resolver. A scan starts
//! at once in code of level 0, and goes on in code of level 2, with the library inlined, when another
//! thread has compiled that.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::ops::Range;
use std::sync::Arc;
use std::thread;

use orcjit::{Function, Input, Jit, Result};

/// A real engine compiles its runtime library to bitcode, from C or Rust, when it is built.
const RUNTIME: &str = "
    define i1 @between(ptr %column, i64 %row, i32 %low, i32 %high) {
      %at = getelementptr inbounds i32, ptr %column, i64 %row
      %value = load i32, ptr %at
      %above = icmp sge i32 %value, %low
      %below = icmp slt i32 %value, %high
      %both = and i1 %above, %below
      ret i1 %both
    }";

const ROWS: usize = 4_000_000;
/// A scan can change to the optimised code after each batch of this many rows.
const BATCH: usize = 10_000;

/// Columns of `ROWS` values, by name.
type Table = HashMap<&'static str, Vec<i32>>;
/// Each column must be in its range. A column is named at most once.
type Query = [(&'static str, Range<i32>)];
/// Counts the matches from one row up to another, which must be later.
type Filter = unsafe extern "C" fn(usize, usize) -> usize;

fn translate(query: &Query) -> String {
    let (mut columns, mut tests) = (String::new(), String::new());
    for (index, (column, Range { start, end })) in query.iter().enumerate() {
        _ = writeln!(columns, "@{column} = external global i32");
        _ = writeln!(
            tests,
            "%test{index} = call i1 @between(ptr @{column}, i64 %row, i32 {start}, i32 {end})"
        );
        _ = writeln!(tests, "%all{} = and i1 %all{index}, %test{index}", index + 1);
    }
    format!(
        "{columns}
        declare i1 @between(ptr, i64, i32, i32)
        define i64 @filter(i64 %first, i64 %end) {{
        entry: br label %loop
        loop:
          %row = phi i64 [%first, %entry], [%next, %loop]
          %count = phi i64 [0, %entry], [%sum, %loop]
          %all0 = icmp ult i64 %row, %end
          {tests}
          %one = zext i1 %all{} to i64
          %sum = add i64 %count, %one
          %next = add nuw i64 %row, 1
          %more = icmp ult i64 %next, %end
          br i1 %more, label %loop, label %exit
        exit: ret i64 %sum
        }}",
        query.len()
    )
}

fn compile(jit: &Jit, table: &Arc<Table>, ir: &str, level: u32) -> Result<Function<Filter>> {
    let table = Arc::clone(table);
    let module = jit
        .module()
        .opt_level(level)
        .resolver(move |name| Some(table.get(name)?.as_ptr().cast()))
        .add(Input::ir("query", ir))?;
    let report = module.report();
    eprintln!(
        "level {level}: {:.1?} in passes, {:.1?} in the code generator",
        report.optimize, report.generate
    );
    module.function("filter")
}

fn scan(filter: &Function<Filter>) -> usize {
    // SAFETY: the table outlives every filter, and each batch is within its columns.
    (0..ROWS).step_by(BATCH).map(|first| unsafe { filter.call(first, ROWS.min(first + BATCH)) }).sum()
}

fn count(jit: &Jit, table: &Arc<Table>, query: &Query) -> Result<usize> {
    let ir = translate(query);
    let filter = jit.define_replaceable("current_filter", compile(jit, table, &ir, 0)?)?;
    thread::scope(|scope| {
        // The code of level 0 stays loaded until `filter` goes, since the scan may still be in it.
        let optimiser = scope.spawn(|| compile(jit, table, &ir, 2).map(|fast| drop(filter.replace(fast))));
        let matches = scan(&filter.function());
        optimiser.join().unwrap()?;
        assert_eq!(scan(&filter.function()), matches, "level 2 alone gives the same answer");
        Ok(matches)
    })
}

fn main() -> Result<()> {
    let column = |value: fn(i32) -> i32| (0..ROWS as i32).map(value).collect();
    let table =
        Arc::new(Table::from([("price", column(|row| row % 1000)), ("quantity", column(|row| row % 10))]));

    let jit = Jit::new()?;
    jit.add_inlinable(Input::ir("runtime", RUNTIME))?;
    let queries: [&Query; 2] = [&[("price", 100..200)], &[("price", 0..500), ("quantity", 3..5)]];
    for query in queries {
        let conditions: Vec<_> =
            query.iter().map(|(column, range)| format!("{column} in {range:?}")).collect();
        println!("{}: {} rows", conditions.join(" and "), count(&jit, &table, query)?);
    }
    Ok(())
}
