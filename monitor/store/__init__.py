"""The database. Each module holds plain functions over a connection, for one group of tables."""
