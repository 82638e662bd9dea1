//! Sets of datasets, by how many of the others are of each kind.

use crate::shuffle::sampled_sum::columns::Range;

/// A range of the first kind counts as this many times as wide, since delta depends on it most. One
/// from 0 counts as the second, since its upper half can usually be dismissed.
const WEIGHT_OF_FIRST: (u64, u64) = (2, 6);
/// Each pass narrows the ranges by the others.
const PASSES: usize = 3;

/// How many more of the others hold the target's second vector than its first, as shares of them all.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Strip(pub f64, pub f64);

impl Strip {
    pub const WHOLE: Self = Self(-1.0, 1.0);

    /// The same datasets, with the target's two vectors exchanged.
    pub fn swapped(self) -> Self {
        Self(-self.1, -self.0)
    }
}

/// Every dataset with its counts of `a`, `b` and `c` in these ranges, and `b - a` in `lead`.
#[derive(Debug, Clone, Copy)]
pub struct Datasets {
    counts: [(i64, i64); 3],
    lead: (i64, i64),
    others: i64,
}

impl Datasets {
    /// Rounding is symmetric, and strips with a common border leave no dataset out.
    pub fn of(strip: Strip, others: u64) -> Option<Self> {
        let [least, most] = [strip.0, strip.1].map(|share| (share * others as f64).round() as i64);
        Self { counts: [(0, others as i64); 3], lead: (least, most), others: others as i64 }
            .narrowed()
    }

    /// Without counts that no dataset has. `None` if there is certainly no dataset.
    fn narrowed(mut self) -> Option<Self> {
        let meet = |own: (i64, i64), least: i64, most: i64| (own.0.max(least), own.1.min(most));
        let (total, lead) = (self.others, self.lead);
        for _ in 0..PASSES {
            let [a, b, c] = self.counts;
            let half = |sum: (i64, i64)| ((sum.0 + 1).div_euclid(2), sum.1.div_euclid(2));
            let halved = half((total - c.1 - lead.1, total - c.0 - lead.0));
            let a = meet(meet(a, b.0 - lead.1, b.1 - lead.0), halved.0, halved.1);
            let a = meet(a, total - b.1 - c.1, total - b.0 - c.0);
            let halved = half((total - c.1 + lead.0, total - c.0 + lead.1));
            let b = meet(meet(b, a.0 + lead.0, a.1 + lead.1), halved.0, halved.1);
            let b = meet(b, total - a.1 - c.1, total - a.0 - c.0);
            self.counts = [a, b, meet(c, total - a.1 - b.1, total - a.0 - b.0)];
            if self.counts.iter().any(|range| range.0 > range.1) {
                return None;
            }
        }
        Some(self)
    }

    pub fn counts(&self) -> [Range; 3] {
        self.counts.map(|(least, most)| (least as u64, most as u64))
    }

    /// The widest range, as a share of the others.
    pub fn width(&self) -> f64 {
        let widest = self.counts.iter().map(|range| range.1 - range.0).max().unwrap_or(0);
        widest as f64 / self.others.max(1) as f64
    }

    /// Sets that cover this one, which must have some width.
    pub fn halves(&self) -> impl Iterator<Item = Self> {
        let width = |&kind: &usize| {
            let (least, most) = self.counts()[kind];
            let weight = match (kind, least) {
                (0, 0) => WEIGHT_OF_FIRST.1,
                (0, _) => WEIGHT_OF_FIRST.0,
                _ => 1,
            };
            (most - least) * weight
        };
        let kind = (0..3).max_by_key(width).expect("there are kinds");
        let (least, most) = self.counts[kind];
        let middle = least.midpoint(most);
        [(least, middle), (middle + 1, most)].into_iter().filter_map(move |range| {
            let mut half = *self;
            half.counts[kind] = range;
            half.narrowed()
        })
    }

    /// The counts at the corners of a whole strip, where the worst dataset usually is.
    pub fn corners(&self) -> Vec<[u64; 3]> {
        let (least, most) = self.lead;
        let mut corners = Vec::new();
        for lead in [least, 0.clamp(least, most), most] {
            let spare = self.others - lead.abs();
            for each in [0, spare / 2] {
                corners.push(
                    [(-lead).max(0) + each, lead.max(0) + each, spare - 2 * each]
                        .map(|count| count as u64),
                );
            }
        }
        corners.sort_unstable();
        corners.dedup();
        corners
    }
}
