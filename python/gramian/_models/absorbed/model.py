"""What a fit with effects shares with its compact form."""

from typing import Any

from gramian._base.types import Floats, PerTarget
from gramian._inference.linear_model import LinearModel, Unseen, estimate_of
from gramian._models.absorbed.effects import Effects
from gramian._models.absorbed.estimate import AbsorbedEstimate, WithKeys
from gramian._models.compact import CompactFit
from gramian._storage.state import State


class WithEffects(LinearModel):
    __slots__ = ()

    @property
    def _absorbed(self) -> AbsorbedEstimate:
        estimate = estimate_of(self)
        assert isinstance(estimate, AbsorbedEstimate)
        return estimate

    @property
    def effects(self) -> dict[str, Any]:
        """For each effect and each slope, by name, a pandas Series of its value in each level.

        The first effect holds the constant. In each later one the first level of each connected set
        is 0. Several targets give data frames; without pandas, each is a dictionary.
        """
        estimate = self._absorbed
        targets = None if estimate.schema.y.flat else estimate.schema.target_names
        return estimate.effects.by_name(estimate.params, targets)

    @property
    def effect_names(self) -> tuple[str, ...]:
        """The keys of `effects`."""
        return self._absorbed.effects.names

    @property
    def params(self) -> Floats:
        """The coefficients, with NaN for a term that the effects absorb; a row for each target."""
        estimate = self._absorbed
        return estimate.named(estimate.by_target(estimate.reported_params()))

    def predict(
        self, X: Any, *, absorb: Any = None, unseen: Unseen = "raise", threads: int | None = None
    ) -> Floats:
        """As `Fit.predict`. A singleton's level, or a pair from unconnected sets, gives NaN."""
        return super().predict(WithKeys(X, absorb), unseen=unseen, threads=threads)

    def residuals(
        self, X: Any, y: Any = None, *, absorb: Any = None, threads: int | None = None
    ) -> Floats:
        """`y - predict(X)`, without the digits that subtracting large values would lose."""
        return super().residuals(WithKeys(X, absorb), y, threads=threads)

    def score(self, X: Any, y: Any = None, *, absorb: Any = None, **keywords: Any) -> PerTarget:
        """As `Fit.score`."""
        return super().score(WithKeys(X, absorb), y, **keywords)


class CompactAbsorbedFit(WithEffects, CompactFit):
    """A `CompactFit` with fixed effects, which its predictions need."""

    __slots__ = ()
    __module__ = "gramian"
    _KIND = "compact absorbed fit"

    def _state(self) -> State:
        estimate = self._absorbed
        return super()._state() | {
            "effects": estimate.effects.state(),
            "absorbed": estimate.absorbed,
        }

    def _restore(self, state: State) -> None:
        super()._restore(state)
        effects, absorbed = Effects.from_state(state["effects"]), list(map(int, state["absorbed"]))
        self._estimate = AbsorbedEstimate.of(self._estimate, effects, absorbed)
