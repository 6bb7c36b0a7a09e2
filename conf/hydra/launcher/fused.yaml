# With this choice the fused sweeper trains all jobs itself, as stacks. Any other sweeper runs them one by one.
defaults:
  - basic
