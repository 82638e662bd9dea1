//! Any finite randomizer, shuffled, from a matrix with a row for each input.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::{Randomizer, Tiers, of_reports, with_ordinary_special};
use crate::bound::{Strict, UNIT};
use crate::error::Result;
use crate::evidence::Assumption;
use crate::kernel::Term;
use crate::mechanism::registry::{Fields, Registration};
use crate::params::{self, refuse};
use crate::shuffle::blanket::{self, Channel};
use crate::shuffle::cohort::Cohort;

pub const ROUND: Registration<dyn Randomizer> = Registration {
    name: "channel",
    build: |fields| Ok(Arc::new(Matrix::new(fields.rows("matrix")?)?)),
    examples: || {
        vec![Fields::default().with("matrix", vec![vec![0.6, 0.3, 0.1], vec![0.2, 0.3, 0.5]])]
    },
};

/// The most that `inputs^2 * outputs` may be: every ordered pair of inputs is examined.
const MOST_WORK: f64 = (1 << 25) as f64;
/// Rows whose totals differ by this share of the channel's error count as having one total.
const ALIKE_TOTALS: f64 = 0.125;
/// Distances that agree but for this many low bits may be equal.
const IGNORED_BITS: u32 = 16;

struct Matrix(Vec<Vec<f64>>);

impl Matrix {
    fn new(rows: Vec<Vec<f64>>) -> Result<Self> {
        let (inputs, outputs) = (rows.len(), rows.first().map_or(0, Vec::len));
        if inputs < 2 || outputs == 0 || (inputs as f64).powi(2) * outputs as f64 > MOST_WORK {
            let expected =
                format!("at least 2 by 1, with rows * rows * columns at most {MOST_WORK}");
            return refuse("the shape of matrix", &expected, (inputs, outputs));
        }
        let row = |(index, row): (usize, Vec<f64>)| {
            params::distribution(
                &format!("matrix[{index}]"),
                &row,
                "each row must hold one input's output probabilities",
            )
        };
        rows.into_iter().enumerate().map(row).collect::<Result<_>>().map(Self)
    }

    /// The rows stand for their own proportions: each is divided by its total.
    fn channel(&self) -> Channel {
        let scaled = |row: &Vec<f64>| {
            let total: f64 = row.iter().sum();
            row.iter().map(|entry| entry / total).collect::<Vec<f64>>()
        };
        let rows: Vec<Vec<f64>> = self.0.iter().map(scaled).collect();
        let blanket = least_of_each_column(&rows);
        // A total is rounded for each output. As much again lets one pair stand for its equals.
        let error = 2.0 * (blanket.len() + 8) as f64 * UNIT;
        let inputs = (0..rows.len()).map(|input| format!("input {input}")).collect();
        let mut channel =
            Channel { rows, blanket, error, pairs: Vec::new(), directed: false, inputs };
        channel.pairs = distinct_pairs(&channel, &self.0);
        channel
    }
}

fn least_of_each_column(rows: &[Vec<f64>]) -> Vec<f64> {
    (0..rows[0].len()).map(|y| rows.iter().map(|row| row[y]).fold(1.0, f64::strict_min)).collect()
}

/// Pairs whose columns agree up to order, in the given entries and so within `error` in ours,
/// have the same bound.
fn distinct_pairs(channel: &Channel, given: &[Vec<f64>]) -> Vec<[usize; 2]> {
    let least = least_of_each_column(given);
    // Equal entries give equal chances only if all rows have the same total.
    let totals: Vec<f64> = given.iter().map(|row| row.iter().sum()).collect();
    let alike =
        totals.iter().all(|total| (total - totals[0]).abs() <= channel.error * ALIKE_TOTALS);
    let columns = |[a, b]: [usize; 2]| {
        let mut columns: Vec<_> = (0..least.len())
            .map(|y| [given[a][y], given[b][y], least[y]].map(f64::to_bits))
            .collect();
        columns.sort_unstable();
        columns
    };
    let all = (0..given.len())
        .flat_map(|a| (0..given.len()).filter(move |&b| a != b).map(move |b| [a, b]));
    let mut groups = HashMap::<u64, Vec<[usize; 2]>>::new();
    for [a, b] in all {
        // Only pairs with nearly the same distance can agree.
        groups
            .entry(channel.distance([a, b], &channel.blanket).to_bits() >> IGNORED_BITS)
            .or_default()
            .push([a, b]);
    }
    let thin = |(key, group): (u64, Vec<[usize; 2]>)| {
        let first = columns(group[0]);
        let differs =
            |&(index, pair): &(usize, [usize; 2])| index == 0 || !alike || columns(pair) != first;
        group
            .into_iter()
            .enumerate()
            .filter(differs)
            .map(|(_, pair)| (key, pair))
            .collect::<Vec<_>>()
    };
    let mut pairs: Vec<(u64, [usize; 2])> = groups.into_par_iter().flat_map_iter(thin).collect();
    pairs.sort_unstable_by(|a, b| b.cmp(a));
    pairs.into_iter().map(|(_, pair)| pair).collect()
}

impl Randomizer for Matrix {
    fn term(&self, cohort: Cohort, _: bool) -> Result<Term> {
        let channel = self.channel();
        let channel = move |_| channel.clone();
        Ok(Term::once(blanket::of_known(&cohort, None, &channel.clone(), Box::new(channel))))
    }

    fn assumptions(&self, users: u64, to_zeros: bool) -> Vec<Assumption> {
        let words = format!(
            "{users} users' reports from one known randomizer are shuffled, and one user's input changes"
        );
        with_ordinary_special(of_reports(words, users), to_zeros)
    }

    fn tiers(&self) -> Tiers {
        Tiers::Meaningless
    }
}
