//! Rounds in which every user randomizes their own report.

mod binary;
mod blanket;
mod cohort;
mod mixture;
mod one_hot;
pub mod participation;
pub mod population;
mod positions;
pub mod randomizer;
pub mod round;
mod scores;
mod thinning;
