//! The failover times as SVG: a dot for each trial, on a logarithmic axis.

use super::report::{Section, figure};

const LEFT: f64 = 190.0;
const DECADE: f64 = 110.0;
const LINE: f64 = 20.0;
const TICKS: [&str; 6] = ["0.1 ms", "1 ms", "10 ms", "100 ms", "1 s", "10 s"];

fn place(milliseconds: f64) -> f64 {
    LEFT + DECADE * (milliseconds.log10() + 1.0).max(0.0)
}

fn text(x: f64, y: f64, style: &str, words: &str) -> String {
    format!("<text x='{x:.0}' y='{y:.0}' {style}>{words}</text>\n")
}

pub fn svg<'a>(sections: impl Iterator<Item = &'a Section>) -> String {
    let (mut body, mut y) = (String::new(), 2.0 * LINE);
    for section in sections {
        y += 1.4 * LINE;
        body += &text(10.0, y, "font-weight='bold'", &section.title);
        for row in section.rows.iter().filter(|row| !row.samples.is_empty()) {
            y += LINE;
            let ours = row.contender.starts_with("Doyen");
            let colour = if ours { "#0969da" } else { "#6e7781" };
            body += &text(20.0, y, "", &row.contender);
            body += &format!("<g fill='{colour}' fill-opacity='.3'>");
            for sample in &row.samples {
                body += &format!(
                    "<circle cx='{:.1}' cy='{:.0}' r='3'/>",
                    place(*sample),
                    y - 4.0
                );
            }
            let (median, top) = (place(row.median), y - 12.0);
            body += &format!(
                "</g><path d='M{median:.1} {top:.0}v16' stroke='#000' stroke-width='2'/>\n"
            );
            let label = format!("{} ms", figure(row.median));
            body += &text(place(1e5) - 10.0, y, "text-anchor='end'", &label);
            if let Some(overlaps @ 1..) = row.overlaps {
                let warning = format!("two jobs in {overlaps} of {}", row.samples.len());
                body += &text(place(1e5), y, "fill='#cf222e'", &warning);
            }
        }
    }
    let (width, height) = (place(1e5) + 150.0, y + 2.0 * LINE);
    let title = "From the fault to the first instruction of the next job. A dot is a trial and a bar is the median.";
    let mut frame = text(10.0, LINE, "", title);
    for (tick, decade) in TICKS.iter().zip(0..) {
        let x = LEFT + DECADE * f64::from(decade);
        frame += &format!(
            "<path d='M{x} {}V{:.0}' stroke='#e1e4e8'/>",
            2.0 * LINE,
            y + 10.0
        );
        frame += &text(x, y + 26.0, "text-anchor='middle'", tick);
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width:.0} {height:.0}' \
         font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='#fff'/>\n{frame}{body}</svg>\n"
    )
}
