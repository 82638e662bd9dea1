//! The datasets of a sampled one-hot round in strips, as cases for long runs.
//!
//! The skew of the loss follows how many more of the others hold the target's second vector than its
//! first. A strip keeps that within a range, so its two tails belong together.

use std::sync::Arc;

use super::tied::{METHOD, Strip, Tied};
use crate::bound::Strict;
use crate::error::Result;
use crate::kernel::{Ceiling, Direction, Mechanism, Profile, Request};

/// One envelope is above the worst dataset by about this many deviations of a column's log ratio.
const EXCESS: f64 = 0.4;
/// That is worth removing from this many times the accuracy.
const WORTH_STRIPS: f64 = 3.0;
/// Strips take long. So their accuracy is at best this many deviations, and at best the second.
const LEAST_ACCURACY: (f64, f64) = (0.01, 0.002);
/// It is this many times as coarse where there are several ranges of senders.
const FOR_RANGES: f64 = 5.0;
/// A tail below `e^-level` at this level needs more nodes, so the accuracy is coarser there too.
const USUAL_LEVEL: f64 = 30.0;
/// The fewest strips and the most.
const STRIPS: (f64, f64) = (2.0, 4.0);

struct Case {
    tied: Arc<Tied>,
    strip: Strip,
    ceiling: Ceiling,
    smooth: bool,
}

fn least_accuracy(tied: &Tied) -> f64 {
    let least = (LEAST_ACCURACY.0 * tied.deviation().strict_min(1.0)).strict_max(LEAST_ACCURACY.1);
    if tied.has_one_size() { least } else { FOR_RANGES * least }
}

/// As many strips as are worth their time.
pub fn cases(tied: Tied, round: &dyn Mechanism, accuracy: f64) -> Vec<Arc<dyn Mechanism>> {
    let worth =
        EXCESS * tied.deviation() / (WORTH_STRIPS * accuracy.strict_max(least_accuracy(&tied)));
    if worth < 1.0 {
        return Vec::new();
    }
    strips(tied, round, worth.ceil().clamp(STRIPS.0, STRIPS.1) as u32)
}

/// They cover the datasets in which the second vector leads, and so every pair in one of its orders.
pub fn strips(tied: Tied, round: &dyn Mechanism, count: u32) -> Vec<Arc<dyn Mechanism>> {
    let (tied, share) = (Arc::new(tied), |at: u32| f64::from(at) / f64::from(count));
    let (ceiling, smooth) = (round.ceiling(Direction::Forward), round.smooth());
    let case = |at: u32| {
        let strip = Strip(share(at), share(at + 1));
        Arc::new(Case { tied: tied.clone(), strip, ceiling, smooth }) as Arc<dyn Mechanism>
    };
    (0..count).map(case).collect()
}

impl Mechanism for Case {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let strip = match request.direction {
            Direction::Forward => self.strip,
            Direction::Reverse => self.strip.swapped(),
        };
        let depth = (request.tail.risk(1).level / USUAL_LEVEL).clamp(1.0, 2.0);
        let accuracy = request.accuracy.strict_max(depth * depth * least_accuracy(&self.tied));
        Ok(Profile::by(
            METHOD,
            self.tied.profile(strip, &[None], &Request { accuracy, ..*request })?,
        ))
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        self.ceiling
    }

    fn smooth(&self) -> bool {
        self.smooth
    }
}
