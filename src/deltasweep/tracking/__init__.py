"""The MLflow edge. The modules here need no MLflow; those in store/ do, and run in a second process."""
