//! Stands one variable in for many, so that only the strongest need sums of their own.
//!
//! A variable is known by `E (G - t)+` at some knots. That is convex in `t`, so its chords lie above
//! it, and the chords through the largest of several belong to a variable that is above each.

use super::terms::Terms;
use crate::bound::{Strict, UNIT, Upper};

/// Knots start this share of the mean distance from the commonest value, but at least the second
/// share of their range, and then spread by this times the root of the accuracy.
const NEAREST: (f64, f64) = (0.1, 1e-12);
const SPREAD: f64 = 3.8;
/// Values are raised to where their tilted weight in a sum is below `e^-x` for this `x`.
const NEGLIGIBLE: f64 = 25.0;
const LARGEST_EXPONENT: f64 = 600.0;

pub struct Knots {
    points: Vec<f64>,
    /// `exp(tilt t)` at the first point, and the slopes of its chords.
    lowest: f64,
    slopes: Vec<f64>,
}

/// At least `E (G - t)+` at each knot, with what lies beyond, and at least the total chance.
#[derive(Clone)]
struct Pool {
    excesses: Vec<f64>,
    total: f64,
}

impl Pool {
    fn join(&mut self, other: &Self) {
        let both = self.excesses.iter_mut().zip(&other.excesses);
        both.for_each(|(own, &other)| *own = if other > *own { other } else { *own });
        self.total = self.total.strict_max(other.total);
    }

    fn beyond(&self) -> f64 {
        self.excesses[self.excesses.len() - 1]
    }
}

impl Knots {
    /// For sums of `count` variables like `typical`, none of which has a value above `largest`.
    pub fn new(typical: &Terms, largest: f64, tilt: f64, count: f64, accuracy: f64) -> Self {
        let centre = typical.commonest();
        let depth = (count.ln() + NEGLIGIBLE - typical.moments(tilt).0.strict_min(0.0)) / tilt;
        let (low, high) = (-depth, largest);
        let centre = centre.clamp(low, high);
        let distance = typical.mean_of(|value| (value.strict_max(low) - centre).abs());
        let nearest = (NEAREST.0 * distance).strict_max(NEAREST.1 * (high - low));
        let offsets = std::iter::successors(Some(nearest), |offset| {
            Some(offset + (SPREAD * accuracy.sqrt() * offset).strict_max(nearest))
        });
        let sides = offsets.take_while(|&offset| offset < high - low);
        let sides = sides.flat_map(|offset| [centre - offset, centre + offset]);
        let inside = sides.filter(|&point| low + nearest < point && point < high - nearest);
        let mut points: Vec<f64> = inside.chain([low, centre, high]).collect();
        points.sort_by(f64::total_cmp);
        points.dedup();
        let growth = |value: f64| (tilt * value).strict_min(LARGEST_EXPONENT);
        let slope = |ends: &[f64]| {
            let rise = (growth(ends[1]) - growth(ends[0])).strict_min(LARGEST_EXPONENT).exp_m1();
            growth(ends[0]).exp() * rise / (ends[1] - ends[0])
        };
        Self { lowest: growth(low).exp(), slopes: points.windows(2).map(slope).collect(), points }
    }

    fn pool(&self, terms: &Terms) -> Pool {
        let points = &self.points;
        let (mut chances, mut excesses) = (vec![0.0; points.len()], vec![0.0; points.len()]);
        for &(value, chance) in &terms.atoms {
            let cell = points.partition_point(|&point| point <= value).saturating_sub(1);
            chances[cell] += chance;
            excesses[cell] += chance * (value - points[cell]).strict_max(0.0);
        }
        // No term is negative. Each is rounded for the atoms of its cell, and twice for every knot.
        let raised = Upper::counted(1.0, (terms.atoms.len() + 2 * points.len() + 4) as f64).value();
        let (mut total, mut excess, mut above) =
            (0.0, terms.beyond.value(), points[points.len() - 1]);
        for cell in (0..points.len()).rev() {
            excess += excesses[cell] + total * (above - points[cell]);
            (excesses[cell], total, above) = (excess * raised, total + chances[cell], points[cell]);
        }
        Pool { excesses, total: total * raised }
    }

    fn terms(&self, pool: &Pool) -> Terms {
        let (points, excesses) = (&self.points, &pool.excesses);
        let slope = |cell: usize| match excesses.get(cell + 1) {
            Some(next) => (excesses[cell] - next) / (points[cell + 1] - points[cell]),
            None => 0.0,
        };
        let atom = |cell: usize| {
            let before = cell.checked_sub(1).map_or(pool.total, slope);
            // A chance is a change of slope. Each slope is rounded three times, and they cancel.
            (points[cell], (before * (1.0 + 10.0 * UNIT) - slope(cell)).strict_max(0.0))
        };
        let atoms = (0..points.len()).map(atom).filter(|atom| atom.1 > 0.0).collect();
        Terms { atoms, beyond: Upper::new(pool.beyond()) }
    }

    /// About the cumulant of the pool that joins these two.
    fn joined_cumulant(&self, a: &Pool, b: &Pool) -> f64 {
        let larger = |(a, b): (&f64, &f64)| if a > b { *a } else { *b };
        let excesses = a.excesses.iter().zip(&b.excesses).map(larger);
        let (rest, _) = (excesses.zip(&self.slopes))
            .fold((0.0, 0.0), |(total, before), (excess, slope)| {
                (total + excess * (slope - before), *slope)
            });
        let top = a.beyond().strict_max(b.beyond()) * self.slopes[self.slopes.len() - 1];
        (a.total.strict_max(b.total) * self.lowest + rest - top).strict_max(f64::MIN_POSITIVE).ln()
    }
}

/// Pools that are being filled, strongest kinds first.
pub struct Pools<'a> {
    knots: &'a Knots,
    /// A kind joins a pool if that leaves its cumulant within `limit`, or raises it by at most `tolerance`.
    limit: f64,
    tolerance: f64,
    most: usize,
    /// Each with its cumulant, and its kind if it has just one.
    pools: Vec<(Pool, f64, Option<Terms>)>,
}

impl<'a> Pools<'a> {
    pub fn new(knots: &'a Knots, most: usize, (limit, tolerance): (f64, f64)) -> Self {
        Self { knots, limit, tolerance, most, pools: Vec::new() }
    }

    /// If the kind fits nowhere and there is no room for another pool, it goes where it does least harm.
    pub fn add(&mut self, kind: &Terms) {
        let own = self.knots.pool(kind);
        let (mut chosen, mut least) = (None, f64::INFINITY);
        for (place, (pool, cumulant, _)) in self.pools.iter().enumerate().rev() {
            let joined = self.knots.joined_cumulant(pool, &own);
            let fits = joined <= self.limit.strict_max(cumulant + self.tolerance);
            if fits || (self.pools.len() == self.most && joined < least) {
                (chosen, least) = (Some(place), joined);
            }
            if fits {
                break;
            }
        }
        match chosen.map(|place| &mut self.pools[place]) {
            Some((pool, cumulant, alone)) => {
                pool.join(&own);
                // A pool keeps its first cumulant, so that small rises cannot add up.
                *cumulant = if least > *cumulant + self.tolerance { least } else { *cumulant };
                *alone = None;
            }
            None => {
                let cumulant = self.knots.joined_cumulant(&own, &own);
                self.pools.push((own, cumulant, Some(kind.clone())));
            }
        }
    }

    /// Above every kind that was added. There must be one.
    pub fn all(&self) -> Terms {
        let mut all = self.pools[0].0.clone();
        self.pools.iter().for_each(|(pool, ..)| all.join(pool));
        self.knots.terms(&all)
    }

    /// Every kind that was added is below one of these.
    pub fn each(self) -> Vec<Terms> {
        let terms = |(pool, _, alone): (Pool, f64, Option<Terms>)| {
            alone.unwrap_or_else(|| self.knots.terms(&pool))
        };
        self.pools.into_iter().map(terms).collect()
    }
}
