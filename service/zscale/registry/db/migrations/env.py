"""Alembic runs this file. The connection comes from `migrate.upgrade`, already in a transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
