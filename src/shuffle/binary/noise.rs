//! How much noise a crowd's reports add, and how well its users can stand in for the target.

use crate::bound::concentration::bernstein_deviation;
use crate::bound::{Interval, Lower, Strict, Upper};
use crate::shuffle::cohort::Sampling;
use crate::shuffle::population::Tier;

/// Users with a rate up to one of these may stand in for the target.
const STAND_IN_RATES: [f64; 2] = [0.5, 1.0f64.next_down()];

/// A sum of many terms that are not negative.
#[derive(Debug, Clone, Copy, Default)]
pub struct Total {
    sum: f64,
    terms: f64,
}

impl Total {
    pub fn add(&mut self, term: f64) {
        (self.sum, self.terms) = (self.sum + term, self.terms + 1.0);
    }

    /// One rounding for each term, and up to 14 within one: a variance has 4, and may be squared.
    pub fn value(self) -> Interval {
        let roundings = self.terms + 14.0;
        Interval {
            low: Lower::counted(self.sum, roundings),
            high: Upper::counted(self.sum, roundings),
        }
    }
}

/// The mean and variance of a sum of independent terms.
#[derive(Debug, Clone, Copy, Default)]
pub struct Spread {
    mean: Total,
    variance: Total,
}

impl Spread {
    /// Adds `count` terms that are `size` with probability `chance`, and 0 with `otherwise`.
    pub fn add(&mut self, count: u64, size: f64, [chance, otherwise]: [f64; 2]) {
        self.mean.add(count as f64 * size * chance);
        self.variance.add(count as f64 * size * size * chance * otherwise);
    }

    pub fn mean(self) -> Interval {
        self.mean.value()
    }

    pub fn variance(self) -> Upper {
        self.variance.value().high
    }

    /// The sum is past each end with probability at most `e^-level`, if no term strays more than
    /// `bound` that way.
    pub fn range(self, bound: Upper, level: f64) -> Interval {
        let (mean, reach) = (self.mean(), bernstein_deviation(self.variance(), bound, level));
        Interval { low: mean.low - reach, high: mean.high + reach }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct StandIns {
    /// How many of them are present.
    pub present: Spread,
    /// The total odds of being present, of those who are absent.
    pub absent_odds: Spread,
}

pub struct Noise {
    pub users: u64,
    /// The total, and the total square, of the reports' variances, and the largest.
    total: Interval,
    squares: Upper,
    pub largest: Upper,
    /// The least, the largest and the total chance of a flip.
    pub floor: Lower,
    pub most_flips: Upper,
    pub flips: Interval,
    /// The variance of the reports that are sent.
    sent: Spread,
    pub stand_ins: [StandIns; 2],
}

impl Noise {
    pub fn new(tiers: &[Tier]) -> Self {
        let [mut total, mut squares, mut flips] = [Total::default(); 3];
        let (mut users, mut largest, mut fewest_flips, mut most_flips) = (0, 0.0, 0.5, 0.0);
        let (mut sent, mut stand_ins) = (Spread::default(), [StandIns::default(); 2]);
        for &tier in tiers {
            let (count, odds, rate) = (tier.count as f64, tier.odds().value(), tier.rate);
            let (flip, variance) = (odds / (1.0 + odds), tier.variance());
            users += tier.count;
            total.add(count * variance);
            squares.add(count * variance * variance);
            flips.add(count * flip);
            largest = variance.strict_max(largest);
            (fewest_flips, most_flips) =
                (flip.strict_min(fewest_flips), flip.strict_max(most_flips));
            sent.add(tier.count, variance, [rate, 1.0 - rate]);
            for (stand_ins, _) in
                stand_ins.iter_mut().zip(STAND_IN_RATES).filter(|pair| rate <= pair.1)
            {
                stand_ins.present.add(tier.count, 1.0, [rate, 1.0 - rate]);
                stand_ins.absent_odds.add(tier.count, rate / (1.0 - rate), [1.0 - rate, rate]);
            }
        }
        // A variance is rounded four times, and the chance of a flip twice.
        Self {
            users,
            total: total.value(),
            squares: squares.value().high,
            largest: Upper::counted(largest, 4.0),
            floor: Lower::counted(fewest_flips, 2.0),
            most_flips: Upper::counted(most_flips, 2.0),
            flips: flips.value(),
            sent,
            stand_ins,
        }
    }

    pub fn variance(&self) -> Lower {
        self.total.low
    }

    /// The reports of `drawn` of these users have less variance with probability at most `e^-level`.
    pub fn of_sample(&self, drawn: u64, level: f64) -> Lower {
        if drawn >= self.users {
            return self.total.low;
        }
        let mean = self.total / self.users as f64;
        let spread = (self.squares / self.users as f64 - mean.low * mean.low).at_least(0.0);
        // The undrawn are a sample too, and the smaller of the two strays less.
        let (smaller, bound) = match self.users - drawn {
            undrawn if undrawn < drawn => (undrawn, self.largest - mean.low),
            _ => (drawn, mean.high),
        };
        mean.low * drawn as f64 - bernstein_deviation(spread * smaller as f64, bound, level)
    }

    /// The same for all senders but two: the target, and the one who may stand in for them.
    pub fn of_revealed(&self, sampling: Sampling, level: f64) -> Lower {
        let sent = match sampling.draw() {
            Some(drawn) => self.of_sample(drawn, level),
            None => self.sent.range(self.largest, level).low,
        };
        sent - self.largest * 2.0
    }
}
