"""The papers' experiments and tables: `python -m launch.tables --help`."""
