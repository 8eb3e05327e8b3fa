//! A repro as the bug page shows it.

mod lanes;
mod listing;
mod pictures;

pub use lanes::LaneGrid;
pub use listing::Listing;
pub use pictures::ImageDifference;
