//! Any finite randomizer, shuffled: the blanket bound (Balle et al. 2019).
//!
//! Every other user sends output `y` with probability at least `w(y)`, whatever they hold. Reveal
//! who did not draw from that blanket. Then `delta(epsilon) <= E (G_1 + ... + G_n)+ / n`, where `G`
//! is `(P(y) - e^epsilon Q(y)) / w(y)` with probability `w(y)` and otherwise 0, plus
//! `(P(y) - e^epsilon Q(y))+` for each output outside the blanket. A smaller blanket is valid too.
//! See "Other randomizers" in docs/mathematics.md.

mod attack;
mod channel;
mod positive_part;
mod round;

use std::sync::Arc;

use attack::{Attack, Real};
pub use channel::Channel;
use round::BlanketRound;

use super::cohort::{Cohort, Sampling};
use super::population::{Tier, remove_noisiest, remove_user};
use crate::bound::{Strict, Upper};
use crate::kernel::{Mechanism, Method};
use crate::mechanism::wrappers::{Diluted, Witnessed};

/// The largest loss of one report at each `eps0`, if it is not to be read off the channel.
type Loss<'a> = Option<&'a dyn Fn(f64) -> Upper>;

/// A randomizer for each local epsilon. A larger epsilon must scale the blanket down, and make the
/// smaller one's reports a mixture of its own.
pub struct Family<'a> {
    pub channel: &'a dyn Fn(f64) -> Channel,
    pub loss: Loss<'a>,
    pub method: Method,
}

/// `channel` is what the bound sees, and `real` what the attack uses.
pub fn of_known(
    cohort: &Cohort,
    loss: Loss,
    channel: &dyn Fn(f64) -> Channel,
    real: Real,
) -> Arc<dyn Mechanism> {
    let attack =
        |cohort: Cohort| Attack { target: cohort.exposed_user(), cohort, randomizer: real };
    of_family(
        cohort,
        &Family { channel, loss, method: Method("privacy blanket") },
        cohort.for_attack().map(attack),
    )
}

/// With the signal of the least private target, and without the noisiest.
pub fn of_family(cohort: &Cohort, family: &Family, attack: Option<Attack>) -> Arc<dyn Mechanism> {
    let Sampling::Fixed { drawn, .. } = cohort.sampling else {
        let mut others = cohort.population.tiers();
        remove_user(&mut others, cohort.targets.as_ref().unwrap_or(&cohort.population).tiers()[0]);
        remove_noisiest(&mut others, cohort.untrusted, false);
        return Arc::new(BlanketRound::new(family, cohort.exposed_user(), &others, attack));
    };
    // Every user is a mixture of the least private one over inputs, so any may stand in for the target.
    let eps0 = cohort.population.entries().map(|tier| tier.eps0).fold(0.0, f64::strict_max);
    let everyone = Tier { count: drawn - 1, eps0, rate: 1.0 };
    let others = Vec::from_iter((drawn > 1).then_some(everyone));
    let sample = Arc::new(BlanketRound::new(family, everyone, &others, attack));
    let share = cohort.sampling.presence(1.0).high;
    let bound =
        Diluted { share, neighbours: sample.clone(), stand_in: None, method: family.method };
    Arc::new(Witnessed::new(Arc::new(bound), sample))
}
