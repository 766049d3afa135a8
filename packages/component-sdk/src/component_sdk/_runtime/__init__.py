"""What runs a Python component, here and on a cluster.

These modules are embedded in every compiled command. They import only the standard library and,
relatively, each other, and they must run on the oldest image that kfp supports: Python 3.9.

A statement under a `# feature: NAME` comment is left out of the command of a component that does
not use that feature, and so is whatever only such statements refer to: see `_compile/executor.py`.
"""
