//! Finite randomizers, as tables of output chances. Outputs that behave alike share a column.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};

use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::numeric::{Strict, UNIT};
use crate::params::{self, refuse};
use crate::pld::Direction;

/// The most that `inputs^2 * outputs` may be: every ordered pair of inputs is examined.
const MOST_WORK: f64 = (1 << 25) as f64;
/// Single-precision rows add up to 1 within this.
const ROW_TOLERANCE: f64 = 1e-6;

/// A stochastic matrix, with a row for each input.
#[derive(Debug, Clone, PartialEq)]
pub struct Matrix(Vec<Vec<f64>>);

// No entry can be NaN.
impl Eq for Matrix {}

impl Hash for Matrix {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.iter().flatten().for_each(|entry| entry.to_bits().hash(state));
    }
}

impl Matrix {
    /// `entries` holds the rows one after another.
    pub fn new(entries: &[f64], inputs: usize) -> Result<Self> {
        let outputs = entries.len() / inputs.max(1);
        if inputs < 2 || outputs == 0 || (inputs as f64).powi(2) * outputs as f64 > MOST_WORK {
            let expected =
                format!("at least 2 by 1, with rows * rows * columns at most {MOST_WORK}");
            return refuse("the shape of matrix", &expected, (inputs, outputs));
        }
        let row = |(index, row): (usize, &[f64])| {
            let row = params::each(&format!("matrix[{index}]"), row, params::probability)?;
            match row.iter().sum::<f64>() {
                total if (total - 1.0).abs() <= ROW_TOLERANCE => Ok(row),
                total => Err(Error::Parameter(format!(
                    "matrix[{index}] adds up to {total}, not 1: each row must hold one input's output probabilities"
                ))),
            }
        };
        entries.chunks(outputs).enumerate().map(row).collect::<Result<_>>().map(Self)
    }
}

/// A randomizer as the blanket bound and the attacks see it.
#[derive(Debug, Clone)]
pub struct Channel {
    /// The chances of each output under some inputs, within a relative `error`.
    pub rows: Vec<Vec<f64>>,
    /// Under any input at all, each output has at least this chance, within `error`.
    pub blanket: Vec<f64>,
    pub error: f64,
    /// Ordered pairs of rows that stand for all neighbouring inputs, the most distinct first.
    pub pairs: Vec<[usize; 2]>,
    /// Whether `pairs` are a real input against the special one, and then the reverse.
    directed: bool,
    /// What each row's input is called.
    pub inputs: Vec<String>,
}

/// The chance of any one other answer under k-ary randomized response.
pub fn k_ary_floor(eps0: f64, k: u64) -> f64 {
    (-eps0).exp() / (1.0 + (k - 1) as f64 * (-eps0).exp())
}

/// The chance of the true answer.
pub fn k_ary_peak(eps0: f64, k: u64) -> f64 {
    1.0 / (1.0 + (k - 1) as f64 * (-eps0).exp())
}

impl Channel {
    fn symmetric(rows: Vec<Vec<f64>>, blanket: Vec<f64>, inputs: &[&str]) -> Self {
        let inputs = inputs.iter().map(|&name| name.to_owned()).collect();
        Self { rows, blanket, error: 40.0 * UNIT, pairs: vec![[0, 1]], directed: false, inputs }
    }

    /// The columns are three values, and all the rest. `k` is at least 3.
    pub fn k_ary(eps0: f64, k: u64) -> Self {
        let (p, q) = (k_ary_peak(eps0, k), k_ary_floor(eps0, k));
        let blanket = vec![q, q, q, (k - 3) as f64 * q];
        let row = |input: usize| {
            (0..4).map(|output| if output == input { p } else { blanket[output] }).collect()
        };
        Self::symmetric(
            (0..3).map(row).collect(),
            blanket.clone(),
            &["one value", "a second value", "a third value"],
        )
    }

    /// The clone pair of Feldman, McMillan and Talwar (2021): the target's two reports are mixtures
    /// of two laws, and with probability `e^-eps0` any other user draws from one of them at random.
    pub fn clones(eps0: f64) -> Self {
        let (p, q) = (k_ary_peak(eps0, 2), k_ary_floor(eps0, 2));
        Self::symmetric(vec![vec![p, q], vec![q, p]], vec![0.5 * (-eps0).exp(); 2], &["0", "1"])
    }

    /// A one-hot vector with each bit randomized. `bit[set][sent]` is the chance of sending a bit.
    /// The columns are the bits of three buckets: the rest have one law under all three inputs.
    /// The blanket is the vector with no bucket's law favoured, as if the own bit had been sent as 0.
    pub fn unary(bit: [[f64; 2]; 2], against_zeros: bool) -> Self {
        let chance = |input: usize, output: usize| {
            (0..3).map(|place| bit[usize::from(place == input)][output >> place & 1]).product()
        };
        let rows: Vec<Vec<f64>> =
            (0..4).map(|input| (0..8).map(|output| chance(input, output)).collect()).collect();
        let blanket = rows[3].iter().map(|chance| chance * (bit[1][0] / bit[0][0])).collect();
        // In these three bits, any other bucket looks like all zeros.
        let last = if against_zeros { "all zeros" } else { "a fourth bucket" };
        let inputs = ["one bucket", "a second bucket", "a third bucket", last];
        let channel = Self::symmetric(rows, blanket, &inputs);
        if against_zeros {
            Self { pairs: vec![[0, 3], [3, 0]], directed: true, ..channel }
        } else {
            channel
        }
    }

    /// With only the pairs that an attack in this direction may use.
    pub fn along(mut self, direction: Direction) -> Self {
        if self.directed {
            self.pairs = vec![self.pairs[direction as usize]];
        }
        self
    }

    /// The rows stand for their own proportions: each is divided by its total.
    pub fn of_matrix(matrix: &Matrix) -> Self {
        let scaled = |row: &Vec<f64>| {
            let total: f64 = row.iter().sum();
            row.iter().map(|entry| entry / total).collect::<Vec<f64>>()
        };
        let rows: Vec<Vec<f64>> = matrix.0.iter().map(scaled).collect();
        let (inputs, outputs) = (rows.len(), rows[0].len());
        let blanket: Vec<f64> = (0..outputs)
            .map(|y| rows.iter().map(|row| row[y]).fold(1.0, f64::strict_min))
            .collect();
        let error = (outputs + 8) as f64 * UNIT;
        let names = (0..inputs).map(|input| format!("input {input}")).collect();
        let mut channel = Self {
            rows,
            blanket,
            error: 2.0 * error,
            pairs: Vec::new(),
            directed: false,
            inputs: names,
        };
        channel.pairs = channel.distinct_pairs(matrix);
        channel
    }

    /// Pairs whose columns agree up to order, in the given entries and so within `error` in ours,
    /// have the same bound.
    fn distinct_pairs(&self, matrix: &Matrix) -> Vec<[usize; 2]> {
        let given = &matrix.0;
        let least: Vec<f64> = (0..given[0].len())
            .map(|y| given.iter().map(|row| row[y]).fold(1.0, f64::strict_min))
            .collect();
        // Equal entries give equal chances only if all rows have the same total.
        let totals: Vec<f64> = given.iter().map(|row| row.iter().sum()).collect();
        let alike = totals.iter().all(|total| (total - totals[0]).abs() <= 0.125 * self.error);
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
                .entry(self.distance([a, b], &self.blanket).to_bits() >> 16)
                .or_default()
                .push([a, b]);
        }
        let thin = |(key, group): (u64, Vec<[usize; 2]>)| {
            let first = columns(group[0]);
            let differs = |&(index, pair): &(usize, [usize; 2])| {
                index == 0 || !alike || columns(pair) != first
            };
            group
                .into_iter()
                .enumerate()
                .filter(differs)
                .map(|(_, pair)| (key, pair))
                .collect::<Vec<_>>()
        };
        let mut pairs: Vec<(u64, [usize; 2])> =
            groups.into_par_iter().flat_map_iter(thin).collect();
        pairs.sort_unstable_by(|a, b| b.cmp(a));
        pairs.into_iter().map(|(_, pair)| pair).collect()
    }

    /// How well a pair can be told apart among reports with the law `others`.
    pub fn distance(&self, [a, b]: [usize; 2], others: &[f64]) -> f64 {
        let each = self.rows[a].iter().zip(&self.rows[b]).zip(others);
        each.map(|((p, q), other)| (p - q).powi(2) / (other + 1e-9 * (p + q) + 1e-300)).sum()
    }

    /// The same randomizer, run with probability `rate`.
    pub fn sampled(self, rate: f64) -> Self {
        let rows = self.rows.into_iter().map(|row| with_silence(row, rate)).collect();
        Self { rows, blanket: with_silence(self.blanket, rate), ..self }
    }
}

/// The chances for a user who reports with probability `rate`. Silence is one more output.
pub fn with_silence(chances: Vec<f64>, rate: f64) -> Vec<f64> {
    chances
        .into_iter()
        .map(|chance| chance * rate)
        .chain((rate < 1.0).then_some(1.0 - rate))
        .collect()
}
