"""From a file to folds: reading, checks, splits and encoding.

heart.csv holds the 303 Cleveland patients of the UCI Heart Disease data (Andras Janosi, William Steinbrunn,
Matthias Pfisterer and Robert Detrano), under CC BY 4.0. docs/data.md describes it.
"""
