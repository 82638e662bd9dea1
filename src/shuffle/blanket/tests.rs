//! Each bound, forced onto rounds that are small enough for brute force.

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::channel::{Channel, Others};
use super::labels::{Stage, with_secret_draws};
use super::profile::profile;
use super::reports::Crowd;
use crate::bound::{Strict, Tail, UNIT, Upper};
use crate::exec::Cancel;
use crate::kernel::{Ceiling, Direction, Request};

const LOSSES: [f64; 12] = [0.0, 0.01, 0.03, 0.07, 0.15, 0.25, 0.4, 0.6, 0.9, 1.3, 1.9, 2.8];
/// The brute force's own rounding.
const REFERENCE_ERROR: f64 = 1e-13;

/// The chance of each histogram of outputs.
type Law = BTreeMap<[u8; 3], f64>;

fn with_user(law: &Law, row: &[f64], rate: f64) -> Law {
    let mut next = Law::new();
    for (&counts, chance) in law {
        if rate < 1.0 {
            *next.entry(counts).or_default() += chance * (1.0 - rate);
        }
        for (output, own) in row.iter().enumerate() {
            let mut counts = counts;
            counts[output] += 1;
            *next.entry(counts).or_default() += chance * rate * own;
        }
    }
    next
}

/// The others' law, for each way to share them out among the rows.
fn datasets(law: Law, rows: &[Vec<f64>], users: u64, rate: f64) -> Vec<Law> {
    let laws = std::iter::successors(Some(law), |law| Some(with_user(law, &rows[0], rate)));
    let laws = (0..=users).zip(laws);
    match &rows[1..] {
        [] => laws.last().map(|(_, law)| law).into_iter().collect(),
        rest => laws.flat_map(|(first, law)| datasets(law, rest, users - first, rate)).collect(),
    }
}

#[derive(Debug, Clone)]
struct Case {
    rows: Vec<Vec<f64>>,
    users: u64,
    rate: f64,
    draw: Option<u64>,
    accuracy: f64,
}

impl Case {
    fn channel(&self) -> Channel {
        let (inputs, outputs) = (self.rows.len(), self.rows[0].len());
        let least = |y: usize| self.rows.iter().map(|row| row[y]).fold(1.0, f64::strict_min);
        let pairs = (0..inputs).flat_map(|a| (0..inputs).map(move |b| [a, b]));
        Channel::new(self.rows.clone(), (0..outputs).map(least).collect(), 40.0 * UNIT, Vec::new())
            .with_pairs(pairs.filter(|[a, b]| a != b).collect())
            .among(Others::Rows)
    }

    fn brute_force(&self) -> [f64; LOSSES.len()] {
        // Given their number, the senders of a Poisson sample are a sample of fixed size.
        let rate = if self.draw.is_some() { 0.5 } else { self.rate };
        let seen = |others: &Law, row: &[f64]| {
            let mut law = with_user(others, row, rate);
            law.retain(|counts, _| {
                self.draw.is_none_or(|it| it == u64::from(counts.iter().sum::<u8>()))
            });
            let total: f64 = law.values().sum();
            law.into_values().map(|chance| chance / total).collect::<Vec<f64>>()
        };
        let (mut worst, pairs) = ([0.0f64; LOSSES.len()], self.channel().pairs);
        for others in datasets(Law::from([([0; 3], 1.0)]), &self.rows, self.users - 1, rate) {
            let laws: Vec<Vec<f64>> = self.rows.iter().map(|row| seen(&others, row)).collect();
            for (worst, loss) in worst.iter_mut().zip(LOSSES) {
                let excess = |(p, q): (&f64, &f64)| (p - loss.exp() * q).strict_max(0.0);
                let delta = |&[a, b]: &[usize; 2]| laws[a].iter().zip(&laws[b]).map(excess).sum();
                *worst = pairs.iter().map(delta).fold(*worst, f64::strict_max);
            }
        }
        worst
    }

    fn bound(&self, stages: impl for<'a> Fn(Crowd<'a>, &Request) -> Vec<Stage<'a>>) -> Vec<Upper> {
        let (channel, cancel) = (&self.channel().sampled(self.rate), &Cancel::default());
        let absent = self.draw.map_or(0, |drawn| self.users - drawn);
        let crowd =
            Crowd { channel, blanket: &channel.blanket, absent, secret: 0.0, labelled: false };
        let request = Request {
            losses: &LOSSES,
            direction: Direction::Forward,
            accuracy: self.accuracy,
            tail: Tail::new(1e-14),
            cancel,
        };
        profile(&stages(crowd, &request), Ceiling::UNBOUNDED, &request).unwrap()
    }

    /// With every report labelled or none, and no secret draws.
    fn plain(&self, labelled: bool) -> Vec<Upper> {
        let reports = self.draw.unwrap_or(self.users);
        self.bound(|crowd, _| {
            vec![Stage::certain(Crowd { labelled, ..crowd }, reports, self.accuracy)]
        })
    }

    fn is_covered_by(&self, bound: &[Upper]) -> bool {
        let covers = |(exact, bound): (f64, &Upper)| exact <= bound.value() + REFERENCE_ERROR;
        self.brute_force().into_iter().zip(bound).all(covers)
    }
}

fn cases() -> impl Strategy<Value = Case> {
    let entry = || prop_oneof![6 => 0.1..1.0f64, 1 => (-12.0..-2.0f64).prop_map(f64::exp)];
    let scaled = |row: Vec<f64>| row.iter().map(|it| it / row.iter().sum::<f64>()).collect();
    let sized = move |inputs: usize, outputs: usize, most: u64| {
        let row = prop::collection::vec(entry(), outputs).prop_map(scaled);
        (prop::collection::vec(row, inputs), 2..=most)
    };
    let shapes = prop_oneof![sized(2, 2, 60), sized(3, 2, 24), sized(2, 3, 16), sized(4, 3, 7)];
    (shapes, prop_oneof![Just(0.001), Just(0.1)]).prop_map(|((rows, users), accuracy)| Case {
        rows,
        users,
        rate: 1.0,
        draw: None,
        accuracy,
    })
}

proptest! {
    #[test]
    fn a_sample_of_fixed_size_is_covered(case in cases(), share in 0.0..1.0f64, labelled: bool) {
        let draw = Some(1 + (share * (case.users - 1) as f64) as u64);
        let case = Case { draw, users: case.users.min(30), ..case };
        prop_assume!(case.draw < Some(case.users));
        prop_assert!(case.is_covered_by(&case.plain(labelled)));
    }

    #[test]
    fn any_chance_of_a_secret_draw_is_covered(case in cases(), share in 0.001..0.5f64, rate in 0.1..2.0f64) {
        let case = Case { rate: rate.strict_min(1.0), users: if rate < 1.0 { case.users.min(12) } else { case.users }, ..case };
        let bound = case.bound(|crowd, request| {
            let secret = share * crowd.channel.secret_share().value();
            with_secret_draws(Crowd { secret, ..crowd }, case.users, 1.0, request)
        });
        prop_assert!(case.is_covered_by(&bound));
    }
}
