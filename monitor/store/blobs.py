"""Large values, kept by name on a stream's shelves."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, insert, select

from monitor.store.tables import blobs

PART_BYTES = 4 << 20


@dataclass(frozen=True)
class Shelf:
    stream_id: int
    label: str

    def put(self, connection: Connection, name: str, data: bytes) -> None:
        self.remove(connection, name)
        key = {"stream_id": self.stream_id, "shelf": self.label, "name": name}
        for part, start in enumerate(range(0, len(data) or 1, PART_BYTES)):
            row = {**key, "part": part, "data": data[start : start + PART_BYTES]}
            connection.execute(insert(blobs), row)

    def get(self, connection: Connection, name: str) -> bytes | None:
        query = select(blobs.c.data).where(self._here(), blobs.c.name == name)
        parts = connection.scalars(query.order_by(blobs.c.part)).all()
        return b"".join(parts) if parts else None

    def names(self, connection: Connection) -> set[str]:
        return set(connection.scalars(select(blobs.c.name).where(self._here())))

    def remove(self, connection: Connection, name: str) -> None:
        connection.execute(delete(blobs).where(self._here(), blobs.c.name == name))

    def clear(self, connection: Connection) -> None:
        connection.execute(delete(blobs).where(self._here()))

    def _here(self) -> ColumnElement[bool]:
        return (blobs.c.stream_id == self.stream_id) & (blobs.c.shelf == self.label)


def model_shelf(stream_id: int) -> Shelf:
    """Learned baselines, named by version."""
    return Shelf(stream_id, "models")


def copy_shelf(stream_id: int) -> Shelf:
    """Copies of frames that are baseline material, named by digest."""
    return Shelf(stream_id, "copies")


def evidence_shelf(stream_id: int, alert_id: int) -> Shelf:
    return Shelf(stream_id, f"alert {alert_id}")


def mask_shelf(stream_id: int) -> Shelf:
    """The file of the ignore mask, named by the id of the settings that it went with."""
    return Shelf(stream_id, "masks")
