"""Everything that is learned from a stream's in-control frames."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from monitor.images import Grid, Image
from monitor.observation import PhaseOne
from monitor.settings import AnalysisSettings
from srpm.arrays import Bools
from srpm.cluster_rows import ClusterRow
from srpm.published.reference import PublishedReference
from srpm.scenes.reference import SceneReference
from srpm.storage import AnyReference


@dataclass(frozen=True)
class Baseline:
    settings: AnalysisSettings
    reference: AnyReference
    picture: Image  # A typical frame, to show.
    phase_one: PhaseOne = field(default_factory=lambda: PhaseOne([], []))
    left_out: dict[int, str] = field(default_factory=dict)  # Why each of these was not used.
    grid: Grid | None = None  # The ground that scenes are put onto.
    mask: Bools | None = None  # The stream's, for the published preset. It is not stored.

    @property
    def size(self) -> tuple[int, ...]:
        """The height and width in which masks and regions are given."""
        if isinstance(self.reference, PublishedReference):
            return tuple(self.reference.labels.shape[-2:])
        return self.reference.shape[-3:-1]

    def cluster_rows(self) -> Iterator[ClusterRow]:
        reference = self.reference
        if isinstance(reference, PublishedReference):
            return reference.rows()
        return reference.clusters.rows()

    @property
    def tiles(self) -> Mapping[str, bytes]:
        """Of a reference of scenes. They can be far larger than memory."""
        return self.reference.ground.tiles if isinstance(self.reference, SceneReference) else {}

    def to_bytes(self, with_tiles: bool = True) -> bytes:
        from monitor.formats.current import write

        return write(self._reading(self.tiles if with_tiles else {}))

    @staticmethod
    def from_bytes(data: bytes, tiles: Mapping[str, bytes] | None = None) -> "Baseline":
        """Of any released format. `tiles` holds those that the bytes were written without."""
        from monitor.formats import read

        baseline = read(data)
        is_whole = (
            not isinstance(baseline.reference, SceneReference) or baseline.reference.ground.is_whole
        )
        return baseline if is_whole or tiles is None else baseline._reading(tiles)

    def _reading(self, tiles: Mapping[str, bytes]) -> "Baseline":
        if not isinstance(reference := self.reference, SceneReference):
            return self
        ground = replace(reference.ground, store=tiles)
        return replace(self, reference=replace(reference, ground=ground))
