"""Users' tables, read as people save them (CSV, TSV, xlsx), and CSV files that are safe to open."""

from glandmap.tables.grouping import refuse_unread_patients, sections_by_case
from glandmap.tables.headings import column_key
from glandmap.tables.problems import Problems
from glandmap.tables.reading import TABLE_SUFFIXES, read_table
from glandmap.tables.rows import Row, Table, name_key
from glandmap.tables.writing import csv_line, write_csv

__all__ = [
    "TABLE_SUFFIXES",
    "Problems",
    "Row",
    "Table",
    "column_key",
    "csv_line",
    "name_key",
    "read_table",
    "refuse_unread_patients",
    "sections_by_case",
    "write_csv",
]
