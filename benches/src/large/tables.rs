//! The Markdown for what was measured.

use crate::programs::{Program, Way};
use crate::record::{Record, header};

/// A measure, the contender whose time is shown, and those that are shown as ratios to it.
type Group<'a> = (&'a str, &'static str, &'a [&'static str]);

/// Nothing, if neither program has these measures.
fn table(record: &Record, programs: &[Program], title: &str, columns: &[&str], groups: &[Group]) -> String {
    let line = |program: &Program| {
        let rows: Vec<_> = groups.iter().map(|(measure, ..)| program.row(measure)).collect();
        let groups: Vec<_> =
            rows.iter().zip(groups).map(|(row, &(_, ours, others))| (&**row, ours, others)).collect();
        record.line(program.name, &groups)
    };
    let lines: String = programs.iter().map(line).collect();
    if lines.is_empty() { lines } else { header(title, &[&["Program"], columns].concat()) + &lines }
}

pub fn all(record: &Record, programs: &[Program]) -> String {
    let [level0, level2, tiered, two_threads, lazy] =
        [Way::Level0, Way::Level2, Way::Tiered, Way::TwoThreads, Way::Lazy].map(Way::name);
    let table = |title, columns: &[&str], groups: &[Group]| table(record, programs, title, columns, groups);
    [
        table(
            "### Tiering",
            &[
                "Callable, tiered",
                "Level 0",
                "Whole run, tiered",
                "Level 0",
                "Level 2",
                "Warm, tiered",
                "Level 0",
                "Level 2",
            ],
            &[
                ("compile", tiered, &[level0]),
                ("whole run", tiered, &[level0, level2]),
                ("warm", tiered, &[level0, level2]),
            ],
        ),
        table(
            "### Threads",
            &["Compile, two threads", "One thread", "Run, two threads' code", "One thread's code"],
            &[("compile", two_threads, &[level2]), ("warm", two_threads, &[level2])],
        ),
        table(
            "### Lazy against eager",
            &["Compile, lazy", "Eager", "Run, lazy code", "Eager code"],
            &[("compile", lazy, &[level2]), ("warm", lazy, &[level2])],
        ),
        table(
            "### Level 0 against LLJIT",
            &["Checked", "LLJIT", "`Input::unchecked`", "LLJIT"],
            &[("level 0", "checked", &["LLJIT"]), ("level 0", "unchecked", &["LLJIT"])],
        ),
    ]
    .concat()
}
