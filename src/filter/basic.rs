//! The filter of basic composition: largest losses add up to epsilon, and failures to delta.

use super::Filter;
use crate::bound::{Lower, Upper};
use crate::kernel::Mechanism;
use crate::kernel::loss::Discretised;

pub struct Basic {
    pub allowance: [Lower; 2],
}

impl Filter for Basic {
    fn allowance(&self) -> [Lower; 2] {
        self.allowance
    }

    fn of_whole(&self, _: &dyn Mechanism) -> Option<Upper> {
        None
    }

    fn of_finite(&self, losses: &Discretised) -> Upper {
        Upper::new(losses.last())
    }
}
