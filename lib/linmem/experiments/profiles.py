"""How much to compute. A profile is a set of values: no code branches on its name."""

import dataclasses

from linmem.errors import unknown


@dataclasses.dataclass(frozen=True, kw_only=True)
class Profile:
    """The sizes of every experiment in the book.

    Attributes:
        name: What `--profile` calls it.
        earns_verdicts: Whether its numbers are good enough to judge a claim by.
        casinos: The numbers of loaded dice whose filters are scored.
        fit_sequences: Sequences on which α* is fitted.
        test_sequences: Sequences on which predictors are scored.
        grid_points: Points along each axis of a loss surface.
        bound_steps: Steps along which each model's error bounds are checked.
        bound_models: Random HMMs on which they are checked.
    """

    name: str
    earns_verdicts: bool = True
    casinos: tuple[int, ...] = (1, 2, 3, 4, 5, 6)
    fit_sequences: int
    test_sequences: int
    grid_points: int
    bound_steps: int
    bound_models: int


_SMOKE = Profile(
    name="smoke",
    earns_verdicts=False,
    casinos=(1, 2),
    fit_sequences=8,
    test_sequences=64,
    grid_points=9,
    bound_steps=2_000,
    bound_models=2,
)
_QUICK = Profile(
    name="quick",
    fit_sequences=128,
    test_sequences=4_096,
    grid_points=25,
    bound_steps=50_000,
    bound_models=20,
)
_LONG = dataclasses.replace(
    _QUICK,
    name="long",
    fit_sequences=1_024,
    test_sequences=50_000,
    grid_points=41,
    bound_steps=200_000,
    bound_models=100,
)
_PAPER = dataclasses.replace(_LONG, name="paper")

PROFILES = {profile.name: profile for profile in (_SMOKE, _QUICK, _LONG, _PAPER)}


def get_profile(name: str) -> Profile:
    """The profile of that name."""
    if name not in PROFILES:
        raise unknown("profile", name, PROFILES)
    return PROFILES[name]
