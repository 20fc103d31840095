"""Everything that is learned from a stream's in-control frames."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from monitor.images import Grid, Image
from monitor.observation import PhaseOne
from monitor.settings import AnalysisSettings
from srpm.arrays import Bools
from srpm.cluster_rows import ClusterRow
from srpm.published.reference import PublishedReference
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
        is_published = isinstance(reference, PublishedReference)
        return reference.rows() if is_published else reference.clusters.rows()  # type: ignore[union-attr]

    def to_bytes(self) -> bytes:
        from monitor.formats.current import write

        return write(self)

    @staticmethod
    def from_bytes(data: bytes) -> "Baseline":
        """Of any released format."""
        from monitor.formats import read

        return read(data)
