//! Any `eps0`-locally private randomizer, shuffled. The users of a crowd run one and the same. Binary
//! randomized response is one such, and the witness.

use std::sync::Arc;

use super::k_ary::hit_rates;
use super::{Randomizer, Tiers, of_reports, with_ordinary_special};
use crate::bound::Upper;
use crate::error::Result;
use crate::evidence::Assumption;
use crate::kernel::Method;
use crate::kernel::Term;
use crate::mechanism::registry::{Fields, Registration};
use crate::mechanism::wrappers::Witnessed;
use crate::shuffle::binary::BinaryRound;
use crate::shuffle::blanket::{self, Channel, Family};
use crate::shuffle::cohort::Cohort;
use crate::shuffle::population::{Population, Tier};

pub const ROUND: Registration<dyn Randomizer> = Registration {
    name: "ldp",
    build: |_| Ok(Arc::new(AnyLocal)),
    examples: || vec![Fields::default()],
};

/// The clone pair of Feldman, McMillan and Talwar (2021): the target's two reports are mixtures of two
/// laws, and with probability `e^-eps0` any other user draws from one of them at random.
fn clones(eps0: f64) -> Channel {
    let [q, p] = hit_rates(eps0, 2);
    Channel::symmetric(vec![vec![p, q], vec![q, p]], vec![0.5 * (-eps0).exp(); 2], &["0", "1"])
}

struct AnyLocal;

impl Randomizer for AnyLocal {
    fn term(&self, cohort: Cohort, _: bool) -> Result<Term> {
        let Tier { eps0, rate, .. } = cohort.exposed_user();
        let equal = Arc::new(Population::equal(cohort.population.users() as f64, eps0, rate)?);
        let own = Cohort { population: equal, targets: None, ..cohort };
        let family = Family { channel: &clones, loss: Some(&Upper::new), method: Method("clones") };
        let bound = blanket::of_family(&own, &family, None);
        Ok(Term::once(Arc::new(Witnessed::new(bound, Arc::new(BinaryRound::new(own))))))
    }

    fn assumptions(&self, users: u64, to_zeros: bool) -> Vec<Assumption> {
        let words = format!(
            "{users} users' reports are shuffled, and users who were given the same eps0 run the same locally private randomizer"
        );
        with_ordinary_special(of_reports(words, users), to_zeros)
    }

    fn tiers(&self) -> Tiers {
        Tiers::Apart
    }
}
