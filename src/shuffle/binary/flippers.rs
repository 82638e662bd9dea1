//! The exact laws of a fixed number of messages, from different users who all hold 0.
//!
//! Draw every other user's flip first. Given that `K` of them flip, a sample cannot tell them from
//! equal users of whom `K` flip. So its law is that for equal users, reweighted by the ratio of the
//! two laws of `K`. Among equal users the senders' flips and the rest are independent binomials,
//! which makes the sum over `K` one correlation. See docs/sampled-users.md.

use multiversion::multiversion;

use crate::bound::count::Count;
use crate::bound::window::Window;
use crate::bound::{Strict, Tail, UNIT, Upper};
use crate::error::Result;
use crate::exec::Cancel;
use crate::shuffle::population::Tier;
use crate::shuffle::scores::{self, Chances, Pairs};

/// The equal users' law is cut this much less, so that it covers the real one's window.
const WIDER: f64 = 1e3;
/// The roundings in a chance, besides those of its sums.
const ROUNDINGS: usize = 16;

pub struct Flippers {
    users: u64,
    /// The equal users' odds of a flip. Any value is exact, and the mean keeps the ratios moderate.
    odds: f64,
    /// For each `K`, its real chance over that among the equal users. `cut` is the real mass left out.
    ratios: Window,
    tail: Tail,
}

fn mean_flip(others: &[Tier]) -> (u64, f64) {
    let users: u64 = others.iter().map(|tier| tier.count).sum();
    let flips: f64 = others.iter().map(|tier| tier.count as f64 * tier.flipped()).sum();
    (users, flips / users as f64)
}

impl Flippers {
    /// About the lengths of the windows for the flips of all the `others`, and of `sent` of them.
    pub fn lengths(others: &[Tier], sent: u64, tail: Tail) -> [f64; 2] {
        let ((users, flip), level) = (mean_flip(others), -tail.mass().ln());
        [users, sent].map(|count| {
            let length = (8.0 * level * count as f64 * flip * (1.0 - flip)).sqrt() + level;
            length.strict_min(count as f64 + 1.0)
        })
    }

    /// `others` is not empty.
    pub fn new(others: &[Tier], tail: Tail, cancel: &Cancel) -> Result<Self> {
        let (users, flip) = mean_flip(others);
        let odds = flip / (1.0 - flip);
        let kernel = |tier: &Tier| (tier.count, vec![(0, tier.truthful()), (1, tier.flipped())]);
        let mut ratios = scores::total(others, &kernel, tail, cancel)?;
        let equal = Count::binomial(users, odds).window(tail.part(WIDER));
        for (flippers, mass) in (ratios.first..).zip(&mut ratios.mass) {
            if equal.at(flippers) > 0.0 {
                *mass /= equal.at(flippers);
            } else {
                ratios.cut += Upper::new(std::mem::take(mass)) * (Upper::ONE + ratios.error);
            }
        }
        ratios.error += 2.0 * (equal.error + equal.cut.value());
        Ok(Self { users, odds, ratios, tail })
    }

    /// Adds the events "the ones among `sent` messages are in this bin", scaled by `weight`. The
    /// target holds 1 first. `sent` is from 1 to one more than the others.
    pub fn add_sample(
        &self,
        pairs: &mut Pairs,
        target: Tier,
        (sent, weight): (u64, f64),
        most_bins: usize,
    ) {
        let Self { users, odds, ratios, .. } = self;
        let largest = ratios.mass.iter().copied().fold(1.0, f64::strict_max);
        let flips = |count| Count::binomial(count, *odds).window(self.tail.part(largest));
        // One more user stands in for the target, unless all are drawn.
        let has_stand_in = sent <= *users;
        let (senders, rest) = (flips(sent - 1), flips(users.saturating_sub(sent)));
        let mean_ratios = self.correlated(&rest, senders.first, senders.mass.len() + 1);
        let stand_in =
            if has_stand_in { [1.0, *odds].map(|x| x / (1.0 + odds)) } else { [1.0, 0.0] };
        // The chance of so many ones from the other senders, and of this report from the stand-in.
        let joint = |index: usize, report: usize| {
            senders
                .mass
                .get(index)
                .map_or(0.0, |mass| weight * mass * stand_in[report] * mean_ratios[index + report])
        };
        let (p, q) = (target.truthful(), target.flipped());
        let [share, absent] =
            [sent, users + 1 - sent].map(|count| count as f64 / (users + 1) as f64);
        let reports = [[q, p], [p, q]].map(|both| Chances::of(both.map(|chance| share * chance)));
        let totals: Vec<usize> = (0..=senders.mass.len()).collect();
        let width = totals.len().div_ceil(most_bins);
        pairs.chances.extend(totals.chunks(width).map(|bin| {
            let mut sum = Chances::default();
            for (total, report) in bin.iter().flat_map(|&total| [(total, 0), (total, 1)]) {
                let index = total.wrapping_sub(report);
                sum.common += absent * joint(index, report);
                sum.add(reports[report], joint(index, 0) + joint(index, 1));
            }
            sum
        }));
        // A bin has four terms for each total, and the correlation one for each entry of `rest`.
        let rounding = (4 * width + rest.mass.len() + ROUNDINGS) as f64 * UNIT;
        let cuts = senders.cut + rest.cut;
        let error =
            ratios.error + senders.error + rest.error + (ratios.cut + cuts).value() + rounding;
        pairs.error = pairs.error.strict_max(error * (1.0 + error));
        pairs.stray =
            pairs.stray.max((ratios.cut + cuts * largest * (Upper::ONE + error)) * weight);
    }

    /// The mean ratio at `first + i` flippers more than `rest` has, for `i < len`.
    fn correlated(&self, rest: &Window, first: i64, len: usize) -> Vec<f64> {
        let start = first + rest.first;
        let ratios: Vec<f64> =
            (start..).take(len + rest.mass.len() - 1).map(|count| self.ratios.at(count)).collect();
        (0..len).map(|shift| dot(&rest.mass, &ratios[shift..][..rest.mass.len()])).collect()
    }
}

/// In several lanes, which vectorises.
#[multiversion(targets("x86_64+avx2"))]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    const LANES: usize = 16;
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut lanes = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        (0..LANES).for_each(|lane| lanes[lane] += a[lane] * b[lane]);
    }
    a_rest.iter().zip(b_rest).map(|(a, b)| a * b).chain(lanes).sum()
}
