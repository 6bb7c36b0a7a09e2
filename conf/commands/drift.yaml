defaults:
  - table
  - _self_
  - store

tracking:
  run_name: null  # null names the run after its table
  tags: null  # your own, such as {team:risk}

fail_on: []  # codes of findings that make the exit code 3: [drift] for any drift, or one such as [moved_predictions]
