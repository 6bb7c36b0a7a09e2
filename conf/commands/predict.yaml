defaults:
  - table
  - _self_
  - store

output: null  # the file to write: .csv, .tsv, .xlsx or .parquet
explain: null  # a number, such as 3: add each row's largest contributions, by column
