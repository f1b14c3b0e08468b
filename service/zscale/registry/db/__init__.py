"""The database under the registry: connections, locks, tables and migrations."""
