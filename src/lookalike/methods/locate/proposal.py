"""Boxes that may hold a taught thing."""

from collections.abc import Sequence
from dataclasses import dataclass

from lookalike.arrays import Doubles
from lookalike.geometry.boxes import overlaps, suppressed


@dataclass(frozen=True, eq=False)
class Proposal:
    edges: Doubles  # left, top, right, bottom, in the pixels of the tiles' photo
    example: int
    signals: dict[str, float]
    turns: int = 0  # quarters, anticlockwise, that set it upright
    untrimmed: Doubles | None = None

    @property
    def whole(self) -> Doubles:
        """With the parts of an aligned example that the photo does not show."""
        return self.edges if self.untrimmed is None else self.untrimmed


def distinct(proposals: Sequence[Proposal], overlap: float) -> list[Proposal]:
    """Of these, best first, those that overlap no better one by more than that."""
    edges = [each.edges for each in proposals]
    return [proposals[number] for number in suppressed(overlaps(edges, edges) > overlap)]
