"""The keys that say what the report stores."""

from dataclasses import dataclass

from deltasweep.settings import rules
from deltasweep.settings.section import Section, setting


@dataclass(frozen=True)
class ReportSettings(Section):
    vector: bool = setting(False, rules.flag)
