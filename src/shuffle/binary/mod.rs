//! A shuffled round of binary randomized response. Several routes bound it, and the least holds.
//!
//! A target is dominated by any user whose `eps0` and rate are both at least as large (see "The
//! worst target" in docs/mathematics.md), so only the Pareto front needs to be tried.

mod coins;
mod enumerate;
mod equal;
mod largest_loss;
mod poisson;
mod signal;
mod survival;
mod table;
mod two_binomials;
mod witness;

use std::sync::{Mutex, PoisonError};

use enumerate::{MOST_TIERS, Worlds};
pub use poisson::Noise;
use signal::Signal;

use super::cohort::{Cohort, Sampling};
use super::mixture::tighten;
use super::population::{Tier, remove_noisiest, remove_user};
use super::thinning::Thinning;
use crate::error::Result;
use crate::numeric::{Strict, up};
use crate::pld::discrete::Pld;
use crate::pld::envelope::{Blocks, envelope};
use crate::pld::{
    Ceiling, Direction, Mechanism, Profile, Request, SMALLEST_TAIL, Witness, WitnessRequest,
};

const LOCAL: &str = "local randomization alone";
/// With this much variance in the noise, the loss has no large atoms.
const SMOOTH_VARIANCE: f64 = 25.0;

/// One target's view of a round.
#[derive(Debug, Clone, Copy)]
struct Crowd {
    target: Tier,
    sampling: Sampling,
    /// Whether the round's statistics count the target among the others, as they do when rates differ.
    holds_target: bool,
}

pub struct BinaryRound {
    cohort: Cohort,
    /// The targets that no other dominates, by descending `eps0` and so by ascending rate.
    front: Vec<Tier>,
    /// The honest users, sorted. With one rate there is one target, who is left out.
    tiers: Vec<Tier>,
    largest_loss: f64,
    noise: Noise,
    thinning: Option<Thinning>,
    /// Whether the round stands for each bit that changes in a summed vector.
    pub of_vector: bool,
}

impl BinaryRound {
    pub fn new(cohort: Cohort) -> Self {
        let mut tiers = cohort.population.tiers();
        let candidates = cohort.targets.as_ref().map(|targets| targets.tiers());
        let mut front: Vec<Tier> = Vec::new();
        for &tier in candidates.as_ref().unwrap_or(&tiers).iter().rev() {
            if tier.rate > front.last().map_or(0.0, |last| last.rate) {
                front.push(Tier { count: 1, ..tier });
            }
        }
        if let (Some(_), Some(&target)) = (cohort.population.common_rate(), front.first()) {
            remove_user(&mut tiers, target);
        }
        tiers.retain(|tier| tier.rate > 0.0);
        remove_noisiest(&mut tiers, cohort.untrusted, true);
        let thinning =
            (!tiers.is_empty()).then(|| Thinning::new(&tiers, Tier::flipped, Tier::variance));
        let largest_loss =
            front.first().map_or(0.0, |&target| largest_loss::of(target, &tiers, cohort.sampling));
        Self {
            noise: Noise::new(&tiers),
            largest_loss,
            thinning,
            cohort,
            front,
            tiers,
            of_vector: false,
        }
    }

    fn crowd(&self, target: Tier) -> Crowd {
        Crowd {
            target,
            sampling: self.cohort.sampling,
            holds_target: self.cohort.population.common_rate().is_none(),
        }
    }

    /// The users besides `target`. Of very many tiers with unequal rates, only the first are kept.
    fn others(&self, target: Tier) -> Vec<Tier> {
        if !self.crowd(target).holds_target {
            return self.tiers.clone();
        }
        let mut others = self.tiers[..self.tiers.len().min(100 * MOST_TIERS)].to_vec();
        // A target among those taken out as untrusted leaves one more of that rate to take out.
        remove_user(&mut others, target);
        others
    }

    /// The bound for one target. If it is not `real`, it only stands for a range of targets.
    fn against(&self, target: Tier, real: bool, request: &Request) -> Result<Profile> {
        let (crowd, signal) = (&self.crowd(target), &Signal::new(target, request.losses));
        let presence = crowd.sampling.presence(target.rate);
        let local: Vec<f64> = signal.gains.iter().map(|gain| up(presence * gain, 2.0)).collect();
        let mixed = self.tiers.len() > 1;
        let sampled = crowd.holds_target || presence < 1.0;
        let others = if real && (mixed || sampled) { self.others(target) } else { Vec::new() };
        // Mass that is cut no longer hides the target, and at a large loss a little hides much.
        let largest = request.losses[request.losses.len() - 1].strict_min(target.eps0);
        let tail = (request.tail * (4.0 - largest).strict_min(0.0).exp()).strict_max(SMALLEST_TAIL);
        let worlds_of =
            |others: &[Tier]| Worlds::new(target, others, MOST_TIERS, crowd.sampling, tail);
        let worlds = (!others.is_empty()).then(|| worlds_of(&others));
        let effort = 1.0 / self.front.len() as f64;
        if let Some(worlds) = worlds.as_ref().filter(|worlds| worlds.are_few()) {
            return Ok(Profile {
                deltas: enumerate::profile(worlds, signal, request, &local, effort)?,
                method: "enumeration",
            });
        }
        let mut best = Profile { deltas: vec![1.0; local.len()], method: LOCAL };
        let mut route = |method, bound: &dyn Fn(&[f64]) -> Result<Vec<f64>>| -> Result<()> {
            let deltas = bound(&best.deltas)?;
            tighten(&mut best, &deltas, method);
            Ok(())
        };
        // The likeliest winner goes first, since the others stop as soon as they cannot beat it.
        let family = |ceiling: &[f64]| self.noise.profile(crowd, signal, request, ceiling);
        if mixed && !sampled {
            route("Poisson family", &family)?;
        }
        if let Some(thinning) = &self.thinning {
            let method = if mixed { "thinning to equal users" } else { "blocks of equal users" };
            route(method, &|ceiling| equal::profile(thinning, crowd, signal, request, ceiling))?;
        }
        if mixed && sampled {
            route("Poisson family", &family)?;
        }
        route(LOCAL, &|_| Ok(local.clone()))?;
        if mixed && !sampled && self.noise.variance() < 5000.0 {
            route("fair coins", &|ceiling| coins::profile(&self.tiers, signal, request, ceiling))?;
        }
        if crowd.holds_target && presence < 1.0 {
            route("Poisson family", &|ceiling| {
                self.noise.with_presence_shown(presence, signal, request, ceiling)
            })?;
        }
        // Many different users, sampled, keep more of their noise when rounded into a few tiers.
        let rounded =
            (2..=3).filter(|&groups| sampled && !crowd.holds_target && others.len() > 2 * groups);
        let rounded =
            rounded.map(|groups| (worlds_of(&enumerate::rounded_up(&others, groups)), 0.15));
        for (worlds, effort) in worlds.map(|worlds| (worlds, effort)).into_iter().chain(rounded) {
            route("blocks over tiers", &|ceiling| {
                enumerate::profile(&worlds, signal, request, ceiling, effort)
            })?;
        }
        if mixed && !sampled && request.accuracy < 0.02 && self.noise.variance() < 5000.0 {
            route("two-binomial family", &|ceiling| {
                two_binomials::profile(&others, signal, request, ceiling)
            })?;
        }
        Ok(best)
    }
}

impl Mechanism for BinaryRound {
    fn profile(&self, request: &Request) -> Result<Profile> {
        const MOST_GROUPS: usize = 48;
        if let [target] = self.front[..] {
            return self.against(target, true, request);
        }
        // A range of the front is dominated by its largest `eps0` with its largest rate.
        let groups = self.front.len().min(MOST_GROUPS);
        let leader = Mutex::new((0.0, LOCAL));
        let profile = |start: usize, end: usize, deltas: &mut [f64]| {
            let range =
                &self.front[start * self.front.len() / groups..end * self.front.len() / groups];
            let corner = Tier { rate: range[range.len() - 1].rate, ..range[0] };
            // A corner is loose already, so its bound need not be fine.
            let real = range.len() == 1;
            let accuracy =
                if real { request.accuracy } else { (8.0 * request.accuracy).strict_min(0.1) };
            // An interruption is reported by the search itself.
            let Ok(profile) = self.against(corner, real, &Request { accuracy, ..*request }) else {
                return deltas.fill(1.0);
            };
            deltas.copy_from_slice(&profile.deltas);
            let mut leader = leader.lock().unwrap_or_else(PoisonError::into_inner);
            let entry = (deltas[deltas.len() / 2], profile.method);
            if end - start == 1 && entry > *leader {
                *leader = entry;
            }
        };
        let mut deltas = vec![0.0; request.losses.len()];
        if groups > 0 {
            deltas = envelope(
                &Blocks { start: 0, end: groups, profile: &profile },
                request,
                &vec![1.0; deltas.len()],
            )?;
        }
        request.cancel.check()?;
        Ok(Profile {
            deltas,
            method: leader.into_inner().unwrap_or_else(PoisonError::into_inner).1,
        })
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        Ceiling::pure(self.largest_loss)
    }

    fn smooth(&self) -> bool {
        let noise: f64 = self.tiers.iter().map(|tier| tier.noise()).sum();
        // A random number of messages blurs the atoms too.
        let blurred =
            self.cohort.sampling.draw().is_none() && self.tiers.iter().all(|tier| tier.rate < 0.9);
        self.cohort.sampling.presence(1.0) * noise
            >= SMOOTH_VARIANCE / if blurred { 5.0 } else { 1.0 }
    }

    fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        let Some(cohort) = self.cohort.for_attack() else { return Ok(None) };
        let mut found = witness::best(&cohort, &self.front, request)?;
        if let Some(Witness { description, .. }) = found.as_mut().filter(|_| self.of_vector) {
            *description += if request.has_special {
                " (in each bit that changes)"
            } else {
                " (in each bit that changes, with 0 and 1 swapped in those that change the other way)"
            };
        }
        Ok(found)
    }

    fn most_exposed_user(&self) -> Option<u64> {
        self.cohort.position_of(witness::loudest(&self.front)?)
    }

    fn exposure(&self, user: u64) -> f64 {
        self.cohort.exposure(user, self.tiers.iter().map(|tier| tier.noise()).sum())
    }

    fn survival(&self, step: f64, request: &Request) -> Result<Option<Pld>> {
        if self.tiers.len() > MOST_TIERS || self.front.is_empty() {
            return Ok(None);
        }
        let worlds = |&target: &Tier| {
            (
                target,
                Worlds::new(
                    target,
                    &self.others(target),
                    MOST_TIERS,
                    self.cohort.sampling,
                    request.tail,
                ),
            )
        };
        survival::envelope(&self.front.iter().map(worlds).collect::<Vec<_>>(), step, request)
    }
}

/// The bound for a target among any users whose reports have at least this variance.
pub struct KnownVariance {
    pub eps0: f64,
    pub variance: f64,
}

impl Mechanism for KnownVariance {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let signal = Signal::new(Tier { count: 1, eps0: self.eps0, rate: 1.0 }, request.losses);
        let deltas = poisson::family(
            &signal,
            self.variance,
            signal::Dilution::NONE,
            request,
            &signal.gains,
        )?;
        Ok(Profile { deltas, method: "Poisson family" })
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        Ceiling::pure(self.eps0)
    }

    fn smooth(&self) -> bool {
        self.variance >= SMOOTH_VARIANCE
    }
}

#[cfg(test)]
mod tests;
