defaults:
  - table
  - _self_
  - store

fail_on: []  # codes of findings that make the exit code 3: [drift] for any drift, or one such as [moved_predictions]
