"""The bundled grader. `python -m glandmap.phase.bundled TABLE.csv` refits it on the authors' table."""
