//! The datasets of a few tiers, in boxes.
//!
//! A box fixes a range of ones for each tier. Its datasets are post-processings of the one with
//! the undecided users left out. Flipping every bit swaps the two orders, so the first tier needs
//! only half its range. No law is ever deconvolved.

use std::sync::Arc;

use super::table::{Outcome, Table};
use crate::bound::count::Count;
use crate::bound::{Tail, UNDERFLOW, Upper};
use crate::shuffle::cohort::Sampling;
use crate::shuffle::population::Tier;

/// Only this many tiers are kept, the noisiest first.
pub const MOST_TIERS: usize = 24;
/// Every dataset is tried, whatever it costs, if there are at most this many, of this many users.
const FEW: (f64, u64) = ((1 << 16) as f64, 250);
/// How much deeper a split counts: if it decides a lone user, and otherwise.
const DEPTH_OF_SPLIT: (u32, u32) = (5, 4);
/// A decided tier of at most this many users is added up once, for all boxes inside.
const SMALL_TIER: u64 = 16;
/// About the nanoseconds for a group of users: at all, for each of its cells, for each pair of rows,
/// and for each product of two cells.
const WORK: (f64, f64, f64, f64) = (300.0, 8.0, 10.0, 0.15);
/// A sampled user's absence counts as this share of as much noise in a report.
const NOISE_OF_ABSENCE: f64 = 1e-6;
/// Undecided noise is negligible at this times the accuracy, as a share of the total. Below a total of
/// the second, epsilon is more sensitive, and that share falls in proportion, to at least the third.
const NEGLIGIBLE: (f64, f64, f64) = (1.2, 100.0, 0.1);
/// A sample has its most likely size with a chance of at least one over this times `1 + sqrt(size)`.
const RARITY_OF_SIZE: f64 = 3.0;

/// The other users and the target, as tables see them.
pub struct Worlds {
    pub tiers: Vec<Tier>,
    pub target_rate: f64,
    /// For a sample of fixed size: that size, and the number of all users.
    draw: Option<(u64, u64)>,
    tail: Tail,
}

/// What to multiply each row by, with the relative error and the missing mass that result.
pub struct Weights<F> {
    pub weight: F,
    pub error: f64,
    pub cut: Upper,
}

impl Worlds {
    pub fn new(
        target: Tier,
        others: &[Tier],
        most_tiers: usize,
        sampling: Sampling,
        tail: Tail,
    ) -> Self {
        let mut tiers = others.to_vec();
        tiers.sort_by(|a, b| b.noise().total_cmp(&a.noise()));
        tiers.truncate(most_tiers);
        let Sampling::Fixed { drawn, users } = sampling else {
            return Self { tiers, target_rate: target.rate, draw: None, tail };
        };
        // A fixed sample is a Poisson sample that happens to have that size.
        let rate = drawn as f64 / users as f64;
        tiers.iter_mut().for_each(|tier| tier.rate = rate);
        Self {
            tiers,
            target_rate: rate,
            draw: Some((drawn, users)),
            tail: tail.part(RARITY_OF_SIZE * (1.0 + (drawn as f64).sqrt())),
        }
    }

    /// The tail that one operation on a table may cut.
    fn step_tail(&self) -> Tail {
        self.tail.part(8.0 * (self.tiers.len() + 1) as f64)
    }

    pub fn with_tier(&self, table: &Table, tier: usize, holders: [u64; 2]) -> Table {
        let (most, tail) =
            (self.draw.map_or(i64::MAX, |(drawn, _)| drawn as i64), self.step_tail());
        table.plus(&Table::of_tier(self.tiers[tier], holders, most, tail), most, tail)
    }

    /// About how many nanoseconds a table with these zeros and ones takes, and its number of cells.
    pub fn work(&self, holders: impl Iterator<Item = (usize, [u64; 2])>) -> (f64, f64) {
        let (mut work, mut rows, mut columns) = (0.0, 1.0f64, 1.0f64);
        for (tier, holders) in holders {
            let tier = self.tiers[tier];
            let groups = if tier.rate == 1.0 { [holders[0] + holders[1], 0] } else { holders };
            for users in groups.into_iter().filter(|&users| users > 0) {
                let (height, width) = Table::shape(tier, users, self.tail);
                work += WORK.0
                    + WORK.1 * height * width
                    + rows * height * (WORK.2 + WORK.3 * columns * width);
                (rows, columns) = (rows.hypot(height), columns.hypot(width));
            }
        }
        (work, rows * columns)
    }

    /// The weights for a table that holds `kept` of the others.
    pub fn weights(&self, table: &Table, kept: u64) -> Weights<impl Fn(i64) -> f64 + use<>> {
        let condition = self.draw.map(|(drawn, users)| {
            let law =
                |users| Count::of_successes(users, self.target_rate).window(self.tail.part(8));
            (drawn as i64, law(users), law(users - 1 - kept))
        });
        let (error, cut) = match &condition {
            Some((drawn, all, rest)) => {
                let error = all.error + rest.error + (all.cut + rest.cut).value();
                (error, (table.cut + rest.cut) / all.at_least([all.at(*drawn)].into_iter()))
            }
            None => (0.0, table.cut),
        };
        let condition = condition.map(|(drawn, all, rest)| (drawn, 1.0 / all.at(drawn), rest));
        let weight = move |messages: i64| {
            condition.as_ref().map_or(1.0, |(drawn, scale, rest)| scale * rest.at(drawn - messages))
        };
        Weights { weight, error, cut }
    }

    pub fn outcomes(&self, table: &Table, weight: impl Fn(i64) -> f64, visit: impl FnMut(Outcome)) {
        table.outcomes(self.target_rate, weight, visit);
    }

    /// The number of datasets, up to flipping every bit.
    pub fn datasets(&self) -> f64 {
        self.tiers.iter().map(|tier| (tier.count + 1) as f64).product::<f64>() / 2.0
    }

    /// Whether every dataset can be tried, whatever it costs.
    pub fn are_few(&self) -> bool {
        self.datasets() <= FEW.0 && self.users() <= FEW.1
    }

    pub fn users(&self) -> u64 {
        self.tiers.iter().map(|tier| tier.count).sum()
    }

    /// The datasets of a lone tier with `least..=most` ones.
    pub fn between(&self, least: u64, most: u64) -> Datasets<'_> {
        Datasets { open: Vec::new(), ..self.every_input() }.with(Open { tier: 0, least, most })
    }

    /// Every dataset.
    pub fn every_input(&self) -> Datasets<'_> {
        let any = |(tier, users): (usize, &Tier)| Open { tier, least: 0, most: users.count };
        Datasets {
            worlds: self,
            settled: Arc::new(Table::nobody()),
            decided: Vec::new(),
            open: self.tiers.iter().enumerate().map(any).collect(),
            depth: 0,
        }
    }

    /// Every dataset, or else the one with every bit flipped.
    pub fn root(&self) -> Datasets<'_> {
        let mut all = self.every_input();
        let first = (!all.open.is_empty()).then(|| all.open.remove(0));
        first.into_iter().fold(all, |all, first| all.with(Open { most: first.most / 2, ..first }))
    }
}

/// A tier whose number of ones is in a range.
#[derive(Debug, Clone, Copy)]
struct Open {
    tier: usize,
    least: u64,
    most: u64,
}

#[derive(Clone)]
pub struct Datasets<'a> {
    pub worlds: &'a Worlds,
    /// The law of the small tiers that are decided, shared with the boxes inside this one.
    settled: Arc<Table>,
    decided: Vec<Open>,
    open: Vec<Open>,
    depth: u32,
}

impl Datasets<'_> {
    fn with(mut self, range: Open) -> Self {
        let users = self.worlds.tiers[range.tier].count;
        if range.least == range.most && users <= SMALL_TIER {
            self.settled = Arc::new(self.worlds.with_tier(
                &self.settled,
                range.tier,
                [users - range.least, range.least],
            ));
            self.decided.push(range);
        } else {
            self.open.push(range);
        }
        self
    }

    fn holders(&self) -> impl Iterator<Item = (usize, [u64; 2])> {
        let holders =
            |open: &Open| (open.tier, [self.worlds.tiers[open.tier].count - open.most, open.least]);
        self.open.iter().map(holders).filter(|(_, holders)| *holders != [0, 0])
    }

    /// The least and the most that the ones can weigh, given a weight for each tier.
    pub fn weight(&self, weights: &[u64]) -> [u64; 2] {
        self.decided.iter().chain(&self.open).fold([0, 0], |[least, most], ones| {
            [least + weights[ones.tier] * ones.least, most + weights[ones.tier] * ones.most]
        })
    }

    /// About how many nanoseconds its table takes, and its number of cells.
    pub fn work(&self) -> (f64, f64) {
        let (work, cells) = self.worlds.work(self.holders());
        (work, cells * self.settled.cells() as f64)
    }

    /// The law of the decided users, and their number.
    pub fn table(&self) -> (Arc<Table>, u64) {
        let add = |table: Arc<Table>, (tier, holders)| {
            Arc::new(self.worlds.with_tier(&table, tier, holders))
        };
        let undecided: u64 = self.open.iter().map(|open| open.most - open.least).sum();
        (self.holders().fold(self.settled.clone(), add), self.worlds.users() - undecided)
    }

    /// Halves the tier with the most undecided noise, unless what is undecided matters little.
    pub fn halves(&self, accuracy: f64, deepest: u32) -> Vec<Self> {
        let tiers = &self.worlds.tiers;
        // A sampled user's absence is noise too, even if their report has none.
        let noise = |tier: Tier| {
            tier.noise()
                + NOISE_OF_ABSENCE * tier.count as f64 * tier.rate * (1.0 - tier.rate)
                + UNDERFLOW * tier.count as f64
        };
        let undecided =
            |open: &Open| noise(Tier { count: open.most - open.least, ..tiers[open.tier] });
        let total: f64 = tiers.iter().copied().map(noise).sum();
        let negligible =
            NEGLIGIBLE.0 * accuracy * total * (total / NEGLIGIBLE.1).clamp(NEGLIGIBLE.2, 1.0);
        if self.depth >= deepest || self.open.iter().map(undecided).sum::<f64>() <= negligible {
            return Vec::new();
        }
        let widest = (0..self.open.len())
            .max_by(|&a, &b| undecided(&self.open[a]).total_cmp(&undecided(&self.open[b])));
        let mut rest = self.clone();
        let range = rest.open.remove(widest.expect("some tier is undecided"));
        rest.depth +=
            if tiers[range.tier].count == 1 { DEPTH_OF_SPLIT.0 } else { DEPTH_OF_SPLIT.1 };
        let middle = range.least.midpoint(range.most);
        vec![
            rest.clone().with(Open { most: middle, ..range }),
            rest.with(Open { least: middle + 1, ..range }),
        ]
    }
}
