//! Leaps of any length, on any lattice, against the whole tree of an adversary's choices.

use super::*;
use crate::kernel::composition::{Placement, short_float};
use crate::kernel::leap::Game;
use crate::mechanism::wrappers::Worst;

/// The adversary picks one of the coins, in either order, for each run.
struct Choice(Vec<Coin>);

impl Choice {
    fn each(&self) -> Vec<Arc<dyn Mechanism>> {
        self.0.iter().map(|&coin| Arc::new(coin) as _).collect()
    }

    fn in_leaps(self, count: u64, leaps: u64, step: f64) -> Vec<Term> {
        let points = (self.ceiling(Direction::Forward).loss.value() / step).ceil() as u32 + 1;
        let placement = Placement {
            step: short_float(step),
            nodes: (1..=points).collect(),
            accuracy: 0.01,
            tail: Tail::new(1e-15),
            survival: false,
        };
        let (term, cancel) = (Term { mechanism: Arc::new(self), count }, Cancel::default());
        let game = Game::new(&term, 0.01, &placement, &cancel).unwrap().unwrap();
        game.in_leaps(leaps, &cancel).unwrap()
    }
}

impl Mechanism for Choice {
    fn profile(&self, request: &Request) -> Result<Profile> {
        Worst::of(self.each()).either_direction(request)
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        let worst = Worst::of(self.each());
        worst.ceiling(Direction::Forward).max(worst.ceiling(Direction::Reverse))
    }

    fn cases(&self, _: f64) -> Vec<Arc<dyn Mechanism>> {
        self.each()
    }
}

/// Delta when the adversary also picks, after each output, which of the steps runs next.
fn best_play(steps: &mut [(Vec<Coin>, u64)], epsilon: f64) -> f64 {
    let mut best = one_minus_exp_neg(-epsilon).strict_max(0.0);
    for step in 0..steps.len() {
        if steps[step].1 == 0 {
            continue;
        }
        steps[step].1 -= 1;
        for coin in steps[step].0.clone() {
            for atoms in Direction::BOTH.map(|direction| coin.atoms(direction)) {
                let after = atoms.map(|(ln, loss)| ln.exp() * best_play(steps, epsilon - loss));
                best = best.strict_max(after[0] + after[1]);
            }
        }
        steps[step].1 += 1;
    }
    best
}

fn delta_of(terms: &[Term], epsilon: f64) -> f64 {
    let (query, settings) = (Query::DeltaAt { epsilon }, Settings::with_accuracy(1e-4));
    solve(terms, query, settings, &Cancel::default()).unwrap().value.value()
}

fn coins() -> impl Strategy<Value = Vec<Coin>> {
    prop::collection::vec((0.02..0.98, 0.02..0.98).prop_map(|(p, q)| Coin([p, q])), 1..3)
}

proptest! {
    #[test]
    fn one_leap_is_the_best_play(coins in coins(), runs in 1..6u64, epsilon in 0.0..3.0f64) {
        let exact = best_play(&mut [(coins.clone(), runs)], epsilon);
        let bound = delta_of(&Choice(coins).in_leaps(runs, 1, 0.004), epsilon);
        prop_assert!(exact <= bound + 1e-13 && bound <= exact + 0.004);
    }

    #[test]
    fn leaps_cover_any_interleaving(
        steps in prop::collection::vec((coins(), 1..4u64), 2),
        leaps in 1..4u64,
        step in 0.01..0.5f64,
        epsilon in 0.0..3.0f64,
    ) {
        prop_assume!(steps[0].1 + steps[1].1 < 6);
        let own = |(coins, runs): &(Vec<Coin>, u64)| Choice(coins.clone()).in_leaps(*runs, leaps.min(*runs), step);
        let terms: Vec<Term> = steps.iter().flat_map(own).collect();
        prop_assert!(best_play(&mut steps.clone(), epsilon) <= delta_of(&terms, epsilon) + 1e-13);
    }
}

#[test]
fn no_run_is_left_over() {
    let coins = vec![Coin([0.7, 0.2])];
    let bound = delta_of(&Choice(coins.clone()).in_leaps(5, 2, 0.004), 1.0);
    assert!(best_play(&mut [(coins, 5)], 1.0) <= bound);
}
