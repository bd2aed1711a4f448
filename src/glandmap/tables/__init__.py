"""Users' tables, read as people save them (CSV, TSV, xlsx), and CSV files that are safe to open."""

from glandmap.tables.problems import Problems
from glandmap.tables.reading import read_table
from glandmap.tables.rows import Row, Table, column_key, name_key
from glandmap.tables.writing import csv_line, write_csv

__all__ = ["Problems", "Row", "Table", "column_key", "csv_line", "name_key", "read_table", "write_csv"]
