defaults:
  - table
  - _self_
  - store
