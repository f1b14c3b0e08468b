"""Alembic runs this file. The connection comes from `migrate.upgrade`, already in a transaction."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    transactional_ddl=True,
    version_table_schema=context.config.attributes["version_table_schema"],
)
context.run_migrations()
