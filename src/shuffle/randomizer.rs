//! What each user does with their input, and the mechanism that bounds a round of it.

use std::sync::Arc;

use super::binary::BinaryRound;
use super::blanket::channel::{Channel, Matrix, k_ary_floor, k_ary_peak};
use super::blanket::{Attack, BlanketRound, Family, Real};
use super::cohort::{Cohort, Sampling};
use super::one_hot::SampledOneHot;
use super::population::{Population, Tier, remove_noisiest, remove_user};
use crate::error::{Error, Result};
use crate::numeric::{Strict, up};
use crate::params;
use crate::pld::combine::Witnessed;
use crate::pld::diluted::Diluted;
use crate::pld::{Mechanism, Term};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Randomizer {
    /// Binary randomized response, shuffled.
    Binary,
    /// A vector with `hot` ones, each bit flipped on its own, summed.
    SummedHot { hot: u64 },
    /// Randomized response over `k` values, shuffled.
    KAry { k: u64 },
    /// A one-hot vector with each bit flipped on its own, shuffled. `eps0` is for one bit.
    Rappor,
    /// The optimised unary encoding, shuffled. `eps0` is for the whole vector.
    OptimisedUnary,
    /// Any finite randomizer, shuffled.
    Matrix(Arc<Matrix>),
    /// Any `eps0`-locally private randomizer, shuffled.
    AnyLocal,
}

impl Randomizer {
    pub fn summed_hot(k: f64) -> Result<Self> {
        Ok(Self::SummedHot { hot: params::whole("k", k, 1, 1000)? })
    }

    pub fn k_ary(k: f64) -> Result<Self> {
        Ok(Self::KAry { k: params::whole("k", k, 2, 1 << 32)? })
    }

    /// `entries` holds `inputs` rows, one after another.
    pub fn matrix(entries: &[f64], inputs: usize) -> Result<Self> {
        Ok(Self::Matrix(Arc::new(Matrix::new(entries, inputs)?)))
    }

    /// The chance that a report counts for a value, from a user who holds another and from one who
    /// holds it. `None` where reports are not counted that way.
    pub fn hit_rates(&self, eps0: f64) -> Option<[f64; 2]> {
        let answers = |k| [k_ary_floor(eps0, k), k_ary_peak(eps0, k)];
        match self {
            Self::Binary | Self::SummedHot { .. } | Self::Rappor => Some(answers(2)),
            Self::KAry { k } => Some(answers(*k)),
            Self::OptimisedUnary => Some([k_ary_floor(eps0, 2), 0.5]),
            Self::Matrix(_) | Self::AnyLocal => None,
        }
    }

    /// The mechanism for one crowd, and how often it runs.
    pub fn term(&self, cohort: Cohort, to_zeros: bool) -> Result<Term> {
        let once = |mechanism| Ok(Term { mechanism, count: 1 });
        let rate = cohort.population.common_rate();
        if rate.is_none() && !matches!(self, Self::Binary | Self::KAry { k: 2 }) {
            return Err(Error::unsupported(
                "only binary rounds are bounded with a different sample rate for each user",
            ));
        }
        let largest = cohort.exposed_user().eps0;
        match self.clone() {
            Self::Binary | Self::KAry { k: 2 } => once(Arc::new(BinaryRound::new(cohort))),
            Self::SummedHot { hot } => {
                if cohort.draw.is_some() && cohort.untrusted > 0 {
                    return Err(Error::unsupported(
                        "no bound is proved for a fixed-size sample of summed vectors with users who collude or drop out",
                    ));
                }
                let changed = if to_zeros { hot } else { 2 * hot };
                if rate == Some(1.0) && cohort.sampling.draw().is_none() {
                    let mut bit = BinaryRound::new(cohort);
                    bit.of_vector = true;
                    return Ok(Term { mechanism: Arc::new(bit), count: changed });
                }
                let alike = cohort.population.entries().all(|tier| tier.eps0 == largest);
                let shuffled = (hot == 1 && alike)
                    .then(|| Self::Rappor.term(cohort.clone(), to_zeros))
                    .transpose()?;
                once(Arc::new(SampledOneHot::new(
                    cohort,
                    hot,
                    changed,
                    shuffled.map(|term| term.mechanism),
                )))
            }
            Self::KAry { k } => {
                let channel = move |eps0| Channel::k_ary(eps0, k);
                once(known_channel(&cohort, Some(largest), &channel.clone(), Box::new(channel)))
            }
            _ if cohort.population.entries().any(|tier| tier.eps0 != largest) => {
                Err(Error::unsupported(
                    "no bound is proved for tiers of different eps0 with this randomizer",
                ))
            }
            Self::Rappor | Self::OptimisedUnary => {
                let symmetric = *self == Self::Rappor;
                let channel = move |eps0, zeros| {
                    let (truthful, flipped) = (k_ary_peak(eps0, 2), k_ary_floor(eps0, 2));
                    Channel::unary(
                        [
                            [truthful, flipped],
                            if symmetric { [flipped, truthful] } else { [0.5; 2] },
                        ],
                        zeros,
                    )
                };
                // Whoever stands in for the target in a fixed sample may hold any bucket. The bound
                // for a move between buckets covers that, and the change to zeros too.
                let zeros = to_zeros && cohort.sampling.draw().is_none();
                let loss = if symmetric && !zeros { 2.0 * largest } else { largest };
                once(known_channel(
                    &cohort,
                    Some(loss),
                    &|eps0| channel(eps0, zeros),
                    Box::new(move |eps0| channel(eps0, to_zeros)),
                ))
            }
            Self::Matrix(matrix) => {
                let channel = Channel::of_matrix(&matrix);
                let real = channel.clone();
                once(known_channel(
                    &cohort,
                    None,
                    &|_| channel.clone(),
                    Box::new(move |_| real.clone()),
                ))
            }
            Self::AnyLocal => any_local(&cohort).and_then(once),
        }
    }
}

/// The blanket bound, with the signal of the least private target and without the noisiest.
fn blanket(cohort: &Cohort, family: &Family, attack: Option<Attack>) -> Arc<dyn Mechanism> {
    let target = cohort.exposed_user();
    let Sampling::Fixed { drawn, .. } = cohort.sampling else {
        let mut others = cohort.population.tiers();
        remove_user(&mut others, cohort.targets.as_ref().unwrap_or(&cohort.population).tiers()[0]);
        remove_noisiest(&mut others, cohort.untrusted, false);
        return Arc::new(BlanketRound::new(family, target, &others, attack));
    };
    // Every user is a mixture of the least private one over inputs, so any may stand in for the target.
    let everyone = Tier {
        count: drawn - 1,
        eps0: cohort.population.entries().map(|tier| tier.eps0).fold(0.0, f64::strict_max),
        rate: 1.0,
    };
    let loss =
        family.loss.map(|loss| if everyone.eps0 > target.eps0 { everyone.eps0 } else { loss });
    let others = Vec::from_iter((drawn > 1).then_some(everyone));
    let sample =
        Arc::new(BlanketRound::new(&Family { loss, ..*family }, everyone, &others, attack));
    let share = up(cohort.sampling.presence(1.0), 1.0).strict_min(1.0);
    let bound = Arc::new(Diluted {
        share,
        neighbours: sample.clone(),
        stand_in: None,
        method: family.method,
    });
    Arc::new(Witnessed::new(bound, sample))
}

/// `channel` is what the bound sees, and `real` what the attack uses.
fn known_channel(
    cohort: &Cohort,
    loss: Option<f64>,
    channel: &dyn Fn(f64) -> Channel,
    real: Real,
) -> Arc<dyn Mechanism> {
    let attack =
        |cohort: Cohort| Attack { target: cohort.exposed_user(), cohort, randomizer: real };
    blanket(
        cohort,
        &Family { channel, loss, method: "privacy blanket" },
        cohort.for_attack().map(attack),
    )
}

/// The users of a crowd run one unknown randomizer. Binary randomized response is one such, and the
/// witness.
fn any_local(cohort: &Cohort) -> Result<Arc<dyn Mechanism>> {
    let Tier { eps0, rate, .. } = cohort.exposed_user();
    let equal = Arc::new(Population::equal(cohort.population.users() as f64, eps0, rate)?);
    let own = Cohort { population: equal, targets: None, ..cohort.clone() };
    let family = Family { channel: &Channel::clones, loss: Some(eps0), method: "clones" };
    Ok(Arc::new(Witnessed::new(blanket(&own, &family, None), Arc::new(BinaryRound::new(own)))))
}
