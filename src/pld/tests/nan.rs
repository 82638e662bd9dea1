//! A NaN, wherever it comes from, ends in an error.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::exec::{Cancel, Workers};
use crate::numeric::catch_nan;
use crate::numeric::count::Count;
use crate::pld::combine::{Cases, Worst};
use crate::pld::composite::Composite;
use crate::pld::diluted::Diluted;
use crate::pld::group::Group;
use crate::pld::law::{Kind, Law, Rounding};
use crate::pld::sampled::Sampled;
use crate::pld::solve::solve;
use crate::pld::{Ceiling, Direction, Mechanism, Profile, Query, Request, Settings, Term};

/// A profile that is NaN from some loss on.
struct Faulty(f64);

impl Mechanism for Faulty {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let delta = |&loss: &f64| if loss < self.0 { 0.5 * (-loss).exp() } else { f64::NAN };
        Ok(Profile { deltas: request.losses.iter().map(delta).collect(), method: "faulty" })
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        Ceiling::pure(5.0)
    }
}

fn wrapped(inner: Arc<dyn Mechanism>) -> Vec<Arc<dyn Mechanism>> {
    let sound: Arc<dyn Mechanism> = Arc::new(Faulty(f64::INFINITY));
    let stand_in = Some(inner.clone());
    vec![
        Worst::of(vec![sound.clone(), inner.clone()]),
        Worst::of(vec![inner.clone(), sound.clone()]),
        Arc::new(Sampled { rate: 0.5, inner: inner.clone() }),
        Arc::new(Diluted { share: 0.5, neighbours: sound, stand_in, method: "" }),
        Arc::new(Cases::new(vec![(0.5, inner.clone())])),
        Arc::new(Group { size: 2.0, inner: inner.clone() }),
        Composite::of(vec![Term { mechanism: inner.clone(), count: 2 }]),
        inner,
    ]
}

fn is_refused<T>(result: Result<T>) -> bool {
    matches!(result, Err(Error::NotANumber { .. }))
}

#[test]
fn a_profile_with_a_nan_gives_no_bound() {
    let workers = Workers::get().unwrap();
    let queries = [Query::EpsilonAt { delta: 1e-6 }, Query::DeltaAt { epsilon: 3.0 }];
    for (query, count) in queries.into_iter().flat_map(|query| [(query, 1), (query, 7)]) {
        let answer = |mechanism| {
            let (terms, settings) = ([Term { mechanism, count }], Settings::with_accuracy(0.01));
            workers
                .run(|cancel: &Cancel| Ok(solve(&terms, query, settings, cancel)?.value), |_| true)
        };
        assert!(wrapped(Arc::new(Faulty(1.0))).into_iter().map(answer).all(is_refused));
        assert!(wrapped(Arc::new(Faulty(f64::INFINITY))).into_iter().all(|m| answer(m).is_ok()));
    }
}

#[test]
fn a_law_with_a_nan_is_not_built() {
    let kind = Kind { tilt: 1.0, side: crate::numeric::Side::Upper, rounding: Rounding::Chord };
    let law = || Ok(Law::from_atoms(kind, 0.1, &[(0, -1.0), (1, f64::NAN), (2, -1.0)], 0.0));
    assert!(is_refused(catch_nan(law)));
    assert!(is_refused(catch_nan(|| Ok(Count::binomial(10, f64::NAN).window(1e-9)))));
}
