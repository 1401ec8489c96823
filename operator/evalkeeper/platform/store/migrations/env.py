"""Alembic runs this module. The migrations join the caller's transaction, so a failed one leaves no trace."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
