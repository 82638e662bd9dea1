//! The likelihood ratio of some columns, for one sender's bits all changed against none, in bins.
//!
//! Every sender holds the same bit in a column, so its ratio is an exact function of the number of
//! flips. An outcome is kept only with the chance that brings its mass down to the computed one. So
//! errors in the masses and cut tails cost a little mass, and never move a ratio.

use crate::bound::count::Count;
use crate::bound::{Strict, Tail, UNIT, Upper, convolve, trim_ends};
use crate::shuffle::population::Tier;

/// One column has about this many bins, and a factor is coarsened when it has more than the second.
const BINS: (f64, usize) = (320.0, 480);
/// Coarsening unites this many bins. An odd number keeps the bins centred.
const UNITED: i64 = 3;
/// The step keeps only the leading bits, so that its multiples are exact.
const STEP_BITS: u64 = !0 << 49;
const LEAST_STEP: f64 = 1e-200;
/// Entries are kept in this range, so that no product of two underflows or overflows.
const KEPT: std::ops::Range<f64> = 1e-140..1e140;
/// The roundings of a column's ratio, of a division by it, and of the scale of its bin.
const RATIO_ROUNDINGS: f64 = 16.0;
/// The roundings of a scale, and of the product with it.
const SCALE_ROUNDINGS: f64 = 6.0;

/// An event's chances with the bits changed, and without.
#[derive(Debug, Clone, Copy, Default)]
pub struct Bin {
    pub changed: f64,
    pub usual: f64,
}

/// The bins as one of the two laws sees them. Bin `i` has a log ratio to the other law of about
/// `i * step`, and the other law's mass is stored times `e^(i * step)`, so that it cannot underflow.
#[derive(Clone)]
struct View {
    first: i64,
    own: Vec<f64>,
    other: Vec<f64>,
}

impl View {
    fn of(entries: impl Iterator<Item = (i64, f64, f64)> + Clone) -> Self {
        let places = entries.clone().map(|entry| entry.0);
        let (first, last) = (places.clone().min().unwrap_or(0), places.max().unwrap_or(0));
        let zeros = vec![0.0; (last - first) as usize + 1];
        let mut view = Self { first, own: zeros.clone(), other: zeros };
        for (place, own, other) in entries {
            view.own[(place - first) as usize] += own;
            view.other[(place - first) as usize] += other;
        }
        view
    }

    fn entries(&self) -> impl DoubleEndedIterator<Item = (i64, f64, f64)> + Clone {
        let entry = |at: usize| (self.first + at as i64, self.own[at], self.other[at]);
        (0..self.own.len())
            .map(entry)
            .filter(|entry| KEPT.contains(&entry.1) && KEPT.contains(&entry.2))
    }

    fn trimmed(&self, tail: Tail) -> Self {
        let kept = trim_ends(&self.own, tail.mass()).0;
        Self::of(self.entries().filter(|entry| kept.contains(&((entry.0 - self.first) as usize))))
    }

    fn times(&self, other: &Self) -> Self {
        Self {
            first: self.first + other.first,
            own: convolve::direct(&self.own, &other.own),
            other: convolve::direct(&self.other, &other.other),
        }
    }

    fn coarsened(&self, step: f64) -> Self {
        let scales: Vec<f64> =
            (0..UNITED).map(|at| ((UNITED / 2 - at) as f64 * step).exp()).collect();
        let united = Self::of(self.entries().map(|(place, own, other)| {
            let place = place + UNITED / 2;
            (place.div_euclid(UNITED), own, other * scales[place.rem_euclid(UNITED) as usize])
        }));
        Self::of(united.entries())
    }
}

#[derive(Clone)]
pub struct Ratios {
    step: f64,
    /// Under the changed law and under the usual one. A bin's two places are opposite.
    views: [View; 2],
    tail: Tail,
    /// Of each mass.
    roundings: f64,
}

impl Ratios {
    /// `columns >= 1` columns of `senders >= 1` users like `user`.
    pub fn new(user: Tier, senders: u64, columns: u64, tail: Tail) -> Self {
        let mut square = Self::of_one_column(user, senders, tail.part(4.0 * columns as f64));
        let mut product: Option<Self> = None;
        for bit in 0..=columns.ilog2() {
            if bit > 0 {
                square = square.times(&square);
            }
            if columns >> bit & 1 == 1 {
                product =
                    Some(product.map_or_else(|| square.clone(), |lower| lower.times(&square)));
            }
        }
        product.expect("there is a column")
    }

    fn of_one_column(user: Tier, senders: u64, tail: Tail) -> Self {
        let (odds, size) = ((-user.eps0).exp(), senders as f64);
        let rest = Count::binomial(senders - 1, odds).window(tail);
        // The last sender's chances and their sum have up to 8 roundings.
        let kept = (1.0 - (rest.cut + rest.error + 8.0 * UNIT)).value();
        let ratio = |flips: i64| (flips as f64 / odds + (size - flips as f64) * odds) / size;
        let range = (ratio(rest.last() + 1) / ratio(rest.first)).ln();
        let step = f64::from_bits((range / BINS.0).strict_max(LEAST_STEP).to_bits() & STEP_BITS);
        let outcomes: Vec<(i64, i64, f64)> = (rest.first..=rest.last() + 1)
            .map(|flips| (flips, (ratio(flips).ln() / step).round() as i64, ratio(flips)))
            .collect();
        let (truthful, flipped) = (user.truthful() * kept, user.flipped() * kept);
        let views = [(1, truthful, flipped), (-1, flipped, truthful)].map(|(sign, one, none)| {
            let mut view = View::of(outcomes.iter().map(|&(flips, place, ratio)| {
                let own = one * rest.at(flips - 1) + none * rest.at(flips);
                (sign * place, own, if sign > 0 { own / ratio } else { own * ratio })
            }));
            for (place, other) in (view.first..).zip(&mut view.other) {
                *other *= (place as f64 * step).exp();
            }
            View::of(view.entries())
        });
        let longest_sum = outcomes.chunk_by(|a, b| a.1 == b.1).map(<[_]>::len).max().unwrap_or(0);
        // Round-off could make two neighbouring bins interleave.
        Self { step, views, tail, roundings: RATIO_ROUNDINGS + 2.0 * longest_sum as f64 }
    }

    /// These columns together with some others.
    fn times(&self, other: &Self) -> Self {
        if self.step < other.step || self.len() > BINS.1 {
            return self.coarsened().times(other);
        }
        if other.step < self.step || other.len() > BINS.1 {
            return self.times(&other.coarsened());
        }
        let views = [0, 1].map(|law| self.views[law].times(&other.views[law]).trimmed(self.tail));
        let roundings = self.roundings + other.roundings + (self.len() + 3) as f64;
        Self { views, roundings, ..*self }
    }

    fn coarsened(&self) -> Self {
        Self {
            step: self.step * UNITED as f64,
            views: self.views.each_ref().map(|view| view.coarsened(self.step)),
            roundings: self.roundings + SCALE_ROUNDINGS + UNITED as f64,
            ..*self
        }
    }

    fn len(&self) -> usize {
        self.views[0].own.len().max(self.views[1].own.len())
    }

    /// Of each mass that the bins give, underflow aside.
    pub fn roundings(&self) -> f64 {
        self.roundings + SCALE_ROUNDINGS
    }

    /// The bins with a log ratio of up to about `limit`, ascending. Each comes from the view in which
    /// it is the likelier, so they are disjoint.
    pub fn bins_up_to(&self, limit: f64) -> Vec<Bin> {
        let unscaled = |place: i64, other: f64| {
            // In halves, since the whole scale could underflow where the mass does not.
            let half = (-0.5 * place as f64 * self.step).exp();
            other * half * half
        };
        let falling = self.views[1].entries().rev().filter(|entry| entry.0 > 0);
        let rising = self.views[0]
            .entries()
            .filter(|entry| (0.0..=limit).contains(&(entry.0 as f64 * self.step)));
        falling
            .map(|(place, usual, other)| Bin { changed: unscaled(place, other), usual })
            .chain(
                rising
                    .map(|(place, changed, other)| Bin { changed, usual: unscaled(place, other) }),
            )
            .collect()
    }

    /// For each of the other bins, its changed mass, and the logarithm of its usual one.
    pub fn bins_beyond(&self, limit: f64) -> impl Iterator<Item = (f64, Upper)> {
        self.views[0].entries().filter_map(move |(place, changed, other)| {
            let scale = place as f64 * self.step;
            (scale > limit).then(|| (changed, Upper::counted(other, self.roundings).ln() - scale))
        })
    }

    /// All bins, united into at most `most`.
    pub fn few_bins(&self, most: usize) -> Vec<Bin> {
        let bins = self.bins_up_to(f64::MAX);
        let unite = |bins: &[Bin]| Bin {
            changed: bins.iter().map(|bin| bin.changed).sum(),
            usual: bins.iter().map(|bin| bin.usual).sum(),
        };
        bins.chunks(bins.len().div_ceil(most).max(1)).map(unite).collect()
    }

    /// Of each mass that `few_bins` gives.
    pub fn roundings_of_few(&self) -> f64 {
        self.roundings() + 2.0 * self.len() as f64
    }
}
