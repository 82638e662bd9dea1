"""Whether a certificate holds when computed again from its inputs."""

import dataclasses
import functools
import math

from .accountant import Accountant
from .certificate import Certificate
from .files.documents import StrPath

# The share by which two releases may differ in an exact bound, for how each rounds it up.
LAST_DIGITS = 1e-9
# The same for a chance of exposure, a step's share, and a witness's figures and lower bound.
_EXPOSURE_TOLERANCE, _SHARE_TOLERANCE, _WITNESS_TOLERANCE = 1e-3, 2e-3, 1e-6
# The attacks of release 0.1.0 were others, and are sometimes a little stronger.
_FIRST_ATTACK_TOLERANCE = 3e-3
# A bound that comes out above the claim is tried again this much finer, down to the finest.
_FINER, _FINEST = 8, 1e-5
# That goes on while it misses by less than this many times the accuracy.
_NEAR_MISS = 4


def verify(certificate: Certificate | StrPath) -> bool:
    """Whether a certificate, or a saved one, holds when computed again from its inputs.

    Its epsilon must be at least a freshly certified one, to nine digits, and never below what
    an attack leaks. Its other figures, its assumptions and its witnesses must agree with fresh
    ones, whichever release it names.

    Args:
        certificate: A certificate, or the path of a saved one.

    Returns:
        ``False`` if any of that fails. A file that cannot be read raises an error instead.

    Example:
        >>> sb.Accountant().certify(sb.GaussianDpEvent(4.0), 1e-6).save("certificate.json")
        >>> sb.verify("certificate.json")
        True
    """
    claim = certificate if isinstance(certificate, Certificate) else Certificate.load(certificate)
    accountant = Accountant(**vars(claim.settings))
    fresh = accountant.certify(claim.steps, claim.delta)
    epsilon = fresh.epsilon
    allowance = _FIRST_ATTACK_TOLERANCE if _is_first_version(claim) else _WITNESS_TOLERANCE
    # Another machine or release may round differently. A finer bound settles that.
    finer, is_close = accountant, fresh.epsilon_lower <= claim.epsilon
    while epsilon > claim.epsilon and is_close and finer.accuracy > _FINEST:
        finer = dataclasses.replace(finer, accuracy=max(finer.accuracy / _FINER, _FINEST))
        epsilon = min(epsilon, finer.epsilon(claim.steps, claim.delta))
        miss = epsilon - claim.epsilon
        is_close = LAST_DIGITS * epsilon < miss < _NEAR_MISS * finer.accuracy * epsilon
    return (
        epsilon <= claim.epsilon * (1 + LAST_DIGITS)
        and fresh.epsilon_lower <= claim.epsilon
        and claim.epsilon_lower <= min((1 + allowance) * fresh.epsilon_lower, epsilon)
        and _shares_agree(claim, fresh)
        and _evidence_agrees(claim, fresh)
    )


def _is_first_version(claim: Certificate) -> bool:
    return claim.evidence_table is None and claim.exposure_chance is None


def _shares_agree(claim: Certificate, fresh: Certificate) -> bool:
    # A later release may be tighter, so the steps' figures may differ as much as the total does.
    drift = abs(claim.epsilon - fresh.epsilon) + _SHARE_TOLERANCE * fresh.epsilon
    drift = drift if math.isfinite(fresh.epsilon) else 0
    alone = list(zip(claim.per_step_epsilon, fresh.per_step_epsilon, strict=True))
    # In an earlier release's file, a gain also moves by about as much as the other steps do.
    excesses = [stated - own for stated, own in alone if own < stated < math.inf]
    tightened = sum(excesses) if _is_first_version(claim) else 0
    close = functools.partial(math.isclose, rel_tol=_SHARE_TOLERANCE)
    gains, dominant = claim.leave_one_out_gain, claim.dominant_step
    return (
        all(stated >= own or close(stated, own, abs_tol=drift) for stated, own in alone)
        and all(
            close(stated, own, abs_tol=drift + tightened)
            for stated, own in zip(gains, fresh.leave_one_out_gain, strict=True)
        )
        and (not gains or (dominant is not None and gains[dominant] == max(gains)))
    )


def _evidence_agrees(claim: Certificate, fresh: Certificate) -> bool:
    # Loaded on demand, to keep the start of a command fast.
    from . import version_1
    from .evidence.tables import agree

    if _is_first_version(claim):
        return version_1.sentences_agree(claim, fresh)
    least_exposure = (1 - _EXPOSURE_TOLERANCE) * (fresh.exposure_chance or 0.0)
    words = ("methods", "assumptions", "witnesses", "witness_user")
    return (
        (claim.exposure_chance or 0.0) >= least_exposure
        and all(getattr(claim, name) == getattr(fresh, name) for name in words)
        and agree(fresh.evidence_table, claim.evidence_table, _WITNESS_TOLERANCE)
    )
