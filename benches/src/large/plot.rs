//! Total time against the amount of work, for level 0, level 2 and tiering.
//!
//! A shorter run is the start of a longer one, so one run, with the clock read on the way, gives a whole curve.

use std::error::Error;
use std::iter;
use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::programs::{Program, SameResult, Way};
use crate::record::Record;

/// The colours are from Okabe and Ito's palette, which suits colour-blind readers.
const WAYS: [(Way, RGBColor); 3] = [
    (Way::Level0, RGBColor(230, 159, 0)),
    (Way::Level2, RGBColor(86, 180, 233)),
    (Way::Tiered, RGBColor(0, 0, 0)),
];

/// Units of work, and the seconds until they were done.
type Curve = Vec<(f64, f64)>;

pub fn measure_and_draw(programs: &[Program], rounds: u32, output: &Path) {
    let curves: Vec<_> = programs.iter().map(|program| measure(program, rounds)).collect();
    let picture = SVGBackend::new(output, (900, 380)).into_drawing_area();
    picture.fill(&WHITE).unwrap();
    for ((program, curves), panel) in iter::zip(programs, &curves).zip(picture.split_evenly((1, 2))) {
        draw(&panel, program, curves).unwrap();
    }
    picture.present().unwrap();
}

fn measure(program: &Program, rounds: u32) -> [Curve; 3] {
    let last = program.longest_run.max(2);
    let next = |&units: &u32| (units < last).then(|| (units * 4).div_ceil(3).min(last));
    let stops: Vec<u32> = iter::successors(Some(1), next).collect();
    let mut results: Vec<_> = stops.iter().map(|_| SameResult::default()).collect();
    let mut record = Record::without_criterion();
    let progress = program.progress("the plot", rounds as usize * WAYS.len() * last as usize);
    for (way, _) in (0..rounds).flat_map(|_| WAYS) {
        progress.set_message(way.name());
        let ((mut total, code), mut done) = (program.compile(way), 0);
        for (&stop, result) in stops.iter().zip(&mut results) {
            total += result.check(way, code.run(stop - done));
            record.add(&stop.to_string(), way.name(), total);
            progress.inc((stop - done).into());
            done = stop;
        }
        code.settle();
    }
    WAYS.map(|(way, _)| {
        stops.iter().map(|&stop| (stop.into(), record.median(&stop.to_string(), way.name()))).collect()
    })
}

fn draw(
    panel: &DrawingArea<SVGBackend, Shift>,
    program: &Program,
    curves: &[Curve; 3],
) -> Result<(), Box<dyn Error>> {
    let seconds = || curves.iter().flatten().map(|&(_, seconds)| seconds);
    let (least, most) = (seconds().fold(f64::MAX, f64::min) / 1.5, seconds().fold(0.0, f64::max) * 1.5);
    let ticks = [0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0, 500.0];
    let ticks = ticks.into_iter().filter(|tick| (least..most).contains(tick)).collect();
    let work = 1.0..curves[0].last().unwrap().0;
    let mut chart = ChartBuilder::on(panel)
        .caption(program.name, ("sans-serif", 20))
        .margin(14)
        .x_label_area_size(44)
        .y_label_area_size(52)
        .build_cartesian_2d(work.log_scale(), (least..most).log_scale().with_key_points(ticks))?;
    chart
        .configure_mesh()
        .x_desc(format!("Work, in {}", program.units))
        .y_desc("Seconds to compile and run")
        .x_labels(5)
        .x_label_formatter(&|units| format!("{units:.0}"))
        .y_label_formatter(&f64::to_string)
        .label_style(("sans-serif", 15))
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.1))
        .draw()?;
    for ((way, color), curve) in WAYS.into_iter().zip(curves) {
        let style = color.stroke_width(2);
        chart
            .draw_series(LineSeries::new(curve.iter().copied(), style))?
            .label(way.name())
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::LowerRight)
        .label_font(("sans-serif", 15))
        .background_style(WHITE)
        .draw()?;
    Ok(())
}
