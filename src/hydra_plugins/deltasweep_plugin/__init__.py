"""The sweeper. Hydra imports every module here at each start, except those named with an underscore."""
