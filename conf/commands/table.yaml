# What predict and evaluate share. The data keys mean what they mean in train.yaml.
input: null  # the file to read
model: null  # runs:/ID/model, models:/NAME@alias or a folder; null is the latest whose columns the input has

data:
  missing: null  # markers besides those that the model was trained with
  columns: null  # null takes the model's names, if the file has no header
  separator: null  # null finds it
  decimal: null  # null is the model's
  thousands: null  # null is the model's
  date_order: null  # dmy, mdy or ymd; null is the model's
  encoding: null  # null is UTF-8
  skip_rows: null  # null skips none
  sheet: null  # null is the first
