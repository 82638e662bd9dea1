//! Each route, forced onto rounds that are small enough for brute force.

use std::sync::Arc;

use proptest::prelude::*;

use super::routes::{ENUMERATION, ROUTES};
use super::signal::{Dilution, Signal};
use super::*;
use crate::bound::count::Count;
use crate::bound::window::Window;
use crate::bound::{Lower, Tail, catch_nan};
use crate::exec::Cancel;
use crate::shuffle::population::{Listing, Separation};

const LOSSES: [f64; 12] = [0.0, 0.01, 0.03, 0.07, 0.15, 0.25, 0.4, 0.6, 0.9, 1.3, 1.9, 2.8];

/// `law[messages][ones]` with one more user.
fn with_user(law: &[Vec<f64>], rate: f64, one: f64) -> Vec<Vec<f64>> {
    let mut next = vec![vec![0.0; law.len() + 1]; law.len() + 1];
    for (messages, row) in law.iter().enumerate() {
        for (ones, mass) in row.iter().enumerate().take(messages + 1) {
            next[messages][ones] += mass * (1.0 - rate);
            next[messages + 1][ones] += mass * rate * (1.0 - one);
            next[messages + 1][ones + 1] += mass * rate * one;
        }
    }
    next
}

/// The largest profile over every input of the others, for one target.
fn brute_force(target: Tier, others: &[Tier], draw: Option<u64>) -> Vec<f64> {
    let rate = |tier: Tier| if draw.is_some() { 0.5 } else { tier.rate };
    let mut laws = vec![vec![vec![1.0]]];
    for &tier in others {
        let with_ones = |law: &Vec<Vec<f64>>, ones: u64| {
            let one = |user| if user < ones { tier.truthful() } else { tier.flipped() };
            (0..tier.count).fold(law.clone(), |law, user| with_user(&law, rate(tier), one(user)))
        };
        laws =
            laws.iter().flat_map(|law| (0..=tier.count).map(|ones| with_ones(law, ones))).collect();
    }
    worst_profile(Tier { rate: rate(target), ..target }, &laws, draw)
}

/// The largest profile over some laws of the others' reports.
fn worst_profile(target: Tier, laws: &[Vec<Vec<f64>>], draw: Option<u64>) -> Vec<f64> {
    let mut worst = vec![0.0f64; LOSSES.len()];
    for law in laws {
        let [p, q] = [target.truthful(), target.flipped()].map(|one| {
            let law = with_user(law, target.rate, one);
            let seen = draw.map_or_else(|| law.concat(), |drawn| law[drawn as usize].clone());
            let total: f64 = seen.iter().sum();
            seen.into_iter().map(|mass| mass / total).collect::<Vec<f64>>()
        });
        for (worst, loss) in worst.iter_mut().zip(LOSSES) {
            *worst = worst.strict_max(
                p.iter().zip(&q).map(|(p, q)| (p - loss.exp() * q).strict_max(0.0)).sum(),
            );
        }
    }
    worst
}

#[derive(Debug, Clone)]
struct Case {
    tiers: Vec<Tier>,
    draw: Option<u64>,
    accuracy: f64,
    tail: f64,
}

fn cases() -> impl Strategy<Value = Case> {
    let tier = |most: u64| {
        (1..=most, 0.0..3.0, prop_oneof![Just(1.0), 0.05..1.0])
            .prop_map(|(count, eps0, rate)| Tier { count, eps0, rate })
    };
    let tiers = prop_oneof![
        prop::collection::vec(tier(50), 1),
        prop::collection::vec(tier(14), 2),
        prop::collection::vec(tier(2), 3..6)
    ];
    (tiers, 0..4, 0.0..1.0f64, prop_oneof![Just(0.004), Just(0.1)], 2..14i32).prop_map(
        |(mut tiers, mode, share, accuracy, digits): (Vec<Tier>, _, _, _, _)| {
            let (first, users) = (tiers[0].rate, tiers.iter().map(|tier| tier.count).sum::<u64>());
            // Everyone, one rate, a fixed sample, or the tiers' own rates.
            tiers
                .iter_mut()
                .for_each(|tier| tier.rate = [1.0, first, 1.0, tier.rate][mode as usize]);
            let draw = (mode == 2 && users > 1).then(|| 1 + (share * (users - 1) as f64) as u64);
            Case { tiers, draw, accuracy, tail: 0.1f64.powi(digits) }
        },
    )
}

impl Case {
    fn round(&self) -> BinaryRound {
        let column = |field: fn(&Tier) -> f64| self.tiers.iter().map(field).collect::<Vec<f64>>();
        let listing = Listing {
            eps0s: column(|tier| tier.eps0),
            rates: column(|tier| tier.rate),
            counts: Some(column(|tier| tier.count as f64)),
            ..Listing::default()
        };
        let population = listing.into_population(Separation::default());
        BinaryRound::new(Cohort::new(Arc::new(population.unwrap()), None, 0, self.draw))
    }

    fn request<'a>(&self, cancel: &'a Cancel) -> Request<'a> {
        Request {
            losses: &LOSSES,
            direction: Direction::Forward,
            accuracy: self.accuracy,
            tail: Tail::new(self.tail),
            cancel,
        }
    }
}

fn covers(bound: &[Upper], exact: &[f64]) -> bool {
    bound.iter().zip(exact).all(|(bound, exact)| bound.value() >= exact - 1e-15)
}

proptest! {
    #[test]
    fn no_route_is_below_brute_force(case in cases()) {
        let (round, cancel) = (case.round(), Cancel::default());
        let request = &case.request(&cancel);
        for &target in &round.front {
            let exact = brute_force(target, &round.others(target), round.cohort.sampling.draw());
            let at = &Situation::new(&round, target, true, request);
            // A route may lean on the bound that it is given, so it also gets the tightest one.
            let tightest: Vec<Upper> = exact.iter().map(|&delta| Upper::counted(delta, 1e3)).collect();
            for route in ROUTES.iter().chain([&ENUMERATION]).filter(|route| (route.holds)(at)) {
                for ceiling in [&open(request), &tightest] {
                    prop_assert!(covers(&(route.bound)(at, request, ceiling)?, &exact), "{:?}", route.method);
                }
            }
        }
    }

    #[test]
    fn the_round_is_the_worst_of_every_target(case in cases()) {
        let (round, cancel) = (case.round(), Cancel::default());
        let mut exact = vec![0.0; LOSSES.len()];
        for (index, &target) in case.tiers.iter().enumerate() {
            let mut others = case.tiers.clone();
            others[index].count -= 1;
            let own = brute_force(target, &others, round.cohort.sampling.draw());
            exact.iter_mut().zip(own).for_each(|(worst, own)| *worst = own.strict_max(*worst));
        }
        let request = Request { accuracy: 1e-5, tail: Tail::new(1e-12), ..case.request(&cancel) };
        let bound = (&round as &dyn Mechanism).bounded(&request)?.deltas;
        prop_assert!(covers(&bound, &exact));
        prop_assert!(bound.iter().zip(&exact).all(|(bound, exact)| bound.value() <= exact * 1.001 + 1e-7));
    }
}

proptest! {
    #[test]
    fn a_signal_is_the_best_test_in_either_order(
        (n, odds, eps0) in (1..300u64, 0.01..9.0f64, 0.1..4.0),
        (share, floors) in (0.01..1.0f64, [0.0..0.5f64, 0.0..0.5]),
        tail in prop_oneof![Just(1e-40), 1e-6..1e-2],
    ) {
        let (target, count) = (Tier { count: 1, eps0, rate: 1.0 }, Count::binomial(n, odds));
        let noise = count.window(Tail::new(1e-200));
        let dilution = Dilution { share: Upper::new(share), floors: floors.map(Lower::new) };
        let bound = Signal::new(target, &LOSSES).among(&count.window(Tail::new(tail)), dilution);
        for (bound, loss) in bound.into_iter().map(Upper::value).zip(LOSSES) {
            let order = |step: i64, floor: f64| -> f64 {
                let chance = |own: f64, total: i64| {
                    let sent = share * own + (1.0 - share) * floor;
                    sent * noise.at(total - step) + (1.0 - sent) * noise.at(total)
                };
                let excess = |total| chance(target.truthful(), total) - loss.exp() * chance(target.flipped(), total);
                (-1..=n as i64 + 1).map(|total| excess(total).strict_max(0.0)).sum()
            };
            let exact = order(1, floors[0]).strict_max(order(-1, floors[1]));
            prop_assert!(bound >= exact * (1.0 - 1e-12) && bound <= exact * (1.0 + 1e-9) + 4.0 * tail);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(40))]

    /// Concentration bounds say nothing about a few dozen users, so brute force cannot test them.
    #[test]
    fn no_route_is_below_real_datasets_of_hundreds(mut case in cases(), users in 100..220u64, ones in 0..=4u64) {
        case.tiers.truncate(2);
        let total: u64 = case.tiers.iter().map(|tier| tier.count).sum();
        case.tiers.iter_mut().for_each(|tier| tier.count *= users / total);
        case.draw = case.draw.map(|drawn| drawn.min(total - 1).max(1) * (users / total));
        case.tail = case.tail.strict_max(1e-5);
        let (round, cancel) = (case.round(), Cancel::default());
        let (target, request) = (round.front[0], &case.request(&cancel));
        let (at, draw) = (&Situation::new(&round, target, true, request), round.cohort.sampling.draw());
        let rate = |tier: Tier| if draw.is_some() { 0.5 } else { tier.rate };
        let laws = [0, 4, ones].map(|quarters| {
            let users = round.others(target).into_iter().flat_map(|tier| (0..tier.count).map(move |user| (tier, user)));
            users.fold(vec![vec![1.0]], |law, (tier, user)| {
                with_user(&law, rate(tier), if user % 4 < quarters { tier.truthful() } else { tier.flipped() })
            })
        });
        let leaked = worst_profile(Tier { rate: rate(target), ..target }, &laws, draw);
        for route in [routes::poisson::FAMILY, routes::equal::THINNING].iter().filter(|route| (route.holds)(at)) {
            prop_assert!(covers(&(route.bound)(at, request, &open(request))?, &leaked), "{:?}", route.method);
        }
    }
}

#[test]
fn a_signal_charges_the_error_of_its_noise() {
    let signal = Signal::new(Tier { count: 1, eps0: 3.0, rate: 1.0 }, &LOSSES);
    let stated = Window { error: 1e-3, ..Count::binomial(40, 0.3).window(Tail::new(1e-60)) };
    let mut bound = [Upper::ZERO; LOSSES.len()];
    signal.hidden_in(&stated, Dilution::NONE, &mut bound);
    // The worst true law is high up to some count, and low from there on.
    for (turn, sign) in (0..40).flat_map(|turn| [(turn, 0.999e-3), (turn, -0.999e-3)]) {
        let moved = |(count, mass): (usize, &f64)| {
            mass * if count <= turn { 1.0 + sign } else { 1.0 - sign }
        };
        let mass = stated.mass.iter().enumerate().map(moved).collect();
        let mut exact = [Upper::ZERO; LOSSES.len()];
        signal.hidden_in(&Window { mass, error: 0.0, ..stated }, Dilution::NONE, &mut exact);
        assert!(bound.iter().zip(exact).all(|(&bound, exact)| bound >= exact));
    }
}

#[test]
fn a_nan_in_the_noise_is_not_read_as_no_mass() {
    let noise = Window { mass: vec![0.25, f64::NAN, 0.25], ..Window::point(0) };
    let signal = Signal::new(Tier { count: 1, eps0: 1.0, rate: 1.0 }, &LOSSES);
    let in_window = catch_nan(|| {
        signal.hidden_in(&noise, Dilution::NONE, &mut [Upper::ZERO; LOSSES.len()]);
        Ok(())
    });
    let in_table = catch_nan(|| {
        let (tally, table) = (table::Tally::new(&signal), noise.clone().into());
        tally.profile(&table, 1.0, |_| 1.0, (0.0, Upper::ZERO), &mut [Upper::ZERO; LOSSES.len()]);
        Ok(())
    });
    for result in [in_window, in_table] {
        assert!(matches!(result, Err(crate::Error::NotANumber { .. })));
    }
}
