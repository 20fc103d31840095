"""Runs the migrations on the connection that `Store.migrate` passes in.

On SQLite that connection has foreign keys on, so a batch alteration of `streams` would be refused.
No key cascades: such a migration fails and loses nothing.
"""

from alembic import context

from monitor.store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
