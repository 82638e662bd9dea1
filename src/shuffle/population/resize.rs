//! Shares a new number of users among the entries of a population, in their present proportions.
//!
//! Rounding must not flatter the round. Shares are rounded up for the crowds that hide best, and in
//! a crowd for the users who add the least noise. Whoever could be the most exposed user of a crowd
//! or of a named tier stays, in place of a user from the other end of that order.

use std::cmp::Reverse;
use std::collections::HashMap;

use ordered_float::OrderedFloat;
use rayon::prelude::*;

use super::{Column, Population, Tier};
use crate::bound::{Strict, UNDERFLOW};
use crate::error::Result;
use crate::params::{self, MAX_USERS, refuse};

/// Besides a larger `eps0`, what makes a user more exposed than another in the same crowd.
#[derive(Debug, Clone, Copy)]
pub enum Hazard {
    HigherRate,
    /// A sampled sum can show how many users of each `eps0` took part.
    FewerEquals,
}

/// Entries with the same crowd, name, `eps0` and rate.
struct Alike<'a> {
    entries: &'a [usize],
    /// Whether one of these users has to stay.
    stays: bool,
}

impl Population {
    pub fn resized(&self, n: f64, hazard: Hazard) -> Result<Self> {
        let users = params::whole("n", n, 1, MAX_USERS)?;
        let order = self.rounding_order();
        let groups = self.alike(&order, hazard);
        let fewest = staying(&groups);
        if users < fewest {
            let expected =
                format!("at least {fewest}, so that no tier loses its most exposed user");
            return refuse("n", &expected, users);
        }
        let (mut counts, mut passed, mut given) = (vec![0; self.len()], 0, 0);
        for &entry in &order {
            passed += u128::from(self.counts.at(entry));
            let due = (passed * u128::from(users)).div_ceil(self.users.into()) as u64;
            (counts[entry], given) = (due - given, due);
        }
        keep_the_exposed(&groups, &mut counts);
        Ok(Self { counts: Column::new(counts), users, ..self.clone() }.joined())
    }

    /// The least `n` that [`Self::resized`] takes.
    pub fn fewest_users(&self, hazard: Hazard) -> u64 {
        staying(&self.alike(&self.rounding_order(), hazard))
    }

    /// The entries, from the first to be rounded up to the first to be rounded down.
    fn rounding_order(&self) -> Vec<usize> {
        let (mut noise, mut signal) =
            (vec![0.0; self.crowd_count()], vec![0.0; self.crowd_count()]);
        for (entry, tier) in self.entries().enumerate() {
            let crowd = self.crowd_of(entry) as usize;
            noise[crowd] += tier.noise();
            signal[crowd] = tier.signal().strict_max(signal[crowd]);
        }
        let key = |entry: usize| {
            let (crowd, user) = (self.crowd_of(entry), Tier { count: 1, ..self.entry(entry) });
            let exposure = signal[crowd as usize].powi(2) / (noise[crowd as usize] + UNDERFLOW);
            let values = Reverse([user.eps0, user.rate].map(OrderedFloat));
            (
                OrderedFloat(exposure),
                crowd,
                OrderedFloat(user.noise()),
                values,
                self.labels.at(entry),
            )
        };
        let mut order: Vec<usize> = (0..self.len()).collect();
        order.par_sort_by_cached_key(|&entry| key(entry));
        order
    }

    fn alike<'a>(&self, order: &'a [usize], hazard: Hazard) -> Vec<Alike<'a>> {
        let runs = order.chunk_by(|&a, &b| self.identity(a) == self.identity(b));
        let mut groups: Vec<Alike> = runs.map(|entries| Alike { entries, stays: false }).collect();
        let risk = |group: &Alike| match hazard {
            Hazard::HigherRate => self.rates.at(group.entries[0]),
            Hazard::FewerEquals => {
                -(group.entries.iter().map(|&entry| self.counts.at(entry)).sum::<u64>() as f64)
            }
        };
        let mut by_eps0: Vec<&mut Alike> = groups.iter_mut().collect();
        by_eps0.par_sort_by_cached_key(|group| {
            Reverse([self.eps0s[group.entries[0]], risk(group)].map(OrderedFloat))
        });
        // A user is covered by one of the same tier with at least their `eps0` and their risk.
        let mut covered = HashMap::new();
        for group in by_eps0 {
            let tier = (self.crowd_of(group.entries[0]), self.labels.at(group.entries[0]));
            let highest = covered.entry(tier).or_insert(f64::NEG_INFINITY);
            group.stays = risk(group) > *highest;
            *highest = risk(group).strict_max(*highest);
        }
        groups
    }
}

fn staying(groups: &[Alike]) -> u64 {
    groups.iter().filter(|group| group.stays).count() as u64
}

/// Gives a user to each group that has to stay and was rounded away. There must be enough users.
fn keep_the_exposed(groups: &[Alike], counts: &mut [u64]) {
    let total = |group: &Alike, counts: &[u64]| -> u64 {
        group.entries.iter().map(|&entry| counts[entry]).sum()
    };
    let mut owed = 0;
    for group in groups.iter().filter(|group| group.stays) {
        if total(group, counts) == 0 {
            counts[group.entries[0]] = 1;
            owed += 1;
        }
    }
    for group in groups.iter().rev() {
        let mut spare = (total(group, counts) - u64::from(group.stays)).min(owed);
        owed -= spare;
        for &entry in group.entries.iter().rev() {
            let taken = counts[entry].min(spare);
            (counts[entry], spare) = (counts[entry] - taken, spare - taken);
        }
    }
}
