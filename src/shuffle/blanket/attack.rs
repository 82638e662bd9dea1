//! A concrete pair for a finite randomizer: every other user holds one input.
//!
//! `P - g Q` of a shuffled outcome is proportional to the sum over its reports of
//! `(P(y) - g Q(y)) / R(y)`, where `R` is the others' law. That score, rounded, is the statistic.

use rayon::prelude::*;

use super::channel::Channel;
use crate::bound::{Lower, Strict, Tail, UNDERFLOW, Upper};
use crate::error::Result;
use crate::evidence::{Holding, Pair, Report};
use crate::kernel::{Cell, Goal, Witness, WitnessRequest};
use crate::shuffle::cohort::Cohort;
use crate::shuffle::datasets::Datasets;
use crate::shuffle::population::Tier;
use crate::shuffle::scores::{self, Chances, Kernel, MOST_CELLS, Pairs, Senders};

/// Scores are capped at this many times the largest gain, plus this many standard deviations of gains.
const SCORE_CAP: (f64, f64) = (2.0, 10.0);
/// The most levels of a score. Each unit of the total's standard deviation costs like wasting this
/// share of the variance.
const LEVELS: (u32, f64) = (100, 1e-5);
/// Below this many users times outputs, each attempt is cheap and the usual choice less reliable.
const SMALL_ROUND: f64 = 2000.0;
/// The attempts in a small round and in any other, among the datasets of this many pairs.
const ATTEMPTS: (usize, usize) = (6, 2);
const PAIRS: usize = 8;
/// Scores are aimed at no larger an epsilon, and tails are cut for a loss this much larger.
const LARGEST_AIM: (f64, f64) = (30.0, 2.0);
/// A sighting says nothing of the other outputs, which a composition needs, so it must gain this much.
const CLEAR_GAIN: f64 = 1e-6;
/// A rarer output gets no score.
const RAREST_SCORED: f64 = 1e-100;

/// A real randomizer for each `eps0`.
pub type Real = Box<dyn Fn(f64) -> Channel + Send + Sync>;

pub struct Attack {
    pub cohort: Cohort,
    /// The user with the largest `eps0`.
    pub target: Tier,
    pub randomizer: Real,
}

/// Whole-number scores that follow `ideal` closely under the law `weights`, for `users` users.
fn rounded_scores(ideal: &[f64], weights: &[f64], users: f64) -> Vec<i64> {
    let commonest =
        (0..weights.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b])).unwrap_or(0);
    let ideal: Vec<f64> = ideal.iter().map(|score| score - ideal[commonest]).collect();
    let mean = |values: &dyn Fn(usize) -> f64| {
        (0..weights.len()).map(|y| weights[y] * values(y)).sum::<f64>()
    };
    let variance = |values: &dyn Fn(usize) -> f64| {
        (mean(&|y| values(y).powi(2)) - mean(values).powi(2)).strict_max(UNDERFLOW)
    };
    // A score far below what the gains can make up for decides the test alone, so it is capped.
    let gain = ideal.iter().copied().fold(0.0, f64::strict_max);
    let cap = SCORE_CAP.0 * gain
        + SCORE_CAP.1 * (users * mean(&|y| ideal[y].strict_max(0.0).powi(2))).sqrt();
    let largest =
        ideal.iter().map(|score| score.abs().strict_min(cap)).fold(UNDERFLOW, f64::strict_max);
    let at = |levels: u32| {
        ideal
            .iter()
            .map(|score| (score.clamp(-cap, cap) / largest * f64::from(levels)).round() as i64)
            .collect::<Vec<_>>()
    };
    let cost = |&levels: &u32| {
        let (scores, unit) = (at(levels), largest / f64::from(levels));
        let waste = variance(&|y| ideal[y].clamp(-cap, cap) - unit * scores[y] as f64)
            / variance(&|y| ideal[y].clamp(-cap, cap));
        waste + LEVELS.1 * (users * variance(&|y| scores[y] as f64)).sqrt()
    };
    at((1..=LEVELS.0)
        .map(|levels| (cost(&levels), levels))
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map_or(1, |best| best.1))
}

impl Attack {
    pub fn exposure(&self, user: u64) -> f64 {
        /// Past this, a user is exposed among any number of others.
        const LARGEST_EPS0: f64 = 20.0;
        let users = self.cohort.population.users() as f64;
        let leak = |target: Tier| target.rate * target.eps0.strict_min(LARGEST_EPS0).exp() / users;
        self.cohort.target_at(user).map_or(0.0, leak)
    }

    pub fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        let Some(target) = self.cohort.attacked(request, self.target) else { return Ok(None) };
        let own = (self.randomizer)(target.eps0).along(request.direction);
        let named = |witness| self.cohort.naming(target, request, witness);
        if let Goal::Pure = request.goal {
            return Ok(self
                .most_telling_output(target, &own)
                .filter(|_| target.rate > 0.0)
                .map(named));
        }
        let users = self.cohort.population.users() as f64;
        let attempts = if users * (own.blanket.len() as f64) < SMALL_ROUND {
            ATTEMPTS.0
        } else {
            own.pairs.len().min(ATTEMPTS.1)
        };
        let mut worlds: Vec<(f64, [usize; 2], usize)> = (own.pairs.iter().take(PAIRS))
            .flat_map(|&pair| {
                own.rows.iter().enumerate().map(move |(input, row)| (pair, input, row))
            })
            .map(|(pair, input, row)| (own.distance(pair, row), pair, input))
            .collect();
        worlds.sort_by(|a, b| b.0.total_cmp(&a.0));
        let attempt = |&(_, pair, input): &(f64, [usize; 2], usize)| {
            let summed = self.pairs(target, &own, pair, input, request)?.cells(0);
            let whole = (request.goal.score(&summed), summed);
            let sighted = |cell| (request.goal.score(&[cell]), vec![cell]);
            let each = self.sightings(target, &own, pair, input).into_iter().map(sighted);
            let clearly_better = each.filter(|(score, _)| *score > whole.0 + CLEAR_GAIN);
            let (score, cells) = clearly_better.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or(whole);
            Ok((score, Witness::new(cells, Lower::ZERO, self.describe(target, &own, pair, input))))
        };
        let found: Vec<(f64, Witness)> =
            worlds.par_iter().take(attempts).map(attempt).collect::<Result<_>>()?;
        let best = found.into_iter().reduce(|best, next| if next.0 > best.0 { next } else { best });
        Ok(best.map(|best| named(best.1)))
    }

    fn describe(&self, target: Tier, own: &Channel, inputs: [usize; 2], usual: usize) -> Pair {
        let datasets =
            Datasets { report: Report::Value, target, inputs, usual, exceptions: (&[], usual) };
        datasets.among(&self.cohort, |user, input| Holding {
            input: own.inputs[input].clone(),
            chances: match user.eps0 == target.eps0 {
                true => own.rows[input].clone(),
                false => (self.randomizer)(user.eps0).rows.swap_remove(input),
            },
        })
    }

    /// For each output, the event that someone sends it. This catches outputs too rare for a score.
    fn sightings(&self, target: Tier, own: &Channel, pair: [usize; 2], input: usize) -> Vec<Cell> {
        let (presence, users) =
            (self.cohort.sampling.presence(target.rate), self.cohort.population.users() as f64);
        let noisiest = (self.randomizer)(
            self.cohort
                .population
                .entries()
                .map(|tier| tier.eps0)
                .fold(target.eps0, f64::strict_min),
        );
        let quietest = (self.randomizer)(
            self.cohort
                .population
                .entries()
                .map(|tier| tier.eps0)
                .fold(target.eps0, f64::strict_max),
        );
        let cell = |y: usize| {
            // An output's chance is monotone in `eps0`, and a union bound covers the senders.
            let others = Upper::new(noisiest.rows[input][y].strict_max(quietest.rows[input][y]))
                * (users - 1.0);
            let p = presence.low * own.rows[pair[0]][y] * (Lower::ONE - own.error);
            let q = presence.high * (others + own.rows[pair[1]][y]) / (Lower::ONE - own.error);
            // The smallest tail covers chances that underflowed.
            Cell::one_sided(p.ln(), (q + Tail::SMALLEST.mass()).ln())
        };
        (0..own.blanket.len()).map(cell).collect()
    }

    /// The loss when everyone sends the most telling output, and the others hold the second input.
    fn most_telling_output(&self, target: Tier, own: &Channel) -> Option<Witness> {
        let largest_ratio = |[a, b]: [usize; 2]| {
            let outputs = own.rows[a].iter().zip(&own.rows[b]).filter(|(_, q)| **q > UNDERFLOW);
            outputs.map(|(p, q)| p / q).fold(1.0, f64::strict_max)
        };
        let each = own.pairs.iter().map(|&pair| (largest_ratio(pair), pair));
        let (ratio, pair) = each.max_by(|a, b| a.0.total_cmp(&b.0))?;
        // Two chances' errors, and the rounding of their quotient.
        let loss =
            self.cohort.unanimous_loss((Lower::new(ratio).ln() - 3.0 * own.error).at_least(0.0))?;
        Some(Witness::new(Vec::new(), loss, self.describe(target, own, pair, pair[1])))
    }

    fn pairs(
        &self,
        target: Tier,
        own: &Channel,
        pair: [usize; 2],
        input: usize,
        request: &WitnessRequest,
    ) -> Result<Pairs> {
        let epsilon = if let Goal::Alone { epsilon, .. } = request.goal {
            epsilon.strict_min(LARGEST_AIM.0)
        } else {
            0.0
        };
        let tail = scores::tail_for(request, epsilon + LARGEST_AIM.1);
        let Senders { others, rate, share, failure } = Senders::new(&self.cohort, target, tail);
        let sampled = own.clone().sampled(rate);
        let law = |tier: &Tier| {
            if tier.eps0 == target.eps0 {
                sampled.rows[input].clone()
            } else {
                (self.randomizer)(tier.eps0).sampled(rate).rows.swap_remove(input)
            }
        };
        let users: f64 = others.iter().map(|tier| tier.count as f64).sum();
        let mut typical = vec![0.0; sampled.blanket.len()];
        for tier in &others {
            typical
                .iter_mut()
                .zip(law(tier))
                .for_each(|(total, chance)| *total += chance * tier.count as f64 / users);
        }
        let diluted = |row: usize| {
            sampled.rows[row]
                .iter()
                .zip(&sampled.rows[input])
                .map(|(own, other)| share.0 * own + share.1 * other)
                .collect::<Vec<f64>>()
        };
        let [p, q] = &pair.map(diluted);
        let ideal = |y: usize| {
            if typical[y] > RAREST_SCORED {
                (p[y] - epsilon.exp() * q[y]) / typical[y]
            } else {
                0.0
            }
        };
        let scores =
            rounded_scores(&(0..typical.len()).map(ideal).collect::<Vec<_>>(), &typical, users);
        let kernel =
            |law: &[f64]| -> Kernel { scores.iter().copied().zip(law.iter().copied()).collect() };
        let mut noise = scores::total(
            &others,
            &|tier: &Tier| (tier.count, kernel(&law(tier))),
            tail,
            request.cancel,
        )?;
        noise.error += (users + 1.0) * own.error;
        // An output that nobody else sends is an event of its own. A chance that underflowed to 0
        // is below the stray mass.
        let lone = |y: usize| typical[y] == 0.0;
        let shared = |law: &[f64]| {
            kernel(law)
                .into_iter()
                .enumerate()
                .filter(|&(y, _)| !lone(y))
                .map(|(_, entry)| entry)
                .collect::<Kernel>()
        };
        let mut pairs = Pairs::default();
        pairs.add_totals(&noise, [&shared(p), &shared(q)], 1.0, MOST_CELLS);
        pairs.chances.extend(
            (0..typical.len())
                .filter(|&y| lone(y))
                .map(|y| Chances { common: 0.0, own: [p[y], q[y]] }),
        );
        pairs.stray += failure;
        Ok(pairs)
    }
}
