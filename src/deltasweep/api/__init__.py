"""The Python API: arguments in, a result out. It prints nothing, and leaves the process as it found it."""
