//! Binary randomized response, shuffled.

use std::sync::Arc;

use super::k_ary::hit_rates;
use super::{Randomizer, Report, Tiers, of_reports, with_ordinary_special};
use crate::error::Result;
use crate::evidence::Assumption;
use crate::kernel::Term;
use crate::mechanism::registry::{Fields, Registration};
use crate::shuffle::binary::BinaryRound;
use crate::shuffle::cohort::Cohort;

pub const ROUND: Registration<dyn Randomizer> = Registration {
    name: "binary",
    build: |_| Ok(Arc::new(Binary)),
    examples: || vec![Fields::default()],
};

struct Binary;

impl Randomizer for Binary {
    fn term(&self, cohort: Cohort, _: bool) -> Result<Term> {
        Ok(Term::once(Arc::new(BinaryRound::new(cohort))))
    }

    fn assumptions(&self, users: u64, to_zeros: bool) -> Vec<Assumption> {
        let words =
            format!("{users} users' randomized bits are shuffled, and one user's bit changes");
        with_ordinary_special(of_reports(words, users), to_zeros)
    }

    fn report(&self) -> Report {
        Report::Value(2)
    }

    fn tiers(&self) -> Tiers {
        Tiers::Together
    }

    fn takes_several_rates(&self) -> bool {
        true
    }

    fn hit_rates(&self, eps0: f64) -> Option<[f64; 2]> {
        Some(hit_rates(eps0, 2))
    }
}
