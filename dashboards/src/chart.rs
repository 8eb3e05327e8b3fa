//! Bar charts, as SVG in a box of 100 by 100 that the page stretches.

use crate::show::Number;

pub struct Chart {
    pub bars: Vec<Bar>,
    /// The value at the top edge.
    pub top: i64,
    /// Spread evenly under it.
    pub labels: Vec<String>,
}

pub struct Bar {
    pub x: f32,
    pub width: f32,
    pub height: f32,
    /// The height of its highlighted part.
    pub part: f32,
    pub tip: String,
}

pub struct Point {
    pub time: i64,
    pub value: i64,
    pub part: i64,
    pub tip: String,
}

impl Chart {
    /// `format` is that of the times under it.
    pub fn new(points: Vec<Point>, format: &str) -> Self {
        let top = round_up(points.iter().map(|point| point.value.max(point.part)).max().unwrap_or(0));
        let slot = 100.0 / points.len() as f32;
        let scale = |value: i64| if value > 0 { (value as f32 * 100.0 / top as f32).max(1.0) } else { 0.0 };
        let labelled = [points.first(), points.get(points.len() / 2), points.last()];
        let labels = labelled.into_iter().flatten().map(|point| point.time.utc(format)).collect();
        let bars = points.into_iter().enumerate().map(|(position, point)| Bar {
            x: (position as f32 + 0.15) * slot,
            width: 0.7 * slot,
            height: scale(point.value),
            part: scale(point.part),
            tip: format!("{}: {}", point.time.utc(format), point.tip),
        });
        Self { bars: bars.collect(), top, labels }
    }

    pub fn middle(&self) -> i64 {
        self.top / 2
    }
}

/// The next round number whose half is whole.
fn round_up(value: i64) -> i64 {
    let steps = (0..18).flat_map(|power| [2, 4, 6, 8, 10].map(|digit| digit * 10i64.pow(power)));
    steps.into_iter().find(|&step| step >= value).unwrap_or(value)
}
