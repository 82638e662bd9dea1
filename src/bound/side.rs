//! Upper and lower bounds, as two types.
//!
//! Claim: if the operands are on their sides of some true values, so is the result. Only monotone
//! operations exist, and one that reverses the order takes or gives the opposite side. A plain `f64`
//! operand is taken as exact. A result that is exact stays so, and zero times infinity is 0.
//!
//! Assumption: the platform's `exp`, `ln`, `exp_m1` and `ln_1p` are within one unit in the last place.

use std::fmt::Debug;
use std::iter::Sum;
use std::marker::PhantomData;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub};

use super::{Strict, UNIT, defined};

pub trait Side: Copy + Debug + Default + PartialOrd + Send + Sync + 'static {
    type Opposite: Side<Opposite = Self>;
    /// The sign of the bound less the truth.
    const SIGN: f64;
}

#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Above;
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Below;

impl Side for Above {
    type Opposite = Below;
    const SIGN: f64 = 1.0;
}

impl Side for Below {
    type Opposite = Above;
    const SIGN: f64 = -1.0;
}

/// Never NaN.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Bound<S>(f64, PhantomData<S>);

/// At least the true value.
pub type Upper = Bound<Above>;
/// At most the true value.
pub type Lower = Bound<Below>;

/// Below this size, the residual of a product or a quotient may itself underflow.
const RESIDUAL_IS_EXACT: f64 = 1e-290;
/// Results of this size need no special care.
const ORDINARY: std::ops::Range<f64> = RESIDUAL_IS_EXACT..1e308;

impl<S: Side> Bound<S> {
    pub const ZERO: Self = Self(0.0, PhantomData);
    pub const ONE: Self = Self(1.0, PhantomData);
    pub const INFINITY: Self = Self(f64::INFINITY, PhantomData);
    pub const NEG_INFINITY: Self = Self(f64::NEG_INFINITY, PhantomData);

    /// A value that is exact, or is known to be on this side.
    #[inline]
    #[track_caller]
    pub fn new(value: f64) -> Self {
        Self(defined(value), PhantomData)
    }

    /// The result of a loop, with a relative error of up to this many roundings. The padding itself
    /// rounds twice, and one more unit covers the second-order terms.
    #[inline]
    #[track_caller]
    pub fn counted(value: f64, roundings: f64) -> Self {
        Self::new(value * (1.0 + S::SIGN * ((roundings + 3.0) * UNIT).copysign(value)))
    }

    /// A value that is within `error` of the truth.
    #[inline]
    pub fn within(value: f64, error: f64) -> Self {
        match value + S::SIGN * error {
            moved if error > 0.0 && ORDINARY.contains(&moved.abs()) => Self::stepped(moved, 1),
            _ if value.is_infinite() => Self::new(value),
            _ => Self::new(value) + S::SIGN * error,
        }
    }

    /// The float that `value` is nearest to may be on either side of it.
    #[inline]
    #[track_caller]
    pub fn nearest(value: f64) -> Self {
        // A value that underflowed keeps its sign, so the bound need not cross zero.
        if value == 0.0 && value.is_sign_positive() != (S::SIGN > 0.0) {
            return Self::ZERO;
        }
        Self::new(if S::SIGN > 0.0 { value.next_up() } else { value.next_down() })
    }

    /// So many floats further out, which must not cross zero or pass infinity. Whether a result
    /// was rounded inward is a coin toss, so this does not branch.
    #[inline]
    #[track_caller]
    fn stepped(value: f64, steps: i64) -> Self {
        let grows = (value > 0.0) == (S::SIGN > 0.0);
        let steps = std::hint::select_unpredictable(grows, steps, -steps);
        Self::new(f64::from_bits(value.to_bits().wrapping_add_signed(steps)))
    }

    /// `residual` has the sign of the truth less `value`, and is 0 if `value` is.
    #[inline]
    #[track_caller]
    fn rounded(value: f64, residual: f64) -> Self {
        Self::stepped(value, i64::from(residual * S::SIGN > 0.0))
    }

    /// An increasing function of the platform's. Beside a power of two, one unit is two steps.
    #[inline]
    fn through(self, function: impl Fn(f64) -> f64, exact_at: &[f64]) -> Self {
        let value = function(self.0);
        if self.0.is_infinite() || exact_at.contains(&self.0) {
            return Self::new(value);
        }
        if ORDINARY.contains(&value.abs()) {
            return Self::stepped(value, 2);
        }
        let once = Self::nearest(value);
        if once.0 == 0.0 { once } else { Self::nearest(once.0) }
    }

    #[inline]
    pub fn value(self) -> f64 {
        self.0
    }

    #[inline]
    pub fn exp(self) -> Self {
        self.through(f64::exp, &[0.0])
    }

    #[inline]
    pub fn exp_m1(self) -> Self {
        self.through(f64::exp_m1, &[0.0]).at_least(-1.0)
    }

    /// `1 - e^-x`, accurate for small `x`.
    #[inline]
    pub fn one_minus_exp_neg(self) -> Self {
        -(-self).exp_m1()
    }

    #[inline]
    pub fn ln(self) -> Self {
        self.at_least(0.0).through(f64::ln, &[0.0, 1.0])
    }

    #[inline]
    pub fn ln_1p(self) -> Self {
        self.at_least(-1.0).through(f64::ln_1p, &[-1.0, 0.0])
    }

    /// `ln(e^a + e^b)`.
    pub fn ln_add(self, other: Self) -> Self {
        let (small, large) = (self.min(other), self.max(other));
        if large.0.is_infinite() { large } else { large + (small - large.0).exp().ln_1p() }
    }

    pub fn sqrt(self) -> Self {
        let square = self.at_least(0.0).0;
        match square.sqrt() {
            root if square == 0.0 || square.is_infinite() => Self::new(root),
            root if square < RESIDUAL_IS_EXACT => Self::nearest(root),
            root => Self::rounded(root, -root.mul_add(root, -square)),
        }
    }

    #[inline]
    pub fn max(self, other: Self) -> Self {
        if self.0 > other.0 { self } else { other }
    }

    #[inline]
    pub fn min(self, other: Self) -> Self {
        if self.0 < other.0 { self } else { other }
    }

    #[inline]
    pub fn at_least(self, floor: f64) -> Self {
        Self(self.0.strict_max(floor), PhantomData)
    }

    #[inline]
    pub fn at_most(self, cap: f64) -> Self {
        Self(self.0.strict_min(cap), PhantomData)
    }
}

impl<S: Side> Add<f64> for Bound<S> {
    type Output = Self;

    #[inline]
    #[track_caller]
    fn add(self, b: f64) -> Self {
        let (a, sum) = (self.0, self.0 + b);
        if !sum.is_finite() {
            return if a.is_finite() && b.is_finite() {
                Self::nearest(sum)
            } else {
                Self::new(sum)
            };
        }
        let (large, small) = std::hint::select_unpredictable(a.abs() >= b.abs(), (a, b), (b, a));
        Self::rounded(sum, small - (sum - large))
    }
}

impl<S: Side> Bound<S> {
    #[cold]
    #[track_caller]
    fn times_extreme(self, factor: f64) -> Self {
        assert!(defined(factor) >= 0.0, "a negative factor would change the side");
        match self.0 * factor {
            _ if self.0 == 0.0 || factor == 0.0 => Self::ZERO,
            product if self.0.is_infinite() || factor.is_infinite() => Self::new(product),
            product => Self::nearest(product),
        }
    }
}

/// The factor must not be negative.
impl<S: Side> Mul<f64> for Bound<S> {
    type Output = Self;

    #[inline]
    #[track_caller]
    fn mul(self, factor: f64) -> Self {
        let product = self.0 * factor;
        if factor > 0.0 && ORDINARY.contains(&product.abs()) {
            Self::rounded(product, self.0.mul_add(factor, -product))
        } else {
            self.times_extreme(factor)
        }
    }
}

/// The divisor must not be negative. Zero over anything is 0.
impl<S: Side> Div<f64> for Bound<S> {
    type Output = Self;

    #[inline]
    #[track_caller]
    fn div(self, divisor: f64) -> Self {
        assert!(defined(divisor) >= 0.0, "a negative divisor would change the side");
        match self.0 / divisor.abs() {
            _ if self.0 == 0.0 => Self::ZERO,
            exact if divisor == 0.0 || divisor.is_infinite() || self.0.is_infinite() => {
                Self::new(exact)
            }
            tiny if tiny.abs().strict_min(self.0.abs()) < RESIDUAL_IS_EXACT => Self::nearest(tiny),
            quotient => Self::rounded(quotient, (-quotient).mul_add(divisor, self.0)),
        }
    }
}

impl<S: Side> Neg for Bound<S> {
    type Output = Bound<S::Opposite>;

    #[inline]
    fn neg(self) -> Self::Output {
        Bound(0.0 - self.0, PhantomData)
    }
}

impl<S: Side> Add for Bound<S> {
    type Output = Self;

    #[inline]
    #[track_caller]
    fn add(self, other: Self) -> Self {
        self + other.0
    }
}

impl<S: Side> AddAssign for Bound<S> {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<S: Side> Sum for Bound<S> {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, Add::add)
    }
}

impl<S: Side> Sub<f64> for Bound<S> {
    type Output = Self;

    #[inline]
    #[track_caller]
    fn sub(self, other: f64) -> Self {
        self + -other
    }
}

impl<S: Side> Sub<Bound<S::Opposite>> for Bound<S> {
    type Output = Self;

    #[inline]
    #[track_caller]
    fn sub(self, other: Bound<S::Opposite>) -> Self {
        self - other.0
    }
}

impl<S: Side> Sub<Bound<S>> for f64 {
    type Output = Bound<S::Opposite>;

    #[inline]
    #[track_caller]
    fn sub(self, other: Bound<S>) -> Self::Output {
        -other + self
    }
}

/// Neither true value may be negative.
impl<S: Side> Mul for Bound<S> {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        self.at_least(0.0) * other.at_least(0.0).0
    }
}

/// Neither true value may be negative.
impl<S: Side> Div<Bound<S::Opposite>> for Bound<S> {
    type Output = Self;

    #[inline]
    #[track_caller]
    fn div(self, other: Bound<S::Opposite>) -> Self {
        self.at_least(0.0) / other.at_least(0.0).0
    }
}

/// Neither true value may be negative.
impl<S: Side> Div<Bound<S>> for f64 {
    type Output = Bound<S::Opposite>;

    #[inline]
    #[track_caller]
    fn div(self, other: Bound<S>) -> Self::Output {
        Bound::new(self) / other.at_least(0.0).0
    }
}
