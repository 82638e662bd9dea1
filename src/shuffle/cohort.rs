//! A population as one analysis sees it: how it is sampled, who is the target, who is honest.

use std::sync::Arc;

use super::population::{Population, Tier, remove_noisiest};
use super::positions::Positions;
use crate::bound::count::Count;
use crate::bound::ladder::Ladder;
use crate::bound::window::Window;
use crate::bound::{Interval, Lower, Tail};
use crate::kernel::{Request, Witness, WitnessRequest};
use crate::mechanism::amplify::amplified;

/// A range of numbers of messages is this many times the accuracy wide.
const RANGE_WIDTH: f64 = 1.5;

#[derive(Debug, Clone, Copy)]
pub enum Sampling {
    /// Each user takes part with their own rate, which may be 1.
    Poisson,
    /// `drawn` of the `users`, with `0 < drawn < users`. Every rate is then 1.
    Fixed { drawn: u64, users: u64 },
}

impl Sampling {
    pub fn draw(self) -> Option<u64> {
        match self {
            Self::Poisson => None,
            Self::Fixed { drawn, .. } => Some(drawn),
        }
    }

    /// The chance that a user with this rate takes part.
    pub fn presence(self, rate: f64) -> Interval {
        match self {
            Self::Poisson => rate.into(),
            Self::Fixed { drawn, users } => Interval::exact(drawn as f64) / users as f64,
        }
    }

    pub fn is_certain(self, rate: f64) -> bool {
        self.draw().is_none() && rate == 1.0
    }

    /// About the share of the users whom a fixed sample holds, or else 1.
    pub fn drawn_share(self) -> f64 {
        self.presence(1.0).high.value()
    }

    /// How many of `kept` users with this rate take part.
    pub fn window(self, kept: u64, rate: f64, tail: Tail) -> Window {
        match self {
            Self::Fixed { drawn, users } => Window::hypergeometric(users, kept, drawn, tail),
            Self::Poisson if rate == 1.0 => Window::point(kept as i64),
            Self::Poisson => Count::of_successes(kept, rate).window(tail),
        }
    }

    /// Cases for the number of messages from `kept` users, each the largest of a range.
    pub fn messages(self, kept: u64, rate: f64, request: &Request) -> Ladder<u64> {
        match self {
            Self::Fixed { drawn, users } if kept == users => return Ladder::certain(drawn),
            Self::Poisson if rate == 1.0 => return Ladder::certain(kept),
            _ => {}
        }
        let window = self.window(kept, rate, request.tail.part(8));
        Ladder::from_window(&window, RANGE_WIDTH * request.accuracy).map(|(_, most)| most)
    }
}

#[derive(Clone)]
pub struct Cohort {
    pub population: Arc<Population>,
    /// Where the possible targets stand, if the round tells its users apart.
    pub positions: Option<Positions>,
    /// The possible targets, if not everyone.
    pub targets: Option<Arc<Population>>,
    /// How many of the others collude or drop out.
    pub untrusted: u64,
    /// Among the target and the honest others.
    pub sampling: Sampling,
    /// The size of a fixed sample of all users.
    pub draw: Option<u64>,
}

impl Cohort {
    /// Colluders learn whether they were drawn. The worst case is that none was, since a larger
    /// sample of the rest dominates a smaller.
    pub fn new(
        population: Arc<Population>,
        targets: Option<Arc<Population>>,
        untrusted: u64,
        draw: Option<u64>,
    ) -> Self {
        let untrusted = untrusted.min(population.users() - 1);
        let users = population.users() - untrusted;
        let sampling = draw
            .filter(|&drawn| drawn < users)
            .map_or(Sampling::Poisson, |drawn| Sampling::Fixed { drawn, users });
        Self { population, positions: None, targets, untrusted, sampling, draw }
    }

    /// The cohort for a real attack, which can count only on the least that the honest users get
    /// of a fixed sample. `None` if that is nothing.
    pub fn for_attack(&self) -> Option<Self> {
        let draw = self.draw.map(|drawn| drawn.saturating_sub(self.untrusted));
        (draw != Some(0)).then(|| Self {
            positions: self.positions.clone(),
            ..Self::new(self.population.clone(), self.targets.clone(), self.untrusted, draw)
        })
    }

    /// A possible target with the largest `eps0`.
    pub fn exposed_user(&self) -> Tier {
        let targets = self.targets.as_ref().unwrap_or(&self.population).entries();
        Tier {
            count: 1,
            ..targets.max_by(|a, b| a.eps0.total_cmp(&b.eps0)).expect("there is a user")
        }
    }

    /// The sorted tiers, without the noisiest users that could be untrusted.
    pub fn honest_tiers(&self) -> Vec<Tier> {
        let mut tiers = self.population.tiers();
        remove_noisiest(&mut tiers, self.untrusted, true);
        tiers
    }

    /// For bounds in which users hide within their own tier: the tiers of possible targets, less the
    /// untrusted, by descending `eps0`. One is left out if a smaller tier has a larger `eps0`.
    pub fn exposed_tiers(&self) -> Vec<Tier> {
        let all = self.population.exact_tiers();
        let size = |eps0: f64| all[all.partition_point(|tier| tier.eps0 < eps0)].count;
        let mut front: Vec<Tier> = Vec::new();
        for tier in self
            .targets
            .as_ref()
            .map_or_else(|| all.clone(), |targets| targets.exact_tiers())
            .into_iter()
            .rev()
        {
            let count = size(tier.eps0).saturating_sub(self.untrusted).max(1);
            if front.last().is_none_or(|last| count < last.count) {
                front.push(Tier { count, ..tier });
            }
        }
        front
    }

    /// The position of a possible target like `target`, if positions tell users apart.
    pub fn position_of(&self, target: Tier) -> Option<u64> {
        self.positions.as_ref()?.of(target)
    }

    /// The user at a position, if positions tell users apart and that one is a possible target.
    pub fn target_at(&self, position: u64) -> Option<Tier> {
        self.positions.as_ref()?.target_at(position)
    }

    /// The user to attack: the one that the request names, or else `fallback`. `None` if the
    /// request names someone who cannot be the target here.
    pub fn attacked(&self, request: &WitnessRequest, fallback: Tier) -> Option<Tier> {
        match (request.user, &self.positions) {
            (Some(user), Some(positions)) => positions.target_at(user),
            _ => Some(fallback),
        }
    }

    /// The loss when every sender makes the most telling report, which alone has this loss. In a
    /// fixed-size sample, it is known here only for equal users.
    pub fn unanimous_loss(&self, loss: Lower) -> Option<Lower> {
        let is_known = self.sampling.draw().is_none() || self.population.len() == 1;
        is_known.then(|| amplified(loss, self.sampling.presence(1.0).low))
    }

    /// A witness on `target`, who was [`Self::attacked`], with that user's position.
    pub fn naming(&self, target: Tier, request: &WitnessRequest, witness: Witness) -> Witness {
        let position = |positions: &Positions| request.user.or_else(|| positions.of(target));
        Witness { user: self.positions.as_ref().and_then(position), ..witness }
    }

    /// A rough measure of how much the user at a position leaks among users with this much noise.
    pub fn exposure(&self, position: u64, noise: f64) -> f64 {
        /// Stands for the target's own noise, and keeps a lone user's measure finite.
        const LEAST_NOISE: f64 = 0.1;
        self.target_at(position).map_or(0.0, |user| user.signal().powi(2) / (noise + LEAST_NOISE))
    }

    /// The real users besides `target`, without one real choice of the untrusted.
    pub fn honest_others(&self, target: Tier) -> Vec<Tier> {
        let mut others = self.population.exact_tiers();
        super::population::remove_user(&mut others, target);
        if self.untrusted > 0 && self.population.common_rate().is_none() {
            // Across rates, the best ones to take are usually those who send the most noise.
            others.sort_by(|a, b| (b.rate * b.variance()).total_cmp(&(a.rate * a.variance())));
        }
        remove_noisiest(&mut others, self.untrusted, false);
        others.retain(|tier| tier.rate > 0.0);
        others.sort_by(|a, b| a.eps0.total_cmp(&b.eps0));
        others
    }
}
