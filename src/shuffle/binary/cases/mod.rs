//! Groups of a round's datasets, with each order bounded apart, for the recursion over repeats.
//!
//! Each user has a weight, and a group holds the datasets whose ones have a total weight in some
//! range. Flipping every bit swaps the two orders, so the ranges need only reach half the whole.
//! See "Groups of datasets" in docs/sampled-users.md.

pub mod listed;
pub mod thinned;

use std::sync::Arc;

use super::BinaryRound;
use crate::bound::Strict;
use crate::kernel::Mechanism;

/// Over many runs, the envelope adds about this share of epsilon times the skewness of the noise, up
/// to the second.
const EXCESS: (f64, f64) = (0.22, 0.3);
/// Groups pay if that is this many times the accuracy. There are two for each multiple of the second.
const LEAST_EXCESS: f64 = 6.0;
const EXCESS_PER_GROUP: f64 = 2.5;
/// The worst datasets are nearly pure, so the groups' edges grow by this power.
const NARROWING: f64 = 1.5;
/// Each possible target has groups of their own, and there may be so many.
const MOST_TARGETS: usize = 3;

/// About the share of epsilon that an envelope adds over many runs, among users with this much noise.
pub fn excess(eps0: f64, noise: f64) -> f64 {
    let skewness = (0.5 * eps0).tanh() / noise.strict_max(f64::MIN_POSITIVE).sqrt();
    (EXCESS.0 * skewness).strict_min(EXCESS.1)
}

/// How many groups are worth having. None are, below 2.
fn groups_for(excess: f64, accuracy: f64) -> f64 {
    if excess < LEAST_EXCESS * accuracy {
        return 0.0;
    }
    2.0 * (excess / (EXCESS_PER_GROUP * accuracy)).floor()
}

/// Up to `groups` ranges `[start, end)` that cover `0..end`.
pub fn ranges(end: u64, groups: u32) -> Vec<[u64; 2]> {
    let edge = |group: u32| end as f64 * (f64::from(group) / f64::from(groups)).powf(NARROWING);
    let mut edges: Vec<u64> = (0..groups).map(|at| edge(at).ceil() as u64).chain([end]).collect();
    edges.dedup();
    edges.windows(2).map(|ends| [ends[0], ends[1]]).collect()
}

pub fn of(round: &BinaryRound, accuracy: f64) -> Vec<Arc<dyn Mechanism>> {
    if round.front.len() > MOST_TARGETS {
        return Vec::new();
    }
    let mut kinds = [listed::of, thinned::of];
    if round.loses_too_many() {
        kinds.reverse();
    }
    kinds.into_iter().find_map(|of| of(round, accuracy)).unwrap_or_default()
}
