//! Finite randomizers, as tables of output chances. Outputs that behave alike share a column.

use crate::bound::{UNDERFLOW, UNIT};
use crate::kernel::Direction;

/// A chance that is written as a short formula, times a rate, is within this many roundings.
const FORMULA_ROUNDINGS: f64 = 40.0;
/// In judging a pair, an output that nobody else sends counts as this rare beside the pair's own.
const RAREST_SHARE: f64 = 1e-9;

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
    pub directed: bool,
    /// What each row's input is called.
    pub inputs: Vec<String>,
}

impl Channel {
    /// From formulas, in which the first two rows stand for any two inputs in either order.
    pub fn symmetric(rows: Vec<Vec<f64>>, blanket: Vec<f64>, inputs: &[&str]) -> Self {
        let inputs = inputs.iter().map(|&name| name.to_owned()).collect();
        Self {
            rows,
            blanket,
            error: FORMULA_ROUNDINGS * UNIT,
            pairs: vec![[0, 1]],
            directed: false,
            inputs,
        }
    }

    /// With the first row against this one as the only neighbours.
    pub fn against_special(self, special: usize) -> Self {
        Self { pairs: vec![[0, special], [special, 0]], directed: true, ..self }
    }

    /// With only the pairs that an attack in this direction may use.
    pub fn along(mut self, direction: Direction) -> Self {
        if self.directed {
            self.pairs = vec![self.pairs[direction as usize]];
        }
        self
    }

    /// How well a pair can be told apart among reports with the law `others`.
    pub fn distance(&self, [a, b]: [usize; 2], others: &[f64]) -> f64 {
        let each = self.rows[a].iter().zip(&self.rows[b]).zip(others);
        each.map(|((p, q), other)| (p - q).powi(2) / (other + RAREST_SHARE * (p + q) + UNDERFLOW))
            .sum()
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
