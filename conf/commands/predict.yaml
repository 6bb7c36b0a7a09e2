defaults:
  - table
  - _self_
  - store

output: null  # the file to write: .csv, .tsv, .xlsx or .parquet
