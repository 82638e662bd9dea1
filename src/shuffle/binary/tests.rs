//! Each route, forced onto rounds that are small enough for brute force.

use std::sync::Arc;

use proptest::prelude::*;

use super::cases::thinned::{self, Way};
use super::cases::{listed, ranges};
use super::flippers::Flippers;
use super::routes::{ENUMERATION, ROUTES, Route};
use super::signal::{Dilution, Signal};
use super::*;
use crate::bound::count::Count;
use crate::bound::window::Window;
use crate::bound::{Lower, Tail, catch_nan};
use crate::exec::Cancel;
use crate::shuffle::population::{Listing, Separation};
use crate::shuffle::scores::Pairs;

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

/// The law of the others' reports, for each of their datasets.
fn every_law(others: &[Tier], draw: Option<u64>) -> Vec<Vec<Vec<f64>>> {
    let mut laws = vec![vec![vec![1.0]]];
    for &tier in others {
        let with_ones = |law: &Vec<Vec<f64>>, ones: u64| {
            let one = |user| if user < ones { tier.truthful() } else { tier.flipped() };
            let add = |law: Vec<Vec<f64>>, user| with_user(&law, rate(tier, draw), one(user));
            (0..tier.count).fold(law.clone(), add)
        };
        laws =
            laws.iter().flat_map(|law| (0..=tier.count).map(|ones| with_ones(law, ones))).collect();
    }
    laws
}

/// A fixed sample is a Poisson one that happens to have that size.
fn rate(tier: Tier, draw: Option<u64>) -> f64 {
    if draw.is_some() { 0.5 } else { tier.rate }
}

/// The laws of what is seen, when the target holds 1 and 0.
fn seen(target: Tier, law: &[Vec<f64>], draw: Option<u64>) -> [Vec<f64>; 2] {
    [target.truthful(), target.flipped()].map(|one| {
        let law = with_user(law, rate(target, draw), one);
        let seen = draw.map_or_else(|| law.concat(), |drawn| law[drawn as usize].clone());
        let total: f64 = seen.iter().sum();
        seen.into_iter().map(|mass| mass / total).collect()
    })
}

/// One dataset's profile in each order.
fn profiles(target: Tier, law: &[Vec<f64>], draw: Option<u64>) -> [[f64; LOSSES.len()]; 2] {
    let [p, q] = &seen(target, law, draw);
    [(p, q), (q, p)].map(|(p, q)| {
        LOSSES.map(|loss| p.iter().zip(q).map(|(p, q)| (p - loss.exp() * q).strict_max(0.0)).sum())
    })
}

/// The largest profile over every input of the others, for one target.
fn brute_force(target: Tier, others: &[Tier], draw: Option<u64>) -> Vec<f64> {
    worst_profile(target, &every_law(others, draw), draw)
}

/// The largest profile over some laws of the others' reports.
fn worst_profile(target: Tier, laws: &[Vec<Vec<f64>>], draw: Option<u64>) -> Vec<f64> {
    let each: Vec<_> = laws.iter().flat_map(|law| profiles(target, law, draw)).collect();
    (0..LOSSES.len()).map(|at| each.iter().map(|it| it[at]).fold(0.0, f64::strict_max)).collect()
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
        self.with_untrusted(0)
    }

    fn with_untrusted(&self, untrusted: u64) -> BinaryRound {
        let column = |field: fn(&Tier) -> f64| self.tiers.iter().map(field).collect::<Vec<f64>>();
        let listing = Listing {
            eps0s: column(|tier| tier.eps0),
            rates: column(|tier| tier.rate),
            counts: Some(column(|tier| tier.count as f64)),
            ..Listing::default()
        };
        let population = listing.into_population(Separation::default());
        BinaryRound::new(Cohort::new(Arc::new(population.unwrap()), None, untrusted, self.draw))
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
        let laws = [0, 4, ones].map(|quarters| {
            let users = round.others(target).into_iter().flat_map(|tier| (0..tier.count).map(move |user| (tier, user)));
            users.fold(vec![vec![1.0]], |law, (tier, user)| {
                with_user(&law, rate(tier, draw), if user % 4 < quarters { tier.truthful() } else { tier.flipped() })
            })
        });
        let leaked = worst_profile(target, &laws, draw);
        // These two methods use no such bound.
        let is_exact = |route: &&Route| [ENUMERATION.method, routes::TIER_BLOCKS].contains(&route.method);
        for route in ROUTES.iter().filter(|route| (route.holds)(at) && !is_exact(route)) {
            prop_assert!(covers(&(route.bound)(at, request, &open(request))?, &leaked), "{:?}", route.method);
        }
    }
}

/// Whether one of the groups bounds this dataset in both orders, as it is or with every bit flipped.
fn is_in_a_group(
    groups: &[[Vec<Upper>; 2]],
    [forward, reverse]: &[[f64; LOSSES.len()]; 2],
) -> bool {
    groups.iter().any(|[first, second]| {
        covers(first, forward) && covers(second, reverse)
            || covers(first, reverse) && covers(second, forward)
    })
}

fn both_orders(group: &dyn Mechanism, request: &Request) -> [Vec<Upper>; 2] {
    Direction::BOTH.map(|direction| {
        let direction = if group.symmetric() { Direction::Forward } else { direction };
        group.profile(&Request { direction, ..*request }).unwrap().deltas
    })
}

/// Checks some laws of the others against each way of bounding thinned groups.
fn thinned_groups_cover(
    case: &Case,
    groups: u32,
    laws: impl Fn(&[Tier]) -> Vec<Vec<Vec<f64>>>,
) -> bool {
    let (round, cancel) = (case.round(), Cancel::default());
    let (target, draw) = (round.front[0], round.cohort.sampling.draw());
    let others = round.others(target);
    // A user who is noisier than the anchor spreads one dataset over several groups.
    let anchor = round.copies().map(|copies| copies.anchor);
    let Some(anchor) = anchor.filter(|it| others.iter().all(|tier| tier.eps0 >= it.eps0)) else {
        return true;
    };
    let exact: Vec<_> = laws(&others).iter().map(|law| profiles(target, law, draw)).collect();
    [Way::Tables, Way::Drawn, Way::Variance].into_iter().all(|way| {
        let bound = |ones| {
            Some(both_orders(
                &thinned::Case::new(&round, target, ones, way)?,
                &case.request(&cancel),
            ))
        };
        let bounds: Option<Vec<_>> =
            ranges(anchor.count / 2 + 1, groups).into_iter().map(bound).collect();
        bounds.is_none_or(|bounds| exact.iter().all(|it| is_in_a_group(&bounds, it)))
    })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(100))]

    #[test]
    fn every_dataset_is_in_a_thinned_group(case in cases(), groups in 1..6u32) {
        let draw = case.round().cohort.sampling.draw();
        prop_assert!(thinned_groups_cover(&case, groups, |others| every_law(others, draw)));
    }

    #[test]
    fn every_dataset_is_in_a_listed_group(case in cases(), groups in 1..6u32) {
        let (round, cancel) = (case.round(), Cancel::default());
        let (request, draw) = (&case.request(&cancel), round.cohort.sampling.draw());
        let bounds: Vec<_> = listed::cases(&round, groups).iter().map(|it| both_orders(it, request)).collect();
        for &target in &round.front {
            for law in every_law(&round.others(target), draw) {
                prop_assert!(is_in_a_group(&bounds, &profiles(target, &law, draw)));
            }
        }
    }

    #[test]
    fn no_route_is_below_any_choice_of_two_colluders(mut case in cases()) {
        case.draw = None;
        case.tiers.truncate(3);
        case.tiers.iter_mut().for_each(|tier| tier.count = 2 + tier.count % 4);
        let (round, cancel, tiers) = (case.with_untrusted(2), Cancel::default(), case.tiers.len());
        let (target, request) = (round.front[0], &case.request(&cancel));
        let mut laws = Vec::new();
        for (first, second) in (0..tiers).flat_map(|first| (first..tiers).map(move |it| (first, it))) {
            let mut others = round.cohort.population.tiers();
            remove_user(&mut others, target);
            [first, second].into_iter().for_each(|lost| remove_user(&mut others, case.tiers[lost]));
            if others.iter().map(|tier| tier.count).sum::<u64>() + 3 == round.cohort.population.users() {
                laws.extend(every_law(&others, None));
            }
        }
        let (exact, at) = (worst_profile(target, &laws, None), &Situation::new(&round, target, true, request));
        for route in ROUTES.iter().filter(|route| (route.holds)(at)) {
            prop_assert!(covers(&(route.bound)(at, request, &open(request))?, &exact), "{:?}", route.method);
        }
    }

    #[test]
    fn the_attack_on_a_sample_has_the_exact_laws(case in cases(), share in 0.0..=1.0f64) {
        let (target, others, tail) = (case.tiers[0], &case.tiers[..], Tail::new(1e-30));
        let sent = 1 + (share * others.iter().map(|tier| tier.count).sum::<u64>() as f64) as u64;
        let mut pairs = Pairs::default();
        Flippers::new(others, tail, &Cancel::default())?.add_sample(&mut pairs, target, (sent, 1.0), 100);
        let exact = seen(target, &every_law(others, Some(sent))[0], Some(sent));
        // Up to the cut tails, which only shift the list.
        let is_exact = |shift: usize| {
            pairs.chances.iter().zip(shift..).all(|(chances, ones)| {
                (0..2).all(|it| {
                    let (found, real) = (chances.common + chances.own[it], exact[it][ones]);
                    (found - real).abs() <= (pairs.error + 1e-13) * real + pairs.stray.value()
                })
            })
        };
        prop_assert!(pairs.error < 1e-9 && (0..=sent as usize + 1 - pairs.chances.len()).any(is_exact));
    }
}

#[test]
fn real_datasets_of_hundreds_are_in_thinned_groups() {
    for (rates, draw) in
        [([1.0; 2], None), ([0.3; 2], None), ([0.5, 0.4], None), ([1.0; 2], Some(90))]
    {
        let tiers = vec![
            Tier { count: 110, eps0: 2.0, rate: rates[0] },
            Tier { count: 90, eps0: 2.4, rate: rates[1] },
        ];
        let law = |others: &[Tier], ones: [u64; 2]| {
            let users = others
                .iter()
                .zip(ones)
                .flat_map(|(&tier, ones)| (0..tier.count).map(move |user| (tier, user < ones)));
            users.fold(vec![vec![1.0]], |law, (tier, one)| {
                with_user(
                    &law,
                    rate(tier, draw),
                    if one { tier.truthful() } else { tier.flipped() },
                )
            })
        };
        let some = [[0, 0], [1, 0], [0, 12], [20, 5], [0, 88], [55, 40]];
        let case = Case { tiers, draw, accuracy: 0.01, tail: 1e-5 };
        assert!(thinned_groups_cover(&case, 4, |others| some
            .map(|ones| law(others, ones))
            .to_vec()));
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

#[test]
fn the_poisson_family_covers_either_skew_under_unequal_floors() {
    let signal = Signal::new(Tier { count: 1, eps0: 8.0, rate: 1.0 }, &LOSSES);
    let (tail, cancel) = (Tail::new(1e-30), &Cancel::default());
    let request =
        Request { losses: &LOSSES, direction: Direction::Forward, accuracy: 1e-3, tail, cancel };
    let open = vec![Upper::ONE; LOSSES.len()];
    for floors in [[0.0, 0.9], [0.9, 0.0]] {
        let dilution = Dilution { share: Upper::new(0.6), floors: floors.map(Lower::new) };
        let bound =
            super::routes::poisson::family(&signal, Lower::new(9.9), dilution, &request, &open)
                .unwrap();
        for count in [Count::binomial(10_000, 1e-3), Count::binomial(10_000, 1e3)] {
            let exact = signal.among(&count.window(Tail::new(1e-200)), dilution);
            assert!(covers(&bound, &Vec::from_iter(exact.into_iter().map(Upper::value))));
        }
    }
}
