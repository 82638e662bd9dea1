//! Any finite randomizer, shuffled: the blanket bound (Balle et al. 2019).
//!
//! Every other user sends output `y` with probability at least `w(y)`, whatever they hold. Reveal
//! who did not draw from that blanket. Then `delta(epsilon) <= E (G_1 + ... + G_n)+ / n`, where `G`
//! is `(P(y) - e^epsilon Q(y)) / w(y)` with probability `w(y)` and otherwise 0, plus
//! `(P(y) - e^epsilon Q(y))+` for each output outside the blanket. A smaller blanket is valid too.
//! See "Other randomizers" in docs/mathematics.md.

mod attack;
pub mod channel;
mod positive_part;

use channel::Channel;
use positive_part::Terms;

use super::mixture::mix;
use super::population::Tier;
use super::thinning::Thinning;
use crate::error::Result;
use crate::numeric::{Strict, UNIT, down, product_up, up};
use crate::pld::trace::trace;
use crate::pld::{Ceiling, Direction, Mechanism, Profile, Request, Witness, WitnessRequest};

pub use attack::{Attack, Real};

pub struct BlanketRound {
    /// The target's randomizer, with its sampling.
    target: Channel,
    sampled: bool,
    /// The blanket of the users whom `crowd` counts.
    blanket: Vec<f64>,
    crowd: Option<Thinning>,
    ceiling: Ceiling,
    method: &'static str,
    attack: Option<Attack>,
}

/// A randomizer for each local epsilon. A larger epsilon must scale the blanket down, and make the
/// smaller one's reports a mixture of its own.
pub struct Family<'a> {
    pub channel: &'a dyn Fn(f64) -> Channel,
    /// The largest loss, if it is not to be read off the channel.
    pub loss: Option<f64>,
    pub method: &'static str,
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
        let blanket = channel::with_silence(blanket, target.rate);
        let ceiling = family.loss.map_or_else(|| ceiling_of(&channel, target.rate), Ceiling::pure);
        Self {
            target: channel.sampled(target.rate),
            sampled: target.rate < 1.0,
            blanket,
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
        beta: f64,
        users: u64,
        (rarest, negligible): (f64, f64),
    ) -> (Terms, f64) {
        let (mut atoms, mut outside, mut covered) =
            (Vec::with_capacity(self.blanket.len() + 1), 0.0, 0.0);
        let error = self.target.error;
        for (output, &floor) in self.blanket.iter().enumerate() {
            let [p, q] = pair.map(|row| self.target.rows[row][output]);
            // Silence is exactly as likely under both inputs.
            let silence = self.sampled && output + 1 == self.blanket.len();
            let doubt = if silence { 0.0 } else { error * (p + q) };
            let (excess, floor) =
                ((p - q + doubt) - beta * q * (1.0 - error), floor * (1.0 - error));
            if floor <= rarest || (excess > 0.0 && excess <= negligible) {
                outside += excess.strict_max(0.0);
            } else {
                atoms.push((up(excess / floor, 2.0).strict_max(-1e200), floor));
                covered += floor;
            }
        }
        let roundings = self.blanket.len() as f64;
        atoms.push((0.0, (1.0 - covered).strict_max(0.0) + (roundings + 2.0) * UNIT));
        (Terms { atoms, count: users }, up(outside, roundings))
    }

    /// The bound at one loss, among `users` users with the target.
    fn delta(&self, loss: f64, users: u64, request: &Request) -> Result<f64> {
        let beta = down(loss.strict_min(690.0).exp_m1(), 2.0);
        let negligible = 0.25 * request.tail / self.blanket.len() as f64;
        let per_user = |total: f64, outside: f64| up(total / users as f64 + outside, 2.0);
        // An output that hardly anyone else sends can capture the tilt, so try without it too.
        let rare = self.blanket.iter().any(|&floor| floor > 0.0 && floor * (users as f64) < 1.0);
        let cutoffs = [1e-3 * request.accuracy, 1.0].map(|senders| senders / users as f64);
        let (mut worst, mut last_tilt) = (0.0f64, None);
        for &pair in &self.target.pairs {
            request.cancel.check()?;
            let mut bound = self.terms(pair, beta, users, (1.0, 0.0)).1;
            for &rarest in &cutoffs[..1 + usize::from(rare)] {
                let (terms, outside) = self.terms(pair, beta, users, (rarest, negligible));
                if terms.atoms.iter().all(|atom| atom.0 <= 0.0) {
                    bound = bound.strict_min(outside);
                    continue;
                }
                let settled = |bound: f64| bound <= worst.strict_max(outside + 0.25 * request.tail);
                bound = last_tilt.map_or(bound, |tilt| {
                    bound.strict_min(per_user(terms.chernoff(tilt), outside))
                });
                if settled(bound) {
                    continue;
                }
                let tilt = *last_tilt.insert(terms.tilt());
                bound = bound.strict_min(per_user(terms.chernoff(tilt), outside));
                // After the first pair, a rough look usually shows that another is no worse.
                let rough = (worst > 0.0 && request.accuracy < 0.01).then_some(0.05);
                for accuracy in rough.into_iter().chain([request.accuracy]) {
                    if !settled(bound) {
                        bound = bound.strict_min(per_user(
                            terms.positive_part(tilt, accuracy, request.cancel)?,
                            outside,
                        ));
                    }
                }
            }
            worst = worst.strict_max(bound);
        }
        Ok(worst)
    }
}

/// The largest finite loss of one report, and the chance of an infinite one.
fn ceiling_of(channel: &Channel, rate: f64) -> Ceiling {
    let (mut loss, mut delta) = (0.0f64, 0.0f64);
    for &[a, b] in &channel.pairs {
        let columns = || channel.rows[a].iter().zip(&channel.rows[b]);
        let ratio =
            columns().filter(|(_, q)| **q > 0.0).map(|(p, q)| p / q).fold(1.0, f64::strict_max);
        loss = loss.strict_max(up(ratio.ln(), 2.0) + 3.0 * channel.error);
        delta = delta.strict_max(columns().filter(|(_, q)| **q == 0.0).map(|(p, _)| p).sum());
    }
    Ceiling {
        loss,
        delta: product_up(product_up(rate, delta), 1.0 + 2.0 * channel.error).strict_min(1.0),
    }
}

impl Mechanism for BlanketRound {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let among = |&others: &u64, request: &Request, _: &[f64]| {
            trace(request, |loss| {
                if loss >= self.ceiling.loss {
                    Ok(self.ceiling.delta)
                } else {
                    self.delta(loss, others + 1, request)
                }
            })
        };
        let open = vec![1.0; request.losses.len()];
        let deltas = match &self.crowd {
            Some(crowd) => mix(&crowd.copies(0, request), request, &open, among)?,
            None => among(&0, request, &open)?,
        };
        Ok(Profile { deltas, method: self.method })
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        self.ceiling
    }

    fn smooth(&self) -> bool {
        let users = self.crowd.as_ref().map_or(0.0, |crowd| crowd.anchor.count as f64);
        self.blanket.iter().all(|&floor| floor == 0.0 || users * floor >= 25.0)
    }

    fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        self.attack.as_ref().map_or(Ok(None), |attack| attack.witness(request))
    }

    fn most_exposed_user(&self) -> Option<u64> {
        self.attack.as_ref().and_then(|attack| attack.cohort.position_of(attack.target))
    }

    fn exposure(&self, user: u64) -> f64 {
        self.attack.as_ref().map_or(0.0, |attack| attack.exposure(user))
    }
}
