//! The bound that promises nothing. It stands in for figures too large to compute with.

use std::sync::Arc;

use crate::bound::Upper;
use crate::error::Result;
use crate::kernel::{Ceiling, Direction, Mechanism, Method, Profile, Request};

const METHOD: Method = Method("too little noise to bound");

/// Unlike a release with no noise, it has no witness: the truth may be finite.
struct Unbounded;

pub fn unbounded() -> Arc<dyn Mechanism> {
    Arc::new(Unbounded)
}

impl Mechanism for Unbounded {
    fn profile(&self, request: &Request) -> Result<Profile> {
        Ok(Profile::by(METHOD, vec![Upper::ONE; request.losses.len()]))
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        Ceiling { loss: Upper::ZERO, delta: Upper::ONE }
    }

    fn symmetric(&self) -> bool {
        true
    }
}
