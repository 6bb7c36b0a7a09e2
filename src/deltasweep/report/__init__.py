"""The report. Start at page.py. A figure is plain data (charts.py), which pictures.py draws."""
