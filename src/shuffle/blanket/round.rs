//! The blanket bound for one target, at each loss and for each pair of inputs.

use super::Family;
use super::attack::Attack;
use super::channel::{self, Channel};
use super::positive_part::Terms;
use crate::bound::{Lower, Strict, UNIT, Upper};
use crate::error::Result;
use crate::kernel::{
    Ceiling, Direction, Mechanism, Method, Profile, Request, Witness, WitnessRequest,
};
use crate::shuffle::binary::SMOOTH_VARIANCE;
use crate::shuffle::mixture::{mix, open};
use crate::shuffle::population::Tier;
use crate::shuffle::thinning::Thinning;
use crate::strategy::trace::trace;

/// A larger loss is bounded at this one, where `e^loss` is still finite.
const LARGEST_LOSS: f64 = 690.0;
/// Values of `G` are raised to this, so that their sums stay finite.
const LOWEST_VALUE: f64 = -1e200;
/// An output is left out of the blanket if fewer than this times the accuracy are expected to send it.
const FEWEST_SENDERS: f64 = 1e-3;
/// If the request is finer than the second of these, a pair is first looked at with the first.
const ROUGH_LOOK: (f64, f64) = (0.05, 0.01);

pub struct BlanketRound {
    /// The target's randomizer, with its sampling.
    target: Channel,
    sampled: bool,
    /// The blanket of the users whom `crowd` counts.
    blanket: Vec<f64>,
    crowd: Option<Thinning>,
    ceiling: Ceiling,
    method: Method,
    attack: Option<Attack>,
}

impl BlanketRound {
    /// `others` are sorted, and share the target's rate.
    pub fn new(family: &Family, target: Tier, others: &[Tier], attack: Option<Attack>) -> Self {
        let channel = (family.channel)(target.eps0);
        let own = |eps0: f64| {
            if eps0 == target.eps0 {
                channel.blanket.clone()
            } else {
                (family.channel)(eps0).blanket
            }
        };
        let floor = |tier: Tier| own(tier.eps0)[0];
        let crowd = (!others.is_empty()).then(|| Thinning::new(others, floor, floor));
        let blanket = own(crowd.as_ref().map_or(target.eps0, |crowd| crowd.anchor.eps0));
        let ceiling = family.loss.map_or_else(
            || ceiling_of(&channel, target.rate),
            |loss| Ceiling::pure(loss(target.eps0)),
        );
        Self {
            target: channel.sampled(target.rate),
            sampled: target.rate < 1.0,
            blanket: channel::with_silence(blanket, target.rate),
            crowd,
            ceiling,
            method: family.method,
            attack,
        }
    }

    /// The variable `G` for one pair, and what the outputs outside the blanket add. Outputs whose
    /// blanket is below `rarest` are moved outside, as are those that add at most `negligible`.
    fn terms(
        &self,
        pair: [usize; 2],
        beta: Lower,
        users: u64,
        (rarest, negligible): (f64, f64),
    ) -> (Terms, Upper) {
        let (mut atoms, mut outside, mut covered) =
            (Vec::with_capacity(self.blanket.len() + 1), 0.0, 0.0);
        let error = self.target.error;
        for (output, &floor) in self.blanket.iter().enumerate() {
            let [p, q] = pair.map(|row| self.target.rows[row][output]);
            // Silence is exactly as likely under both inputs.
            let silence = self.sampled && output + 1 == self.blanket.len();
            let doubt = if silence { 0.0 } else { error * (p + q) };
            // The channel's error has room for the roundings of these two lines.
            let (excess, floor) =
                ((p - q + doubt) - beta.value() * q * (1.0 - error), floor * (1.0 - error));
            if floor <= rarest || (excess > 0.0 && excess <= negligible) {
                outside += excess.strict_max(0.0);
            } else {
                atoms.push((
                    Upper::counted(excess / floor, 2.0).at_least(LOWEST_VALUE).value(),
                    floor,
                ));
                covered += floor;
            }
        }
        // Each of the two sums is rounded once for each output.
        let roundings = self.blanket.len() as f64;
        atoms.push((0.0, (1.0 - covered).strict_max(0.0) + (roundings + 2.0) * UNIT));
        (Terms { atoms, count: users }, Upper::counted(outside, roundings))
    }

    /// The bound at one loss, among `users` users with the target.
    fn delta(&self, loss: f64, users: u64, request: &Request) -> Result<Upper> {
        let beta = Lower::new(loss).at_most(LARGEST_LOSS).exp_m1();
        let tail = request.tail.part(4);
        let negligible = tail.part(self.blanket.len() as f64).mass();
        // An output that hardly anyone else sends can capture the tilt, so try without it too.
        let rare = self.blanket.iter().any(|&floor| floor > 0.0 && floor * (users as f64) < 1.0);
        let cutoffs =
            [FEWEST_SENDERS * request.accuracy, 1.0].map(|senders| senders / users as f64);
        let (mut worst, mut last_tilt) = (Upper::ZERO, None);
        for &pair in &self.target.pairs {
            request.cancel.check()?;
            let mut bound = self.terms(pair, beta, users, (1.0, 0.0)).1;
            for &rarest in &cutoffs[..1 + usize::from(rare)] {
                let (terms, outside) = self.terms(pair, beta, users, (rarest, negligible));
                if terms.atoms.iter().all(|atom| atom.0 <= 0.0) {
                    bound = bound.min(outside);
                    continue;
                }
                let per_user = |total: Upper| total / users as f64 + outside;
                let settled = |bound: Upper| bound <= worst.max(outside + tail.mass());
                bound = last_tilt.map_or(bound, |tilt| bound.min(per_user(terms.chernoff(tilt))));
                if settled(bound) {
                    continue;
                }
                let tilt = *last_tilt.insert(terms.tilt());
                bound = bound.min(per_user(terms.chernoff(tilt)));
                // After the first pair, a rough look usually shows that another is no worse.
                let rough = (worst > Upper::ZERO && request.accuracy < ROUGH_LOOK.1)
                    .then_some(ROUGH_LOOK.0);
                for accuracy in rough.into_iter().chain([request.accuracy]) {
                    if !settled(bound) {
                        bound = bound.min(per_user(terms.positive_part(
                            tilt,
                            accuracy,
                            request.cancel,
                        )?));
                    }
                }
            }
            worst = worst.max(bound);
        }
        Ok(worst)
    }
}

/// The largest finite loss of one report, and the chance of an infinite one.
fn ceiling_of(channel: &Channel, rate: f64) -> Ceiling {
    let of_pair = |&[a, b]: &[usize; 2]| {
        let columns = || channel.rows[a].iter().zip(&channel.rows[b]);
        let ratio =
            columns().filter(|(_, q)| **q > 0.0).map(|(p, q)| p / q).fold(1.0, f64::strict_max);
        // The channel's error is for one chance, and has room for a sum of them or a quotient.
        let exposed: f64 = columns().filter(|(_, q)| **q == 0.0).map(|(p, _)| p).sum();
        let delta = Upper::new(exposed) * (Upper::ONE + 2.0 * channel.error) * rate;
        Ceiling { loss: Upper::new(ratio).ln() + 3.0 * channel.error, delta: delta.at_most(1.0) }
    };
    channel.pairs.iter().map(of_pair).fold(Ceiling::pure(Upper::ZERO), Ceiling::max)
}

impl Mechanism for BlanketRound {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let among = |&others: &u64, request: &Request, _: &[Upper]| {
            trace(request, |loss| match loss < self.ceiling.loss.value() {
                true => self.delta(loss, others + 1, request),
                false => Ok(self.ceiling.delta),
            })
        };
        let deltas = match &self.crowd {
            Some(crowd) => mix(&crowd.copies(0, request), request, &open(request), among)?,
            None => among(&0, request, &[])?,
        };
        Ok(Profile::by(self.method, deltas))
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        self.ceiling
    }

    /// The channel's pairs stand for both orders.
    fn symmetric(&self) -> bool {
        true
    }

    fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        self.attack.as_ref().map_or(Ok(None), |attack| attack.witness(request))
    }

    fn smooth(&self) -> bool {
        let users = self.crowd.as_ref().map_or(0.0, |crowd| crowd.anchor.count as f64);
        self.blanket.iter().all(|&floor| floor == 0.0 || users * floor >= SMOOTH_VARIANCE)
    }

    fn most_exposed_user(&self) -> Option<u64> {
        self.attack.as_ref().and_then(|attack| attack.cohort.position_of(attack.target))
    }

    fn exposure(&self, user: u64) -> f64 {
        self.attack.as_ref().map_or(0.0, |attack| attack.exposure(user))
    }
}
