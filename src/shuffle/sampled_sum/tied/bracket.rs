//! `E (U_a - U_b - gamma (phi_a U_a + phi_b U_b + phi_c U_c))+`, for independent ratios of mean 1.
//!
//! `phi` holds the chances of each kind for the last sender under the second dataset. The mean rises
//! as `phi_a` gives way to the others, and is convex in `phi`. So it is largest at one end of the edge
//! with the least `phi_a`.

use std::sync::Arc;

use crate::bound::{Lower, Strict, UNDERFLOW, UNIT, Upper};
use crate::shuffle::sampled_sum::columns::{Atom, Column, Piece, RESOLUTIONS, Range};

/// The ratio with the smaller factor gets a grid that, times that factor, is up to this much coarser.
const COARSER: f64 = 2.0;
/// Ratios are capped here, so that the last piece lies beyond every point.
const LARGEST_POINT: f64 = 1e150;

pub struct Bracket {
    /// Of the kinds `a`, `b` and `c`.
    columns: [Arc<Column>; 3],
    /// `phi` at each end of the edge, times the number of users.
    ends: Vec<[u64; 3]>,
    users: f64,
}

impl Bracket {
    /// `phi` times `users` is a whole number in each range.
    pub fn new(columns: [Arc<Column>; 3], [a, b, c]: [Range; 3], users: u64) -> Self {
        let least_a = a.0.max(users.saturating_sub(b.1 + c.1));
        let rest = users - least_a;
        let ends = [c.0.max(rest.saturating_sub(b.1)), c.1.min(rest.saturating_sub(b.0))];
        let mut ends: Vec<_> =
            ends.iter().map(|&c| c.min(rest)).map(|c| [least_a, rest - c, c]).collect();
        ends.dedup();
        Self { columns, ends, users: users as f64 }
    }

    /// With laws on every `2^coarseness`-th node. Rare atoms are lumped at a cost of about `slack`.
    pub fn at(&self, gamma: f64, coarseness: usize, slack: f64) -> Upper {
        self.ends
            .iter()
            .map(|&end| self.at_end(end, gamma, coarseness, slack))
            .fold(Upper::ZERO, Upper::max)
    }

    fn at_end(&self, end: [u64; 3], gamma: f64, coarseness: usize, slack: f64) -> Upper {
        let [a, b, c] = end.map(|count| Lower::new(gamma) * count as f64 / self.users);
        let gain = 1.0 - a;
        if gain <= Upper::ZERO {
            return Upper::ZERO;
        }
        // The factors are lowered for the product and the sum that make a point.
        let factor =
            |drag: Lower| ((drag / gain).at_most(LARGEST_POINT) * (1.0 - 4.0 * UNIT)).value();
        let mut drags = [(factor(b + 1.0), &self.columns[1]), (factor(c), &self.columns[2])];
        drags.sort_by(|x, y| y.0.total_cmp(&x.0));
        let [(large, fine), (small, coarse)] = drags;
        let outer = match small {
            0.0 => &[Atom { ratio: 0.0, mass: 1.0, before: 0.0, onward: 1.0 }],
            _ => {
                let extra =
                    (COARSER * large / small).log2().strict_min(RESOLUTIONS as f64) as usize;
                coarse.atoms((coarseness + extra).min(RESOLUTIONS - 1))
            }
        };
        let (pieces, inner) =
            (self.columns[0].pieces(), fine.atoms(coarseness.min(RESOLUTIONS - 1)));
        let total = falling_mean(outer, slack, |atom| {
            let (shift, mut at) = (small * atom.ratio, 0);
            falling_mean(inner, slack / (atom.mass * outer.len() as f64 + slack), |atom| {
                let point = large * atom.ratio + shift;
                if at == 0 {
                    at = pieces.partition_point(|piece| piece.end < point);
                }
                while pieces[at].end < point {
                    at += 1;
                }
                let Piece { end, value, fall } = pieces[at];
                value + fall * (end - point)
            })
        });
        // A chord has three roundings, and each sum up to one for each atom and one within a term.
        (Upper::counted(total, (outer.len() + inner.len() + 7) as f64) + UNDERFLOW) * gain
    }
}

/// The mean of a function that falls from at most 1, from bounds on it that are not negative.
#[inline(always)]
fn falling_mean(atoms: &[Atom], slack: f64, mut bound: impl FnMut(&Atom) -> f64) -> f64 {
    let atoms = &atoms[atoms.partition_point(|atom| atom.before <= slack) - 1..];
    let mut total = atoms[0].before;
    for atom in atoms {
        let value = bound(atom);
        if atom.onward * value <= slack {
            return total + atom.onward * value;
        }
        total += atom.mass * value;
    }
    total
}
