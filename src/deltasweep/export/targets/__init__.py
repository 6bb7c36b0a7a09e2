"""Each kind of target outside Python: its ONNX operators in <kind>.py, and its calculator's script in <kind>.js.

A module has `columns`, from the parts' mean to the served columns, and `decoded` if its parts code the target.
"""

from deltasweep.export.targets import classification, regression, survival

TARGETS = {"classification": classification, "regression": regression, "survival": survival}
