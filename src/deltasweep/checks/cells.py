"""How cells, columns and rows were read."""

from deltasweep.checks.base import Sentences

SENTENCES: Sentences = {}
