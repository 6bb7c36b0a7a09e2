defaults:
  - _self_
  - store

limit: 50  # runs to list, the newest first
