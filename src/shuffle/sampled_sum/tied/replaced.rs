//! A second bound for few flips, in which the target takes the place of a revealed sender.
//!
//! The `bracket` shows the adversary how the senders split among the other buckets, which makes each of
//! those columns louder. Here that costs nothing. Against the law without the target, the first dataset has
//! the ratio `1 - w + w U R`: `w` is the share of the senders outside the target's bucket, `U` is that
//! column's ratio, and `R` is the mean ratio of those senders' own bits. The second vector is left out.

use std::sync::Arc;

use super::sample::{Level, Sample};
use crate::bound::count::Count;
use crate::bound::window::Window;
use crate::bound::{Lower, UNDERFLOW, Upper};
use crate::shuffle::population::Tier;
use crate::shuffle::sampled_sum::columns::{Column, Range};

/// Points are capped here, so that the last piece lies beyond every one.
const LARGEST_POINT: f64 = 1e150;

/// The samples with a block of counts in the target's bucket.
struct Block {
    fewest: u64,
    column: Arc<Column>,
    /// The most of `w`.
    outside: f64,
    /// The flips among the fewest own bits, and `R` for each number of them.
    flips: Window,
    ratios: Vec<f64>,
    /// What the cut numbers of flips may add.
    cut: Upper,
}

impl Block {
    /// Bounds `E (w (U R - 1) - excess)+`.
    fn hinge(&self, excess: Lower) -> Upper {
        let (point, pieces) = (excess / self.outside + 1.0, self.column.pieces());
        let term = |(&mass, &ratio): (&f64, &f64)| {
            let point = (point / ratio).at_most(LARGEST_POINT).value();
            let piece = pieces[pieces.partition_point(|piece| piece.end < point)];
            mass * ratio * (piece.value + piece.fall * (piece.end - point))
        };
        // A chord has three roundings, and the sum allows for the two products.
        let total = self.flips.at_most(self.flips.mass.iter().zip(&self.ratios).map(term));
        (Upper::counted(total.value(), 3.0) + self.cut) * self.outside
    }
}

pub struct Replaced {
    blocks: Vec<Block>,
    /// The chance that the target is not sent.
    absence: Lower,
}

/// For one `gamma`: each block's fewest count, and the largest bound up to that block.
pub struct Hinges(Vec<(u64, Upper)>);

impl Replaced {
    pub fn new(user: Tier, sample: &Sample) -> Self {
        // The columns are for the same rounded odds.
        let (senders, odds) = (sample.senders.0, user.odds().value());
        let block = |(fewest, most): Range| {
            let bits = senders - most;
            let flips =
                Count::binomial(bits, odds).window(sample.tail.part(8).discounted(user.eps0));
            let ratio = |flips: i64| {
                let (flips, bits) = (flips as f64, bits as f64);
                ((Upper::new(flips) / odds + Upper::new(bits - flips) * odds) / bits).value()
            };
            Block {
                fewest,
                column: sample.columns.of_one((fewest, most)),
                outside: (Upper::new((senders - fewest) as f64) / senders as f64).value(),
                ratios: (flips.first..=flips.last()).map(ratio).collect(),
                cut: (flips.cut + UNDERFLOW) / odds,
                flips,
            }
        };
        let absence = Lower::new((sample.users - sample.senders.1) as f64) / sample.users as f64;
        Self { blocks: sample.columns.blocks().map(block).collect(), absence }
    }

    /// `None` where the stand-in weighs less than the target, since the bound is then of no use.
    pub fn at(&self, gamma: f64) -> Option<Hinges> {
        let (excess, mut largest) = (self.absence * gamma - 1.0, Upper::ZERO);
        let so_far = |block: &Block| {
            largest = largest.max(block.hinge(excess));
            (block.fewest, largest)
        };
        (excess >= Lower::ZERO).then(|| Hinges(self.blocks.iter().map(so_far).collect()))
    }
}

impl Hinges {
    /// For the datasets that have these levels, from the widest to the narrowest.
    pub fn within<'a>(&self, levels: impl Iterator<Item = &'a Level>) -> Upper {
        let (mut outer, mut excess) = (self.0[self.0.len() - 1].1, Upper::ZERO);
        let mut best = outer;
        for level in levels {
            // One more sender is revealed than the level counts.
            let most = level.ones[0].1 + 1;
            let inner = self.0[self.0.partition_point(|block| block.0 <= most) - 1].1;
            excess += level.failure * (outer - inner.value());
            (best, outer) = (best.min(inner + excess), inner);
        }
        best
    }
}
