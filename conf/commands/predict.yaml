defaults:
  - table
  - _self_
  - store

output: null  # the file to write: .csv, .tsv, .xlsx or .parquet
overwrite: false  # true replaces a file that is not our own earlier output
explain: null  # a number, such as 3: add each row's largest contributions, by column
