"""The report. Start at page.py.

Each figure is described once, as plain data (charts.py). The page draws it as HTML and SVG (blocks.html), so that its
text keeps its size on any screen, and matplotlib draws it as a file (pictures.py).
"""
