"""Why a fit is poor, and the setting that mends it."""

from deltasweep.checks.base import Sentences

SENTENCES: Sentences = {}
