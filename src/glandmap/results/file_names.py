"""The files by which a folder of results is recognised. Asking for them loads nothing else."""

RESULT = "result.json"
CASE = "case.json"
CASES = "cases.csv"
REPORT = "report.html"
OUTDATED = "outdated.zip"
